package onceward

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/onceward/onceward/internal/engine"
	"github.com/onceward/onceward/internal/fingerprint"
	"github.com/onceward/onceward/store"
)

// Op names one operation for [Do].
type Op struct {
	// Name is the kind of operation, such as "charge". Each name has its own key space.
	Name string
	// Key is the same for every try of one operation: a message's id, an event's
	// id, or a schedule's date.
	Key string
	// Scope gives a tenant its own key space.
	Scope string
}

// RecordedError is what a retry gets from [Do] or [Step] when the first try
// returned an error. Only the text survives storage.
type RecordedError struct{ Message string }

func (e *RecordedError) Error() string { return e.Message }

// Do calls fn once for op, and gives every later call the first one's result.
// The input and the result are kept as encoding/json makes them, and an input
// that differs gives [ErrKeyReused].
//
// An error from fn is a result too, since a failure may have had its effect:
// retries get it as a [*RecordedError]. To have the operation tried again, fn
// calls SetOutcome(ctx, Release) before it returns. Under a Transactional or
// Resumable policy, an error always allows another try.
//
// ctx bounds the wait for a duplicate. fn's context has ctx's values, and ends
// at Policy.Timeout. A panic in fn is logged and gives [ErrOutcomeUnknown].
func Do[In, Out any](ctx context.Context, g *Guard, op Op, input In, fn func(context.Context, In) (Out, error)) (Out, error) {
	var none Out
	if err := checkKey(op.Key); err != nil {
		return none, err
	}
	if op.Name == "" {
		return none, errors.New("onceward: Op.Name is empty; name the kind of operation")
	}
	body, err := json.Marshal(input)
	if err != nil {
		return none, fmt.Errorf("onceward: the input of %s must encode as JSON: %w", op.Name, err)
	}
	if int64(len(body)) > g.cfg.MaxRequest {
		return none, tooLarge(g.cfg.MaxRequest)
	}
	// Inside an operation it is part of work already admitted, which Shutdown waits for.
	if !Guarded(ctx) {
		if err := g.gate.enter(); err != nil {
			return none, err
		}
		defer g.gate.leave()
	}
	return call(ctx, g, &engine.Op{
		Scope: callScope(op), Key: op.Key, Label: op.Name,
		Terms: g.terms, Ignore: g.ignore, Request: fingerprint.Request{ContentType: "application/json", Body: body},
	}, func(ctx context.Context) (Out, error) { return fn(ctx, input) })
}

// call is what Do and Step share.
func call[Out any](ctx context.Context, g *Guard, op *engine.Op, fn func(context.Context) (Out, error)) (out Out, err error) {
	if err := ctx.Err(); err != nil {
		return out, err
	}
	op.ID, op.Kind, op.Wait, op.Inner = store.NewID(op.Scope, op.Key), engine.Call, g.policy.Wait, Guarded(ctx)
	report := report{Event: Event{ID: op.ID, Scope: op.Scope, Key: op.Key}}
	ctx = g.startReport(ctx, &report, op.Label)
	defer g.finishReport(ctx, &report)

	found, err := g.engine.Begin(ctx, op)
	switch {
	case err != nil:
		return out, report.fail(err)
	case found.Run != nil:
		return callOnce(ctx, g, found.Run, &report, fn)
	}
	res, err := answerIn(found.Record)
	if err != nil {
		return out, report.fail(err)
	}
	report.Result, report.Status = ResultReplayed, res.status
	if res.status >= http.StatusBadRequest {
		return out, &RecordedError{string(res.body)}
	}
	decoder := json.NewDecoder(bytes.NewReader(res.body))
	decoder.UseNumber() // a float would round a large number in an untyped result
	if err := decoder.Decode(&out); err != nil {
		return out, report.fail(ErrRecordUnreadable.Because(fmt.Errorf("the kept result of %s does not fit %T: %w", op.Label, out, err)))
	}
	return out, nil
}

func callOnce[Out any](ctx context.Context, g *Guard, run *engine.Run, report *report, fn func(context.Context) (Out, error)) (out Out, err error) {
	var none Out
	a, err := g.start(ctx, run, nil)
	if err != nil {
		return none, report.fail(err)
	}
	res := response{status: http.StatusOK}
	start := time.Now()
	a.protect(func() {
		if out, err = fn(a); err != nil {
			res.status, res.body = http.StatusInternalServerError, []byte(err.Error())
			return
		}
		var encodeErr error
		if res.body, encodeErr = json.Marshal(out); encodeErr != nil {
			a.fail(fmt.Errorf("the result must encode as JSON: %w", encodeErr))
		}
	})
	report.InHandler, report.Status = time.Since(start), res.status
	if res.tooLarge = int64(len(res.body)) > g.cfg.MaxResponse; res.tooLarge {
		res.body = nil
	}

	outcome, failure := a.judgeCall(err)
	cause := "the function said so"
	if failure != nil {
		out, err, cause = none, report.fail(failure), causeOf(failure)
	}
	report.Result = outcome.result()
	if endErr := a.end(outcome, res.payload(false), cause, 0); endErr != nil {
		return none, report.fail(endErr)
	}
	return out, err
}

// judgeCall is exchange.judge for a function that returned err.
func (a *attempt) judgeCall(err error) (Outcome, *Error) {
	switch outcome, failure := a.said(); {
	case failure != nil:
		return a.failed(failure)
	case outcome.valid():
		return a.allowed(outcome), nil
	case err != nil && a.selfHealing():
		return Release, nil
	case err != nil && a.Err() != nil:
		return a.failed(fmt.Errorf("%w: %w", errTimedOut, err))
	}
	return Keep, nil
}
