package engine

import (
	"context"
	"errors"
	"time"

	"github.com/onceward/onceward/internal/fingerprint"
	"github.com/onceward/onceward/store"
)

// Found is what [Engine.Begin] came to.
type Found struct {
	// Record is opened if it is done. It is pending if the wait ran out.
	Record *Record
	// Run is set if the caller must now run the operation, and then end the Run.
	Run *Run
	// Queued is set if the operation has just been queued for a worker.
	Queued bool
}

// Begin claims or queues op, or finds that somebody has already. It waits up
// to op.Wait for a duplicate that is running. With ErrKeyReused it also returns
// the record, which is the same caller's.
func (e *Engine) Begin(ctx context.Context, op *Op) (found Found, err error) {
	if r := e.cache.get(op.ID); op.replays(r) {
		return Found{Record: r}, nil
	}
	w := waiter{engine: e, ctx: ctx, limit: op.Wait, untilDrain: op.lookup()}
	defer w.leave()
	for first := true; found.Record == nil && err == nil; first = false {
		if f, leads := e.flights.join(op.ID); leads {
			found, err = e.lead(f, op, &w)
		} else {
			found, err = e.follow(f, op, &w, first)
		}
	}
	if err == nil && found.Run == nil {
		err = op.entitled(found.Record)
	}
	if err != nil && !errors.Is(err, ErrKeyReused) {
		return Found{}, err
	}
	return found, err
}

// Lookup returns a caller's own record, waiting up to wait while it is pending.
// One that is not wanted gives ErrNotFound at once.
func (e *Engine) Lookup(ctx context.Context, id store.ID, caller Caller, wanted func(*Record) bool, wait time.Duration) (*Record, error) {
	found, err := e.Begin(ctx, &Op{ID: id, Caller: caller, Wait: wait, wanted: wanted})
	return found.Record, err
}

// lead talks to the store for everyone in this process who wants the record.
func (e *Engine) lead(f *flight, op *Op, w *waiter) (found Found, _ error) {
	defer func() { // whatever happens, a panic in a hook too, no follower is left waiting
		if found.Run == nil {
			f.tell(sighting{over: true})
		}
	}()
	for look, told := e.looksFirst(op), &absent; ; look = true {
		start := time.Now()
		r, won, err := e.advance(op, look)
		switch refused, isRefusal := errors.AsType[refusal](err); {
		case isRefusal: // it is op's own, so the followers try for themselves
			return Found{}, refused.error
		case err != nil:
		case won && r.State == Running:
			f.tell(sighting{record: r})
			return Found{Record: r, Run: e.newRun(r, f, start)}, nil
		case r.State == Done:
			if r.Unreadable = e.open(r); r.Unreadable == nil {
				e.cache.add(r, start)
			}
		case !op.answeredBy(r):
			if r.State != told.State || r.owner != told.owner {
				told = r
				f.tell(sighting{record: r})
			}
			polls, err := w.pause(len(r.storedBody))
			if polls {
				continue
			}
			return Found{Record: r}, err
		}
		f.tell(sighting{record: r, err: err, over: true})
		return Found{Record: r, Queued: won}, err
	}
}

// looksFirst reports whether to read the record before claiming it. Claiming blind
// saves a new key a round trip, so each case needs a reason.
func (e *Engine) looksFirst(op *Op) bool {
	const smallJob, replayRun = 16 << 10, 16
	return op.lookup() ||
		op.Permit != nil || // a replay must not spend one
		fingerprint.Costly(op.Request) || // nor parse a large body
		op.Kind == Job && len(op.Request.Body) > smallJob || // nor send one to the store
		e.health.failing.Load() || // every request would leave a claim in doubt
		e.replays.Load() >= replayRun // as when a consumer rereads its queue, a replay is the better guess
}

// refusal is why one op may not start now.
type refusal struct{ error }

func (e *Engine) admit(op *Op) error {
	switch {
	case op.lookup():
		return ErrNotFound
	case e.closed.Load() && !op.Inner:
		return ErrClosed
	case e.health.savesFailing():
		return errSavesFailing
	case op.Kind == Job:
		if err := e.roomFor(op.Lane); err != nil {
			return err
		}
	}
	if op.Permit != nil {
		return op.Permit()
	}
	return nil
}

// advance moves the record as far as op can, and reports whether op won it.
func (e *Engine) advance(op *Op, look bool) (r *Record, won bool, err error) {
	r = &absent
	if look {
		r, err = e.look(op)
	}
	for err == nil && !won {
		if next := r.overdue(); next != nil && e.mayLapse() {
			r, err = e.lapse(r, next)
		} else if !op.mayClaim(r) {
			break
		} else if refused := e.admit(op); refused == nil {
			r, won, err = e.claim(e.opening(op, r))
		} else if r == &absent { // a replay needs no admission
			r, err = e.look(op)
		} else {
			err = refusal{refused}
		}
	}
	if won {
		e.replays.Store(0)
	} else if err == nil && r.State == Done && !op.lookup() {
		e.replays.Add(1)
	}
	if won && r.Queue == store.Jobs {
		e.backlog.join(op.Lane)
	}
	return r, won, err
}

// absent stands for a record that has not been looked at.
var absent Record

// opening returns the record with which op takes the key.
func (e *Engine) opening(op *Op, current *Record) *Record {
	switch {
	case current.State == Interrupted:
		return current.started()
	case op.Kind.byWorker():
		return e.queued(op)
	}
	return op.record().started()
}

// claim writes next. If the store does not confirm an attempt, nobody will run
// it, so it is taken back before its lease can lapse into a false unknown.
func (e *Engine) claim(next *Record) (*Record, bool, error) {
	r, won, err := e.swap(e.Store, next)
	if errors.Is(err, ErrStore) && next.State == Running {
		e.retract(next)
	}
	return r, won, err
}

// follow waits on the leader. It returns nothing if op should join another flight.
//
// The first flight that op meets may have read the record before op arrived, and
// the key may have been settled or changed hands in between. Like the cache, it may
// therefore give op its result or have it try later, but any other answer is read again.
func (e *Engine) follow(f *flight, op *Op, w *waiter, first bool) (Found, error) {
	for {
		seen, news := f.look()
		answers := seen.record != nil && op.answeredBy(seen.record)
		switch {
		case seen.over && seen.err != nil && (!first || errors.Is(seen.err, ErrStore)):
			return Found{}, seen.err
		case answers && (!first || op.replays(seen.record)):
			return Found{Record: seen.record}, nil
		case seen.over:
			return Found{}, nil
		case answers: // the flight may last long, so op goes to the store alone
			return e.lead(nil, op, w)
		}
		if more, err := w.await(news, seen); !more {
			return Found{Record: seen.record}, err
		}
	}
}
