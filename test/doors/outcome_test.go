package doors

import (
	"fmt"
	"io"
	"net/http"
	"testing"
	"time"

	"github.com/onceward/onceward"
)

type fate struct {
	status  int
	headers []string
	outcome onceward.Outcome
}

func checkFates(t *testing.T, d *Door, fates []fate) {
	for _, f := range fates {
		t.Run(fmt.Sprint(f.status, f.headers), func(t *testing.T) {
			op := d.Op(t, Status(f.status, f.headers...), Created)
			first := op.Send().Fresh(f.status).Has("Idempotency-Outcome")
			switch f.outcome {
			case onceward.Keep:
				op.Send().Replays(first)
				op.Ran(1)
			case onceward.Release:
				op.Once(201, JSON(`{"corrected":true}`))
				op.Ran(2)
			case onceward.Unknown:
				op.Unknown()
			}
		})
	}
}

func TestWhichAnswersAreKept(t *testing.T) {
	const keep, release, unknown = onceward.Keep, onceward.Release, onceward.Unknown
	says := func(outcome string) []string { return []string{"Idempotency-Outcome", outcome} }
	later := []string{"Retry-After", "1"}
	Both(t, defaults, func(t *testing.T, d *Door) {
		checkFates(t, d, []fate{
			{200, nil, keep}, {202, later, keep}, {400, nil, keep}, {402, nil, keep}, {404, nil, keep}, {409, nil, keep},
			{422, nil, keep}, {500, nil, keep}, {500, later, keep}, {501, nil, keep},
			{401, nil, release}, {403, nil, release}, {408, nil, release}, {425, nil, release}, {429, nil, release}, {503, later, release},
			{502, nil, unknown}, {503, nil, unknown}, {504, nil, unknown}, {504, later, unknown},
			{403, says("keep"), keep}, {502, says("keep"), keep}, {500, says("release"), release}, {200, says("Release"), release},
			{200, says("unknown"), unknown}, {429, says("unknown"), unknown}, {500, says("relaese"), keep},
		})
	})
}

func TestKeepingSuccessesOnly(t *testing.T) {
	failures, err := onceward.ParseStatuses("4xx,5xx")
	Must(t, err)
	Both(t, policy(onceward.Policy{ReleaseStatus: failures}), func(t *testing.T, d *Door) {
		checkFates(t, d, []fate{
			{201, nil, onceward.Keep}, {303, nil, onceward.Keep},
			{400, nil, onceward.Release}, {500, nil, onceward.Release}, {502, nil, onceward.Release},
		})
		op := d.Op(t, Abort) // Onceward's own 502 is not the application's
		op.Send().Problem(502, "outcome_unknown")
		op.Unknown()
	})
}

func TestBrokenAnswerIsNeverReplayed(t *testing.T) {
	Both(t, defaults, func(t *testing.T, d *Door) {
		for name, broken := range map[string]http.HandlerFunc{
			"a panic":   func(http.ResponseWriter, *http.Request) { panic("out of cheese") },
			"no answer": Abort,
			"a panic after half a body": func(w http.ResponseWriter, r *http.Request) {
				Status(201, "X-Order", "7")(w, r)
				Emit(w, noise(100_000))
				panic("out of cheese")
			},
			"less than its length": Status(201, "X-Order", "7", "Content-Length", "1000"),
		} {
			t.Run(name, func(t *testing.T) {
				op := d.Op(t, broken, Created)
				op.Send().Has("X-Order").Problem(502, "outcome_unknown")
				op.Unknown()
				d.Logs(t, "outcome unknown.*"+op.Key)
			})
		}
		d.Op(t, Created).Once(201)
	})
}

func TestWaitingDuplicateFollowsTheFirstOutcome(t *testing.T) {
	Both(t, defaults, func(t *testing.T, d *Door) {
		duplicateOf := func(first http.HandlerFunc) Reply {
			gate := NewGate(t)
			op := d.Op(t, gate.Then(first), Created)
			pending := op.Start()
			gate.Reached()
			time.AfterFunc(50*time.Millisecond, gate.Open)
			duplicate := op.Send()
			Receive(t, pending)
			return duplicate
		}
		duplicateOf(Status(429)).Fresh(201)
		duplicateOf(Abort).Problem(500, "outcome_unknown")
	})
}

func TestTimeoutIsUnknown(t *testing.T) {
	Both(t, policy(onceward.Policy{Timeout: time.Second}), func(t *testing.T, d *Door) {
		afterTimeout := func(next http.HandlerFunc) *Op {
			return d.Op(t, func(w http.ResponseWriter, r *http.Request) {
				_, _ = io.Copy(io.Discard, r.Body)
				<-r.Context().Done()
				next(w, r)
			})
		}
		pending := map[*Op]<-chan Reply{}
		for _, op := range []*Op{afterTimeout(Status(500)), afterTimeout(Status(408)), afterTimeout(func(http.ResponseWriter, *http.Request) {})} {
			pending[op] = op.Start()
		}
		for op, first := range pending {
			Receive(t, first).Problem(504, "outcome_unknown")
			op.Unknown()
		}
	})
}
