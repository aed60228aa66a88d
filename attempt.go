package onceward

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"runtime/debug"
	"sync"
	"time"

	"github.com/onceward/onceward/internal/engine"
	"github.com/onceward/onceward/store"
)

// Outcome is what an operation says about its own answer.
type Outcome string

const (
	// Keep makes the answer the one that every retry gets.
	Keep Outcome = "keep"
	// Release says that nothing happened, and frees the key.
	Release Outcome = "release"
	// Unknown says that something may have happened. Retries are refused.
	Unknown Outcome = "unknown"
)

// SetOutcome overrides what the answer's status would decide, as the response
// header Idempotency-Outcome does. Outside a guarded operation it does nothing.
func SetOutcome(ctx context.Context, outcome Outcome) {
	if a := attemptIn(ctx); a != nil {
		a.mu.Lock()
		defer a.mu.Unlock()
		a.outcome = outcome
	}
}

// Fail ends a request with an error in Onceward's own form, in place of
// anything that the handler has written. Call it and return.
//
// [ErrUpstreamUnreachable] frees the key. Any other error makes the outcome
// unknown, or, on a Transactional or Resumable route, lets a retry try again.
func Fail(w http.ResponseWriter, r *http.Request, err error) {
	a := attemptIn(r.Context())
	if a == nil {
		WriteError(w, r, interruption(err, engine.Hold, false))
		return
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.failure = err
}

// Guarded reports whether ctx belongs to an operation that a Guard is running.
func Guarded(ctx context.Context) bool { return attemptIn(ctx) != nil }

// Key returns a key for passing to another idempotent API from inside a guarded
// operation, or "" outside one. It is the same on every attempt, and differs
// between keys, scopes and steps.
func Key(ctx context.Context) string {
	if a := attemptIn(ctx); a != nil {
		return a.run.Claim.ID.String()
	}
	return ""
}

// attempt is one execution of an operation, and the context that it runs in.
type attempt struct {
	context.Context
	cancel context.CancelFunc

	guard    *Guard
	run      *engine.Run
	tx       store.Tx
	handover *handover // set while a job is on its way to its route

	mu      sync.Mutex
	outcome Outcome
	failure error
	steps   map[string]bool // true while one runs, and once it has succeeded
}

type attemptKey struct{}

func (a *attempt) Value(key any) any {
	if key == (attemptKey{}) {
		return a
	}
	return a.Context.Value(key)
}

func attemptIn(ctx context.Context) *attempt {
	a, _ := ctx.Value(attemptKey{}).(*attempt)
	return a
}

// covers reports whether a request with this key is the one being attempted.
func (a *attempt) covers(key string) bool {
	return a.run.Claim.Kind != engine.Call && a.run.Claim.Key == key
}

// start prepares to execute a run. The caller's leaving does not end the
// attempt: stopping half way is how outcomes become unknown.
func (g *Guard) start(ctx context.Context, run *engine.Run, h *handover) (*attempt, error) {
	a := &attempt{guard: g, run: run, handover: h}
	if g.policy.Observe && run.Claim.Kind == engine.Request {
		a.Context, a.cancel = context.WithCancel(ctx)
		return a, nil
	}
	a.Context, a.cancel = context.WithDeadline(context.WithoutCancel(ctx), run.Deadline)
	var err error
	if a.Err() != nil {
		err = ErrStoreUnavailable.Because(errors.New("claiming the key took the whole timeout"))
	} else if db, ok := g.cfg.Store.(store.Transactor); ok && run.Claim.Recovery == engine.Rollback && h == nil {
		a.Context, a.tx, err = db.Begin(a.Context)
	}
	if err != nil {
		a.cancel()
		_ = run.Release("the attempt could not start", 0) // it goes on trying by itself
		return nil, ErrStoreUnavailable.Because(err)
	}
	return a, nil
}

// protect calls the application, and turns a panic into a failure.
func (a *attempt) protect(application func()) {
	var returned bool
	defer func() {
		if returned {
			return
		}
		switch v := recover(); v {
		case nil: // runtime.Goexit cannot be stopped, so the run must end here
			_ = a.end(Unknown, engine.Payload{}, "the handler's goroutine exited", 0)
		case http.ErrAbortHandler:
			a.fail(errors.New("the response was cut short"))
		default:
			a.guard.cfg.Logger.ErrorContext(a, "the operation panicked", "key", a.run.Claim.Key, "panic", fmt.Sprint(v), "stack", string(debug.Stack()))
			a.fail(errors.New("the handler panicked"))
		}
	}()
	application()
	returned = true
}

// fail records the first thing that went wrong.
func (a *attempt) fail(err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.failure == nil {
		a.failure = err
	}
}

// said returns what the application has said about the attempt.
func (a *attempt) said() (Outcome, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.outcome, a.failure
}

// selfHealing reports whether a failed attempt may simply be followed by another.
func (a *attempt) selfHealing() bool { return a.run.Claim.Recovery.SelfHealing() }

// allowed returns what becomes of an outcome that the application names.
func (a *attempt) allowed(outcome Outcome) Outcome {
	if outcome == Unknown && a.selfHealing() {
		return Release
	}
	return outcome
}

// failed returns the outcome and the caller's error for an attempt that has no answer.
func (a *attempt) failed(failure error) (Outcome, *Error) {
	e := interruption(failure, a.run.Claim.Recovery, a.Err() != nil)
	if a.selfHealing() || e.Code == ErrUpstreamUnreachable.Code {
		return Release, e
	}
	return Unknown, e
}

func interruption(failure error, recovery engine.Recovery, timedOut bool) *Error {
	own, isOwn := errors.AsType[*Error](failure)
	_, recorded := errors.AsType[*RecordedError](failure)
	switch healing := recovery.SelfHealing(); {
	case recorded && healing:
		return ErrStepFailed.Because(failure)
	case isOwn && (healing || own.Code == ErrUpstreamUnreachable.Code):
		return own
	case healing:
		return ErrInterrupted.Because(failure)
	}
	e := ErrOutcomeUnknown.Because(failure)
	if e.Status = http.StatusBadGateway; timedOut {
		e.Status = http.StatusGatewayTimeout
	}
	if e.Retryable = recovery == engine.Rerun; e.Retryable {
		e.Detail = "The operation was interrupted and may or may not have run. It is safe to repeat: retry with the same key."
	}
	return e
}

// end records the outcome. Only a kept answer can fail to end: the others have
// nothing that a caller could be wrongly shown.
func (a *attempt) end(outcome Outcome, result engine.Payload, cause string, retryAfter time.Duration) error {
	defer a.cancel()
	switch {
	case outcome == Keep && a.tx != nil:
		return a.run.Commit(a.tx, result, result.Status >= http.StatusBadRequest)
	case outcome == Keep:
		return a.run.Keep(result)
	}
	a.rollback()
	a.mu.Lock()
	stepped := len(a.steps) > 0
	a.mu.Unlock()
	if outcome == Release && !stepped {
		_ = a.run.Release(cause, retryAfter)
	} else {
		_ = a.run.Lose(cause)
	}
	return nil
}

func (a *attempt) rollback() {
	if a.tx != nil {
		a.run.Rollback(a.tx)
		a.tx = nil
	}
}

func (o Outcome) valid() bool { return o == Keep || o == Release || o == Unknown }

func (o Outcome) result() Result {
	switch o {
	case Keep:
		return ResultExecuted
	case Release:
		return ResultReleased
	}
	return ResultUnknown
}

// causeOf is the short text that a record keeps about a failure.
func causeOf(e *Error) string {
	const longest = 256
	text := e.Code
	if e.Cause != nil {
		text = e.Cause.Error()
	}
	return text[:min(len(text), longest)]
}
