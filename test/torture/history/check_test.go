package history

import (
	"maps"
	"slices"
	"strings"
	"testing"
	"time"
)

const (
	alice, bob = 1, 2
	auditAt    = 100
)

var (
	first     = Answer{Operation: 7, Caller: alice, Digest: 1}
	second    = Answer{Operation: 7, Caller: alice, Digest: 2}
	operators = Answer{Operation: 7, Caller: alice, Digest: 3}
)

// span is in seconds.
func span(start, end float64) Span {
	return Span{time.Duration(start * float64(time.Second)), time.Duration(end * float64(time.Second))}
}

// event adds to an operation. Each takes half a second.
type event func(*Operation)

func request(at float64, r Request) event {
	r.Span = span(at, at+0.5)
	return func(op *Operation) { op.Requests = append(op.Requests, r) }
}

func got(at float64, caller int, reply Reply) event {
	return request(at, Request{Caller: caller, Reply: reply})
}

func gotJob(at float64, caller int, reply Reply, job string) event {
	return request(at, Request{Caller: caller, Reply: reply, Job: job})
}

func answered(at float64, caller int, a Answer) event {
	return request(at, Request{Caller: caller, Reply: Answered, Answer: a})
}

func arrived(at float64, r Run) event {
	r.Span = span(at, at+0.5)
	return func(op *Operation) { op.Runs = append(op.Runs, r) }
}

func ran(at float64, a Answer) event { return arrived(at, Run{Effect: true, Answer: a}) }

func acted(at float64, a Action) event {
	a.Span = span(at, at+0.5)
	return func(op *Operation) { op.Actions = append(op.Actions, a) }
}

func released(at float64) event { return acted(at, Action{Release: true, Confirmed: true}) }

func historyOf(events []event, faults ...Fault) *History {
	op := &Operation{ID: 7}
	for _, add := range events {
		add(op)
	}
	return &History{Operations: []*Operation{op}, Faults: faults, Audit: auditAt * time.Second, Timeout: 10 * time.Second}
}

func TestCheck(t *testing.T) {
	settled := answered(auditAt, alice, first)
	reset := arrived(1, Run{Broken: "reset"})
	for _, c := range []struct {
		name          string
		transactional bool
		events        []event
		want          []Breach
	}{
		{name: "a replay", events: []event{ran(1, first), answered(1, alice, first), settled}},
		{name: "passing failures after the answer", events: []event{ran(1, first), answered(1, alice, first), got(2, alice, TryAgain), got(3, alice, Silence), settled}},
		{name: "a refusal frees the key", events: []event{arrived(1, Run{Refused: true}), ran(2, first), settled}},
		{name: "a late owner", events: []event{ran(1, first), got(2, alice, Unknown), settled}},
		{name: "unknown while the answer is on its way", events: []event{ran(1, first), answered(2, alice, first), got(2.4, alice, Unknown), settled}},
		{name: "a release of what did not happen", events: []event{reset, released(2), ran(3, first), settled}},
		{name: "a rival is refused", events: []event{ran(1, first), answered(1, alice, first), got(2, bob, OtherCaller), settled}},
		{name: "a resolve", events: []event{ran(1, first), acted(2, Action{Answer: operators, Confirmed: true}), answered(auditAt, alice, operators)}},
		{name: "a resolve in doubt that was not applied", events: []event{ran(1, first), acted(2, Action{Answer: operators}), settled}},
		{name: "a job is hidden from a rival", events: []event{gotJob(0, alice, Accepted, "a"), ran(1, first), gotJob(2, bob, NotFound, "a"), settled}},
		{name: "a released job is sent again", events: []event{
			gotJob(0, alice, Accepted, "a"), released(2), gotJob(3, alice, NotFound, "a"), gotJob(4, alice, Accepted, "b"), ran(5, first), settled,
		}},
		{name: "a rollback and a commit", transactional: true, events: []event{arrived(1, Run{}), ran(2, first), settled}},

		{name: "two effects", events: []event{ran(1, first), ran(2, second), settled}, want: []Breach{DoubleExecution, Guess}},
		{name: "two effects around a release", events: []event{ran(1, first), released(2), ran(3, second), settled}, want: []Breach{DoubleExecution}},
		{name: "a lucky guess", events: []event{reset, ran(2, first), settled}, want: []Breach{Guess}},
		{name: "a guess before the release", events: []event{reset, ran(2, first), released(3), settled}, want: []Breach{Guess}},
		{name: "a guess after an older release", events: []event{released(0), reset, ran(2, first), settled}, want: []Breach{Guess}},
		{name: "unknown after the answer", events: []event{ran(1, first), answered(1, alice, first), got(2, alice, Unknown), settled}, want: []Breach{LostAnswer}},
		{name: "an operator overwrites a result", want: []Breach{LostAnswer}, events: []event{
			ran(1, first), answered(1, alice, first), acted(2, Action{Answer: operators}), answered(auditAt, alice, operators),
		}},
		{name: "a late owner overwrites a resolve", events: []event{ran(1, first), acted(2, Action{Answer: operators, Confirmed: true}), settled}, want: []Breach{LostAnswer}},
		{name: "a rival takes an answered key", want: []Breach{LostAnswer}, events: []event{
			ran(1, first), answered(1, alice, first), got(2, bob, Silence), got(3, alice, OtherCaller), settled,
		}},
		{name: "a rival gets the answer", events: []event{ran(1, first), answered(2, bob, first), settled}, want: []Breach{Leak}},
		{name: "another tenant's answer", events: []event{answered(auditAt, alice, Answer{Operation: 6, Caller: alice})}, want: []Breach{Leak, WrongAnswer}},
		{name: "a rival sees the job", events: []event{gotJob(0, alice, Accepted, "a"), gotJob(1, bob, Accepted, "a"), ran(2, first), settled}, want: []Breach{Leak}},
		{name: "an answer that nobody gave", events: []event{ran(1, second), settled}, want: []Breach{WrongAnswer}},
		{name: "an answer from a cut body", events: []event{arrived(1, Run{Effect: true, Answer: first, Broken: "cut"}), settled}, want: []Breach{WrongAnswer}},
		{name: "a rival who does not exist", events: []event{got(0, alice, OtherCaller), ran(1, first), settled}, want: []Breach{WrongAnswer}},
		{name: "a reply out of the contract", events: []event{got(0, alice, Unexpected), ran(1, first), settled}, want: []Breach{WrongAnswer}},
		{name: "a job vanishes", events: []event{gotJob(0, alice, Accepted, "a"), gotJob(1, alice, NotFound, "a"), ran(2, first), settled}, want: []Breach{LostJob}},
		{name: "a job is replaced", events: []event{gotJob(0, alice, Accepted, "a"), gotJob(1, alice, Accepted, "b"), ran(2, first), settled}, want: []Breach{LostJob}},
		{name: "no answer in the audit", events: []event{ran(1, first), answered(1, alice, first), got(auditAt, alice, TryAgain)}, want: []Breach{Unsettled}},
		{name: "an unknown transaction", transactional: true, events: []event{got(0, alice, Unknown), ran(1, first), settled}, want: []Breach{NotExactlyOnce}},
		{name: "a result without its writes", transactional: true, events: []event{arrived(1, Run{Answer: first}), settled}, want: []Breach{NotExactlyOnce, WrongAnswer}},
		{name: "two commits", transactional: true, events: []event{ran(1, second), ran(2, first), settled}, want: []Breach{DoubleExecution, NotExactlyOnce}},
	} {
		h := historyOf(c.events)
		h.Transactional = c.transactional
		if got := slices.Sorted(maps.Keys(h.Check())); !slices.Equal(got, slices.Sorted(slices.Values(c.want))) {
			t.Errorf("%s: got %q, want %q\n%s", c.name, got, c.want, h.Story(h.Operations[0]))
		}
	}
}

func TestUnknowns(t *testing.T) {
	const owner, other = 1, 2
	fault := func(harm Harm, process int, start, end float64) Fault {
		return Fault{Span: span(start, end), Harm: harm, Process: process}
	}
	run := arrived(10, Run{Process: owner, Effect: true})
	late := acted(50, Action{Confirmed: true, Claimed: 10 * time.Second})
	early := acted(12, Action{Confirmed: true, Claimed: 10 * time.Second, Early: true})
	asJob := func(op *Operation) { op.Job = true }
	for _, c := range []struct {
		name   string
		events []event
		faults []Fault
		want   Excuse
	}{
		{"a reset", []event{arrived(10, Run{Broken: "reset"}), late}, nil, UpstreamBroke},
		{"a kill in flight", []event{run, late}, []Fault{fault(Killed, owner, 10.2, 10.3)}, OwnerKilled},
		{"a kill while the result waits for the store", []event{run, late}, []Fault{fault(Killed, owner, 19, 19), fault(CutOff, Everyone, 10, 20)}, OwnerKilled},
		{"a kill before forwarding", []event{request(9.9, Request{Process: owner, Reply: Silence}), late}, []Fault{fault(Killed, owner, 10.2, 10.3)}, ClaimerKilled},
		{"a kill with the claim on a slow link", []event{request(9.5, Request{Process: owner, Reply: Silence}), late}, []Fault{fault(CutOff, owner, 9, 11), fault(Killed, owner, 9.7, 9.8)}, ClaimerKilled},
		{"a kill with the claim on a silent link", []event{request(9.5, Request{Process: owner, Reply: Silence}), late}, []Fault{fault(CutOff, owner, 9, 9.999), fault(Killed, owner, 9.7, 9.8)}, ClaimerKilled},
		{"a kill on a link that was mended well before the claim", []event{request(9.5, Request{Process: owner, Reply: Silence}), late}, []Fault{fault(CutOff, owner, 9, 9.85), fault(Killed, owner, 9.7, 9.8)}, NoExcuse},
		{"a kill with the claim at a busy store", []event{request(9.5, Request{Process: owner, Reply: Silence}), late}, []Fault{fault(Killed, owner, 9.95, 9.96)}, ClaimerKilled},
		{"a kill before the claim", []event{request(9.5, Request{Process: owner, Reply: Silence}), late}, []Fault{fault(Killed, owner, 9.7, 9.8)}, NoExcuse},
		{"a kill of any worker before forwarding", []event{asJob, late}, []Fault{fault(Killed, other, 10.2, 10.3)}, ClaimerKilled},
		{"a freeze past the timeout", []event{run, late}, []Fault{fault(Frozen, owner, 10.2, 21)}, OwnerTimedOut},
		{"an operator during a freeze", []event{run, early}, []Fault{fault(Frozen, owner, 10.2, 13)}, OwnerLate},

		{"no fault", []event{run, late}, nil, NoExcuse},
		{"no fault, and an early operator", []event{run, early}, nil, NoExcuse},
		{"another process's kill", []event{run, late}, []Fault{fault(Killed, other, 10.2, 10.3)}, NoExcuse},
		{"a kill long after", []event{run, late}, []Fault{fault(Killed, owner, 20, 20)}, NoExcuse},
		{"a kill of a process that was never asked", []event{request(9.9, Request{Process: owner, Reply: Silence}), late}, []Fault{fault(Killed, other, 10.2, 10.3)}, NoExcuse},
		{"a SIGTERM", []event{run, late}, []Fault{fault(Harmless, owner, 10.2, 11)}, NoExcuse},
		{"an outage that the owner outlives", []event{run, late}, []Fault{fault(CutOff, Everyone, 10, 30)}, NoExcuse},
		{"a short freeze", []event{run, late}, []Fault{fault(Frozen, owner, 10.2, 13)}, NoExcuse},
		{"an earlier attempt's reset", []event{arrived(1, Run{Broken: "reset"}), acted(5, Action{Confirmed: true, Claimed: time.Second}), run, late}, nil, NoExcuse},
	} {
		if got := slices.Collect(maps.Keys(historyOf(c.events, c.faults...).Unknowns())); !slices.Equal(got, []Excuse{c.want}) {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

func TestAnUnknownThatPassesIsCountedApart(t *testing.T) {
	h := historyOf([]event{ran(1, first), got(2, alice, Unknown), acted(2, Action{Answer: operators}), answered(3, alice, first)})
	if len(h.Unknowns()) != 0 || h.Passing() != 1 {
		t.Errorf("got %v and %d passing", h.Unknowns(), h.Passing())
	}
}

func TestStoryHasOnlyTheFaultsNearby(t *testing.T) {
	h := historyOf([]event{got(2, alice, Unknown), ran(1, first)}, Fault{Span: span(1.2, 1.3), Name: "near"}, Fault{Span: span(50, 51), Name: "far"})
	lines := strings.Split(strings.TrimSpace(h.Story(h.Operations[0])), "\n")
	if len(lines) != 3 || !strings.Contains(lines[0], "RUN") || !strings.Contains(lines[1], "near") || !strings.Contains(lines[2], "unknown") {
		t.Errorf("got %q", lines)
	}
}
