package doors

import (
	"bufio"
	"io"
	"net/http"
	"testing"

	"golang.org/x/net/websocket"
)

const event = "data: 1\n\n"

// events sends one event, passes the gate, and goes on with rest.
func events(mediaType string, gate *Gate, rest http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", mediaType)
		Flush(w, event)
		gate.Then(rest)(w, r)
	}
}

func lastEvent(w http.ResponseWriter, _ *http.Request) { Emit(w, event) }

func expect(t *testing.T, from io.Reader, want string) {
	t.Helper()
	got := make([]byte, len(want))
	_, err := io.ReadFull(from, got)
	Must(t, err)
	Equal(t, "what arrived", string(got), want)
}

func answerOn(t *testing.T, conn io.Reader) Reply {
	t.Helper()
	res, err := http.ReadResponse(bufio.NewReader(conn), nil)
	Must(t, err)
	return Read(t, res)
}

func TestStreamArrivesAsWrittenAndReplaysWhole(t *testing.T) {
	Both(t, defaults, func(t *testing.T, d *Door) {
		for _, mediaType := range []string{"text/event-stream", "application/x-ndjson; charset=utf-8"} {
			gate := NewGate(t)
			op := d.Op(t, events(mediaType, gate, lastEvent))
			res := op.Open()
			expect(t, res.Body, event)
			duplicate := op.Start()
			gate.Open()
			first := Read(t, res).Fresh(200)
			first.Body = event + first.Body
			Equal(t, "the stream", first.Body, event+event)
			Receive(t, duplicate).Replays(first)
			op.Ran(1)
		}
	})
}

func TestBrokenStreamIsCutAndUnknown(t *testing.T) {
	Both(t, defaults, func(t *testing.T, d *Door) {
		gate := NewGate(t)
		op := d.Op(t, events("text/event-stream", gate, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
		res := op.Open()
		expect(t, res.Body, event)
		gate.Open()
		Read(t, res).Cut()
		op.Unknown()
	})
}

func TestClientThatStopsReadingHoldsUpNothing(t *testing.T) {
	large := noise(12 << 20) // more than the sockets hold
	Both(t, defaults, func(t *testing.T, d *Door) {
		for _, leave := range []bool{false, true} {
			gate := NewGate(t)
			op := d.Op(t, events("text/event-stream", gate, func(w http.ResponseWriter, _ *http.Request) { Flush(w, large) }))
			if res := op.Open(); leave {
				res.Body.Close()
			}
			gate.Open()
			Equal(t, "the replay", op.Send().Has("Idempotent-Replayed", "true").Body, event+large)
			op.Ran(1)
		}
	})
}

func TestUnguardedRequestsPassStraightThrough(t *testing.T) {
	Both(t, defaults, func(t *testing.T, d *Door) {
		for name, unguarded := range map[string]Edit{
			"GET": Method("GET"), "HEAD": Method("HEAD"), "OPTIONS": Method("OPTIONS"), "no key": Key(),
			"GET with an invalid key": All(Method("GET"), Key("null")),
		} {
			t.Run(name, func(t *testing.T) {
				op := d.Op(t, Created)
				op.Send(unguarded).Fresh(201)
				op.Send(unguarded).Fresh(201)
				op.Once(201) // the key is unused
				op.Ran(3)
			})
		}
		t.Run("server-sent events", func(t *testing.T) {
			expect(t, d.Op(t, events("text/event-stream", NewGate(t), lastEvent)).Open(Method("GET"), JSON("")).Body, event)
		})
		t.Run("an upload is not buffered", func(t *testing.T) {
			gate := NewGate(t)
			body, sender := io.Pipe()
			defer sender.Close()
			pending := d.Op(t, gate.Then(echo)).Start(Key(), Chunked, func(r *http.Request) { r.Body = body })
			Emit(sender, "a start")
			gate.Reached()
			gate.Open()
			sender.Close()
			Equal(t, "the body", Receive(t, pending).Fresh(200).Body, "a start")
		})
		t.Run("WebSocket", func(t *testing.T) {
			op := d.Op(t, websocket.Handler(func(ws *websocket.Conn) { _, _ = io.Copy(ws, ws) }).ServeHTTP)
			cfg, err := websocket.NewConfig("ws://127.0.0.1/chat", d.URL)
			Must(t, err)
			cfg.Header = op.Request().Header
			ws, err := websocket.NewClient(cfg, d.Dial(t))
			Must(t, err)
			for _, message := range []string{"ping", "pong"} {
				Emit(ws, message)
				expect(t, ws, message)
			}
		})
	})
}
