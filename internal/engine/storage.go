package engine

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v5"
	"golang.org/x/time/rate"

	"github.com/onceward/onceward/internal/deadline"
	"github.com/onceward/onceward/store"
)

const (
	// storeTimeout bounds one call, so that an outage is an error and not a hang.
	storeTimeout = 4 * time.Second
	// storeRate is the slowest transfer that is not an outage, in bytes a second.
	storeRate = 4 << 20
	// logInterval keeps a fault that hits every record from flooding the log.
	logInterval = 5 * time.Second
)

// swapper is a store or a transaction on it.
type swapper interface {
	Swap(context.Context, store.Write) (store.Snapshot, error)
}

// call makes one call to the store. It does not take a caller's context: a
// client that hangs up must not leave a write in doubt.
func call[T any](e *Engine, method string, size int, do func(context.Context) (T, error)) (T, error) {
	ctx := e.deadlines.Next()
	if transfer := time.Duration(size) * time.Second / storeRate; transfer > deadline.Slack {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(context.Background(), storeTimeout+transfer)
		defer cancel()
	}
	var start time.Time
	if e.StoreCall != nil {
		start = time.Now()
	}
	v, err := do(ctx)
	if e.StoreCall != nil {
		e.StoreCall(method, time.Since(start), err)
	}
	if errors.Is(err, store.ErrRefused) || errors.Is(err, store.ErrCursor) {
		return v, err
	}
	if errors.Is(err, store.ErrDamaged) {
		return v, fmt.Errorf("%w: %w", ErrUnreadable, err)
	}
	e.observe(method, err)
	if err != nil {
		return v, fmt.Errorf("%w: %w", ErrStore, err)
	}
	return v, nil
}

// snapshot reads a record whose body is thought to have the given size.
func (e *Engine) snapshot(id store.ID, size int) (store.Snapshot, error) {
	return call(e, "get", size, func(ctx context.Context) (store.Snapshot, error) { return e.Store.Get(ctx, id) })
}

func (e *Engine) get(id store.ID, size int) (*Record, error) {
	s, err := e.snapshot(id, size)
	if err != nil {
		return nil, err
	}
	return decode(&s)
}

// look reads a record for op. Only a result needs its body, and a job's is its
// request until then.
func (e *Engine) look(op *Op) (*Record, error) {
	if skimmer, ok := e.Store.(store.Skimmer); ok && (op.lookup() || op.Kind == Job) {
		s, err := call(e, "get", 0, func(ctx context.Context) (store.Snapshot, error) { return skimmer.Skim(ctx, op.ID) })
		if err != nil {
			return nil, err
		}
		// A store that embeds another inherits a Skim that knows nothing of its own
		// Get, so Get has the last word on a result, on damage and on a 404.
		if r, err := decode(&s); err == nil && r.State != Done && (r.State != Absent || !op.lookup()) {
			return r, nil
		}
	}
	return e.get(op.ID, 0)
}

func (e *Engine) write(to swapper, w store.Write) (store.Snapshot, error) {
	method := "swap"
	if _, ok := to.(store.Tx); ok {
		method = "tx"
	}
	return call(e, method, len(w.Body), func(ctx context.Context) (store.Snapshot, error) { return to.Swap(ctx, w) })
}

// swap writes next, which nobody else has seen, over the revision that it
// derives from. It returns what is there now, and whether that is next.
func (e *Engine) swap(to swapper, next *Record) (*Record, bool, error) {
	w := next.encode(e.Lease)
	s, err := e.write(to, w)
	if err != nil {
		return nil, false, err
	}
	if s.Rev != w.Rev {
		now, err := decode(&s)
		return now, false, err
	}
	next.stamp(&s)
	next.unsaved = false
	if s.Queue != "" && !s.DueAt.After(s.Now) {
		e.nudge(s.Queue)
	}
	return next, true, nil
}

// persist repeats try until it stops failing with ErrStore, or the engine gives up.
func (e *Engine) persist(try func() error) error {
	policy := &backoff.ExponentialBackOff{
		InitialInterval: 20 * time.Millisecond, MaxInterval: 500 * time.Millisecond, Multiplier: 2, RandomizationFactor: 0.5,
	}
	for {
		if !sleep(e.life, policy.NextBackOff()) {
			return fmt.Errorf("%w: gave up at shutdown", ErrStore)
		}
		if err := try(); !errors.Is(err, ErrStore) {
			return err
		}
	}
}

// health is what recent calls say about the store.
type health struct {
	failing  atomic.Bool
	failedAt atomic.Int64 // Unix nanoseconds
	log      rate.Sometimes

	unsaved      atomic.Int64 // results that wait for the store
	failedInARow atomic.Int64 // small results that failed to save since one succeeded
	unconfirmed  atomic.Int64 // claims that wait to be released
}

func (e *Engine) observe(method string, err error) {
	h := &e.health
	if err != nil && method != "tx" { // a handler can break its own transaction
		h.log.Do(func() { e.Logger.Error("the store is failing", "call", method, "error", err) })
	}
	switch {
	case method != "get" && method != "swap" && method != "due": // the others say nothing about leases
	case err != nil:
		h.failing.Store(true)
		h.failedAt.Store(time.Now().UnixNano())
	case h.failing.Load():
		h.failing.Store(false)
	}
}

// savesFailing tells a store that saves nothing from one result that it dislikes.
func (h *health) savesFailing() bool {
	const several = 3
	return h.failedInARow.Load() >= several && h.unsaved.Load() >= several
}

// mayLapse is false just after an outage, when leases have run out although
// their owners are alive and about to say so.
func (e *Engine) mayLapse() bool {
	return time.Since(time.Unix(0, e.health.failedAt.Load())) > e.Lease/3
}

// Ping reports whether the store answers and results are being saved.
func (e *Engine) Ping() error {
	if e.health.savesFailing() {
		return errSavesFailing
	}
	_, err := e.snapshot(store.ID{}, 0)
	return err
}

var errSavesFailing = fmt.Errorf("%w: results are waiting to be saved", ErrStore)
