package storetest

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/onceward/onceward/store"
)

// checkModel makes seeded random calls, and compares every answer with a map.
func checkModel(s *subject) {
	rng := rand.New(rand.NewPCG(7, 11))
	queues := []store.Queue{store.Leases, store.Unknowns, store.Jobs}
	model := map[store.ID]store.Record{}
	for range 600 {
		w := s.write(pick(rng, "", "a", "b"), fmt.Sprint(rng.IntN(5)))
		current, ok := model[w.ID]
		if !ok {
			current = absent(w.ID)
		}
		records, queue := slices.Collect(maps.Values(model)), pick(rng, queues...)
		queued := slices.DeleteFunc(slices.Clone(records), func(r store.Record) bool { return r.Queue != queue })

		w.Expect, w.State = current.Rev, pick(rng, "running", "done")
		w.Queue, w.DueIn = pick(rng, queue, queue, ""), pick(rng, 0, long)
		w.TTL = pick(rng, 0, 0, long, long, long, 2*time.Millisecond)
		w.Body = noise(byte(rng.Int()), pick(rng, 0, 1, 400, 400, 5000, 70_000))
		if w.KeepBody = rng.IntN(3) == 0; w.KeepBody {
			w.Body = nil
		}

		switch rng.IntN(12) {
		case 0:
			s.apply(deletion(w.ID, current.Rev))
			delete(model, w.ID)
		case 1:
			w.Expect, w.KeepBody = s.rev(), false
			s.lose(w, current)
		case 2:
			s.sweep(2)
			s.counts(queue, len(queued))
		case 3:
			got := s.due(queue, 100)
			s.earliestFirst("Due", got)
			s.sameSet("Due", got, slices.DeleteFunc(queued, func(r store.Record) bool { return r.DueAt.Sub(r.CreatedAt) > long/2 })...)
		case 4:
			s.lists(store.Filter{
				Queue: pick(rng, "", queue), Key: pick(rng, "", "", w.Key), Scope: pick(rng, "", w.Scope),
				State: pick(rng, "", "", w.State), Limit: 1 + rng.IntN(8),
			}, records...)
		case 5, 6:
			s.holds(current)
		default:
			r := s.apply(w)
			if w.KeepBody {
				r.Body = current.Body
			}
			model[w.ID] = r
			if 0 < w.TTL && w.TTL < long {
				s.await(r.ID, r.ExpiresAt)
				delete(model, w.ID)
			}
		}
	}
}

func pick[T any](rng *rand.Rand, options ...T) T {
	return options[rng.IntN(len(options))]
}
