package doors

import (
	"crypto/rand"
	"io"
	"net/http"
	"sync"
	"testing"
)

// opHeader tells the App whose request it has, whatever a test does to the rest.
const opHeader = "X-Test-Op"

// App is the guarded application. It gives each request to its [Op]'s handler, and counts it.
type App struct{ ops sync.Map }

func (a *App) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	found, ok := a.ops.Load(r.Header.Get(opHeader))
	if !ok {
		http.NotFound(w, r)
		return
	}
	op := found.(*Op)
	n := int(op.runs.Add(1))
	op.handlers[min(n, len(op.handlers))-1](w, r)
}

// Created answers 201 with a body that no other execution has.
func Created(w http.ResponseWriter, r *http.Request) { Status(http.StatusCreated)(w, r) }

// Status answers with a status, the given header names and values, and a body
// that no other execution has.
func Status(status int, headers ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		for i := 0; i < len(headers); i += 2 {
			w.Header().Add(headers[i], headers[i+1])
		}
		w.WriteHeader(status)
		Emit(w, rand.Text())
	}
}

// Abort reads the request, and drops the connection without an answer.
func Abort(_ http.ResponseWriter, r *http.Request) {
	_, _ = io.Copy(io.Discard, r.Body)
	panic(http.ErrAbortHandler)
}

// Emit writes to a client that may have gone.
func Emit(w io.Writer, text string) { _, _ = io.WriteString(w, text) }

// Flush writes text and sends it at once.
func Flush(w http.ResponseWriter, text string) {
	Emit(w, text)
	_ = http.NewResponseController(w).Flush()
}

// Gate holds handlers until the test opens it, or ends.
type Gate struct {
	t       *testing.T
	arrived chan struct{}
	opened  chan struct{}
	Open    func()
}

// NewGate returns a closed gate.
func NewGate(t *testing.T) *Gate {
	g := &Gate{t: t, arrived: make(chan struct{}, 1000), opened: make(chan struct{})}
	g.Open = sync.OnceFunc(func() { close(g.opened) })
	t.Cleanup(g.Open)
	return g
}

// Pass waits for the gate to open.
func (g *Gate) Pass() {
	g.arrived <- struct{}{}
	<-g.opened
}

// Then returns a handler that passes the gate and calls next.
func (g *Gate) Then(next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		g.Pass()
		next(w, r)
	}
}

// Reached waits for one more handler to arrive.
func (g *Gate) Reached() {
	g.t.Helper()
	Receive(g.t, g.arrived)
}
