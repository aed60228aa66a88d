// Package history holds what everyone saw during a run under faults, and checks
// it against the guarantee. It knows nothing of how Onceward works inside.
package history

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
)

// History is one run. Its times count from the run's start.
type History struct {
	Operations []*Operation
	Faults     []Fault
	// Audit is when the last round of retries began, after the faults had stopped.
	Audit time.Duration
	// Timeout is how long an attempt may run.
	Timeout time.Duration
	// Transactional says that only the runs that committed have an effect.
	Transactional bool
}

// Span is a stretch of time that surely contains an event.
type Span struct{ Start, End time.Duration }

func (s Span) overlaps(t Span) bool { return s.Start <= t.End && t.Start <= s.End }

// Operation is everything that happened to one key in one scope.
type Operation struct {
	ID       int
	Job      bool
	Requests []Request
	// Runs are in order of arrival.
	Runs    []Run
	Actions []Action
}

// Answer identifies a whole response of the application's.
type Answer struct {
	// Operation and Caller are whom it was made for.
	Operation, Caller int
	// Digest covers the status, the headers and the body, and differs between runs.
	Digest uint32
}

// Reply is what a client made of a request's end.
type Reply string

// The replies.
const (
	Silence     Reply = "silence" // no response, or part of one
	TryAgain    Reply = "try again"
	Answered    Reply = "answered"
	Accepted    Reply = "accepted"
	Unknown     Reply = "unknown"
	OtherCaller Reply = "other caller"
	NotFound    Reply = "not found"
	Unexpected  Reply = "unexpected"
)

// Request is one exchange between a client and a process.
type Request struct {
	Span
	Caller, Process int
	Reply           Reply
	Answer          Answer
	// Job is the job that was accepted or asked about.
	Job string
	// Detail is for people.
	Detail string
}

// Run is an arrival at the upstream.
type Run struct {
	Span
	Process int
	// Effect says that the operation happened, and Answer is then its response.
	Effect bool
	Answer Answer
	// Refused says that the upstream answered "not started".
	Refused bool
	// Broken says how the upstream failed to answer, if it did.
	Broken string
}

// Action is an operator's change to an unknown outcome, unless it was refused.
type Action struct {
	Span
	// Release frees the key. Any other action resolves it with Answer.
	Release bool
	Answer  Answer
	// Confirmed is false if the operator never learnt whether it was applied.
	Confirmed bool
	// Early says that the attempt's owner may yet have supplied the result.
	Early bool
	// Claimed and Cause are what the record said of the attempt.
	Claimed time.Duration
	Cause   string
}

// Harm is what a fault does to a process.
type Harm int

// The harms.
const (
	Harmless Harm = iota
	Killed
	Frozen
	CutOff // from a store that works
)

// Everyone stands for every process.
const Everyone = -1

// Fault is something that was done to a process or to the store.
type Fault struct {
	Span
	Name    string
	Harm    Harm
	Process int
}

func (f Fault) hits(process int) bool {
	return f.Process == process || f.Process == Everyone || process == Everyone
}

// Story tells an operation's events in order, with the faults around them.
func (h *History) Story(op *Operation) string {
	type line struct {
		Span
		text string
	}
	var lines []line
	add := func(s Span, format string, args ...any) { lines = append(lines, line{s, fmt.Sprintf(format, args...)}) }
	for _, r := range op.Requests {
		add(r.Span, "caller %d at process %d: %s %v %.8s %s", r.Caller, r.Process, r.Reply, r.Answer, r.Job[max(0, len(r.Job)-8):], r.Detail)
	}
	for _, r := range op.Runs {
		add(r.Span, "RUN from process %d: effect=%t refused=%t %v %s", r.Process, r.Effect, r.Refused, r.Answer, r.Broken)
	}
	for _, a := range op.Actions {
		add(a.Span, "OPERATOR: release=%t confirmed=%t %v, claimed at %.3f: %s", a.Release, a.Confirmed, a.Answer, a.Claimed.Seconds(), a.Cause)
	}
	events := len(lines)
	for _, f := range h.Faults {
		near := Span{f.Start - time.Second, f.End + time.Second}
		if slices.ContainsFunc(lines[:events], func(l line) bool { return l.overlaps(near) }) {
			add(f.Span, "FAULT on process %d: %s", f.Process, f.Name)
		}
	}
	slices.SortStableFunc(lines, func(a, b line) int { return cmp.Compare(a.Start, b.Start) })
	var story strings.Builder
	for _, l := range lines {
		fmt.Fprintf(&story, "%9.3f %9.3f  %s\n", l.Start.Seconds(), l.End.Seconds(), l.text)
	}
	return story.String()
}
