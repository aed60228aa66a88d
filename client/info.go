package client

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
)

// Info says what became of a write.
type Info struct {
	// Key was sent with every attempt. Sending the same request with it again
	// is safe for as long as the server keeps keys.
	Key string

	// Attempts counts the tries, those that could not connect and those that
	// followed a redirect included. Polls of a job do not count.
	Attempts int

	// Replayed reports that the server marked its answer as a stored one.
	Replayed bool

	// Merged reports that the call joined an identical one under way.
	Merged bool

	// MayHaveEffect is false only when every attempt is known not to have
	// started: it never had a connection, or the server said so. It says nothing
	// of earlier calls with the same key.
	MayHaveEffect bool

	// Job is the id of the job that the server made of the write, if any.
	Job string
}

// InfoOf takes what [http.Client.Do] returned, and says what became of the
// write. It returns the zero Info for a read.
func InfoOf(resp *http.Response, err error) Info {
	if failure, ok := errors.AsType[*Error](err); ok {
		return failure.Info
	}
	for ; resp != nil && resp.Request != nil; resp = resp.Request.Response {
		if c, ok := resp.Request.Context().(*call); ok {
			return c.info
		}
	}
	return Info{}
}

type watchKey struct{}

// Watch returns a context under which each write calls f twice, on the caller's
// goroutine: before it sends anything, when f can save the key, and when it
// ends. A redirected write does so at each hop.
//
// Use it where [InfoOf] has nothing to read: behind an SDK that hides the
// response, or with [http.Client.Timeout], which replaces the error.
func Watch(ctx context.Context, f func(Info)) context.Context {
	return context.WithValue(ctx, watchKey{}, f)
}

// ErrBodyTooLarge refuses a request body that would have to be held in memory
// and is over [Config.MaxBuffer]. Nothing was sent.
var ErrBodyTooLarge = errors.New("the request body is too large to keep for a retry: set Request.GetBody or raise Config.MaxBuffer")

// ErrEmptyKey refuses a request whose key header is there but empty, as when a
// saved key was never set. A new key in its place would let the write run twice.
// Nothing was sent.
var ErrEmptyKey = errors.New("the key header is empty: set it to a saved key, or leave it out to get a new one")

// Error is a write that ended without an answer.
type Error struct {
	Info
	Err error
}

func (e *Error) Error() string {
	advice := "it had no effect"
	if e.MayHaveEffect {
		advice = "it may have had an effect, so retry only with this key"
	}
	return fmt.Sprintf("%v (idempotency key %q, attempts: %d; %s)", e.Err, e.Key, e.Attempts, advice)
}

func (e *Error) Unwrap() error { return e.Err }

// Timeout reports whether time ran out. [net/url.Error] asks this of the error
// that it holds, and looks no deeper.
func (e *Error) Timeout() bool {
	cause, ok := errors.AsType[net.Error](e.Err)
	return ok && cause.Timeout()
}
