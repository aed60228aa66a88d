package embedded

import (
	"context"
	"errors"
	"time"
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
