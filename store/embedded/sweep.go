package embedded

import (
	"cmp"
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
	n, end := 0, micros(clock())+1
	var durable <-chan struct{}
	for _, t := range []*timeline{s.expiringLeases, s.expiring} {
		places, err := s.places(t, place{}, end, limit-n)
		if err != nil {
			return n, err
		}
		for _, p := range places {
			if _, err := s.hold(ctx, p.id); err != nil {
				return n, err
			}
			// A record that has been rewritten since the scan is under another key.
			r, err := s.read(p.id, t.key(p))
			if errors.Is(err, store.ErrDamaged) {
				r, err = s.outline(t, p)
				s.damage.Do(func() {
					s.log.Error("removing a damaged record that has expired", "dir", s.disk.dir, "id", p.id.String())
				})
			}
			if r != nil {
				durable = s.submit(change{id: p.id, old: r})
			} else {
				s.release(p.id)
			}
			if err != nil {
				return n, unreadable(p.id, err)
			}
			n++
		}
	}
	if durable == nil {
		return n, nil
	}
	return n, s.wait(ctx, durable)
}

// outline rebuilds from the keys alone what it takes to remove the damaged record
// at p, whose ID the caller holds. Its body's file, if any, goes at the next Open.
func (s *Store) outline(t *timeline, p place) (*record, error) {
	r := &record{Record: store.Record{ID: p.id, ExpiresAt: time.UnixMicro(p.at)}}
	if t == s.expiringLeases {
		r.Queue = store.Leases
		s.mu.Lock()
		defer s.mu.Unlock()
		return cmp.Or(s.leases[p.id], r), nil
	}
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
