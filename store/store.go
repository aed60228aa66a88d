// Package store is the contract between Onceward and the place where it keeps
// its records. A store compares revisions and keeps time; it never decides
// what state a record should be in.
//
// To add a store, implement [Store] and pass storetest.Run.
package store

import (
	"context"
	"errors"
)

// Store holds records. Its methods are safe for concurrent use and return
// promptly once their context ends.
//
// A record whose ExpiresAt has passed is absent to Get, Swap, Due and List,
// whether or not it has been swept. Nobody modifies a byte slice after it was
// passed to a store or returned by one, so both sides may keep it.
type Store interface {
	// Get returns the record, or a snapshot with Rev 0 if it is absent. Like
	// Swap, it never shows a write that is not durable yet.
	Get(ctx context.Context, id ID) (Snapshot, error)

	// Swap atomically applies w if the record's revision is w.Expect, and
	// returns what is there now: w.At(now) if it was applied, and what Get
	// would return if not. It returns only once that is durable.
	//
	// After an error the write may have been applied, or may still be. Repeating
	// it is safe, because the writer recognises the revision that it chose.
	Swap(ctx context.Context, w Write) (Snapshot, error)

	// Due returns up to limit records of a queue whose DueAt has come, earliest
	// first and without their bodies. It is a hint: only Swap takes the work.
	// Its cost does not grow with the length of the queue.
	Due(ctx context.Context, queue Queue, limit int) ([]Snapshot, error)

	// Count returns the length of a queue, due or not. It may include expired
	// records that have not been swept.
	Count(ctx context.Context, queue Queue) (int, error)

	// List returns a page of the records that match f, without their bodies, and
	// the cursor of the next page. The first cursor and the last are "". A page
	// may be short or empty before the end, so that one call does bounded work.
	// A record that does not change meanwhile appears at least once.
	List(ctx context.Context, f Filter, cursor string) ([]Snapshot, string, error)

	// Sweep reclaims the space of up to limit expired records and returns how
	// many it handled. Fewer than limit means that it has caught up.
	Sweep(ctx context.Context, limit int) (int, error)
}

// Skimmer is a [Store] that can spare a reader a large body, so that waiting for
// a job costs the same whatever the size of its request.
type Skimmer interface {
	// Skim is Get, but may leave out a Body that would be costly to fetch.
	Skim(ctx context.Context, id ID) (Snapshot, error)
}

// Filter selects records. Every field that is set must match.
type Filter struct {
	// Queue and Key are answered from an index, however many other records there
	// are. With Queue alone, records come in order of DueAt.
	Queue Queue
	Key   string
	// Scope and State may be answered by scanning.
	Scope string
	State string
	// Limit is the most records in one page. It is at least 1.
	Limit int
}

// Matches reports whether f selects r.
func (f Filter) Matches(r *Record) bool {
	return (f.Queue == "" || f.Queue == r.Queue) && (f.Key == "" || f.Key == r.Key) &&
		(f.Scope == "" || f.Scope == r.Scope) && (f.State == "" || f.State == r.State)
}

var (
	// ErrRefused is wrapped by the error for a write that the store did not
	// apply and never will, such as one past its size limit. An outage or a full
	// disk is not a refusal: those pass.
	ErrRefused = errors.New("the store refuses this record")

	// ErrDamaged is wrapped by the error for a record whose stored bytes are
	// damaged or partly missing. Such a record is not absent, and trying again
	// does not mend it.
	ErrDamaged = errors.New("the stored bytes are damaged")

	// ErrSpoiled is wrapped by the error from a transaction that its handler has
	// rolled back, or has broken with a statement that failed.
	ErrSpoiled = errors.New("the handler has spoiled its transaction")

	// ErrCursor is wrapped by the error for a cursor that List did not issue.
	ErrCursor = errors.New("the cursor is not one that this store issued")
)

// Transactor is a [Store] that shares a database with the application, so that
// a handler's writes and its result can commit together.
type Transactor interface {
	// Begin opens a transaction on the application's pool. The returned context
	// derives from ctx and carries the transaction to the handler. The
	// transaction outlives ctx: only Commit or Rollback ends it.
	Begin(ctx context.Context) (context.Context, Tx, error)
}

// Tx is a transaction that the handler has written to.
type Tx interface {
	// Swap is [Store.Swap] inside the transaction. From an applied Swap until
	// the transaction ends, a Store.Swap that expects the old revision waits or
	// fails; it never reports on the record early.
	Swap(ctx context.Context, w Write) (Snapshot, error)
	// Commit ends the transaction. After an error it may or may not have committed.
	Commit(ctx context.Context) error
	// Rollback ends the transaction. It does nothing after Commit.
	Rollback(ctx context.Context) error
}
