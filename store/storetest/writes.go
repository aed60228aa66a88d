package storetest

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/onceward/onceward/store"
)

func checkEmpty(s *subject) {
	s.holds(absent(store.NewID("", "nothing")))
	s.lists(store.Filter{Limit: 10})
	for _, queue := range store.Queues {
		s.counts(queue, 0)
		s.sameSet("Due", s.due(queue, 10))
	}
	if n, err := s.store.Sweep(s.Context(), 10); n != 0 || err != nil {
		s.Fatalf("Sweep = %d, %v", n, err)
	}
}

func checkFields(s *subject) {
	everyByte := make([]byte, 256)
	for i := range everyByte {
		everyByte[i] = byte(i)
	}
	past := time.Date(2001, 2, 3, 4, 5, 6, 789e6, time.FixedZone("east", 5*3600+1800))
	for name, change := range map[string]func(*store.Write){
		"plain":               func(*store.Write) {},
		"bare":                func(w *store.Write) { w.Record = store.Record{ID: w.ID, Rev: 1} },
		"empty slices":        func(w *store.Write) { w.Meta, w.Body = []byte{}, []byte{} },
		"binary":              func(w *store.Write) { w.Meta, w.Body = everyByte, append(noise(1, 5000), everyByte...) },
		"zero bytes":          func(w *store.Write) { w.Meta, w.Body = make([]byte, 3), make([]byte, 1) },
		"large meta":          func(w *store.Write) { w.Meta = noise(2, 64<<10) },
		"given CreatedAt":     func(w *store.Write) { w.CreatedAt = past },
		"given ExpiresAt":     func(w *store.Write) { w.ExpiresAt = past },
		"TTL beats ExpiresAt": func(w *store.Write) { w.ExpiresAt, w.TTL = past, long },
		"TTL of a century":    func(w *store.Write) { w.TTL = 100 * 365 * 24 * time.Hour },
		"due with no queue":   func(w *store.Write) { w.DueAt, w.DueIn = past, long },
		"DueIn":               func(w *store.Write) { w.Queue, w.DueIn = store.Jobs, long },
		"DueAt beats DueIn":   func(w *store.Write) { w.Queue, w.DueAt, w.DueIn = store.Jobs, past, long },
		"ID of all ones":      func(w *store.Write) { copy(w.ID[:], strings.Repeat("\xff", len(w.ID))) },
		"ID of all zeros":     func(w *store.Write) { w.ID = store.ID{} },
	} {
		s.Log(name)
		w := s.write("scope", name)
		change(&w)
		r := s.apply(w)
		s.holds(r)
		s.lists(store.Filter{Limit: 10}, r)

		// A write replaces all of the record: nothing of the old one shows through.
		r = s.apply(store.Write{Record: store.Record{ID: w.ID, Rev: s.rev()}, Expect: w.Rev})
		s.holds(r)
		s.apply(deletion(r.ID, r.Rev))
	}
}

func checkConditionalWrites(s *subject) {
	first := s.write("", "key")
	second := s.after(first)
	second.Body, second.Queue = []byte("second"), store.Jobs
	s.lose(second, absent(first.ID))

	r := s.apply(first)
	s.lose(s.write("", "key"), r)
	wrong := s.after(second)
	s.lose(wrong, r)
	s.counts(store.Jobs, 0)

	r = s.apply(second)
	s.lose(s.after(first), r)

	other := s.apply(s.write("other scope", "key"))
	s.holds(r)
	s.holds(other)
}

func checkDeletes(s *subject) {
	w := s.write("", "key")
	w.Queue, w.TTL = store.Jobs, long
	s.apply(deletion(w.ID, 0))
	s.lose(deletion(w.ID, w.Rev), absent(w.ID))

	r := s.apply(w)
	s.lose(deletion(w.ID, 0), r)
	s.lose(deletion(w.ID, s.rev()), r)

	// Rev 0 deletes, whatever else the write holds.
	remove := s.after(w)
	remove.Rev = 0
	s.apply(remove)
	s.holds(absent(w.ID))
	s.counts(store.Jobs, 0)
	s.sameSet("Due", s.due(store.Jobs, 10))
	s.lists(store.Filter{Key: "key", Limit: 10})

	s.lose(s.after(w), absent(w.ID))
	s.holds(s.apply(s.write("", "key")))
}

func checkRepeatedWrites(s *subject) {
	claim := s.write("", "key")
	claim.Queue, claim.DueIn = store.Leases, long
	finish := s.after(claim)
	finish.Queue, finish.TTL = "", long

	r := s.apply(claim)
	s.await(r.ID, r.CreatedAt.Add(2*time.Millisecond))
	s.lose(claim, r)
	s.counts(store.Leases, 1)

	r = s.apply(finish)
	s.await(r.ID, r.CreatedAt.Add(2*time.Millisecond))
	s.lose(finish, r)
	s.lose(claim, r)
	s.counts(store.Leases, 0)

	for range 2 {
		s.apply(deletion(r.ID, r.Rev))
	}
}

// keeping returns a write after w that changes all but the body.
func (s *subject) keeping(w store.Write) store.Write {
	w = s.after(w)
	w.KeepBody, w.Body, w.Meta, w.State = true, nil, fmt.Append(nil, w.Rev), "kept"
	return w
}

func checkKeepBody(s *subject) {
	// Stores may treat bodies differently by size, so go through every change of size.
	sizes := []int{0, 10, 3000, 300_000, 300_001, 10, 300_000, 0}
	w := s.write("", "key")
	for i, size := range sizes {
		body := noise(byte(i), size)
		w.KeepBody, w.Body = false, body
		s.holds(s.apply(w))
		for _, ttl := range []time.Duration{long, 0} {
			w = s.keeping(w)
			w.TTL = ttl
			r := s.apply(w)
			r.Body = body
			s.holds(r)
			s.lose(s.write("", "key"), r)
		}
		w = s.after(w)
	}

	// There is no body to keep once the record has been deleted.
	w.KeepBody, w.Body = false, noise(1, 300_000)
	s.apply(w)
	s.apply(deletion(w.ID, w.Rev))
	w = s.keeping(w)
	w.Expect = 0
	s.holds(s.apply(w))
}

func checkLargeBody(s *subject) {
	w := s.write("", "large")
	w.Queue, w.Body = store.Jobs, noise(1, 33<<20)
	r := s.apply(w)
	s.sameSet("Due", s.due(store.Jobs, 1), r)
	s.lists(store.Filter{Limit: 1}, r)

	r = s.apply(s.keeping(w))
	r.Body = w.Body
	s.holds(r)
	s.apply(deletion(r.ID, r.Rev))
	s.holds(absent(r.ID))
}

func checkAwkwardText(s *subject) {
	texts := []string{
		"a", "A", "a ", " a", "a:b", "a/b", "%", "_", "*", "?", "[a]", `\`, `\x00`, `"`, "'; DROP TABLE x; --", "$1",
		"{a}", "{}", "NULL", "0", "a\r\nb", "\t\x01\x7f", "\u00e9", "e\u0301", "\ufeff\u202e", "键🔑",
		strings.Repeat("k", 1024), strings.Repeat("k", 1023) + "l", strings.Repeat("🔑", 256),
	}
	var records []store.Record
	for _, text := range texts {
		w := s.write(text, text)
		w.State = text
		records = append(records, s.apply(w))
	}
	for i, text := range texts {
		s.holds(records[i])
		for _, f := range []store.Filter{{Key: text}, {Scope: text}, {State: text}} {
			f.Limit = 100
			s.lists(f, records...)
		}
	}
}

func checkEndedContext(s *subject) {
	ctx, cancel := context.WithCancel(s.Context())
	cancel()
	w := s.write("", "key")
	returned := make(chan struct{})
	var swapped store.Snapshot
	var swapErr error
	go func() {
		// A call that has nothing to wait for may succeed. It may not hang.
		defer close(returned)
		swapped, swapErr = s.store.Swap(ctx, w)
		_, _ = s.store.Get(ctx, w.ID)
		_, _ = s.store.Due(ctx, store.Jobs, 1)
		_, _ = s.store.Count(ctx, store.Jobs)
		_, _, _ = s.store.List(ctx, store.Filter{Limit: 1}, "")
		_, _ = s.store.Sweep(ctx, 1)
	}()
	select {
	case <-returned:
	case <-time.After(30 * time.Second):
		s.Fatal("a call did not return after its context ended")
	}
	if swapErr == nil {
		s.holds(swapped.Record)
	}
	if got := s.swap(w); got.Rev != w.Rev {
		s.Fatalf("repeating an interrupted write gave revision %d, want %d", got.Rev, w.Rev)
	}

	// Callers that give up in mid-call disturb nobody else, and never take an
	// error for "absent".
	kept := s.get(w.ID).Record
	s.together(16, func(i int) error {
		for n := range 10 {
			w := s.write("", fmt.Sprint(i, "-", n))
			ctx, cancel := context.WithTimeout(s.Context(), time.Duration(i*n)*10*time.Microsecond)
			_, _ = s.store.Swap(ctx, w)
			got, err := s.store.Get(ctx, kept.ID)
			cancel()
			if d := difference(got, kept); err == nil && d != "" {
				return fmt.Errorf("an interrupted Get: %s", d)
			}
			if got, err = s.store.Swap(s.Context(), w); err != nil {
				return err
			} else if got.Rev != w.Rev {
				return fmt.Errorf("repeating an interrupted write gave revision %d, want %d", got.Rev, w.Rev)
			}
		}
		return nil
	})
}

func checkSkim(s *subject) {
	skimmer, ok := s.store.(store.Skimmer)
	if !ok {
		s.Skip("the store is no Skimmer")
	}
	skims := func(want store.Record) {
		s.Helper()
		got, err := skimmer.Skim(s.Context(), want.ID)
		s.must("Skim", err)
		if len(got.Body) == 0 {
			want.Body = nil
		}
		s.same("Skim", got, want)
	}
	skims(absent(store.NewID("", "nothing")))
	skims(s.apply(s.write("", "small")))
	w := s.write("", "large")
	w.Body = noise(1, 1<<20)
	skims(s.apply(w))
}
