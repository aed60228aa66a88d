package embedded

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"

	"github.com/cockroachdb/pebble/v2"

	"github.com/onceward/onceward/store"
)

// maxScan is how many records one call of List looks at.
const maxScan = 1024

// loadQueues reads the lengths of the queues and all of Leases.
func (s *Store) loadQueues() error {
	for _, queue := range store.Queues {
		if queue != store.Leases {
			s.queues[queue] = &timeline{prefix: queuePrefix(queue)}
		}
	}
	var damage error
	countErr := s.scan([]byte{countSpace}, []byte{countSpace + 1}, func(key, value []byte) bool {
		if len(value) != 8 {
			damage = store.ErrDamaged
			return false
		}
		s.counts[store.Queue(key[1:])] = int(binary.BigEndian.Uint64(value))
		return true
	})
	leaseErr := s.scan([]byte{leaseSpace}, []byte{leaseSpace + 1}, func(key, value []byte) bool {
		id := placeIn(key).id
		if r, err := decode(id, value); err == nil {
			s.track(r)
		} else { // it must give its error to whoever asks for it, and not look absent
			damage = errors.Join(damage, s.db.Set(indexKey(nil, id), key[:pointerLen], pebble.Sync))
		}
		return true
	})
	return errors.Join(damage, countErr, leaseErr)
}

// Count implements [store.Store].
func (s *Store) Count(ctx context.Context, queue store.Queue) (int, error) {
	if err := s.enter(ctx); err != nil {
		return 0, err
	}
	defer s.leave()
	s.mu.Lock()
	defer s.mu.Unlock()
	if queue == store.Leases {
		return len(s.leases), nil
	}
	return s.counts[queue], nil
}

// Due implements [store.Store].
func (s *Store) Due(ctx context.Context, queue store.Queue, limit int) ([]store.Snapshot, error) {
	if err := s.enter(ctx); err != nil {
		return nil, err
	}
	defer s.leave()
	var due []store.Snapshot
	for from, end := (place{}), micros(clock())+1; len(due) < limit; {
		// One more than is needed says where to go on, if some have expired.
		want := min(limit-len(due), maxScan)
		places, err := s.queued(queue, from, end, want+1)
		if err != nil {
			return nil, err
		}
		for _, p := range places[:min(want, len(places))] {
			snap, err := s.summary(ctx, p.id)
			if err != nil {
				return nil, err
			}
			if snap.Queue == queue && placeAt(snap.DueAt, p.id) == p {
				due = append(due, snap)
			}
		}
		if len(places) <= want {
			break
		}
		from = places[want]
	}
	return due, nil
}

// List implements [store.Store].
func (s *Store) List(ctx context.Context, f store.Filter, cursor string) ([]store.Snapshot, string, error) {
	var from place
	if cursor != "" {
		b, err := hex.DecodeString(cursor)
		if err != nil || len(b) != placeLen {
			return nil, "", fmt.Errorf("%w: list again from the start", store.ErrCursor)
		}
		from = placeIn(b)
	}
	if err := s.enter(ctx); err != nil {
		return nil, "", err
	}
	defer s.leave()
	var places []place
	var err error
	byQueue := f.Key == "" && f.Queue != ""
	if byQueue {
		places, err = s.queued(f.Queue, from, never, maxScan+1)
	} else {
		places, err = s.indexed(f.Key, from.id, maxScan+1)
	}
	if err != nil {
		return nil, "", err
	}
	var page []store.Snapshot
	for i, p := range places {
		if i == maxScan || len(page) >= max(f.Limit, 1) {
			return page, hex.EncodeToString(p.append(nil)), nil
		}
		snap, err := s.summary(ctx, p.id)
		if err != nil {
			return nil, "", err
		}
		if snap.Rev != 0 && f.Matches(&snap.Record) && (!byQueue || placeAt(snap.DueAt, p.id) == p) {
			page = append(page, snap)
		}
	}
	return page, "", nil
}

// summary is Get without the body. It passes over a damaged record, which must
// not hold up those behind it.
func (s *Store) summary(ctx context.Context, id store.ID) (store.Snapshot, error) {
	if err := ctx.Err(); err != nil {
		return store.Snapshot{}, err
	}
	r, err := s.take(ctx, id)
	if errors.Is(err, store.ErrDamaged) {
		s.damage.Do(func() { s.log.Error("skipping a damaged record", "dir", s.disk.dir, "error", err) })
		return store.Absent(id, clock()), nil
	} else if err != nil {
		return store.Snapshot{}, err
	}
	s.release(id)
	now := clock()
	if r.revAt(now) == 0 {
		return store.Absent(id, now), nil
	}
	snap := store.Snapshot{Record: r.Record, Now: now}
	snap.Meta, snap.Body = bytes.Clone(r.Meta), nil // Meta shares its memory with Body
	return snap, nil
}

// queued returns up to limit places of a queue, from one on and earlier than end.
func (s *Store) queued(queue store.Queue, from place, end int64, limit int) (found []place, err error) {
	if t := s.queues[queue]; t != nil {
		return s.places(t, from, end, limit)
	}
	if queue == store.Leases {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.leaseOrder.AscendRange(from, place{at: end}, func(p place) bool {
			found = append(found, p)
			return len(found) < limit
		})
	}
	return found, nil
}

// indexed returns up to limit IDs from one on: all of them, or those of a key.
func (s *Store) indexed(key string, from store.ID, limit int) (found []place, err error) {
	first, last := store.ID{}, store.ID(bytes.Repeat([]byte{0xff}, len(from)))
	if key != "" {
		prefix := store.KeyPrefix(key)
		copy(first[:], prefix[:])
		copy(last[:], prefix[:])
	}
	if bytes.Compare(from[:], last[:]) > 0 {
		return nil, nil
	}
	if bytes.Compare(from[:], first[:]) > 0 {
		first = from
	}
	err = s.scan(indexKey(nil, first), append(indexKey(nil, last), 0), func(key, _ []byte) bool {
		found = append(found, place{id: store.ID(key[1:])})
		return len(found) < limit
	})
	s.mu.Lock()
	for id := range s.leases {
		if bytes.Compare(first[:], id[:]) <= 0 && bytes.Compare(id[:], last[:]) <= 0 {
			found = append(found, place{id: id})
		}
	}
	s.mu.Unlock()
	slices.SortFunc(found, func(a, b place) int { return bytes.Compare(a.id[:], b.id[:]) })
	found = slices.Compact(found)
	return found[:min(len(found), limit)], err
}
