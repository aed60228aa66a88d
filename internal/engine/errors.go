package engine

import "errors"

// The engine's errors. The root package turns them into answers.
var (
	ErrKeyReused   = errors.New("the key was used for a different request")
	ErrStore       = errors.New("the store is unavailable")
	ErrUnreadable  = errors.New("the record cannot be read")
	ErrWaiters     = errors.New("too many duplicates are waiting")
	ErrClosed      = errors.New("the process is shutting down")
	ErrQueueFull   = errors.New("the job queue is full")
	ErrNotFound    = errors.New("there is no such record")
	ErrSuperseded  = errors.New("the key was settled or taken over while this attempt ran")
	ErrResultLost  = errors.New("the store refused the result")
	ErrRolledBack  = errors.New("the transaction did not commit")
	ErrStale       = errors.New("the record has changed since it was read")
	ErrWrongState  = errors.New("the record's state does not allow this")
	ErrMaybeActive = errors.New("the attempt may still be running")
)

// CallerError says that a record belongs to other credentials.
type CallerError struct{ Credential string }

func (e *CallerError) Error() string { return "the credential " + e.Credential + " differs" }
