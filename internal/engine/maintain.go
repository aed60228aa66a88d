package engine

import (
	"context"
	"errors"
	"time"

	"github.com/onceward/onceward/store"
)

// Finding is a reconciler's answer.
type Finding uint8

// The findings.
const (
	CannotTell Finding = iota
	Happened
	DidNotHappen
)

const (
	sweepBatch       = 500
	reconcileTimeout = 15 * time.Second
	// askersTurn is how long a process with no reconciler leaves a question to those
	// that have one, before it moves the record out of the way of the queue.
	askersTurn = 5 * time.Second
)

var errNotYet = errors.New("it is too early for this process to act")

// Start begins the work that nobody's request prompts.
func (e *Engine) Start() {
	poll := min(e.Lease/3, time.Second)
	e.Serve(store.Leases, NewPool(32), poll, e.tend)
	e.Serve(store.Unknowns, NewPool(16), poll, e.tend)
	e.Serve(store.Endings, NewPool(32), poll, e.tend)
	e.background.Go(func() {
		for sleep(e.serving, time.Second) {
			_, _ = e.Sweep(e.serving) // a failure is logged, and shows as lag
		}
	})
	e.background.Go(func() {
		for sleep(e.serving, time.Second) {
			e.cache.sweep()
		}
	})
}

// tend does what a due record is waiting for.
func (e *Engine) tend(r *Record) (err error) {
	switch next := r.overdue(); {
	case next != nil && !e.mayLapse():
		return errNotYet
	case next != nil:
		_, err = e.lapse(r, next)
	case len(r.Events) > 0:
		err = e.announce(r)
	case r.State == Unknown && r.Recovery == Ask:
		err = e.reconcile(r)
	default: // it was postponed; put it back on its own schedule
		_, _, err = e.swap(e.Store, r.become(r.State))
	}
	return err
}

// lapse writes what time has made of r.
func (e *Engine) lapse(r, next *Record) (*Record, error) {
	now, applied, err := e.swap(e.Store, next)
	if applied && now.State == Unknown {
		e.Logger.Warn("outcome unknown", "id", r.ID.String(), "scope", r.Scope, "key", r.Key, "operation", r.Label, "cause", now.Cause)
	}
	return now, err
}

func (e *Engine) announce(r *Record) error {
	for _, event := range r.Events {
		if err := e.Announce(r, event); err != nil {
			return err
		}
	}
	_, _, err := e.swap(e.Store, r.announced())
	return err
}

// reconcile asks the application. Moving the record's due time first keeps
// other replicas from asking too, and schedules the next question.
func (e *Engine) reconcile(r *Record) error {
	if e.Reconcile == nil && r.Now.Sub(r.DueAt) < askersTurn {
		return errNotYet
	}
	r, applied, err := e.swap(e.Store, r.asked())
	if !applied || e.Reconcile == nil {
		return err
	}
	ctx, cancel := context.WithTimeout(e.serving, reconcileTimeout)
	defer cancel()
	var next *Record
	switch finding, result := e.Reconcile(ctx, r); {
	case finding == Happened:
		next = r.resolved(e.pack(r, result))
	case finding == DidNotHappen && !r.Now.Before(r.FreeAt()): // before that, it still might
		next = r.released(0)
	default:
		return nil
	}
	if _, applied, err = e.swap(e.Store, next); applied {
		e.Logger.Info("reconciled an unknown outcome", "id", r.ID.String(), "key", r.Key, "happened", next.State == Done)
	}
	return err
}

// Sweep removes expired records until none is left, and returns how many.
func (e *Engine) Sweep(ctx context.Context) (total int, err error) {
	for ctx.Err() == nil {
		n, err := call(e, "sweep", 0, func(ctx context.Context) (int, error) { return e.Store.Sweep(ctx, sweepBatch) })
		if total += n; err != nil {
			return total, err
		}
		if n < sweepBatch {
			e.sweptAt.Store(time.Now().UnixNano())
			return total, nil
		}
	}
	return total, ctx.Err()
}

// Load is what this process is carrying.
type Load struct {
	Waiters int
	// Unsaved counts endings that wait for the store.
	Unsaved int
	// SweepLag is the time since the sweep last caught up.
	SweepLag time.Duration
}

// Load returns the current load.
func (e *Engine) Load() Load {
	return Load{
		Waiters:  int(e.waiters.Load()),
		Unsaved:  int(e.health.unsaved.Load()),
		SweepLag: time.Since(time.Unix(0, e.sweptAt.Load())),
	}
}
