package engine

import (
	"fmt"
	"runtime"
	"sync"
	"time"

	"github.com/onceward/onceward/internal/fingerprint"
	"github.com/onceward/onceward/store"
)

// Op is an operation that a caller wants done once.
type Op struct {
	// ID is store.NewID(Scope, Key).
	ID     store.ID
	Scope  string
	Key    string
	Kind   Kind
	Label  string
	Caller Caller
	Terms  Terms

	Request fingerprint.Request
	Ignore  fingerprint.Ignore

	// Wait is how long to wait for a duplicate that is running.
	Wait time.Duration
	// Permit, if set, is asked just before a claim. Its error is the answer.
	Permit func() error

	// Inner marks a part of work that is under way, which a shutdown lets finish.
	Inner bool

	// Input returns what a worker will need, for the kinds that workers run.
	Input func() Payload
	// Lane names whose backlog a job joins.
	Lane string

	wanted func(*Record) bool // what a lookup brings in place of a request
	// Each sum waits until it is needed.
	fingerprint              Fingerprint
	knowsExact, knowsMeaning bool
}

// lookup reports whether op only asks about the record.
func (op *Op) lookup() bool { return op.wanted != nil }

func (op *Op) exact() [32]byte {
	switch {
	case op.knowsExact:
	case fingerprint.OnePass(op.Request):
		op.fingerprint.Exact = op.meaning()
	default:
		op.fingerprint.Exact = fingerprint.Exact(op.Request)
	}
	op.knowsExact = true
	return op.fingerprint.Exact
}

// costlyWork bounds the scratch memory of large bodies. More at once would be no faster.
var costlyWork = make(chan struct{}, runtime.GOMAXPROCS(0))

func (op *Op) meaning() [32]byte {
	if op.knowsMeaning {
		return op.fingerprint.Meaning
	}
	if fingerprint.Costly(op.Request) {
		costlyWork <- struct{}{}
		defer func() { <-costlyWork }()
	}
	op.fingerprint.Meaning, op.knowsMeaning = fingerprint.Meaning(op.Request, op.Ignore), true
	return op.fingerprint.Meaning
}

// sums returns both sums. A claim waits for them: a record without its meaning
// could not recognise a re-serialised retry after a crash.
func (op *Op) sums() Fingerprint {
	if fingerprint.Costly(op.Request) {
		var other sync.WaitGroup
		other.Go(func() { op.exact() })
		op.meaning()
		other.Wait()
	}
	return Fingerprint{fingerprint.Version, op.exact(), op.meaning()}
}

// entitled is the one check on every path to a record: the same caller, and
// the same request.
func (op *Op) entitled(r *Record) error {
	if err := r.Caller.compare(op.Caller); err != nil {
		return err
	}
	if op.lookup() {
		if !op.wanted(r) {
			return ErrNotFound
		}
		return nil
	}
	if r.Fingerprint.Version != fingerprint.Version {
		return fmt.Errorf("%w: record %s has fingerprint version %d; upgrade Onceward", ErrUnreadable, r.ID, r.Fingerprint.Version)
	}
	if r.Fingerprint.Exact != op.exact() && r.Fingerprint.Meaning != op.meaning() {
		return ErrKeyReused
	}
	return nil
}

// replays reports whether r, which may be nil, holds op's result.
func (op *Op) replays(r *Record) bool {
	return r != nil && r.State == Done && r.Unreadable == nil && op.entitled(r) == nil
}

// answeredBy reports whether r gives op no reason to wait or to claim.
func (op *Op) answeredBy(r *Record) bool {
	switch {
	case r.State == Absent:
		return false
	case op.entitled(r) != nil:
		return true
	case op.lookup():
		return !r.Pending()
	}
	return r.Kind.byWorker() || !r.Pending() && r.State != Interrupted
}

// mayClaim reports whether op may start an attempt on r.
func (op *Op) mayClaim(r *Record) bool {
	return r.State == Absent || r.State == Interrupted && !op.lookup() && op.entitled(r) == nil
}

// record returns the first form of op's record.
func (op *Op) record() Record {
	r := Record{
		ID: op.ID, Scope: op.Scope, Key: op.Key, Kind: op.Kind, Label: op.Label,
		Fingerprint: op.sums(), Caller: op.Caller, Terms: op.Terms,
	}
	if r.Recovery == Resume || r.Kind == Job {
		r.Series = token()
	}
	return r
}
