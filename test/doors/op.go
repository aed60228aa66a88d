package doors

import (
	"context"
	"crypto/rand"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
)

// Op is one operation: a POST with a key of its own, and the handlers that serve it.
type Op struct {
	Key string

	t        *testing.T
	door     *Door
	handlers []http.HandlerFunc
	runs     atomic.Int32
}

// Op returns a new operation. Its executions take the handlers in turn, and
// the last one serves all that follow.
func (d *Door) Op(t *testing.T, handlers ...http.HandlerFunc) *Op {
	op := &Op{Key: rand.Text(), t: t, door: d, handlers: handlers}
	d.App.ops.Store(op.Key, op)
	return op
}

// Ran checks how often the application has been entered.
func (op *Op) Ran(times int) {
	op.t.Helper()
	Equal(op.t, "the number of executions", int(op.runs.Load()), times)
}

// Request returns the operation's request, with edits.
func (op *Op) Request(edits ...Edit) *http.Request {
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	op.t.Cleanup(cancel)
	r, err := http.NewRequestWithContext(ctx, http.MethodPost, op.door.URL+"/orders", nil)
	if err != nil {
		panic(err)
	}
	r.Header = http.Header{"Idempotency-Key": {op.Key}, opHeader: {op.Key}}
	JSON(`{"amount":100}`)(r)
	All(edits...)(r)
	return r
}

// Head returns the start of the request for sending by hand, without the empty line.
func (op *Op) Head(target string) string {
	return "POST " + target + " HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Type: application/json\r\n" +
		"Idempotency-Key: " + op.Key + "\r\n" + opHeader + ": " + op.Key + "\r\n"
}

// Open sends the request and returns as soon as the answer begins.
func (op *Op) Open(edits ...Edit) *http.Response {
	op.t.Helper()
	res, err := op.door.Transport.RoundTrip(op.Request(edits...))
	Must(op.t, err)
	op.t.Cleanup(func() { res.Body.Close() })
	return res
}

// Send sends the request and reads the whole answer.
func (op *Op) Send(edits ...Edit) Reply {
	res, err := op.door.Transport.RoundTrip(op.Request(edits...))
	if err != nil {
		return Reply{t: op.t, Err: err}
	}
	return Read(op.t, res)
}

// Start is Send in the background.
func (op *Op) Start(edits ...Edit) <-chan Reply {
	done := make(chan Reply, 1)
	go func() { done <- op.Send(edits...) }()
	return done
}

// Once checks that the request gets a status, and that its retry gets a replay.
func (op *Op) Once(status int, edits ...Edit) Reply {
	op.t.Helper()
	first := op.Send(edits...).Fresh(status)
	op.Send(edits...).Replays(first)
	return first
}

// Unknown checks that a retry is told that the one execution has no known outcome.
func (op *Op) Unknown(edits ...Edit) {
	op.t.Helper()
	op.Send(edits...).Problem(http.StatusInternalServerError, "outcome_unknown")
	op.Ran(1)
}

// Edit changes a request before it is sent.
type Edit func(*http.Request)

// All makes one edit of several.
func All(edits ...Edit) Edit {
	return func(r *http.Request) {
		for _, edit := range edits {
			edit(r)
		}
	}
}

// Header sets a header, or with no values, removes it.
func Header(name string, values ...string) Edit {
	return func(r *http.Request) { r.Header[http.CanonicalHeaderKey(name)] = values }
}

// Key sets the values of the Idempotency-Key header.
func Key(values ...string) Edit { return Header("Idempotency-Key", values...) }

// Method sets the method.
func Method(method string) Edit { return func(r *http.Request) { r.Method = method } }

// Target sets the path and query, which are sent as they are.
func Target(target string) Edit {
	return func(r *http.Request) { r.URL.Opaque, r.URL.RawQuery, _ = strings.Cut(target, "?") }
}

// Body sets the body and its type.
func Body(contentType, body string) Edit {
	return func(r *http.Request) {
		r.Header.Set("Content-Type", contentType)
		if r.Body, r.ContentLength = io.NopCloser(strings.NewReader(body)), int64(len(body)); body == "" {
			r.Body = nil
		}
	}
}

// JSON sets a JSON body.
func JSON(body string) Edit { return Body("application/json", body) }

// Chunked hides the body's length.
func Chunked(r *http.Request) { r.ContentLength = -1 }
