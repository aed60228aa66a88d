package proxy_test

import (
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/onceward/onceward/test/doors"
)

// onTheWire answers with raw bytes, and closes the connection.
func onTheWire(raw string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		conn, _, err := http.NewResponseController(w).Hijack()
		if err != nil {
			panic(err)
		}
		defer conn.Close()
		doors.Emit(conn, raw)
	}
}

// warm leaves the proxy with several idle connections to the upstream.
func warm(t *testing.T, d *doors.Door) {
	gate := doors.NewGate(t)
	op := d.Op(t, gate.Then(doors.Created))
	var pending []<-chan doors.Reply
	for range 3 {
		pending = append(pending, op.Start(doors.Key()))
		gate.Reached()
	}
	gate.Open()
	for _, c := range pending {
		doors.Receive(t, c).Fresh(201)
	}
}

func TestUpstreamActsAndThenFails(t *testing.T) {
	t.Parallel()
	d := doors.Binary(t, "--key-header=Idempotency-Key,X-Idempotency-Key")
	for failure, raw := range map[string]string{
		"no answer":              "",
		"not HTTP":               "Traceback (most recent call last):\n",
		"half a head":            "HTTP/1.1 201 Created\r\nContent-Ty",
		"half a body":            "HTTP/1.1 201 Created\r\nContent-Length: 10\r\n\r\n12345",
		"no last chunk":          "HTTP/1.1 201 Created\r\nTransfer-Encoding: chunked\r\n\r\n5\r\n12345\r\n",
		"only a 100":             "HTTP/1.1 100 Continue\r\n\r\n",
		"an unasked-for upgrade": "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n",
	} {
		for request, edit := range map[string]doors.Edit{
			"a body": doors.All(), "no body": doors.JSON(""), "DELETE": doors.All(doors.Method("DELETE"), doors.JSON("")),
			"X-Idempotency-Key": doors.All(doors.JSON(""), func(r *http.Request) { r.Header["X-Idempotency-Key"] = r.Header["Idempotency-Key"] }),
		} {
			t.Run(failure+", "+request, func(t *testing.T) {
				warm(t, d)
				op := d.Op(t, onTheWire(raw), doors.Created)
				op.Send(edit).Problem(502, "outcome_unknown")
				op.Unknown(edit)
			})
		}
	}
	t.Run("a write with no key is not resent either", func(t *testing.T) {
		warm(t, d)
		op := d.Op(t, doors.Abort, doors.Created)
		op.Send(doors.Key(), doors.JSON("")).Problem(502, "upstream_failed")
		op.Ran(1)
	})
}

func TestAnswerThatEndsWithItsConnection(t *testing.T) {
	t.Parallel()
	op := doors.Binary(t).Op(t, onTheWire("HTTP/1.0 201 Created\r\nConnection: X-Hop\r\nX-Hop: 1\r\n\r\nwhole"))
	doors.Equal(t, "the body", op.Once(201).Has("X-Hop").Body, "whole")
}

func TestRefusalBeforeTheBodyIsReadFreesTheKey(t *testing.T) {
	t.Parallel()
	d := doors.Binary(t)
	large := doors.Body("text/plain", strings.Repeat("x", 8<<20))
	for name, refusal := range map[string]http.HandlerFunc{
		"a server that lingers":        func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusUnauthorized) },
		"a server that closes at once": onTheWire("HTTP/1.1 401 Unauthorized\r\nConnection: close\r\nContent-Length: 0\r\n\r\n"),
	} {
		t.Run(name, func(t *testing.T) {
			op := d.Op(t, refusal)
			for range 10 {
				op.Send(large).Fresh(401)
			}
		})
	}
}

func TestUpstreamThatClosesIdleConnections(t *testing.T) {
	t.Parallel()
	const idle = 2 * time.Second
	var connections atomic.Int32
	app := &doors.App{}
	d := doors.Before(t, app, doors.Serve(t, app, func(s *httptest.Server) {
		s.Config.IdleTimeout = idle
		s.Config.ConnState = func(_ net.Conn, state http.ConnState) {
			if state == http.StateNew {
				connections.Add(1)
			}
		}
		s.Start()
	}).URL)
	d.Op(t, doors.Created).Send().Fresh(201)
	// Shortly before the upstream would close it, the connection must be out of use already.
	time.Sleep(idle - idle/10)
	d.Op(t, doors.Created).Send().Fresh(201)
	doors.Equal(t, "the number of connections", connections.Load(), 2)
}

// reserve takes a port that refuses connections until listen is called.
func reserve(t *testing.T) (address string, listen func() net.Listener) {
	fd, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0)
	doors.Must(t, err)
	syscall.CloseOnExec(fd)
	socket := os.NewFile(uintptr(fd), "upstream")
	t.Cleanup(func() { socket.Close() })
	doors.Must(t, syscall.Bind(fd, &syscall.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}))
	bound, err := syscall.Getsockname(fd)
	doors.Must(t, err)
	return "127.0.0.1:" + strconv.Itoa(bound.(*syscall.SockaddrInet4).Port), func() net.Listener {
		doors.Must(t, syscall.Listen(fd, syscall.SOMAXCONN))
		l, err := net.FileListener(socket)
		doors.Must(t, err)
		return l
	}
}

func TestStartsWhileTheUpstreamIsDown(t *testing.T) {
	t.Parallel()
	address, listen := reserve(t)
	d := doors.Before(t, &doors.App{}, "http://"+address)
	op := d.Op(t, doors.Created)
	op.Send().Problem(502, "upstream_unreachable")
	op.Send(doors.Key()).Problem(502, "upstream_unreachable")

	doors.Serve(t, d.App, func(s *httptest.Server) {
		s.Listener.Close()
		s.Listener = listen()
		s.Start()
	})
	op.Once(201)
	op.Ran(1)
}
