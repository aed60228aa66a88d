package history

import (
	"slices"
	"time"
)

// Breach is a way to break the guarantee.
type Breach string

// The breaches. The first five are those of the five promises.
const (
	DoubleExecution Breach = "double execution"
	LostAnswer      Breach = "lost answer"
	Leak            Breach = "answer to another caller"
	Guess           Breach = "interrupted operation run again"
	NotExactlyOnce  Breach = "transaction not exactly once"
	WrongAnswer     Breach = "wrong answer"
	LostJob         Breach = "lost job"
	Unsettled       Breach = "key never settled"
)

var rules = []struct {
	breach Breach
	broken func(*History, *Operation) bool
}{
	{DoubleExecution, ranTwice}, {LostAnswer, lostAnswer}, {Leak, leaked}, {Guess, guessed},
	{NotExactlyOnce, notExactlyOnce}, {WrongAnswer, wrongAnswer}, {LostJob, lostJob}, {Unsettled, unsettled},
}

// Breaches lists all that Check looks for.
func Breaches() (all []Breach) {
	for _, rule := range rules {
		all = append(all, rule.breach)
	}
	return all
}

// Check returns the operations that show each breach.
func (h *History) Check() map[Breach][]*Operation {
	found := map[Breach][]*Operation{}
	for _, op := range h.Operations {
		for _, rule := range rules {
			if rule.broken(h, op) {
				found[rule.breach] = append(found[rule.breach], op)
			}
		}
	}
	return found
}

func (op *Operation) effects() (n int) {
	for _, run := range op.Runs {
		if run.Effect {
			n++
		}
	}
	return n
}

func (op *Operation) saw(match func(Request) bool) bool {
	return slices.ContainsFunc(op.Requests, match)
}

// releasedIn reports whether an operator may have freed the key within s. A
// release that was not confirmed may be applied at any later time.
func (op *Operation) releasedIn(s Span) bool {
	return slices.ContainsFunc(op.Actions, func(a Action) bool {
		return a.Release && a.Start <= s.End && (!a.Confirmed || a.End >= s.Start)
	})
}

// ranTwice makes no exception for the operator, who releases only what did not happen.
func ranTwice(_ *History, op *Operation) bool { return op.effects() > 1 }

// lostAnswer looks for two answers, and for a retry that began after the answer
// was given and ended in anything but that answer or a passing failure.
func lostAnswer(_ *History, op *Operation) bool {
	if slices.ContainsFunc(op.Actions, func(a Action) bool { return a.Confirmed && !a.Release && op.contradicts(a.Answer, a.End) }) {
		return true
	}
	return op.saw(func(r Request) bool { return r.Reply == Answered && op.contradicts(r.Answer, r.End) })
}

func (op *Operation) contradicts(answer Answer, since time.Duration) bool {
	return op.saw(func(r Request) bool {
		switch r.Reply {
		case Answered:
			return r.Answer != answer
		case Unknown, OtherCaller, Unexpected:
			return r.Caller == answer.Caller && r.Start > since
		}
		return false
	})
}

func leaked(_ *History, op *Operation) bool {
	return op.saw(func(r Request) bool {
		if r.Reply == Answered && (r.Answer.Operation != op.ID || r.Answer.Caller != r.Caller) {
			return true
		}
		// Even the state of a job is for its caller alone.
		told := r.Job != "" && (r.Reply == Accepted || r.Reply == Answered || r.Reply == Unknown)
		return told && op.saw(func(owner Request) bool {
			return owner.Reply == Accepted && owner.Job == r.Job && owner.Caller != r.Caller
		})
	})
}

// guessed looks for a run after one that may have had an effect, whether or not it had.
func guessed(h *History, op *Operation) bool {
	for i := 1; i < len(op.Runs) && !h.Transactional; i++ {
		if before := op.Runs[i-1]; !before.Refused && !op.releasedIn(Span{before.Start, op.Runs[i].Start}) {
			return true
		}
	}
	return false
}

func notExactlyOnce(h *History, op *Operation) bool {
	return h.Transactional && (op.effects() != 1 || len(op.Actions) > 0 || op.saw(func(r Request) bool { return r.Reply == Unknown }))
}

// wrongAnswer looks for a reply that nothing in the history gave cause for.
func wrongAnswer(_ *History, op *Operation) bool {
	return op.saw(func(r Request) bool {
		switch r.Reply {
		case Answered:
			ran := func(run Run) bool { return run.Effect && run.Broken == "" && run.Answer == r.Answer }
			resolved := func(a Action) bool { return !a.Release && a.Answer == r.Answer && a.Start <= r.End }
			return !slices.ContainsFunc(op.Runs, ran) && !slices.ContainsFunc(op.Actions, resolved)
		case OtherCaller:
			return !op.saw(func(rival Request) bool { return rival.Caller != r.Caller && rival.Start <= r.End })
		}
		return r.Reply == Unexpected
	})
}

// lostJob looks for a job that vanished or was replaced with no operator's release.
func lostJob(_ *History, op *Operation) bool {
	return op.saw(func(first Request) bool {
		return first.Reply == Accepted && op.saw(func(r Request) bool {
			vanished := r.Caller == first.Caller && r.Start > first.End && (r.Reply == NotFound && r.Job == first.Job || r.Reply == OtherCaller)
			replaced := r.Reply == Accepted && r.Job != first.Job
			return (vanished || replaced) && !op.releasedIn(Span{min(first.Start, r.Start), max(first.End, r.End)})
		})
	})
}

func unsettled(h *History, op *Operation) bool {
	return !op.saw(func(r Request) bool { return r.Reply == Answered && r.Start >= h.Audit })
}
