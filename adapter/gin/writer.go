package oncewardgin

import (
	"bufio"
	"context"
	"net"
	"net/http"
)

const unwritten = -1

// writer is a gin.ResponseWriter over the Guard's. Gin exports none, and its
// handlers count on being able to change the status until the first write.
type writer struct {
	http.ResponseWriter
	ctx          context.Context
	status, size int
	chosen       bool // the handler has set a status
}

func (w *writer) Status() int   { return w.status }
func (w *writer) Size() int     { return w.size }
func (w *writer) Written() bool { return w.size != unwritten }

func (w *writer) WriteHeader(status int) {
	if status > 0 && !w.Written() {
		w.status, w.chosen = status, true
	}
}

func (w *writer) WriteHeaderNow() {
	if !w.Written() {
		w.size = 0
		w.ResponseWriter.WriteHeader(w.status)
	}
}

func (w *writer) Write(p []byte) (int, error) {
	w.WriteHeaderNow()
	n, err := w.ResponseWriter.Write(p)
	w.size += n
	return n, err
}

func (w *writer) WriteString(s string) (int, error) { return w.Write([]byte(s)) }

func (w *writer) Flush() {
	w.WriteHeaderNow()
	_ = http.NewResponseController(w.ResponseWriter).Flush() // Gin's Flush cannot report failure
}

// CloseNotify follows the handler's context, so that c.Stream goes on when the client leaves.
func (w *writer) CloseNotify() <-chan bool {
	closed := make(chan bool, 1)
	context.AfterFunc(w.ctx, func() { closed <- true })
	return closed
}

func (w *writer) Hijack() (net.Conn, *bufio.ReadWriter, error) { return nil, nil, http.ErrNotSupported }
func (w *writer) Pusher() http.Pusher                          { return nil }
func (w *writer) Unwrap() http.ResponseWriter                  { return w.ResponseWriter }
