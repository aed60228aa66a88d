package engine

import (
	"context"
	"fmt"
	"time"

	"github.com/onceward/onceward/store"
)

// Inspected is a record as an operator sees it. A record that cannot be read
// is still shown, with what the store knows of it, so that it can be dealt with.
type Inspected struct {
	*Record
	Err error
}

func inspect(s *store.Snapshot) Inspected {
	r, err := decode(s)
	if err != nil {
		r = &Record{ID: s.ID, Scope: s.Scope, Key: s.Key, State: State(s.State)}
		r.stamp(s)
	}
	return Inspected{r, err}
}

// Inspect returns a record, opened if it is done.
func (e *Engine) Inspect(id store.ID) (Inspected, error) {
	s, err := e.snapshot(id)
	if err != nil {
		return Inspected{}, err
	}
	if s.Rev == 0 {
		return Inspected{}, ErrNotFound
	}
	in := inspect(&s)
	if in.Err == nil && in.State == Done {
		in.Err = e.open(in.Record)
	}
	return in, nil
}

// List returns a page of records without their payloads.
func (e *Engine) List(f store.Filter, cursor string) ([]Inspected, string, error) {
	page, err := call(e, "list", 0, func(ctx context.Context) (page []store.Snapshot, err error) {
		page, cursor, err = e.Store.List(ctx, f, cursor)
		return page, err
	})
	records := make([]Inspected, len(page))
	for i := range page {
		records[i] = inspect(&page[i])
	}
	return records, cursor, err
}

// Resolve supplies the result of an unknown operation.
func (e *Engine) Resolve(id store.ID, rev int64, result func(*Record) (Payload, error)) error {
	return e.intervene(id, rev, func(in Inspected) (*Record, error) {
		if err := in.require(in.State == Unknown || in.State == Interrupted, "only an unknown outcome can be resolved"); err != nil {
			return nil, err
		}
		payload, err := result(in.Record)
		return in.resolved(e.pack(in.Record, payload)), err
	})
}

// Release frees the key of an unknown operation that did not happen.
func (e *Engine) Release(id store.ID, rev int64, force bool) error {
	return e.intervene(id, rev, func(in Inspected) (*Record, error) {
		if err := in.require(in.State == Unknown, "only an unknown outcome can be released"); err != nil {
			return nil, err
		}
		if in.Size > 0 { // a job that still has its request
			return in.again(0), in.over(force)
		}
		return in.become(Absent), in.over(force)
	})
}

// Delete removes a record in any state.
func (e *Engine) Delete(id store.ID, rev int64, force bool) error {
	return e.intervene(id, rev, func(in Inspected) (*Record, error) {
		return in.become(Absent), in.over(force)
	})
}

// Resend queues a webhook that was given up on.
func (e *Engine) Resend(id store.ID, rev int64) error {
	return e.intervene(id, rev, func(in Inspected) (*Record, error) {
		next := in.again(0)
		next.Attempts = 0
		return next, in.require(in.Queue == store.Undelivered, "only a failed webhook can be resent")
	})
}

// intervene changes a record if it is still at the revision that the operator saw.
func (e *Engine) intervene(id store.ID, rev int64, change func(Inspected) (*Record, error)) error {
	s, err := e.snapshot(id)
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
	defer e.cache.Invalidate(id)
	_, applied, err := e.swap(e.Store, next)
	if err == nil && !applied {
		return ErrStale
	}
	return err
}

func (in Inspected) require(ok bool, rule string) error {
	if in.Err == nil && !ok {
		return fmt.Errorf("%w: it is %s, and %s", ErrWrongState, in.State, rule)
	}
	return in.Err
}

// over refuses to free a key whose attempt may be alive, unless forced.
func (in Inspected) over(force bool) error {
	switch {
	case force:
	case in.State == Running:
		return fmt.Errorf("%w: it holds a lease", ErrMaybeActive)
	case in.State == Unknown && in.Now.Before(in.FreeAt()):
		return fmt.Errorf("%w for another %s", ErrMaybeActive, in.FreeAt().Sub(in.Now).Round(time.Second))
	}
	return nil
}
