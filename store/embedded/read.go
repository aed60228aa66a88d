package embedded

import (
	"context"
	"errors"
	"fmt"

	"github.com/cockroachdb/pebble/v2"

	"github.com/onceward/onceward/store"
)

// hold gives the caller sole use of an ID, and returns its record if that is in
// Leases. Pebble shows a write before it has synced it, so a writer's hold lasts
// until the sync, and readers take one too.
func (s *Store) hold(ctx context.Context, id store.ID) (*record, error) {
	for {
		s.mu.Lock()
		freed, held := s.held[id]
		if !held {
			s.held[id] = nil // the first to wait makes the channel
			r := s.leases[id]
			s.mu.Unlock()
			return r, nil
		}
		if freed == nil {
			freed = make(chan struct{})
			s.held[id] = freed
		}
		s.mu.Unlock()
		if err := s.wait(ctx, freed); err != nil {
			return nil, err
		}
	}
}

func (s *Store) release(id store.ID) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.releaseLocked(id)
}

func (s *Store) releaseLocked(id store.ID) {
	if freed := s.held[id]; freed != nil {
		close(freed)
	}
	delete(s.held, id)
}

func (s *Store) wait(ctx context.Context, done <-chan struct{}) error {
	select {
	case <-done:
		return nil
	case <-ctx.Done():
		if trouble := s.disk.trouble(); trouble != nil {
			return fmt.Errorf("%w: %w", ctx.Err(), trouble)
		}
		return ctx.Err()
	}
}

// take holds an ID and returns its record, expired or not, or nil if there is
// none. After an error the ID is not held.
func (s *Store) take(ctx context.Context, id store.ID) (*record, error) {
	r, err := s.hold(ctx, id)
	if r != nil || err != nil {
		return r, err
	}
	if r, err = s.find(id); err != nil {
		s.release(id)
		return nil, unreadable(id, err)
	}
	return r, nil
}

// indexLookup makes the bloom filters of the last level count, which DB.Get does
// not: nearly every lookup is for a new key.
var indexLookup = pebble.IterOptions{LowerBound: []byte{indexSpace}, UpperBound: []byte{indexSpace + 1}, UseL6Filters: true}

func (s *Store) find(id store.ID) (*record, error) {
	it, err := s.db.NewIter(&indexLookup)
	if err != nil {
		return nil, err
	}
	key := indexKey(make([]byte, 0, 1+placeLen), id)
	if !it.SeekPrefixGE(key) {
		return nil, it.Close()
	}
	key = append(append(key[:0], it.Value()...), id[:]...)
	if err := it.Close(); err != nil {
		return nil, err
	}
	r, err := s.read(id, key)
	if r == nil && err == nil {
		err = store.ErrDamaged
	}
	return r, err
}

// read returns the record under a key, or nil.
func (s *Store) read(id store.ID, key []byte) (*record, error) {
	value, closer, err := s.db.Get(key)
	if errors.Is(err, pebble.ErrNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer closer.Close()
	return decode(id, value)
}

// scan visits the keys in [from, to) until visit returns false.
func (s *Store) scan(from, to []byte, visit func(key, value []byte) bool) error {
	it, err := s.db.NewIter(&pebble.IterOptions{LowerBound: from, UpperBound: to})
	if err != nil {
		return err
	}
	for ok := it.First(); ok && visit(it.Key(), it.Value()); {
		ok = it.Next()
	}
	return it.Close()
}
