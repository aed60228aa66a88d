package rig

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
)

// Upstream is an API that counts its executions. It answers 201 with the key
// and a serial number, so no two executions give the same answer.
type Upstream struct {
	URL string

	mu    sync.Mutex
	runs  map[string]int
	total int
}

// NewUpstream starts an upstream. Unless it is nil, work runs after an execution
// is counted and before it is answered, and returns more text for the answer.
func NewUpstream(t testing.TB, work func(*http.Request) string) *Upstream {
	u := &Upstream{runs: map[string]int{}}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		size, err := io.Copy(io.Discard, r.Body)
		if err != nil {
			return
		}
		key := r.Header.Get("Idempotency-Key")
		u.mu.Lock()
		u.runs[key]++
		u.total++
		serial := u.total
		u.mu.Unlock()
		var more string
		if work != nil {
			more = work(r)
		}
		w.Header().Set("Content-Type", "text/plain")
		w.WriteHeader(http.StatusCreated)
		fmt.Fprintf(w, "%s: execution %d, of %d bytes\n", key, serial, size)
		_, _ = io.WriteString(w, more) // the proxy may have been killed
	}))
	t.Cleanup(server.Close)
	u.URL = server.URL
	return u
}

// Runs returns how often a key was executed.
func (u *Upstream) Runs(key string) int {
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.runs[key]
}

// Total returns the number of executions.
func (u *Upstream) Total() int {
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.total
}

// RanOnceEach requires that there were n executions, each of a different key.
func (u *Upstream) RanOnceEach(t testing.TB, n int) {
	t.Helper()
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.total != n || len(u.runs) != n {
		t.Errorf("%d executions of %d keys, want %d of each", u.total, len(u.runs), n)
	}
}

// Gate holds executions until it is opened, or their caller has gone.
type Gate chan struct{}

// Hold is work for [NewUpstream].
func (g Gate) Hold(r *http.Request) string {
	select {
	case <-g:
	case <-r.Context().Done():
	}
	return ""
}

// Open lets all executions through.
func (g Gate) Open() { close(g) }
