// Package memory is a store that lives in the process, for tests and trials. A
// restart forgets every key, so a retry after one runs the operation again.
//
// It starts no goroutines and reads time.Now, so it works in testing/synctest. The
// first List that is not of a queue builds an index, and holds up other calls meanwhile.
package memory

import (
	"context"
	"sync"
	"time"

	"github.com/onceward/onceward/store"
)

// Store is a [store.Store] in memory. Create one with [New].
type Store struct {
	mu       sync.Mutex
	records  map[store.ID]*store.Record
	ids      index // by ID, and so by key; nil until a List needs it
	expiries index // by ExpiresAt
	queues   map[store.Queue]index
}

var _ store.Store = (*Store)(nil)

// New returns an empty store.
func New() *Store {
	return &Store{records: map[store.ID]*store.Record{}, expiries: newIndex(), queues: map[store.Queue]index{}}
}

// lock takes the store and reads its clock, in that order, so that operations
// see time move forwards. The indexes hold wall time, so the clock does too.
func (s *Store) lock() time.Time {
	s.mu.Lock()
	return time.Now().Round(0)
}

// Get implements [store.Store].
func (s *Store) Get(ctx context.Context, id store.ID) (store.Snapshot, error) {
	if err := ctx.Err(); err != nil {
		return store.Snapshot{}, err
	}
	now := s.lock()
	defer s.mu.Unlock()
	return snapshot(id, s.records[id], now), nil
}

// Swap implements [store.Store].
func (s *Store) Swap(ctx context.Context, w store.Write) (store.Snapshot, error) {
	if err := ctx.Err(); err != nil {
		return store.Snapshot{}, err
	}
	now := s.lock()
	defer s.mu.Unlock()
	r := s.records[w.ID]
	current := snapshot(w.ID, r, now)
	if current.Rev != w.Expect {
		return current, nil
	}
	next := w.At(now)
	if w.Rev == 0 {
		if r != nil {
			s.remove(r)
		}
		return next, nil
	}
	if r == nil {
		r = &store.Record{ID: w.ID}
		if s.records[w.ID] = r; s.ids != nil {
			s.ids.ReplaceOrInsert(placeOf(w.ID))
		}
	}
	s.unschedule(r)
	*r = next.Record
	if w.KeepBody {
		r.Body = current.Body
	}
	s.schedule(r)
	return next, nil
}

// Due implements [store.Store].
func (s *Store) Due(ctx context.Context, queue store.Queue, limit int) ([]store.Snapshot, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	now := s.lock()
	defer s.mu.Unlock()
	var due []store.Snapshot
	s.queue(queue).Ascend(func(p place) bool {
		r := s.records[p.id]
		if len(due) >= limit || r.DueAt.After(now) {
			return false
		}
		if !r.Expired(now) {
			due = append(due, withoutBody(r, now))
		}
		return true
	})
	return due, nil
}

// Count implements [store.Store].
func (s *Store) Count(ctx context.Context, queue store.Queue) (int, error) {
	if err := ctx.Err(); err != nil {
		return 0, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.queue(queue).Len(), nil
}

// maxScan is how many records one call of List looks at while it holds the store.
const maxScan = 4096

// List implements [store.Store].
func (s *Store) List(ctx context.Context, f store.Filter, cursor string) ([]store.Snapshot, string, error) {
	if err := ctx.Err(); err != nil {
		return nil, "", err
	}
	var first store.ID
	if f.Key != "" {
		prefix := store.KeyPrefix(f.Key)
		copy(first[:], prefix[:])
	}
	from := placeOf(first)
	if cursor != "" {
		var err error
		if from, err = parseCursor(cursor); err != nil {
			return nil, "", err
		}
	}

	now := s.lock()
	defer s.mu.Unlock()
	source := s.queue(f.Queue)
	if f.Key != "" || f.Queue == "" {
		source = s.byID()
	}
	var page []store.Snapshot
	next, scanned := "", 0
	source.AscendGreaterOrEqual(from, func(p place) bool {
		if f.Key != "" && p.id.Prefix() != first.Prefix() {
			return false
		}
		if len(page) >= max(f.Limit, 1) || scanned == maxScan {
			next = p.cursor()
			return false
		}
		scanned++
		if r := s.records[p.id]; !r.Expired(now) && f.Matches(r) {
			page = append(page, withoutBody(r, now))
		}
		return true
	})
	return page, next, nil
}

// Sweep implements [store.Store].
func (s *Store) Sweep(ctx context.Context, limit int) (int, error) {
	if err := ctx.Err(); err != nil {
		return 0, err
	}
	now := s.lock()
	defer s.mu.Unlock()
	n := 0
	for ; n < limit; n++ {
		p, ok := s.expiries.Min()
		if !ok || !s.records[p.id].Expired(now) {
			break
		}
		s.remove(s.records[p.id])
	}
	return n, nil
}

func (s *Store) byID() index {
	if s.ids == nil {
		s.ids = newIndex()
		for id := range s.records {
			s.ids.ReplaceOrInsert(placeOf(id))
		}
	}
	return s.ids
}

func (s *Store) remove(r *store.Record) {
	s.unschedule(r)
	if delete(s.records, r.ID); s.ids != nil {
		s.ids.Delete(placeOf(r.ID))
	}
}

func (s *Store) schedule(r *store.Record) {
	if r.Queue != "" {
		s.queue(r.Queue).ReplaceOrInsert(timed(r.DueAt, r))
	}
	if !r.ExpiresAt.IsZero() {
		s.expiries.ReplaceOrInsert(timed(r.ExpiresAt, r))
	}
}

func (s *Store) unschedule(r *store.Record) {
	if r.Queue != "" {
		s.queue(r.Queue).Delete(timed(r.DueAt, r))
	}
	if !r.ExpiresAt.IsZero() {
		s.expiries.Delete(timed(r.ExpiresAt, r))
	}
}

func (s *Store) queue(name store.Queue) index {
	q := s.queues[name]
	if q == nil {
		q = newIndex()
		s.queues[name] = q
	}
	return q
}

func snapshot(id store.ID, r *store.Record, now time.Time) store.Snapshot {
	if r == nil || r.Expired(now) {
		return store.Absent(id, now)
	}
	return store.Snapshot{Record: *r, Now: now}
}

func withoutBody(r *store.Record, now time.Time) store.Snapshot {
	s := store.Snapshot{Record: *r, Now: now}
	s.Body = nil
	return s
}
