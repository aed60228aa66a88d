package check

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptrace"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/uuid"
)

const (
	controls    = 3 // requests with new keys, to learn whether answers differ
	repeats     = 2
	rounds      = 5
	duplicates  = 10 // at once, in each round
	hangUps     = 3
	settleTries = 10

	// Each sum is: controls, sequential, concurrent, changed-body, hang-up.
	writesIfSafe = controls + 1 + rounds + 2 + 1
	writesAtMost = controls + 1 + repeats + rounds*(duplicates+1) + 3 + hangUps*3
)

var probes = []struct {
	name     string
	run      func(*prober, context.Context) Finding
	decisive bool // the report cannot pass unless this does
}{
	{"sequential", (*prober).sequential, true},
	{"concurrent", (*prober).concurrent, true},
	{"changed-body", (*prober).changedBody, false},
	{"hang-up", (*prober).hangUp, false},
}

// calibrate makes sure that the sample works, and learns whether a second run
// would show in the answer.
func (p *prober) calibrate(ctx context.Context) error {
	seen := map[string]bool{}
	p.latency = p.Timeout
	for i := range controls {
		var connected time.Time
		a := p.send(ctx, uuid.NewString(), p.Body, &httptrace.ClientTrace{
			GotConn: func(httptrace.GotConnInfo) { connected = time.Now() },
		})
		switch {
		case !a.ok() && i == 0:
			return fmt.Errorf("the sample request must succeed, but it got %v", a)
		case !a.ok():
			return fmt.Errorf("the sample request must succeed with each new key, but sent again it got %v", a)
		case seen[a.content]:
			p.blind = "new keys get equal answers too, so a second run would not show; use a sample whose answer has a new id"
		}
		if i == 0 && a.status/100 == 3 {
			p.onePage = a.page
		} else if a.page != p.onePage {
			p.onePage = ""
		}
		seen[a.content] = true
		p.latency = min(p.latency, time.Since(connected))
	}
	return nil
}

// pass is the verdict when duplicates got equal answers.
func (p *prober) pass(detail string) Finding {
	if p.blind != "" {
		return found(CannotTell, "%s, but %s", detail, p.blind)
	}
	return found(Pass, "%s", detail)
}

// differ judges a duplicate that should have got the first answer. It reports
// false if it did.
func differ(first, again answer) (Finding, bool) {
	switch {
	case again.err != nil || again.throttled():
		return found(CannotTell, "a duplicate got %v", again), true
	case again.content == first.content:
		return Finding{}, false
	case !again.ok():
		return found(Fail, "a duplicate got %v in place of the first answer", again), true
	case first.replayed || again.replayed:
		return found(CannotTell, "an answer is marked as a replay, yet one key got %s", contrast(first, again)), true
	}
	return found(Fail, "one key got two answers, so the write ran twice or its answer is not kept: %s", contrast(first, again)), true
}

// contrast describes two answers that differ, though their summaries may not.
func contrast(a, b answer) string {
	if a.String() == b.String() {
		return fmt.Sprintf("%v both times, but with other content", a)
	}
	return fmt.Sprintf("%v and %v", a, b)
}

// start makes a write with a new key.
func (p *prober) start(ctx context.Context) (key string, first answer) {
	key = uuid.NewString()
	return key, p.settle(ctx, key, p.Body)
}

func sampleFailed(a answer) Finding {
	return found(CannotTell, "with a new key, the sample request got %v", a)
}

func (p *prober) sequential(ctx context.Context) Finding {
	key, first := p.start(ctx)
	if !first.ok() {
		return sampleFailed(first)
	}
	for range repeats {
		if f, differs := differ(first, p.settle(ctx, key, p.Body)); differs {
			return f
		}
	}
	return p.pass("each retry got the first answer")
}

func (p *prober) concurrent(ctx context.Context) Finding {
	verdict := p.pass(fmt.Sprintf("%d rounds of %d duplicates at once each gave one answer", rounds, duplicates))
	for range rounds {
		key := uuid.NewString()
		// A busy API may refuse duplicates, but must have the answer afterwards.
		answers := append(p.burst(ctx, key), p.settle(ctx, key, p.Body))
		var successes []answer
		for i, a := range answers {
			if a.ok() {
				successes = append(successes, a)
			} else if !a.busy() || a.throttled() || i == duplicates {
				verdict = found(CannotTell, "a duplicate got %v", a)
			}
		}
		for _, a := range successes {
			if f, differs := differ(successes[0], a); f.Verdict == Fail {
				return f
			} else if differs {
				verdict = f
			}
		}
	}
	return verdict
}

// burst connects every duplicate first, so that all are sent at the same moment.
func (p *prober) burst(ctx context.Context, key string) []answer {
	answers := make([]answer, duplicates)
	var connected, done sync.WaitGroup
	connected.Add(duplicates)
	for i := range answers {
		done.Go(func() {
			ready := sync.OnceFunc(connected.Done)
			defer ready() // if it never connects
			answers[i] = p.send(ctx, key, p.Body, &httptrace.ClientTrace{
				GotConn: func(httptrace.GotConnInfo) { ready(); connected.Wait() },
			})
		})
	}
	done.Wait()
	return answers
}

func (p *prober) changedBody(ctx context.Context) Finding {
	const cure = "give a second valid body with --changed-data"
	if len(p.ChangedBody) == 0 {
		return found(CannotTell, "the sample has no value that can be changed; %s", cure)
	}
	// Without this, a refusal could be for the body and not for the key.
	if a := p.settle(ctx, uuid.NewString(), p.ChangedBody); !a.ok() {
		return found(CannotTell, "even with a new key, the changed body got %v; %s", a, cure)
	}
	key, first := p.start(ctx)
	if !first.ok() {
		return sampleFailed(first)
	}
	switch a := p.send(ctx, key, p.ChangedBody, nil); {
	case a.ok():
		return found(Fail, "a different request under a used key was not refused: it got %v", a)
	case a.err == nil && a.status/100 == 4 && !a.throttled():
		return found(Pass, "a different request under a used key was refused with %d", a.status)
	default:
		return found(CannotTell, "a different request under a used key got %v", a)
	}
}

func (p *prober) hangUp(ctx context.Context) Finding {
	verdict := found(CannotTell, "the API answers too quickly to hang up on")
	for range hangUps {
		key := uuid.NewString()
		if !p.abandon(ctx, key) {
			continue
		}
		retry := p.settle(ctx, key, p.Body)
		switch {
		case retry.err != nil || retry.throttled():
			return found(CannotTell, "the retry after a hang-up got %v", retry)
		case retry.status == http.StatusConflict && !retry.replayed:
			return found(Fail, "%v after a hang-up, the retry still got %v", p.Timeout, retry)
		case !retry.ok():
			return found(Fail, "the retry after a hang-up got %v", retry)
		}
		if f, differs := differ(retry, p.settle(ctx, key, p.Body)); differs {
			return f
		}
		if retry.replayed {
			return p.pass("the retry after a hang-up got an answer marked as a replay")
		}
		verdict = found(CannotTell, "the retry after a hang-up succeeded, but is not marked as a replay, and the abandoned request may or may not have run")
	}
	return verdict
}

// abandon sends the sample and hangs up halfway through the time that the API
// takes. It reports whether that came before the answer.
func (p *prober) abandon(ctx context.Context, key string) bool {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var answered atomic.Bool
	p.send(ctx, key, p.Body, &httptrace.ClientTrace{
		WroteRequest:         func(httptrace.WroteRequestInfo) { time.AfterFunc(p.latency/2, cancel) },
		GotFirstResponseByte: func() { answered.Store(true) },
	})
	return ctx.Err() != nil && !answered.Load()
}
