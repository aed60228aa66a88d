package doors

import (
	"net"
	"net/http"
	"testing"
	"time"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/testenv"
)

func TestRequestOverTheLimit(t *testing.T) {
	const limit = 50_000
	Both(t, onceward.Config{MaxRequest: limit}, func(t *testing.T, d *Door) {
		for _, framing := range []Edit{All(), Chunked} {
			op := d.Op(t, Created)
			op.Send(JSON(noise(limit+1)), framing, keepAlive(d)).Problem(413, "request_too_large")
			op.Ran(0)
			op.Once(201, JSON(noise(limit)), framing)
		}
		// It is refused on its word, before any of it is sent.
		conn := d.Dial(t)
		Emit(conn, d.Op(t, Created).Head("/orders")+"Content-Length: 1000000000000\r\n\r\n")
		answerOn(t, conn).Problem(413, "request_too_large")

		d.Op(t, Created).Send(Key(), JSON(noise(2*limit))).Fresh(201)
	})
}

// keepAlive makes the server read a refused body, where closing at once could reset the answer.
func keepAlive(d *Door) Edit {
	return func(*http.Request) {
		d.Transport = newTransport()
		d.Transport.DisableKeepAlives = false
	}
}

func TestUnfinishedBodyRunsNothing(t *testing.T) {
	Both(t, onceward.Config{ReadTimeout: 500 * time.Millisecond}, func(t *testing.T, d *Door) {
		for name, giveUp := range map[string]func(*net.TCPConn) error{
			"a slow sender":       func(*net.TCPConn) error { return nil },
			"a sender that stops": (*net.TCPConn).CloseWrite,
		} {
			t.Run(name, func(t *testing.T) {
				op, conn := d.Op(t, Created), d.Dial(t)
				Emit(conn, op.Head("/orders")+"Content-Length: 14\r\n\r\n"+`{"amount":1`)
				Must(t, giveUp(conn.(*net.TCPConn)))
				answerOn(t, conn).Problem(408, "request_incomplete")
				op.Ran(0)
				op.Once(201)
			})
		}
	})
}

func TestResponseOverTheLimit(t *testing.T) {
	const limit = 50_000
	Both(t, onceward.Config{MaxResponse: limit}, func(t *testing.T, d *Door) {
		d.Op(t, answer{status: 201, body: noise(limit)}.serve).Once(201)
		for _, size := range []int{limit + 1, 40 * limit} {
			for _, length := range [][]string{nil, {itoa(size)}} {
				op := d.Op(t, answer{status: 201, body: noise(size), header: http.Header{"Location": {"/exports/7"}, "Content-Length": length}}.serve)
				Equal(t, "the first body", op.Send().Fresh(201).Body, noise(size))
				p := op.Send().Problem(410, "response_too_large")
				Equal(t, "original_status", p.OriginalStatus, 201)
				Equal(t, "location", p.Location, "/exports/7")
				op.Ran(1)
			}
		}
	})
}

func TestTooManyRequestsAtOnce(t *testing.T) {
	Both(t, onceward.Config{MaxConcurrent: 2}, func(t *testing.T, d *Door) {
		gate := NewGate(t)
		for range 2 {
			d.Op(t, gate.Then(Created)).Start()
			gate.Reached()
		}
		op := d.Op(t, Created)
		op.Send().Problem(503, "overloaded")
		op.Ran(0)
		d.Op(t, Created).Send(Key()).Fresh(201)
		gate.Open()
		testenv.Await(t, "there is room", func() bool { return op.Send().Status == 201 })
		op.Ran(1)
	})
}

func TestWaitersLeaveRoomForNewOperations(t *testing.T) {
	Both(t, onceward.Config{MaxConcurrent: 8}, func(t *testing.T, d *Door) {
		gate := NewGate(t)
		op := d.Op(t, gate.Then(Created))
		replies := make(chan Reply, 8)
		for range cap(replies) { // one runs, six may wait
			go func() { replies <- op.Send() }()
		}
		Receive(t, replies).Problem(503, "overloaded")
		testenv.Await(t, "a new operation runs", func() bool { return d.Op(t, Created).Send().Status == 201 })
		gate.Open()
		for range cap(replies) - 1 {
			Receive(t, replies).is(201)
		}
		op.Ran(1)
	})
}

func TestBufferedBytesAreBounded(t *testing.T) {
	Both(t, onceward.Config{MaxRequest: 100_000, MaxBuffered: 200_000}, func(t *testing.T, d *Door) {
		gate, large := NewGate(t), JSON(noise(100_000))
		d.Op(t, gate.Then(Created)).Start(large)
		gate.Reached()
		op := d.Op(t, Created)
		op.Send(large, keepAlive(d)).Problem(503, "overloaded")
		d.Op(t, Created).Once(201) // small requests are not shut out
		gate.Open()
		testenv.Await(t, "there is room", func() bool { return op.Send(large).Status == 201 })
		op.Ran(1)
	})
}

func TestRateLimitCountsNewOperationsOnly(t *testing.T) {
	Both(t, onceward.Config{RateLimit: onceward.RateLimit{PerSecond: 0.001, Burst: 2}}, func(t *testing.T, d *Door) {
		busy, quiet := Header("Authorization", "Bearer busy"), Header("Authorization", "Bearer quiet")
		gate := NewGate(t)
		first := d.Op(t, gate.Then(Created))
		pending := []<-chan Reply{first.Start(busy), first.Start(busy), first.Start(busy)}
		gate.Reached()
		gate.Open()
		for _, c := range pending {
			Receive(t, c).is(201)
		}
		d.Op(t, Created).Once(201, busy)

		third := d.Op(t, Created)
		third.Send(busy).Problem(429, "rate_limited")
		third.Ran(0)
		first.Send(busy).Has("Idempotent-Replayed", "true")
		third.Once(201, quiet) // the key is unused, and the limit is each caller's own
	})
}
