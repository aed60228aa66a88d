package storetest

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/onceward/onceward/store"
)

const (
	// brief is a time that a check waits out, and long one that it never sees end.
	brief = 40 * time.Millisecond
	long  = time.Hour
)

// subject is a store under test. Its methods end the test when a call fails.
type subject struct {
	*testing.T
	store store.Store
	revs  atomic.Int64
}

// rev returns a new revision. They are neighbours that a float64 cannot tell
// apart, and they fall, since a store may not assume that revisions rise.
func (s *subject) rev() int64 {
	return math.MaxInt64 - s.revs.Add(1) + 1
}

// write returns a write that creates a plain record.
func (s *subject) write(scope, key string) store.Write {
	return store.Write{Record: store.Record{
		ID: store.NewID(scope, key), Rev: s.rev(), Scope: scope, Key: key, State: "done", Status: 201,
		Meta: []byte("meta of " + key), Body: []byte("body of " + key),
	}}
}

// after returns a write like w that expects w to be there.
func (s *subject) after(w store.Write) store.Write {
	w.Expect, w.Rev = w.Rev, s.rev()
	return w
}

func deletion(id store.ID, expect int64) store.Write {
	return store.Write{Record: store.Record{ID: id}, Expect: expect}
}

func (s *subject) must(call string, err error) {
	s.Helper()
	if err != nil {
		s.Fatalf("%s: %v", call, err)
	}
}

func (s *subject) get(id store.ID) store.Snapshot {
	s.Helper()
	got, err := s.store.Get(s.Context(), id)
	s.must("Get", err)
	return got
}

func (s *subject) swap(w store.Write) store.Snapshot {
	s.Helper()
	got, err := s.store.Swap(s.Context(), w)
	s.must("Swap", err)
	return got
}

// apply makes a write that must win, and returns the record.
func (s *subject) apply(w store.Write) store.Record {
	s.Helper()
	got := s.swap(w)
	s.same("a winning Swap", got, w.At(got.Now).Record)
	return got.Record
}

// lose makes a write that must leave the current record alone.
func (s *subject) lose(w store.Write, current store.Record) {
	s.Helper()
	s.same("a losing Swap", s.swap(w), current)
	s.holds(current)
}

func (s *subject) holds(want store.Record) {
	s.Helper()
	s.same("Get", s.get(want.ID), want)
}

func (s *subject) due(queue store.Queue, limit int) []store.Snapshot {
	s.Helper()
	got, err := s.store.Due(s.Context(), queue, limit)
	s.must("Due", err)
	return got
}

func (s *subject) count(queue store.Queue) int {
	s.Helper()
	n, err := s.store.Count(s.Context(), queue)
	s.must("Count", err)
	return n
}

func (s *subject) counts(queue store.Queue, want int) {
	s.Helper()
	if got := s.count(queue); got != want {
		s.Fatalf("Count(%s) = %d, want %d", queue, got, want)
	}
}

// sweep sweeps until the store has caught up.
func (s *subject) sweep(limit int) {
	s.Helper()
	for range 1000 {
		n, err := s.store.Sweep(s.Context(), limit)
		s.must("Sweep", err)
		if n < 0 || n > limit {
			s.Fatalf("Sweep(%d) = %d", limit, n)
		}
		if n < limit {
			return
		}
	}
	s.Fatal("Sweep never catches up")
}

// list reads every page and drops the repeats that the contract allows.
func (s *subject) list(f store.Filter, betweenPages ...func()) []store.Snapshot {
	s.Helper()
	var all []store.Snapshot
	seen, cursor := map[store.ID]bool{}, ""
	for range 100_000 {
		page, next, err := s.store.List(s.Context(), f, cursor)
		s.must("List", err)
		if len(page) > f.Limit {
			s.Fatalf("List(%+v) gave a page of %d", f, len(page))
		}
		for _, got := range page {
			if !seen[got.ID] {
				seen[got.ID] = true
				all = append(all, got)
			}
		}
		if cursor = next; cursor == "" {
			return all
		}
		for _, do := range betweenPages {
			do()
		}
	}
	s.Fatalf("List(%+v) never ends", f)
	return nil
}

// lists checks that List gives exactly those of the records that f selects.
func (s *subject) lists(f store.Filter, records ...store.Record) {
	s.Helper()
	call, got := fmt.Sprintf("List(%+v)", f), s.list(f)
	want := slices.DeleteFunc(slices.Clone(records), func(r store.Record) bool { return !f.Matches(&r) })
	s.sameSet(call, got, want...)
	if f == (store.Filter{Queue: f.Queue, Limit: f.Limit}) && f.Queue != "" {
		s.earliestFirst(call, got)
	}
}

// await waits until the store's clock, as seen from a record, has passed t.
func (s *subject) await(id store.ID, t time.Time) {
	s.Helper()
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); {
		left := t.Add(time.Millisecond).Sub(s.get(id).Now)
		if left < 0 {
			return
		}
		time.Sleep(min(left+time.Millisecond, brief))
	}
	s.Fatalf("the store's clock never passes %v", t)
}

func (s *subject) same(call string, got store.Snapshot, want store.Record) {
	s.Helper()
	if d := difference(got, want); d != "" {
		s.Fatalf("%s, key %.40q: %s", call, want.Key, d)
	}
}

// sameSet compares records in any order, expecting them without their bodies.
func (s *subject) sameSet(call string, got []store.Snapshot, want ...store.Record) {
	s.Helper()
	if len(got) != len(want) {
		s.Fatalf("%s gave %d records, want %d", call, len(got), len(want))
	}
	for _, r := range want {
		i := slices.IndexFunc(got, func(g store.Snapshot) bool { return g.ID == r.ID })
		if i < 0 {
			s.Fatalf("%s left out key %.40q of scope %.40q", call, r.Key, r.Scope)
		}
		r.Body = nil
		s.same(call, got[i], r)
	}
}

func (s *subject) earliestFirst(call string, got []store.Snapshot) {
	s.Helper()
	for i := 1; i < len(got); i++ {
		if got[i-1].DueAt.Sub(got[i].DueAt) >= time.Millisecond {
			s.Fatalf("%s put %v before %v", call, got[i-1].DueAt, got[i].DueAt)
		}
	}
}

// difference describes the first way in which got is not want, or returns "".
func difference(got store.Snapshot, want store.Record) string {
	type plain struct {
		ID                string
		Rev               int64
		Scope, Key, State string
		Status            int
		Queue             store.Queue
	}
	plainOf := func(r store.Record) plain {
		return plain{r.ID.String(), r.Rev, r.Scope, r.Key, r.State, r.Status, r.Queue}
	}
	switch g, w := plainOf(got.Record), plainOf(want); {
	case g != w:
		return fmt.Sprintf("got %#v, want %#v", g, w)
	case !bytes.Equal(got.Meta, want.Meta):
		return fmt.Sprintf("Meta is %.40q, want %.40q", got.Meta, want.Meta)
	case !bytes.Equal(got.Body, want.Body):
		return fmt.Sprintf("Body is %.40q (%d bytes), want %.40q (%d bytes)", got.Body, len(got.Body), want.Body, len(want.Body))
	case !sameTime(got.DueAt, want.DueAt):
		return fmt.Sprintf("DueAt is %v, want %v", got.DueAt, want.DueAt)
	case !sameTime(got.CreatedAt, want.CreatedAt):
		return fmt.Sprintf("CreatedAt is %v, want %v", got.CreatedAt, want.CreatedAt)
	case !sameTime(got.ExpiresAt, want.ExpiresAt):
		return fmt.Sprintf("ExpiresAt is %v, want %v", got.ExpiresAt, want.ExpiresAt)
	case got.Now.IsZero():
		return "Now is not set"
	}
	return ""
}

func sameTime(a, b time.Time) bool {
	return a.IsZero() == b.IsZero() && a.Sub(b).Abs() < time.Millisecond
}

func absent(id store.ID) store.Record {
	return store.Record{ID: id}
}

// noise returns n bytes that depend only on the seed and do not compress.
func noise(seed byte, n int) []byte {
	b := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(b) // never fails
	return b
}
