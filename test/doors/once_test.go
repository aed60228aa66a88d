package doors

import (
	"context"
	"net/http"
	"testing"
	"time"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/testenv"
	"github.com/onceward/onceward/internal/testenv/proxytest"
)

func TestMain(m *testing.M) { proxytest.Main(m) }

var defaults onceward.Config

func policy(p onceward.Policy) onceward.Config { return onceward.Config{Policy: p} }

func TestEachWriteMethodRunsOnce(t *testing.T) {
	Both(t, defaults, func(t *testing.T, d *Door) {
		for _, method := range []string{"POST", "PUT", "PATCH", "DELETE"} {
			for _, body := range []string{`{"amount":100}`, ""} {
				op := d.Op(t, Created)
				op.Once(201, Method(method), JSON(body))
				op.Ran(1)
			}
		}
	})
}

func TestDuplicatesAtOnceShareOneExecution(t *testing.T) {
	Both(t, defaults, func(t *testing.T, d *Door) {
		gate := NewGate(t)
		op := d.Op(t, gate.Then(Created))
		var pending []<-chan Reply
		for range 200 {
			pending = append(pending, op.Start())
		}
		gate.Reached()
		// This one is refused without waiting, and so after most of the others have arrived.
		op.Send(JSON(`{}`)).Problem(422, "key_reused")
		gate.Open()

		bodies, fresh := map[string]int{}, 0
		for _, c := range pending {
			r := Receive(t, c)
			r.is(201)
			if bodies[r.Body]++; !r.Replayed() {
				fresh++
			}
		}
		Equal(t, "the number of different answers", len(bodies), 1)
		Equal(t, "the number of answers that are no replay", fresh, 1)
		op.Ran(1)
	})
}

func TestHandlerSlowerThanItsLease(t *testing.T) {
	const lease = 600 * time.Millisecond
	Both(t, onceward.Config{Lease: lease, Policy: onceward.Policy{Wait: 2 * lease}}, func(t *testing.T, d *Door) {
		gate := NewGate(t)
		op := d.Op(t, gate.Then(Created))
		first := op.Start()
		gate.Reached()
		asked := time.Now()
		op.Send().Problem(409, "in_progress")
		if waited := time.Since(asked); waited < 2*lease {
			t.Errorf("the duplicate waited only %s", waited)
		}
		gate.Open()
		answer := Receive(t, first).Fresh(201)
		op.Send().Replays(answer)
		op.Ran(1)
	})
}

func TestClientHangsUpAndItsRetryGetsTheResult(t *testing.T) {
	Both(t, defaults, func(t *testing.T, d *Door) {
		gate := NewGate(t)
		op := d.Op(t, func(w http.ResponseWriter, r *http.Request) {
			Created(w, r)
			gate.Pass()
			select {
			case <-r.Context().Done():
				t.Error("the client's leaving reached the application")
			case <-time.After(100 * time.Millisecond):
			}
		})
		ctx, hangUp := context.WithCancel(t.Context())
		first := op.Start(func(r *http.Request) { *r = *r.WithContext(ctx) })
		gate.Reached()
		hangUp()
		Receive(t, first).Cut()
		gate.Open()
		op.Send().Has("Idempotent-Replayed", "true").is(201)
		op.Ran(1)
	})
}

func TestKeyFollowsARedirect(t *testing.T) {
	Both(t, defaults, func(t *testing.T, d *Door) {
		op := d.Op(t, Status(308, "Location", "/orders/"), Created)
		op.Once(308)
		op.Once(201, Target("/orders/"))
		op.Send(Target("/orders/"), JSON(`{}`)).Problem(422, "key_reused")
		op.Send(Target("/refunds")).Problem(422, "key_reused")
		op.Ran(2)
	})
}

func TestUnknownOutcomeBehindARedirectOutlastsTheTTL(t *testing.T) {
	const ttl = 100 * time.Millisecond
	Both(t, policy(onceward.Policy{TTL: ttl}), func(t *testing.T, d *Door) {
		op := d.Op(t, Status(308, "Location", "/orders/"), Abort, Created)
		op.Send().Fresh(308)
		op.Send(Target("/orders/")).Problem(502, "outcome_unknown")
		time.Sleep(2 * ttl)
		op.Send(Target("/orders/")).Problem(500, "outcome_unknown")
		op.Ran(2)
	})
}

func TestExpiredKeyStartsAnew(t *testing.T) {
	const ttl = 300 * time.Millisecond
	Both(t, policy(onceward.Policy{TTL: ttl}), func(t *testing.T, d *Door) {
		op := d.Op(t, Created)
		began := time.Now()
		op.Send().Fresh(201)
		testenv.Await(t, "the key expires", func() bool { return !op.Send().Replayed() })
		if kept := time.Since(began); kept < ttl {
			t.Errorf("the result was kept for only %s", kept)
		}
		op.Ran(2)
	})
}

func TestObserveForwardsEverything(t *testing.T) {
	Both(t, onceward.Config{MaxRequest: 1024, Policy: onceward.Policy{Observe: true, RequireKey: true}}, func(t *testing.T, d *Door) {
		op := d.Op(t, echo)
		for i, c := range []struct {
			body, logged string
			key          Edit
		}{
			{`{"amount":1}`, "", All()},
			{`{"amount":1}`, "would have been replayed", All()},
			{`{"amount":2}`, "would have been refused.*key_reused", All()},
			{`{"amount":1}`, "would have been refused.*key_missing", Key()},
			{`{"amount":1}`, "would have been refused.*key_invalid", Key("null")},
			{noise(5000), "would have been refused.*request_too_large", Chunked},
		} {
			Equal(t, "the body", op.Send(JSON(c.body), c.key).Fresh(200).Body, c.body)
			op.Ran(i + 1)
			d.Logs(t, c.logged)
		}
	})
}
