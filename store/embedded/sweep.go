package embedded

import (
	"context"
	"errors"
	"time"

	"github.com/onceward/onceward/store"
)

// Sweep implements [store.Store]. The disk space follows within seconds, once
// there is enough of it to be worth a compaction.
func (s *Store) Sweep(ctx context.Context, limit int) (int, error) {
	if err := s.enter(ctx); err != nil {
		return 0, err
	}
	defer s.leave()
	if err := s.disk.trouble(); err != nil {
		return 0, err
	}
	now := clock()
	places, err := s.places(s.expiring, place{}, micros(now)+1, limit)
	if err != nil {
		return 0, err
	}
	places = append(places, s.expiredLeases(now, limit-len(places))...)
	var durable <-chan struct{}
	for n, p := range places {
		r, err := s.hold(ctx, p.id)
		if err != nil {
			return n, err
		}
		if r == nil {
			r, err = s.expired(p)
		}
		if r != nil && r.Expired(now) {
			durable = s.submit(change{id: p.id, old: r})
		} else {
			s.release(p.id)
		}
		if err != nil {
			return n, unreadable(p.id, err)
		}
	}
	if durable == nil {
		return len(places), nil
	}
	return len(places), s.wait(ctx, durable)
}

func (s *Store) expiredLeases(now time.Time, limit int) (found []place) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for id, r := range s.leases {
		if len(found) < limit && r.Expired(now) {
			found = append(found, placeAt(r.ExpiresAt, id))
		}
	}
	return found
}

// expired returns the record at p. One that has been rewritten since the scan
// is under another key.
func (s *Store) expired(p place) (*record, error) {
	r, err := s.read(p.id, s.expiring.key(p))
	if !errors.Is(err, store.ErrDamaged) {
		return r, err
	}
	s.damage.Do(func() {
		s.log.Error("removing a damaged record that has expired", "dir", s.disk.dir, "id", p.id.String())
	})
	return s.outline(p)
}

// outline rebuilds from the keys alone what it takes to remove the damaged record
// at p, whose ID the caller holds. Its body's file, if any, goes at the next Open.
func (s *Store) outline(p place) (*record, error) {
	r := &record{Record: store.Record{ID: p.id, ExpiresAt: time.UnixMicro(p.at)}}
	for queue, entries := range s.queues {
		err := s.scan(entries.prefix, entries.key(place{at: never}), func(key, _ []byte) bool {
			if due := placeIn(key); due.id == p.id {
				r.Queue, r.DueAt = queue, time.UnixMicro(due.at)
			}
			return r.Queue == ""
		})
		if err != nil {
			return nil, err
		}
	}
	return r, nil
}

// maintain watches the disk's free space, and wins back that of swept records.
func (s *Store) maintain(ctx context.Context) {
	s.background.Go(func() { every(ctx, 250*time.Millisecond, s.checkReserve) })
	every(ctx, 2*time.Second, func() {
		if err := s.reclaim(ctx); err != nil && ctx.Err() == nil {
			s.log.Error("cannot reclaim the space of expired records", "dir", s.disk.dir, "error", err)
		}
	})
}

func every(ctx context.Context, d time.Duration, do func()) {
	for ticks := time.Tick(d); ; do() {
		select {
		case <-ticks:
		case <-ctx.Done():
			return
		}
	}
}

// reclaim compacts the indexes and the swept records once those are an eighth of
// the store. Pebble compacts when it is written to, so it would leave them on
// disk after traffic has stopped. Live records lie past this range.
func (s *Store) reclaim(ctx context.Context) error {
	start, err := s.startOf(s.expiring, micros(clock()))
	if err != nil {
		return err
	}
	first, end := []byte{0}, s.expiring.key(place{at: start})
	swept, sweptErr := s.db.EstimateDiskUsage(s.expiring.prefix, end)
	total, totalErr := s.db.EstimateDiskUsage(first, []byte{0xff})
	if err := errors.Join(sweptErr, totalErr); err != nil || swept < max(total/8, 1<<20) {
		return err
	}
	return s.db.Compact(ctx, first, end, true)
}

// maxReserve is the free space that new keys may not use. It is for the results
// of running operations, and for sweeping, which writes before it frees.
const maxReserve = 256 << 20

func (s *Store) checkReserve() {
	usage, err := s.disk.GetDiskUsage(s.disk.dir)
	short := err == nil && usage.AvailBytes < min(maxReserve, usage.TotalBytes/4)
	if was := s.short.Swap(short); short && !was {
		s.log.Error("the disk is nearly full, so no new keys are taken: free some space", "dir", s.disk.dir, "free_bytes", usage.AvailBytes)
	} else if was && !short {
		s.log.Info("the disk has room for new keys again", "dir", s.disk.dir)
	}
}
