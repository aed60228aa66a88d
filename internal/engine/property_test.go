package engine

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/onceward/onceward/internal/testenv/flaky"
	"github.com/onceward/onceward/store"
	"github.com/onceward/onceward/store/memory"
)

// history is what the callers of one key did and saw.
type history struct {
	effects  int
	answers  map[string]bool
	lost     bool // an attempt ended without saying how
	executed string
}

// TestStateMachine throws callers, endings and link faults at three replicas,
// and checks the guarantee against what the callers saw.
func TestStateMachine(t *testing.T) {
	for seed := range uint64(40) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			synctest.Test(t, func(t *testing.T) { simulate(t, seed) })
		})
	}
}

func simulate(t *testing.T, seed uint64) {
	const keys, callers, span = 8, 60, 2 * time.Minute
	var mu sync.Mutex
	random := rand.New(rand.NewPCG(seed, 0))
	pick := func(n int) int {
		mu.Lock()
		defer mu.Unlock()
		return random.IntN(n)
	}
	upTo := func(d time.Duration) time.Duration { return time.Duration(pick(int(d))) }

	shared := memory.New()
	var replicas [3]*replica
	var running sync.WaitGroup
	for i := range replicas {
		r := newReplica(t, shared)
		replicas[i] = r
		running.Go(func() {
			for end := time.Now().Add(span); time.Now().Before(end); time.Sleep(upTo(2 * lease)) {
				[]func(){r.link.Mend, r.link.Cut, func() { r.link.Break(func(*store.Write) flaky.Fault { return flaky.Fault(pick(3)) }) }}[pick(3)]()
			}
			r.link.Mend()
		})
	}

	histories := make([]history, keys)
	note := func(key int, change func(*history)) {
		mu.Lock()
		defer mu.Unlock()
		if histories[key].answers == nil {
			histories[key].answers = map[string]bool{}
		}
		change(&histories[key])
	}
	for caller := range callers {
		running.Go(func() {
			time.Sleep(upTo(span))
			key, body := pick(keys), fmt.Sprint("caller ", caller)
			found, err := replicas[pick(len(replicas))].Begin(t.Context(), newOp(fmt.Sprint(key)))
			if err != nil && !errors.Is(err, ErrStore) {
				t.Errorf("key %d: %v", key, err)
			}
			if found.Run == nil {
				if err == nil && found.Record.State == Done {
					note(key, func(h *history) { h.answers[string(found.Record.Body)] = true })
				}
				return
			}
			ending := pick(6)
			if ending >= 2 {
				note(key, func(h *history) { h.effects, h.executed, h.lost = h.effects+1, body, ending == 2 })
			}
			time.Sleep(upTo(usual.Timeout + 2*lease))
			switch {
			case ending < 2:
				_ = found.Run.Release("", 0)
			case ending == 2:
				_ = found.Run.Lose("broken")
			case found.Run.Keep(result(body)) == nil:
				note(key, func(h *history) { h.answers[body] = true })
			}
		})
	}
	running.Wait()
	time.Sleep(2 * lease)

	for key, h := range histories {
		final, err := replicas[0].get(store.NewID("", fmt.Sprint(key)), 0)
		wantErr(t, err, nil)
		wantErr(t, replicas[0].open(final), nil)
		delete(h.answers, h.executed)
		want := Done
		if h.effects == 0 {
			want = Absent
		} else if h.lost {
			want = Unknown
		}
		switch {
		case h.effects > 1:
			t.Errorf("key %d had %d effects", key, h.effects)
		case len(h.answers) > 0:
			t.Errorf("key %d was run by %q, and answered %v too", key, h.executed, h.answers)
		case final.State != want || want == Done && string(final.Body) != h.executed:
			t.Errorf("key %d settled as %q with %q; want %q after %+v", key, final.State, final.Body, want, h)
		}
	}
}
