package onceward

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/onceward/onceward/internal/engine"
)

// Reconciler asks the application what became of an operation whose outcome is
// unknown. It is called in the background, less and less often, until it knows.
// An error means that it cannot tell yet.
type Reconciler func(context.Context, Record) (Verdict, error)

// Verdict is a [Reconciler]'s answer.
type Verdict struct {
	Finding Finding
	// Response is what retries get, if the operation happened.
	Response Response
}

// Finding says whether an operation happened.
type Finding string

const (
	// CannotTell leaves the outcome unknown, to be asked about again.
	CannotTell Finding = "cannot_tell"
	// Happened makes the Verdict's Response the result.
	Happened Finding = "happened"
	// DidNotHappen frees the key. It counts only from Record.FreeAt on, since
	// until then the attempt may be alive; an earlier one is asked for again.
	DidNotHappen Finding = "did_not_happen"
)

func (s *shared) reconcile(ctx context.Context, r *engine.Record) (engine.Finding, engine.Payload) {
	finding, result, err := s.ask(ctx, r)
	if err != nil {
		s.cfg.Logger.Warn("the reconciler failed, and will be asked again", "id", r.ID.String(), "key", r.Key, "error", err)
		return engine.CannotTell, engine.Payload{}
	}
	return finding, result
}

func (s *shared) ask(ctx context.Context, r *engine.Record) (_ engine.Finding, result engine.Payload, err error) {
	if strings.Contains(r.Scope, cutMark) { // the application would not find it, and take that for "did not happen"
		return engine.CannotTell, result, errors.New("the record's scope is too long to say whose it is; an operator must settle it")
	}
	defer func() {
		if v := recover(); v != nil {
			err = fmt.Errorf("it panicked: %v", v)
		}
	}()
	verdict, err := s.cfg.Reconciler(ctx, describe(r))
	switch {
	case err != nil, verdict.Finding == CannotTell, verdict.Finding == "":
		return engine.CannotTell, result, err
	case verdict.Finding == DidNotHappen:
		return engine.DidNotHappen, result, nil
	case verdict.Finding == Happened:
		result, err = s.resultFor(r, verdict.Response)
		return engine.Happened, result, err
	}
	return engine.CannotTell, result, fmt.Errorf("its finding is %q; use happened, did_not_happen or cannot_tell", verdict.Finding)
}
