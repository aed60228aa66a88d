package history

import (
	"cmp"
	"slices"
	"time"
)

// Excuse is why an outcome could not be known.
type Excuse string

// The excuses. A SIGTERM is none, and nor is a store outage that its process outlives.
const (
	UpstreamBroke Excuse = "upstream broke"
	OwnerKilled   Excuse = "owner killed after forwarding"
	ClaimerKilled Excuse = "owner killed before forwarding"
	OwnerTimedOut Excuse = "held up past the timeout"
	OwnerLate     Excuse = "operator ahead of a held-up owner"
	NoExcuse      Excuse = "unexplained"
)

// recovery is how long a process that nothing hinders may take to save what it holds.
const recovery = 1500 * time.Millisecond

// backlog is how long a busy store may take to apply a claim that has reached it.
const backlog = 100 * time.Millisecond

// Unknowns returns the operations that an operator had to settle, by their
// excuse. One that was settled twice needs an excuse for each time.
func (h *History) Unknowns() map[Excuse][]*Operation {
	slices.SortFunc(h.Faults, func(a, b Fault) int { return cmp.Compare(a.Start, b.Start) })
	found := map[Excuse][]*Operation{}
	for _, op := range h.Operations {
		var excuse Excuse
		for _, a := range op.Actions {
			if excuse != NoExcuse && op.applied(a) {
				excuse = h.excuse(op, a)
			}
		}
		if excuse != "" {
			found[excuse] = append(found[excuse], op)
		}
	}
	return found
}

// Passing counts the operations that were called unknown, and then settled with no operator.
func (h *History) Passing() (n int) {
	for _, op := range h.Operations {
		if !slices.ContainsFunc(op.Actions, op.applied) && op.saw(func(r Request) bool { return r.Reply == Unknown }) {
			n++
		}
	}
	return n
}

// applied is false for a resolve in doubt whose answer nobody ever got.
func (op *Operation) applied(a Action) bool {
	return a.Confirmed || a.Release || op.saw(func(r Request) bool { return r.Reply == Answered && r.Answer == a.Answer })
}

func (h *History) excuse(op *Operation, a Action) Excuse {
	// Records keep their times to the millisecond.
	flight := Span{a.Claimed - 2*time.Millisecond, a.Claimed}
	owners, killed := op.claimants(a.Claimed), ClaimerKilled
	for _, run := range op.Runs {
		if run.Start < flight.Start || run.Start > a.End {
			continue
		} else if run.Broken != "" {
			return UpstreamBroke
		}
		owners, killed, flight.End = []int{run.Process}, OwnerKilled, run.End
	}
	if killed == ClaimerKilled {
		flight.Start = h.sentAfter(a.Claimed, owners)
	}
	excuse := NoExcuse
	for _, owner := range owners {
		for _, f := range h.hindrances(owner, flight) {
			switch {
			case f.Start > a.End:
			case f.Harm == Killed:
				return killed
			case f.Harm == Frozen && f.End+recovery >= a.Claimed+h.Timeout:
				excuse = OwnerTimedOut
			case a.Early && excuse == NoExcuse:
				excuse = OwnerLate
			}
		}
	}
	return excuse
}

// sentAfter returns the earliest that a claim can have left its sender. A busy store
// or a slow link can make it count after the sender has died.
func (h *History) sentAfter(claimed time.Duration, senders []int) time.Duration {
	arrival := Span{claimed - backlog, claimed}
	sent := arrival.Start
	for _, f := range h.Faults {
		if f.Harm == CutOff && f.overlaps(arrival) && slices.ContainsFunc(senders, f.hits) {
			sent = min(sent, f.Start)
		}
	}
	return sent
}

// claimants returns the processes that may have made a claim which never reached the upstream.
func (op *Operation) claimants(at time.Duration) (processes []int) {
	if op.Job {
		return []int{Everyone}
	}
	for _, r := range op.Requests {
		if r.Start <= at+2*time.Millisecond && (r.End >= at || r.Reply == Silence || r.Reply == TryAgain) {
			processes = append(processes, r.Process)
		}
	}
	return processes
}

// hindrances returns the faults that met a process from the start of a flight
// until it had had the peace to save how that ended.
func (h *History) hindrances(process int, flight Span) (met []Fault) {
	flight.End += recovery
	for _, f := range h.Faults {
		if f.Harm != Harmless && f.hits(process) && f.overlaps(flight) {
			met, flight.End = append(met, f), max(flight.End, f.End+recovery)
		}
	}
	return met
}
