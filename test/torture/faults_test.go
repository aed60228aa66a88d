//go:build linux

package torture

import (
	"math/rand/v2"
	"os"
	"slices"
	"syscall"
	"time"

	"github.com/onceward/onceward/test/torture/history"
)

// fault does its harm to the replica in a slot, or to everyone. It repairs the
// harm, except that it leaves a process that it has ended to be replaced.
type fault struct {
	name   string
	harm   history.Harm
	inject func(w *world, r *rand.Rand, slot int) (everyone bool)
}

// outage is a fault of the store itself.
func outage(name string, inject func(*rand.Rand)) fault {
	return fault{name, history.CutOff, func(_ *world, r *rand.Rand, _ int) bool {
		inject(r)
		return true
	}}
}

// aroundLease is a time that a lease may or may not survive.
func aroundLease(r *rand.Rand) time.Duration { return between(r, lease/4, 2*lease) }

// pastLease is a time that no lease survives, and now and then no timeout either.
func pastLease(r *rand.Rand) time.Duration {
	if r.IntN(10) == 0 {
		return timeout + lease/2
	}
	return between(r, lease*5/4, 2*lease)
}

var (
	kill = fault{"kill -9", history.Killed, func(w *world, _ *rand.Rand, slot int) bool {
		w.fleet.stop(w.fleet.slots[slot].Load(), os.Kill)
		return false
	}}
	terminate = fault{"SIGTERM", history.Harmless, func(w *world, _ *rand.Rand, slot int) bool {
		w.fleet.stop(w.fleet.slots[slot].Load(), syscall.SIGTERM)
		return false
	}}
	freeze = fault{"SIGSTOP", history.Frozen, func(w *world, r *rand.Rand, slot int) bool {
		p := w.fleet.slots[slot].Load()
		p.signal(syscall.SIGSTOP)
		time.Sleep(lease / 10) // until the load balancer notices
		p.out.Store(true)
		time.Sleep(pastLease(r))
		p.signal(syscall.SIGCONT)
		p.out.Store(false)
		return false
	}}
	processFaults = []fault{kill, terminate, freeze}
)

// linkFaults hit the link of one replica or, one time in three, of all.
func linkFaults(links []*link) []fault {
	bad := func(name string, bad weather, lasts func(*rand.Rand) time.Duration) fault {
		return fault{name, history.CutOff, func(_ *world, r *rand.Rand, slot int) bool {
			hit := links[slot : slot+1]
			if r.IntN(3) == 0 {
				hit = links
			}
			for _, l := range hit {
				l.set(bad)
				defer l.set(weather{})
			}
			time.Sleep(lasts(r))
			return len(hit) > 1
		}}
	}
	return []fault{
		bad("link cut", weather{cut: true}, aroundLease),
		bad("link delayed", weather{delay: lease / 4}, aroundLease),
		bad("link silent", weather{silent: true}, pastLease),
		bad("link cut after a write", weather{dropsReplies: true}, aroundLease),
	}
}

// torment injects faults one after another, each kind once before any comes
// again. It calls dealt when all have come, and goes on until enough says so.
func (w *world) torment(lane uint64, faults []fault, dealt func(), enough func() bool) {
	defer dealt()
	r := rand.New(rand.NewPCG(^w.seed, lane))
	for deck := slices.Clone(faults); len(deck) > 0; dealt() {
		r.Shuffle(len(deck), func(i, j int) { deck[i], deck[j] = deck[j], deck[i] })
		for _, f := range deck {
			if time.Sleep(between(r, w.size.rest/4, w.size.rest*7/4)); enough() {
				return
			}
			w.inject(f, r)
		}
	}
}

func (w *world) inject(f fault, r *rand.Rand) {
	slot := r.IntN(len(w.fleet.slots))
	before, start := w.fleet.slots[slot].Load(), w.now()
	everyone := f.inject(w, r, slot)
	seen := history.Fault{Span: history.Span{Start: start, End: w.now()}, Name: f.name, Harm: f.harm, Process: before.id}
	if everyone || f.harm == history.CutOff && w.fleet.slots[slot].Load() != before { // a link outlives a process
		seen.Process = history.Everyone
	}
	w.note(seen)
	w.injected.Add(1)
	if f.harm == history.Killed || f.harm == history.Harmless {
		w.fleet.start(slot)
	}
}

// watchMachine notes when the machine is so busy that it freezes everything by itself.
func (w *world) watchMachine() {
	for last := w.now(); w.patience.Err() == nil; last = w.now() {
		if time.Sleep(lease / 10); w.now()-last > lease/2 {
			w.note(history.Fault{Span: history.Span{Start: last, End: w.now()}, Name: "machine stalled", Harm: history.Frozen, Process: history.Everyone})
		}
	}
}
