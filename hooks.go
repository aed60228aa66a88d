package onceward

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"github.com/onceward/onceward/store"
)

// Hooks are told what a Guard does. Any may be nil. They are called
// concurrently and on the request's path, so they must be quick.
type Hooks struct {
	// Start is called as a guarded operation begins. The handler and Finish get
	// the context that it returns.
	Start func(context.Context) context.Context
	// Finish is called once for each Start.
	Finish func(context.Context, Event)
	// StoreCall is called after each call to the store. The method is get, swap,
	// tx, due, count, list or sweep.
	StoreCall func(method string, took time.Duration, err error)
	// Webhook is called after each attempt at a delivery, with nil if it arrived.
	Webhook func(err error)
}

// Event is how one guarded request, job attempt, [Do] or [Step] went.
type Event struct {
	// Route is the policy's name, or the name of a Do or a Step.
	Route  string
	Result Result
	// Err is set if Onceward answered in the application's place.
	Err *Error
	// Status is the answer's HTTP status.
	Status int
	// Observed means that the Result is only what would have happened: under
	// Policy.Observe, the request was forwarded.
	Observed bool

	ID    store.ID
	Scope string
	Key   string

	// Took is the whole time. InHandler is the part that the application took.
	Took, InHandler time.Duration
}

// Result is what a Guard did with an operation.
type Result string

// The results.
const (
	ResultExecuted Result = "executed" // it ran, and its answer is kept
	ResultReleased Result = "released" // it did not start or was undone, and may be tried again
	ResultUnknown  Result = "unknown"  // it may or may not have run
	ResultReplayed Result = "replayed"
	ResultQueued   Result = "queued"
	ResultRefused  Result = "refused"
)

// report follows one operation for the hooks and the log.
type report struct {
	Event
	began time.Time
}

func (s *shared) startReport(ctx context.Context, r *report, route string) context.Context {
	r.Route, r.Result, r.began = route, ResultRefused, time.Now()
	for _, h := range s.cfg.Hooks {
		if h.Start != nil {
			ctx = h.Start(ctx)
		}
	}
	return ctx
}

func (r *report) fail(err error) *Error {
	r.Err = translate(err)
	r.Status = r.Err.Status
	return r.Err
}

func (s *shared) finishReport(ctx context.Context, r *report) {
	r.Took = time.Since(r.began)
	for _, h := range slices.Backward(s.cfg.Hooks) {
		if h.Finish != nil {
			h.Finish(ctx, r.Event)
		}
	}
	level, message := r.level()
	if !s.cfg.Logger.Enabled(ctx, level) {
		return
	}
	attrs := []slog.Attr{
		slog.String("result", string(r.Result)), slog.Int("status", r.Status), slog.String("route", r.Route),
		slog.String("id", r.ID.String()), slog.String("scope", r.Scope), slog.String("key", r.Key), slog.Duration("took", r.Took),
	}
	if r.Err != nil {
		attrs = append(attrs, slog.String("code", r.Err.Code))
		if r.Err.Cause != nil {
			attrs = append(attrs, slog.String("cause", r.Err.Cause.Error()))
		}
	}
	s.cfg.Logger.LogAttrs(ctx, level, message, attrs...)
}

func (r *report) level() (slog.Level, string) {
	switch {
	case r.Observed:
		return slog.LevelInfo, "forwarded a request that would have been " + string(r.Result)
	case r.Result == ResultUnknown:
		return slog.LevelWarn, "outcome unknown"
	case r.Err == nil:
	case errors.Is(r.Err, ErrRecordUnreadable):
		return slog.LevelError, "a record cannot be read"
	case errors.Is(r.Err, ErrBodyConsumed):
		return slog.LevelError, "outer middleware has read the body; put the guard before it"
	case errors.Is(r.Err, ErrOtherCaller):
		return slog.LevelWarn, "refused a retry with other credentials"
	case errors.Is(r.Err, ErrInterrupted):
		return slog.LevelWarn, "an attempt was interrupted"
	}
	return slog.LevelDebug, "guarded an operation"
}

func (s *shared) storeCallHook() func(string, time.Duration, error) {
	if !slices.ContainsFunc(s.cfg.Hooks, func(h Hooks) bool { return h.StoreCall != nil }) {
		return nil
	}
	return func(method string, took time.Duration, err error) {
		for _, h := range s.cfg.Hooks {
			if h.StoreCall != nil {
				h.StoreCall(method, took, err)
			}
		}
	}
}
