package engine

import (
	"time"

	"github.com/onceward/onceward/store"
)

// State is where an operation stands. The names are stored.
type State string

// The states; transitions.go has the ways between them.
const (
	Absent  State = ""
	Queued  State = "queued"
	Running State = "running"
	Done    State = "done"
	Unknown State = "unknown"
	// Interrupted is unfinished work that the same request may enter again.
	Interrupted State = "interrupted"
)

// Kind is what a record stands for. The numbers are stored.
type Kind uint8

// The kinds.
const (
	Request  Kind = iota // run by the caller who brought it
	Call                 // the same, from Go code
	Job                  // a request that a worker runs
	Delivery             // a webhook that a worker sends
)

// byWorker reports whether nobody else will bring the operation back if an attempt fails.
func (k Kind) byWorker() bool { return k == Job || k == Delivery }

// Recovery is what becomes of an attempt that ended without a result. The
// numbers are stored.
type Recovery uint8

// The ways to recover.
const (
	Hold     Recovery = iota // unknown until somebody says otherwise
	Ask                      // unknown until the reconciler knows
	Rerun                    // unknown until the attempt is surely over, then run again
	Rollback                 // it left nothing behind, so the key is free
	Resume                   // its steps guard themselves, so it may be entered again at once
)

// SelfHealing reports whether a failed attempt leaves nothing in doubt.
func (r Recovery) SelfHealing() bool { return r == Rollback || r == Resume }

// Terms are fixed when a record is made, so that every replica treats it alike
// whatever its own settings.
type Terms struct {
	Recovery   Recovery
	Timeout    time.Duration
	Grace      time.Duration
	TTL        time.Duration
	UnknownTTL time.Duration
	// Announce asks for an event each time the record ends.
	Announce bool
}

// Fingerprint identifies a request by its bytes and by its meaning.
type Fingerprint struct {
	Version        uint8
	Exact, Meaning [32]byte
}

// Payload is a result or, while the work is queued, its input.
type Payload struct {
	Status     int
	Head, Body []byte
	// Leads marks a result that is the way to another record, and must outlast it.
	Leads bool
}

// The events that end a job.
const (
	EventDone     = "job.done"
	EventUnknown  = "job.unknown"
	EventResolved = "job.resolved"
)

// Record is one operation as the store showed it at Now. Records are shared
// between goroutines and never change; a transition returns a new one.
type Record struct {
	ID    store.ID
	Rev   int64
	Scope string
	Key   string
	State State

	Kind        Kind
	Label       string
	Fingerprint Fingerprint
	Caller      Caller
	Terms

	// Series tells this use of the key from those before its record was freed.
	Series   int64
	Attempts int
	// Cause says why the last attempt gave no result.
	Cause string
	// Events have yet to be announced.
	Events []string

	Queue                            store.Queue
	DueAt, CreatedAt, ExpiresAt, Now time.Time

	// Unreadable says why the record, or its payload, cannot be read here.
	Unreadable error

	owner     int64     // names the latest attempt
	startedAt time.Time // of the latest attempt; zero if that is CreatedAt
	content
}

// FreeAt is when the latest attempt is surely over.
func (r *Record) FreeAt() time.Time {
	started := r.startedAt
	if started.IsZero() {
		started = r.CreatedAt
	}
	return started.Add(r.Timeout + r.Grace)
}

// Pending reports whether the record will move on with nobody's help.
func (r *Record) Pending() bool {
	return r.State == Running || r.State == Queued || r.State == Unknown && r.Recovery == Rerun
}
