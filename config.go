package onceward

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/onceward/onceward/store"
)

// Config sets up a [Guard]. Only Store is required: zero values are the safe defaults.
type Config struct {
	// Store holds the records. Replicas must share one. The Guard does not close it.
	Store store.Store

	// Policy applies to every route that [Guard.With] gives no other.
	Policy

	// KeyHeaders are the headers that may carry the key. Default: Idempotency-Key.
	KeyHeaders []string

	// ScopeHeader names a header whose value gives each tenant its own key space.
	// Credentials are still compared.
	ScopeHeader string
	// Scope does the same from code. Set one or the other.
	Scope func(*http.Request) string
	// Identity returns the verified caller, who gets a key space of their own.
	// Only the listed Credentials are then compared, so a refreshed token gets its
	// replay. With "" the caller is unidentified, and all are. An error refuses the
	// request: as it is if it is an [*Error], and otherwise with 401.
	Identity func(*http.Request) (string, error)
	// Credentials and IgnoreCredentials adjust what a retry must have in common
	// with the first request. Each is a header's name, "cookie:NAME" or
	// "certificate", and may end in * to match a prefix.
	Credentials, IgnoreCredentials []string

	// RateLimit bounds how fast each caller starts new operations. Default: none.
	RateLimit RateLimit

	// Lease is how long a process may be silent before its running operations
	// count as interrupted. Shorter finds a crash sooner, and costs more renewals.
	// Default: 15s.
	Lease time.Duration

	// MaxRequest is the largest guarded request body. Default: 32 MiB.
	MaxRequest int64
	// MaxResponse is the largest body that is kept. A larger one reaches the first
	// caller only. Default: 32 MiB.
	MaxResponse int64
	// MaxBuffered bounds the bodies held in memory at once, beyond 16 KiB a
	// request. Default: 256 MiB, or four times MaxRequest if that is more.
	MaxBuffered int64
	// MaxConcurrent bounds the guarded requests in progress, waiting duplicates
	// included; those may take three quarters of it. Default: 16,384.
	MaxConcurrent int
	// ReadTimeout bounds the reading of a guarded request's body, unless the
	// http.Server has a ReadTimeout of its own. Default: 60s.
	ReadTimeout time.Duration

	// EncryptionKeys seal stored responses and queued requests. The first seals,
	// and all open. See [ParseEncryptionKeys].
	EncryptionKeys []EncryptionKey
	// Jobs lets requests run as durable jobs. It needs EncryptionKeys. Default: off.
	Jobs *Jobs
	// Reconciler settles unknown outcomes where Policy.OnUnknown is [Ask].
	Reconciler Reconciler

	// ErrorHandler writes Onceward's own errors. Default: [WriteError].
	ErrorHandler func(http.ResponseWriter, *http.Request, *Error)
	// Hooks are told what happens, for metrics and traces.
	Hooks []Hooks
	// Logger gets unknown outcomes, refused callers and store failures, and at
	// debug level every operation. Default: [slog.Default].
	Logger *slog.Logger
}

// withDefaults returns the settings in full, or names the one that is wrong.
func (c Config) withDefaults() (Config, error) {
	err := cmp.Or(
		notNegative("Lease", c.Lease), notNegative("ReadTimeout", c.ReadTimeout),
		notNegative("MaxRequest", c.MaxRequest), notNegative("MaxResponse", c.MaxResponse),
		notNegative("MaxBuffered", c.MaxBuffered), notNegative("MaxConcurrent", c.MaxConcurrent),
		notNegative("RateLimit.PerSecond", c.RateLimit.PerSecond), notNegative("RateLimit.Burst", c.RateLimit.Burst),
	)
	c.Lease = cmp.Or(c.Lease, 15*time.Second)
	c.ReadTimeout = cmp.Or(c.ReadTimeout, time.Minute)
	c.MaxRequest = cmp.Or(c.MaxRequest, 32<<20)
	c.MaxResponse = cmp.Or(c.MaxResponse, 32<<20)
	c.MaxBuffered = cmp.Or(c.MaxBuffered, max(256<<20, 4*c.MaxRequest))
	c.MaxConcurrent = cmp.Or(c.MaxConcurrent, 16384)
	c.Logger = cmp.Or(c.Logger, slog.Default())
	if c.ErrorHandler == nil {
		c.ErrorHandler = WriteError
	}
	if c.KeyHeaders = slices.Clone(c.KeyHeaders); len(c.KeyHeaders) == 0 {
		c.KeyHeaders = []string{"Idempotency-Key"}
	}
	for i, name := range c.KeyHeaders {
		c.KeyHeaders[i] = http.CanonicalHeaderKey(name)
		err = cmp.Or(err, headerName("KeyHeaders", name))
	}
	for _, name := range c.Credentials {
		err = cmp.Or(err, credentialName("Credentials", name))
	}
	for _, name := range c.IgnoreCredentials {
		err = cmp.Or(err, credentialName("IgnoreCredentials", name))
	}
	if c.ScopeHeader != "" {
		err = cmp.Or(err, headerName("ScopeHeader", c.ScopeHeader))
	}
	if c.Jobs != nil {
		jobs, jobsErr := c.Jobs.withDefaults()
		c.Jobs, err = &jobs, cmp.Or(err, jobsErr)
	}

	switch {
	case err != nil:
	case c.Store == nil:
		err = errors.New("Store is required; open one from the embedded, postgres, redis or memory package")
	case c.Lease < minLease:
		err = fmt.Errorf("Lease is %s; use %s or more", c.Lease, minLease)
	case c.MaxBuffered < 2*c.MaxRequest:
		err = errors.New("MaxBuffered must be at least twice MaxRequest; raise the one or lower the other")
	case c.Scope != nil && c.ScopeHeader != "":
		err = errors.New("Scope and ScopeHeader are both set; keep one")
	case c.Jobs != nil && len(c.EncryptionKeys) == 0:
		err = errors.New("Jobs needs EncryptionKeys, because a queued request holds its caller's credentials")
	}
	return c, err
}

const minLease = 30 * time.Millisecond

func notNegative[T ~int | ~int64 | ~float64](field string, v T) error {
	if v >= 0 {
		return nil
	}
	return fmt.Errorf("%s is %v; use a positive value, or 0 for the default", field, v)
}

func credentialName(field, name string) error {
	name = strings.TrimSpace(name)
	if cookie, ok := strings.CutPrefix(strings.ToLower(name), "cookie:"); ok && cookie != "" {
		return nil
	}
	return headerName(field, name)
}

func headerName(field, name string) error {
	if httpguts.ValidHeaderFieldName(name) {
		return nil
	}
	return fmt.Errorf("%s has %q; give a header's name, such as X-Request-ID", field, name)
}
