package onceward

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/onceward/onceward/internal/engine"
	"github.com/onceward/onceward/internal/problem"
	"github.com/onceward/onceward/store"
)

// Error is an answer that Onceward gives in place of the application's. Compare
// it to a value such as [ErrKeyReused] with [errors.Is], which goes by Code.
type Error struct {
	Status int
	Code   string
	// Retryable says whether the same request with the same key may succeed later.
	Retryable bool
	// Detail names the cause and the cure. It is fit to show to the caller.
	Detail string
	// RetryAfter is how long to wait before retrying, if known.
	RetryAfter time.Duration
	// OriginalStatus and Location describe the answer behind [ErrResponseTooLarge].
	OriginalStatus int
	Location       string
	// Cause is for the operator's eyes, and is never sent.
	Cause error
}

const noNewKey = " Do not send it with a new key: that could run it twice."

// The errors. docs/errors.md says when each occurs.
var (
	ErrKeyMissing          = final(400, "key_missing", "This request needs an idempotency key. Send a unique value, such as a UUID, and the same one on each retry.")
	ErrKeyInvalid          = final(400, "key_invalid", "The key must be 1 to 255 printable ASCII characters. Send a unique value, such as a UUID.")
	ErrUnauthorized        = final(401, "unauthorized", "The caller could not be verified. Retry with valid credentials and the same key.")
	ErrNotFound            = final(404, "not_found", "There is no such record for this caller. It may have expired.")
	ErrRequestIncomplete   = passing(408, "request_incomplete", "The request's body did not arrive whole and in time, so nothing ran. Retry with the same key.")
	ErrInProgress          = passing(409, "in_progress", "The first request with this key is still running. Retry with the same key to get its answer."+noNewKey)
	ErrResponseTooLarge    = final(410, "response_too_large", "The operation finished, but its response was too large to keep. Read the resource to get it."+noNewKey)
	ErrRequestTooLarge     = final(413, "request_too_large", "The request's body is too large, so nothing ran. Send less.")
	ErrKeyReused           = final(422, "key_reused", "This key was used for a different request. To retry that one, send it unchanged; a new operation needs a new key.")
	ErrOtherCaller         = final(422, "key_owned_by_other_caller", "This key was used with other credentials. If this is a retry, the operation may have run: send the first request's credentials, and not a new key.")
	ErrStepFailed          = final(424, "step_failed", "A step of this operation failed, and a retry would get the same failure. Its earlier steps have run.")
	ErrRateLimited         = passing(429, "rate_limited", "This caller is starting new operations too fast, so nothing ran. Retry later with the same key.")
	ErrOutcomeUnknown      = final(500, "outcome_unknown", "The operation was interrupted and may or may not have run. Check its effect, or ask the service's operator."+noNewKey)
	ErrBodyConsumed        = final(500, "body_consumed", "The server read the request's body before it could be checked, so nothing ran. Its idempotency middleware must come before whatever reads the body.")
	ErrRecordUnreadable    = final(500, "record_unreadable", "This key has a record that the server cannot read, so the operation may have run. Ask the service's operator."+noNewKey)
	ErrUpstreamUnreachable = passing(502, "upstream_unreachable", "The service could not be reached, so nothing ran. Retry with the same key.")
	ErrStoreUnavailable    = passing(503, "store_unavailable", "The record of this key cannot be read or saved just now. Retry with the same key."+noNewKey)
	ErrOverloaded          = passing(503, "overloaded", "The server has too much in progress. Retry with the same key.")
	ErrInterrupted         = passing(503, "interrupted", "The operation was interrupted, and is safe to continue. Retry with the same key.")

	// These come from an operator's calls.
	ErrInvalidInput = final(400, "invalid_input", "The input is not valid.")
	ErrStale        = final(409, "stale_revision", "The record has changed since it was read. Look at it again.")
	ErrWrongState   = final(409, "wrong_state", "The record's state does not allow this.")
	ErrMaybeRunning = final(409, "maybe_running", "The attempt may still be running. Wait, or force the change.")
)

func final(status int, code, detail string) *Error {
	return &Error{Status: status, Code: code, Detail: detail}
}

func passing(status int, code, detail string) *Error {
	return &Error{Status: status, Code: code, Detail: detail, Retryable: true}
}

// translations maps what went wrong inside to what the caller is told.
var translations = []struct {
	inner error
	outer *Error
	// telling marks inner errors whose own text is the better detail.
	telling bool
}{
	{inner: engine.ErrKeyReused, outer: ErrKeyReused},
	{inner: engine.ErrStore, outer: ErrStoreUnavailable},
	{inner: engine.ErrUnreadable, outer: ErrRecordUnreadable},
	{inner: engine.ErrWaiters, outer: ErrOverloaded},
	{inner: engine.ErrClosed, outer: errShuttingDown},
	{inner: engine.ErrQueueFull, outer: errQueueFull},
	{inner: engine.ErrNotFound, outer: ErrNotFound},
	{inner: engine.ErrSuperseded, outer: ErrInProgress.saying("This key was settled elsewhere while the request ran. Retry with the same key to get the recorded answer." + noNewKey)},
	{inner: engine.ErrResultLost, outer: ErrOutcomeUnknown.as(http.StatusBadGateway)},
	{inner: engine.ErrRolledBack, outer: ErrInterrupted},
	{inner: engine.ErrStale, outer: ErrStale},
	{inner: engine.ErrWrongState, outer: ErrWrongState, telling: true},
	{inner: engine.ErrMaybeActive, outer: ErrMaybeRunning, telling: true},
	{inner: store.ErrCursor, outer: ErrInvalidInput, telling: true},
	// The caller stopped waiting for a duplicate.
	{inner: context.Canceled, outer: ErrInProgress},
	{inner: context.DeadlineExceeded, outer: ErrInProgress},
}

func translate(err error) *Error {
	if e, ok := errors.AsType[*Error](err); ok {
		return e
	}
	if _, ok := errors.AsType[*engine.CallerError](err); ok {
		return ErrOtherCaller.Because(err)
	}
	for _, t := range translations {
		if errors.Is(err, t.inner) && t.telling {
			return t.outer.saying("%s", err)
		} else if errors.Is(err, t.inner) {
			return t.outer.Because(err)
		}
	}
	return ErrStoreUnavailable.Because(err)
}

// exported is translate for a result of type error, which must stay nil.
func exported(err error) error {
	if err == nil {
		return nil
	}
	return translate(err)
}

func (e *Error) Error() string {
	if e.Cause != nil {
		return "onceward: " + e.Code + ": " + e.Cause.Error()
	}
	return "onceward: " + e.Code + ": " + e.Detail
}

// Unwrap returns the cause.
func (e *Error) Unwrap() error { return e.Cause }

// Is reports whether target is an Error with the same Code.
func (e *Error) Is(target error) bool {
	t, ok := target.(*Error)
	return ok && t.Code == e.Code
}

// Because returns a copy of e with a cause.
func (e *Error) Because(cause error) *Error {
	c := *e
	c.Cause = cause
	return &c
}

func (e *Error) saying(format string, args ...any) *Error {
	c := *e
	c.Detail = fmt.Sprintf(format, args...)
	return &c
}

func (e *Error) as(status int) *Error {
	c := *e
	c.Status = status
	return &c
}

func (e *Error) after(d time.Duration) *Error {
	c := *e
	c.RetryAfter = d
	return &c
}

// WriteError sends e as RFC 9457 problem details. It is the default Config.ErrorHandler.
func WriteError(w http.ResponseWriter, _ *http.Request, e *Error) {
	if e.Status == http.StatusUnauthorized {
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
	problem.Problem{
		Status: e.Status, Code: e.Code, Detail: e.Detail, Retryable: e.Retryable, RetryAfter: e.RetryAfter,
		OriginalStatus: e.OriginalStatus, Location: e.Location,
	}.Write(w)
}
