package engine

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/onceward/onceward/store"
)

// Run is the right to execute an operation. Its holder ends it with one of
// Keep, Commit, Release, Lose or GiveUp. If one of them fails with ErrStore, it
// goes on trying in the background.
type Run struct {
	// Claim is the record as the attempt began, with a worker's input opened.
	Claim *Record
	// Deadline is when the execution must stop.
	Deadline time.Time

	engine *Engine
	flight *flight // nil for a worker's run
	size   int     // of the result

	mu       sync.Mutex
	latest   *Record
	renewal  *time.Timer
	ending   bool
	ended    bool
	afterEnd func()
}

// newRun starts renewing a claim that was written no earlier than start.
func (e *Engine) newRun(claim *Record, f *flight, start time.Time) *Run {
	r := &Run{Claim: claim, Deadline: start.Add(claim.Timeout), engine: e, flight: f, latest: claim}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.renewal = time.AfterFunc(e.Lease/3, r.keepAlive)
	return r
}

func (r *Run) keepAlive() {
	next := r.engine.Lease / 3
	switch err := r.renew(); {
	case errors.Is(err, ErrStore):
		next /= 8
	case err != nil:
		next = 0
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case r.ending:
	case next == 0 || time.Now().After(r.Deadline) || r.engine.life.Err() != nil:
		// From here on the store says what became of it, to this process too.
		r.flight.tell(sighting{over: true})
	default:
		r.renewal.Reset(next)
	}
}

func (r *Run) renew() error {
	_, err := r.change(r.engine.Store, (*Record).renewed)
	return err
}

// change applies a transition to the record for as long as this run holds it.
// When the revision has moved on, it acts on what is there.
func (r *Run) change(to swapper, transition func(*Record) *Record) (*Record, error) {
	r.mu.Lock()
	current := r.latest
	r.mu.Unlock()
	for {
		next := r.successor(current, transition)
		if next == nil {
			return current, ErrSuperseded
		}
		now, applied, err := r.engine.swap(to, next)
		if err != nil {
			return nil, err
		}
		if applied || now.State == Done && next.State == Done && now.owner == next.owner {
			if !applied { // an earlier try arrived and its reply did not
				now.content = next.content
			}
			if now.State == Running {
				r.mu.Lock()
				r.latest = now
				r.mu.Unlock()
			}
			return now, nil
		}
		current = now
	}
}

func (r *Run) successor(current *Record, transition func(*Record) *Record) *Record {
	if current.heldBy(r.Claim.owner) {
		return transition(current)
	}
	// The key was freed, but the operation did happen: its result stops a second run.
	if current.State == Absent && r.Claim.Recovery != Rollback {
		if next := transition(r.Claim); next != nil && next.State == Done {
			next.Rev = 0
			return next
		}
	}
	return nil
}

// Keep saves the result.
func (r *Run) Keep(result Payload) error {
	packed := r.engine.pack(r.Claim, result)
	r.size = packed.Size
	return r.end(func() (*Record, error) {
		saved, err := r.change(r.engine.Store, func(c *Record) *Record { return c.finished(packed) })
		if !errors.Is(err, store.ErrRefused) {
			return saved, err
		}
		r.engine.Logger.Error("the store refused a result, so its outcome is unknown", "id", r.Claim.ID.String(), "error", err)
		if saved, err = r.change(r.engine.Store, func(c *Record) *Record { return c.lost(ErrResultLost.Error()) }); err != nil {
			return saved, err
		}
		return saved, ErrResultLost
	})
}

// Commit saves the result and the handler's writes together, or neither. A
// refusal is kept alone if the handler itself has undone its writes.
func (r *Run) Commit(tx store.Tx, result Payload, refusal bool) error {
	r.stopRenewing()
	packed := r.engine.pack(r.Claim, result)
	saved, failure := r.change(tx, func(c *Record) *Record { return c.finished(packed) })
	if failure == nil {
		failure = r.engine.endTx(tx.Commit)
	}
	if failure == nil {
		return r.end(func() (*Record, error) { return saved, nil })
	}
	if r.Rollback(tx); refusal && errors.Is(failure, store.ErrSpoiled) {
		return r.Keep(result)
	}
	// Releasing is also the fence. It waits on the row for a commit that is in
	// doubt, and then either finds the result or makes sure that it never comes.
	return r.end(func() (*Record, error) {
		now, err := r.change(r.engine.Store, func(c *Record) *Record { return c.released(c.backoff()) })
		switch {
		case err != nil && !errors.Is(err, ErrSuperseded):
			return nil, err
		case now.State == Done && now.owner == r.Claim.owner:
			now.content = packed
			return now, nil
		}
		return nil, fmt.Errorf("%w: %v", ErrRolledBack, failure) //nolint:errorlint // ErrStore would mean "try again"
	})
}

// Rollback undoes the handler's writes. The run must still be ended.
func (r *Run) Rollback(tx store.Tx) {
	// If it fails, the connection is gone, and the transaction with it.
	_ = r.engine.endTx(tx.Rollback)
}

func (e *Engine) endTx(end func(context.Context) error) error {
	_, err := call(e, "tx", 0, func(ctx context.Context) (struct{}, error) { return struct{}{}, end(ctx) })
	return err
}

// Release ends an attempt that had no effect. A worker's operation is tried
// again after its usual backoff, or after atLeast if that is longer.
func (r *Run) Release(cause string, atLeast time.Duration) error {
	return r.endWithout(func(c *Record) *Record {
		next := c.restored(r.Claim).released(max(atLeast, c.backoff()))
		next.Cause = cause
		return next
	})
}

// Lose ends an attempt that may have had an effect and has no result.
func (r *Run) Lose(cause string) error {
	return r.endWithout(func(c *Record) *Record { return c.lost(cause) })
}

// GiveUp ends a delivery that will not be tried again.
func (r *Run) GiveUp(cause string) error {
	return r.endWithout(func(c *Record) *Record { return c.undelivered(cause) })
}

// endWithout ends a run that has no result, and so has nothing to lose to a successor.
func (r *Run) endWithout(transition func(*Record) *Record) error {
	return r.end(func() (*Record, error) {
		now, err := r.change(r.engine.Store, transition)
		if errors.Is(err, ErrSuperseded) {
			return nil, nil
		}
		return now, err
	})
}

const ordinaryResult = 64 << 10

// end makes the run's last write. If the store fails, the write is kept and
// repeated, with the lease renewed between tries.
func (r *Run) end(write func() (*Record, error)) error {
	r.stopRenewing()
	h := &r.engine.health
	last, err := write()
	if !errors.Is(err, ErrStore) {
		r.close(last, err)
		return err
	}
	h.unsaved.Add(1)
	if r.size <= ordinaryResult { // a large one may fail for its size alone
		h.failedInARow.Add(1)
	}
	r.flight.tell(sighting{record: r.Claim, err: err})
	r.engine.background.Go(func() {
		defer h.unsaved.Add(-1)
		var last *Record
		err := r.engine.persist(func() (err error) {
			if last, err = write(); errors.Is(err, ErrStore) {
				_ = r.renew() // the next try finds out whatever this could tell
			}
			return err
		})
		if errors.Is(err, ErrStore) {
			r.engine.Logger.Error("an operation's ending was not saved before shutdown", "id", r.Claim.ID.String(), "key", r.Claim.Key)
		}
		r.close(last, err)
	})
	return err
}

func (r *Run) stopRenewing() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.ending = true
	r.renewal.Stop()
}

// close hands the last record to the duplicates. Without one, they ask the store.
func (r *Run) close(last *Record, err error) {
	if err != nil {
		last = nil
	} else if h := &r.engine.health; h.failedInARow.Load() != 0 {
		h.failedInARow.Store(0)
	}
	r.flight.tell(sighting{record: last, over: true})
	r.mu.Lock()
	after := r.afterEnd
	r.ended = true
	r.mu.Unlock()
	if after != nil {
		after()
	}
}

// AfterEnd calls f once the run no longer holds its result in memory.
func (r *Run) AfterEnd(f func()) {
	r.mu.Lock()
	ended := r.ended
	r.afterEnd = f
	r.mu.Unlock()
	if ended {
		f()
	}
}
