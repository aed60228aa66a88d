package engine

import (
	"context"
	"fmt"
	"time"

	"github.com/onceward/onceward/store"
)

// inspect is decode for an operator. A record that cannot be read is still
// shown, with what the store knows of it, so that it can be dealt with.
func inspect(s *store.Snapshot) *Record {
	r, err := decode(s)
	if err != nil {
		r = &Record{ID: s.ID, Scope: s.Scope, Key: s.Key, State: State(s.State), Unreadable: err}
		r.stamp(s)
	}
	return r
}

// Inspect returns a record, opened if it is done.
func (e *Engine) Inspect(id store.ID) (*Record, error) {
	s, err := e.snapshot(id, 0)
	if err != nil {
		return nil, err
	}
	if s.Rev == 0 {
		return nil, ErrNotFound
	}
	r := inspect(&s)
	if r.Unreadable == nil && r.State == Done {
		r.Unreadable = e.open(r)
	}
	return r, nil
}

// List returns a page of records without their payloads.
func (e *Engine) List(f store.Filter, cursor string) ([]*Record, string, error) {
	page, err := call(e, "list", 0, func(ctx context.Context) (page []store.Snapshot, err error) {
		page, cursor, err = e.Store.List(ctx, f, cursor)
		return page, err
	})
	records := make([]*Record, len(page))
	for i := range page {
		records[i] = inspect(&page[i])
	}
	return records, cursor, err
}

// Resolve supplies the result of an unknown operation.
func (e *Engine) Resolve(id store.ID, rev int64, result func(*Record) (Payload, error)) error {
	return e.intervene("resolve", id, rev, false, func(r *Record) (*Record, error) {
		if err := r.require(r.State == Unknown || r.State == Interrupted, "only an unknown outcome can be resolved"); err != nil {
			return nil, err
		}
		payload, err := result(r)
		return r.resolved(e.pack(r, payload)), err
	})
}

// Release frees the key of an unknown operation that did not happen.
func (e *Engine) Release(id store.ID, rev int64, force bool) error {
	return e.intervene("release", id, rev, force, func(r *Record) (*Record, error) {
		if err := r.require(r.State == Unknown, "only an unknown outcome can be released"); err != nil {
			return nil, err
		}
		if r.Size > 0 { // a job that still has its request
			return r.again(0), r.over(force)
		}
		return r.become(Absent), r.over(force)
	})
}

// Delete removes a record in any state.
func (e *Engine) Delete(id store.ID, rev int64, force bool) error {
	return e.intervene("delete", id, rev, force, func(r *Record) (*Record, error) {
		return r.become(Absent), r.over(force)
	})
}

// Resend queues a webhook that was given up on.
func (e *Engine) Resend(id store.ID, rev int64) error {
	return e.intervene("resend", id, rev, false, func(r *Record) (*Record, error) {
		next := r.again(0)
		next.Attempts = 0
		return next, r.require(r.Queue == store.Undelivered, "only a failed webhook can be resent")
	})
}

// intervene changes a record if it is still at the revision that the operator saw.
func (e *Engine) intervene(action string, id store.ID, rev int64, forced bool, change func(*Record) (*Record, error)) error {
	s, err := e.snapshot(id, 0)
	switch {
	case err != nil:
		return err
	case s.Rev == 0:
		return ErrNotFound
	case s.Rev != rev:
		return ErrStale
	}
	next, err := change(inspect(&s))
	if err != nil {
		return err
	}
	defer e.cache.forget(id)
	_, applied, err := e.swap(e.Store, next)
	if err == nil && !applied {
		return ErrStale
	}
	// A write that failed is logged too, since it may have been applied.
	e.Logger.Warn("an operator changed a record", "action", action, "id", id.String(), "scope", s.Scope, "key", s.Key,
		"was", s.State, "revision", rev, "forced", forced, "confirmed", applied)
	return err
}

func (r *Record) require(ok bool, rule string) error {
	if r.Unreadable == nil && !ok {
		return fmt.Errorf("%w: it is %s, and %s", ErrWrongState, r.State, rule)
	}
	return r.Unreadable
}

// over refuses to free a key whose attempt may be alive, unless forced.
func (r *Record) over(force bool) error {
	switch {
	case force:
	case r.State == Running:
		return fmt.Errorf("%w: it holds a lease", ErrMaybeActive)
	case r.State == Unknown && r.Now.Before(r.FreeAt()):
		return fmt.Errorf("%w for another %s", ErrMaybeActive, r.FreeAt().Sub(r.Now).Round(time.Second))
	}
	return nil
}
