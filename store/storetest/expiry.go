package storetest

import (
	"fmt"
	"time"

	"github.com/onceward/onceward/store"
)

// expire writes records with a brief TTL and waits until they have all expired.
func (s *subject) expire(writes ...store.Write) {
	s.Helper()
	var records []store.Record
	for _, w := range writes {
		w.TTL = brief
		records = append(records, s.apply(w))
	}
	for _, r := range records {
		s.await(r.ID, r.ExpiresAt)
	}
}

func checkExpiry(s *subject) {
	w := s.write("scope", "stays")
	w.Queue, w.TTL = store.Unknowns, long
	stays := s.apply(w)

	w = s.write("scope", "goes")
	w.Queue, w.DueAt, w.TTL = store.Unknowns, stays.DueAt.Add(-long), brief
	goes := s.apply(w)
	for got := s.get(goes.ID); ; got = s.get(goes.ID) {
		left := goes.ExpiresAt.Sub(got.Now)
		if left <= -time.Millisecond {
			s.same("Get after expiry", got, absent(goes.ID))
			break
		}
		if left >= 2*time.Millisecond {
			s.same("Get before expiry", got, goes)
		}
		time.Sleep(brief / 10)
	}

	// The expired record is first in its queue, and must not use up the limit.
	s.sameSet("Due", s.due(store.Unknowns, 1), stays)
	for _, f := range []store.Filter{{}, {Queue: store.Unknowns}, {Key: "goes"}, {Scope: "scope"}, {State: "done"}} {
		f.Limit = 1
		s.lists(f, stays)
	}
}

func checkExpiredIsAbsentToSwap(s *subject) {
	stale, reused, kept := s.write("", "stale"), s.write("", "reused"), s.write("", "kept")
	reused.Queue, kept.Body = store.Unknowns, noise(1, 300_000)
	s.expire(stale, reused, kept)

	s.lose(s.after(stale), absent(stale.ID))
	s.apply(deletion(stale.ID, 0))

	w := s.write("", "reused")
	w.Queue, w.Body = store.Leases, nil
	r := s.apply(w)
	s.holds(r)
	s.sameSet("Due", s.due(store.Unknowns, 10))
	s.sameSet("Due", s.due(store.Leases, 10), r)

	w = s.keeping(kept)
	w.Expect = 0
	s.holds(s.apply(w))
}

func checkSweep(s *subject) {
	var stay []store.Record
	for _, ttl := range []time.Duration{0, long} {
		w := s.write("", fmt.Sprint("stays ", ttl))
		w.Queue, w.TTL = store.Unknowns, ttl
		stay = append(stay, s.apply(w))
	}
	writes := make([]store.Write, 25)
	for i := range writes {
		writes[i] = s.write("", fmt.Sprint(i))
		writes[i].Queue = store.Unknowns
	}
	s.expire(writes...)

	s.sweep(4)
	if n, err := s.store.Sweep(s.Context(), 100); n != 0 || err != nil {
		s.Fatalf("Sweep = %d, %v after it had caught up", n, err)
	}
	s.counts(store.Unknowns, len(stay))
	s.lists(store.Filter{Limit: 100}, stay...)
	for _, r := range stay {
		s.holds(r)
	}
}

func checkSweepSparesRewrites(s *subject) {
	var spared []store.Record
	for i, ttl := range []time.Duration{0, long, 0, long} {
		w := s.write("", fmt.Sprint("extended ", i))
		w.Queue, w.TTL = store.Unknowns, 5*brief
		first := s.apply(w)
		next := s.after(w)
		if i >= 2 {
			next = s.keeping(w)
		}
		next.TTL = ttl
		// On a slow machine the record may expire before it is extended.
		if got := s.swap(next); got.Rev == next.Rev {
			got.Body = first.Body
			spared = append(spared, got.Record)
		}
		if i == 3 {
			s.await(first.ID, first.ExpiresAt)
		}
	}

	// These expire, and are written again while sweeps are under way.
	writes := make([]store.Write, 40)
	for i := range writes {
		writes[i] = s.write("", fmt.Sprint(i))
		writes[i].Queue = store.Unknowns
	}
	s.expire(writes...)
	rewritten := make([]store.Record, len(writes))
	s.together(len(writes)+10, func(i int) error {
		if i%5 == 4 {
			_, err := s.store.Sweep(s.Context(), 3)
			return err
		}
		i -= i / 5
		w := writes[i]
		w.Rev, w.TTL = s.rev(), time.Duration(i%2)*long
		got, err := s.store.Swap(s.Context(), w)
		rewritten[i] = w.At(got.Now).Record
		return err
	})
	s.sweep(100)

	spared = append(spared, rewritten...)
	for _, r := range spared {
		s.holds(r)
	}
	s.counts(store.Unknowns, len(spared))
	s.sameSet("Due", s.due(store.Unknowns, 100), spared...)
}
