// Package client is the caller's half of idempotency: an HTTP client that gives
// each write an Idempotency-Key and retries it, with the same key and the same
// bytes, until it has an answer.
//
// It works with any API that honours the header. With one that does not, a
// retry may repeat the write.
package client

import (
	"cmp"
	"net/http"
	"time"

	"github.com/google/uuid"
)

// Config tunes a [Transport]. The zero value is ready to use, and a limit that
// is zero or negative takes its default.
type Config struct {
	// Base sends each attempt. The default is [http.DefaultTransport].
	Base http.RoundTripper

	// KeyHeader carries the key. The default is Idempotency-Key.
	KeyHeader string

	// AttemptTimeout bounds one attempt, reading the answer included. The
	// default is one minute.
	AttemptTimeout time.Duration

	// Budget bounds all the attempts of a write and the pauses between them.
	// The default is two minutes.
	Budget time.Duration

	// MaxAttempts ends the retries before Budget does. The default is no limit.
	MaxAttempts int

	// MinBackoff is the first pause, which doubles up to MaxBackoff. Each pause
	// varies by half either way. The defaults are 100 ms and 5 s.
	MinBackoff, MaxBackoff time.Duration

	// MaxBuffer is the largest body held in memory, 32 MiB by default. A larger
	// request needs [http.Request.GetBody]. A larger answer is handed over as
	// it arrives, and so is not retried if it is cut short.
	MaxBuffer int64

	// MergeIdentical makes concurrent, identical writes that have no key share
	// one key and one request. It is off by default, since two equal orders
	// may both be meant.
	MergeIdentical bool

	// Caller names the credentials that Base will add to a request. Calls share
	// a request only when their headers and their Caller are equal. A Base other
	// than an [http.Transport] may take credentials from the context, out of
	// sight, so with such a Base nothing is shared until Caller is set.
	Caller func(*http.Request) string

	// FollowJobs waits for the result of a write that Onceward accepts as a job,
	// and returns that in place of the 202. While the job is known to be
	// pending, only the request's context bounds the wait.
	FollowJobs bool
}

// New returns an HTTP client that sends through a new [Transport].
func New(cfg Config) *http.Client {
	return &http.Client{Transport: NewTransport(cfg)}
}

// NewKey returns a random key. To resume a write after a crash, save the key
// first and send it in the key header each time.
func NewKey() string { return uuid.NewString() }

// Transport is an [http.RoundTripper] that keys and retries POST, PUT, PATCH
// and DELETE requests, and passes others straight to its base. It is safe for
// concurrent use. Make one with [NewTransport].
type Transport struct {
	cfg     Config
	direct  bool // Base is an http.Transport, whose ways are known
	flights flights
}

// NewTransport returns a Transport, for use in an [http.Client] of your own.
func NewTransport(cfg Config) *Transport {
	if cfg.Base == nil {
		cfg.Base = http.DefaultTransport
	}
	cfg.KeyHeader = http.CanonicalHeaderKey(cmp.Or(cfg.KeyHeader, "Idempotency-Key"))
	cfg.AttemptTimeout = positiveOr(cfg.AttemptTimeout, time.Minute)
	cfg.Budget = positiveOr(cfg.Budget, 2*time.Minute)
	cfg.MinBackoff = positiveOr(cfg.MinBackoff, 100*time.Millisecond)
	cfg.MaxBackoff = positiveOr(cfg.MaxBackoff, max(5*time.Second, cfg.MinBackoff))
	cfg.MinBackoff = min(cfg.MinBackoff, cfg.MaxBackoff)
	cfg.MaxBuffer = positiveOr(cfg.MaxBuffer, 32<<20)
	_, direct := cfg.Base.(*http.Transport)
	return &Transport{cfg: cfg, direct: direct}
}

func positiveOr[T ~int64](value, fallback T) T {
	if value > 0 {
		return value
	}
	return fallback
}

// RoundTrip sends the request. When a write's retries run out, it returns what
// the last attempt gave: an answer, or an [*Error].
func (t *Transport) RoundTrip(req *http.Request) (*http.Response, error) {
	switch req.Method {
	case http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete:
		c := t.newCall(req)
		return c.finish(c.run())
	}
	resp, err := t.cfg.Base.RoundTrip(req)
	if err != nil {
		// A write that redirected here has happened, which the error must not hide.
		if info := InfoOf(req.Response, nil); info.Key != "" {
			err = &Error{Info: info, Err: err}
		}
	}
	return resp, err
}

// CloseIdleConnections closes the idle connections of the base transport.
func (t *Transport) CloseIdleConnections() {
	(&http.Client{Transport: t.cfg.Base}).CloseIdleConnections()
}
