// Package flaky puts a link that a test can break in front of a store.
package flaky

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/onceward/onceward/store"
)

// ErrLink is what a broken link returns.
var ErrLink = errors.New("the link to the store is broken")

// Fault is what the link does to one call.
type Fault int

// The faults.
const (
	None        Fault = iota
	LoseRequest       // the store never sees the call
	LoseReply         // the store applies the call, and the caller gets an error
	Refuse            // the store will never take the write
)

// Store is a store behind a link.
type Store struct {
	store.Store
	Gets, Swaps atomic.Int64

	rule atomic.Pointer[func(*store.Write) Fault]
}

// New returns s behind a working link.
func New(s store.Store) *Store { return &Store{Store: s} }

// Break lets rule decide the fate of each call. It gets nil for a read.
func (s *Store) Break(rule func(*store.Write) Fault) { s.rule.Store(&rule) }

// Cut loses every call.
func (s *Store) Cut() { s.Break(func(*store.Write) Fault { return LoseRequest }) }

// Mend ends the faults.
func (s *Store) Mend() { s.rule.Store(nil) }

// Writing returns a rule that hits the writes of one state.
func Writing(state string, fault Fault) func(*store.Write) Fault {
	return func(w *store.Write) Fault {
		if w != nil && w.State == state {
			return fault
		}
		return None
	}
}

func (s *Store) fault(w *store.Write) Fault {
	if rule := s.rule.Load(); rule != nil {
		return (*rule)(w)
	}
	return None
}

// Get implements [store.Store].
func (s *Store) Get(ctx context.Context, id store.ID) (store.Snapshot, error) {
	if s.Gets.Add(1); s.fault(nil) != None {
		return store.Snapshot{}, ErrLink
	}
	return s.Store.Get(ctx, id)
}

// Skim implements [store.Skimmer]. It leaves out every body, which is the most that it may.
func (s *Store) Skim(ctx context.Context, id store.ID) (store.Snapshot, error) {
	snapshot, err := s.Get(ctx, id)
	snapshot.Body = nil
	return snapshot, err
}

// Due implements [store.Store].
func (s *Store) Due(ctx context.Context, queue store.Queue, limit int) ([]store.Snapshot, error) {
	if s.fault(nil) != None {
		return nil, ErrLink
	}
	return s.Store.Due(ctx, queue, limit)
}

// Swap implements [store.Store].
func (s *Store) Swap(ctx context.Context, w store.Write) (store.Snapshot, error) {
	s.Swaps.Add(1)
	switch s.fault(&w) {
	case LoseRequest:
		return store.Snapshot{}, ErrLink
	case LoseReply:
		_, err := s.Store.Swap(ctx, w)
		return store.Snapshot{}, errors.Join(ErrLink, err)
	case Refuse:
		return store.Snapshot{}, store.ErrRefused
	}
	return s.Store.Swap(ctx, w)
}
