// Package proxy_test tests what only the built binary has.
package proxy_test

import (
	"net"
	"net/http"
	"strings"
	"syscall"
	"testing"

	"github.com/onceward/onceward/internal/testenv"
	"github.com/onceward/onceward/internal/testenv/proxytest"
	"github.com/onceward/onceward/test/doors"
)

func TestMain(m *testing.M) { proxytest.Main(m) }

func TestKillAfterTheAnswerReplays(t *testing.T) {
	t.Parallel()
	d := doors.Binary(t)
	op := d.Op(t, doors.Created)
	first := op.Send().Fresh(201)
	d.Proxy.Kill()
	d.Restart(t)
	op.Send().Replays(first)
	op.Ran(1)
}

func TestKillMidRequestIsUnknown(t *testing.T) {
	t.Parallel()
	d := doors.Binary(t, "--lease=300ms")
	gate := doors.NewGate(t)
	op := d.Op(t, gate.Then(doors.Created))
	first := op.Start()
	gate.Reached()
	d.Proxy.Kill()
	doors.Receive(t, first).Cut()
	gate.Open()
	d.Restart(t)
	op.Unknown()
}

func readiness(t *testing.T, d *doors.Door) int {
	t.Helper()
	res, err := http.Get(d.Proxy.AdminURL + "/readyz")
	doors.Must(t, err)
	return doors.Read(t, res).Status
}

func TestSIGTERMLetsRunningRequestsFinish(t *testing.T) {
	t.Parallel()
	d := doors.Binary(t)
	gate, later := doors.NewGate(t), doors.NewGate(t)
	attended, abandoned := d.Op(t, gate.Then(doors.Created)), d.Op(t, later.Then(doors.Created))
	pending := attended.Start()
	gate.Reached()
	conn := d.Dial(t)
	doors.Emit(conn, abandoned.Head("/orders")+"\r\n")
	later.Reached()
	conn.Close()
	doors.Equal(t, "/readyz", readiness(t, d), 200)

	d.Proxy.Signal(syscall.SIGTERM)
	testenv.Await(t, "connections are refused", func() bool {
		conn, err := net.Dial("tcp", d.Proxy.Addr)
		if err == nil {
			conn.Close()
		}
		return err != nil
	})
	doors.Equal(t, "/readyz", readiness(t, d), 503)
	gate.Open()
	first := doors.Receive(t, pending).Fresh(201)
	later.Open()
	doors.Equal(t, "the exit status", d.Proxy.Wait(), 0)

	d.Restart(t)
	attended.Send().Replays(first)
	abandoned.Send(doors.JSON("")).Has("Idempotent-Replayed", "true")
	abandoned.Ran(1)
}

func TestDrainDelayGoesOnServing(t *testing.T) {
	t.Parallel()
	d := doors.Binary(t, "--drain-delay=1m")
	d.Proxy.Signal(syscall.SIGTERM)
	testenv.Await(t, "/readyz fails", func() bool { return readiness(t, d) == 503 })
	d.Op(t, doors.Created).Once(201)
	doors.Equal(t, "the exit status after a second signal", d.Proxy.Terminate(), -1)
}

func TestDrainTimeout(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		request doors.Edit
		status  int
	}{"an operation is left unknown": {doors.All(), 1}, "an unguarded request loses nothing": {doors.Method("GET"), 0}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			d := doors.Binary(t, "--drain-timeout=100ms")
			gate := doors.NewGate(t)
			pending := d.Op(t, gate.Then(doors.Created)).Start(c.request)
			gate.Reached()
			doors.Equal(t, "the exit status", d.Proxy.Terminate(), c.status)
			doors.Equal(t, "naming --drain-timeout", strings.Contains(d.Log.String(), "--drain-timeout"), c.status != 0)
			doors.Receive(t, pending).Cut()
		})
	}
}
