package storetest

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/onceward/onceward/store"
)

func (s *subject) enqueue(key string, queue store.Queue, at time.Time, in time.Duration) store.Record {
	s.Helper()
	w := s.write("", key)
	w.Queue, w.DueAt, w.DueIn = queue, at, in
	return s.apply(w)
}

func checkDueTimes(s *subject) {
	for _, queue := range []store.Queue{store.Leases, store.Jobs} {
		name := string(queue)
		later := s.enqueue(name+" later", queue, time.Time{}, long)
		latest := s.enqueue(name+" latest", queue, time.Date(2200, 1, 1, 0, 0, 0, 0, time.UTC), 0)
		s.sameSet("Due", s.due(queue, 10))

		soon := s.enqueue(name+" soon", queue, time.Time{}, brief)
		for _, got := range s.due(queue, 10) {
			if got.DueAt.Sub(got.Now) >= time.Millisecond {
				s.Fatalf("at %v, Due gave a record for %v", got.Now, got.DueAt)
			}
		}
		s.await(soon.ID, soon.DueAt)
		s.sameSet("Due", s.due(queue, 10), soon)

		// A record may join a queue ahead of all that Due has seen.
		earliest := s.enqueue(name+" earliest", queue, time.Date(1971, 1, 1, 0, 0, 0, 0, time.UTC), 0)
		now := s.enqueue(name+" now", queue, time.Time{}, 0)
		s.sameSet("Due", s.due(queue, 1), earliest)
		s.sameSet("Due", s.due(queue, 10), earliest, soon, now)
		s.counts(queue, 5)
		s.lists(store.Filter{Queue: queue, Limit: 2}, earliest, soon, now, later, latest)
	}
}

func checkDueOrder(s *subject) {
	start := s.get(store.ID{}).Now.Add(-long).Truncate(time.Millisecond)
	for _, queue := range []store.Queue{store.Leases, store.Retries} {
		records := make([]store.Record, 40)
		for _, i := range rand.New(rand.NewPCG(1, 2)).Perm(len(records)) {
			records[i] = s.enqueue(fmt.Sprint(queue, i), queue, start.Add(time.Duration(i)*time.Millisecond), 0)
		}
		for _, limit := range []int{1, 7, 7, 40, 1000} {
			got := s.due(queue, limit)
			s.sameSet("Due", got, records[:min(limit, len(records))]...)
			s.earliestFirst("Due", got)
		}
		for _, r := range records[:10] {
			s.apply(deletion(r.ID, r.Rev))
		}
		s.sameSet("Due", s.due(queue, 5), records[10:15]...)
	}
}

func checkQueueMoves(s *subject) {
	w := s.write("", "key")
	for _, queue := range append(store.Queues[:], store.Leases, store.Leases, "", store.Jobs, store.Jobs, "") {
		w.Queue = queue
		r := s.apply(w)
		for _, other := range store.Queues {
			var want []store.Record
			if other == queue {
				want = append(want, r)
			}
			s.counts(other, len(want))
			s.sameSet("Due", s.due(other, 10), want...)
		}
		w = s.after(w)
	}

	// A renewal takes a record off the due list, but not out of the queue.
	w.Queue = store.Leases
	s.apply(w)
	w = s.keeping(w)
	w.DueIn = long
	r := s.apply(w)
	s.sameSet("Due", s.due(store.Leases, 10))
	s.counts(store.Leases, 1)
	s.lists(store.Filter{Queue: store.Leases, Limit: 10}, r)
}

func checkListFilters(s *subject) {
	start := s.get(store.ID{}).Now.Truncate(time.Millisecond)
	var records []store.Record
	for i := range 60 {
		w := s.write([]string{"", "a", "b", "c", "d", "e"}[i%6], fmt.Sprint("key", i/6))
		w.State = []string{"running", "done", "unknown", "done", "done"}[i%5]
		w.Queue = []store.Queue{"", store.Leases, store.Jobs, store.Jobs}[i%4]
		w.DueAt = start.Add(time.Duration(i%7-3) * long) // with ties, which must survive paging
		records = append(records, s.apply(w))
	}
	for _, f := range []store.Filter{
		{}, {Queue: store.Jobs}, {Queue: store.Leases}, {Queue: store.Webhooks}, {Key: "key3"}, {Key: "key"},
		{Scope: "a"}, {Scope: "nobody"}, {State: "unknown"}, {Key: "key3", Scope: "b"}, {Key: "key3", Queue: store.Jobs},
		{Queue: store.Jobs, State: "done"}, {Queue: store.Leases, Scope: "a"}, {Scope: "c", State: "done"},
		{Queue: store.Jobs, Key: "key0", Scope: "c", State: "done"},
	} {
		for _, f.Limit = range []int{1, 4, 1000} {
			s.lists(f, records...)
		}
	}
}

func checkListWhileChanging(s *subject) {
	for _, f := range []store.Filter{{}, {Queue: store.Jobs}, {Key: "key"}} {
		f.Limit = 3
		records := make([]store.Record, 30)
		for i := range records {
			w := s.write(fmt.Sprint(s.rev()), "key")
			w.Queue = store.Jobs
			records[i] = s.apply(w)
		}
		// Deleting what has been listed shifts any cursor that counts records.
		steady, doomed := records[15:], records[:15]
		got := s.list(f, func() {
			if len(doomed) > 0 {
				s.apply(deletion(doomed[0].ID, doomed[0].Rev))
				doomed = doomed[1:]
			}
		})
		for _, r := range steady {
			if !slices.ContainsFunc(got, func(g store.Snapshot) bool { return g.ID == r.ID }) {
				s.Fatalf("List(%+v) left out a record that did not change", f)
			}
		}
	}
}

func checkBadCursors(s *subject) {
	s.enqueue("key", store.Jobs, time.Time{}, 0)
	for _, f := range []store.Filter{{}, {Queue: store.Jobs}, {Key: "key"}, {State: "done"}} {
		f.Limit = 10
		for _, cursor := range []string{"not a cursor", " ", "\x00\xff", "'; --", "-:-"} {
			if _, _, err := s.store.List(s.Context(), f, cursor); !errors.Is(err, store.ErrCursor) {
				s.Fatalf("List(%+v, %q) gave %v, want ErrCursor", f, cursor, err)
			}
		}
	}
}
