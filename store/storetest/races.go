package storetest

import (
	"bytes"
	"errors"
	"fmt"
	"sync"

	"github.com/onceward/onceward/store"
)

// together runs n calls of do at once.
func (s *subject) together(n int, do func(i int) error) {
	s.Helper()
	errs, start := make([]error, n), make(chan struct{})
	var wg sync.WaitGroup
	for i := range n {
		wg.Go(func() {
			<-start
			errs[i] = do(i)
		})
	}
	close(start)
	wg.Wait()
	s.must("concurrent calls", errors.Join(errs...))
}

func checkOneWinner(s *subject) {
	for round := range 10 {
		var expect int64
		for range 2 { // to create the record, then to replace it
			writes, got := make([]store.Write, 32), make([]store.Snapshot, 32)
			s.together(len(writes), func(i int) (err error) {
				w := s.write("", fmt.Sprint(round))
				w.Expect, w.Body, w.Queue = expect, fmt.Append(nil, w.Rev), store.Leases
				writes[i] = w
				got[i], err = s.store.Swap(s.Context(), w)
				return err
			})
			winner, winners := s.get(writes[0].ID), 0
			for i, w := range writes {
				s.same("a racing Swap", got[i], winner.Record)
				if w.Rev == winner.Rev {
					winners++
					s.same("Get", winner, w.At(got[i].Now).Record)
				}
			}
			if winners != 1 {
				s.Fatalf("%d writers won", winners)
			}
			expect = winner.Rev
		}
		s.counts(store.Leases, round+1)
	}
}

func checkNoLostUpdate(s *subject) {
	const writers, each = 6, 10
	id := store.NewID("", "counter")
	s.together(writers, func(int) error {
		for added := 0; added < each; {
			seen, err := s.store.Get(s.Context(), id)
			if err != nil {
				return err
			}
			if !bytes.Equal(seen.Meta, seen.Body) {
				return fmt.Errorf("a record mixes two writes: Meta %q and Body %q", seen.Meta, seen.Body)
			}
			w := s.write("", "counter")
			w.Expect, w.Body = seen.Rev, append(bytes.Clone(seen.Body), '+')
			w.Meta = w.Body
			got, err := s.store.Swap(s.Context(), w)
			if err != nil {
				return err
			}
			switch got.Rev {
			case w.Rev:
				added++
			case w.Expect:
				return errors.New("a Swap lost to the revision that it expected")
			}
		}
		return nil
	})
	if got := len(s.get(id).Body); got != writers*each {
		s.Fatalf("%d of %d updates are there", got, writers*each)
	}
}

// checkConcurrentRecords catches a store that batches calls and mixes up the answers.
func checkConcurrentRecords(s *subject) {
	const workers, each = 64, 5
	records := make([]store.Record, workers*each)
	s.together(workers, func(i int) error {
		for n := i * each; n < (i+1)*each; n++ {
			claim := s.write("", fmt.Sprint(n))
			finish := s.after(claim)
			claim.Queue, claim.Body, finish.TTL = store.Leases, nil, long
			for _, w := range []store.Write{claim, finish} {
				swapped, swapErr := s.store.Swap(s.Context(), w)
				read, getErr := s.store.Get(s.Context(), w.ID)
				if err := errors.Join(swapErr, getErr); err != nil {
					return err
				}
				records[n] = w.At(swapped.Now).Record
				if d := difference(swapped, records[n]) + difference(read, records[n]); d != "" {
					return errors.New(d)
				}
			}
		}
		return nil
	})
	s.counts(store.Leases, 0)
	s.sameSet("Due", s.due(store.Leases, 10))
	s.lists(store.Filter{Limit: 100}, records...)
}
