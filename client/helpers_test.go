package client_test

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/onceward/onceward/client"
)

// A sighting is a request as the API got it.
type sighting struct {
	method, path, key, body string
	header                  http.Header
	at                      time.Time
}

// api answers with each step of its script in turn, and then repeats the last.
type api struct {
	script []http.HandlerFunc
	mu     sync.Mutex
	seen   []sighting
}

func script(steps ...http.HandlerFunc) *api { return &api{script: steps} }

func (a *api) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var body []byte
	if r.Body != nil {
		body, _ = io.ReadAll(r.Body)
	}
	a.mu.Lock()
	step := a.script[min(len(a.seen), len(a.script)-1)]
	a.seen = append(a.seen, sighting{r.Method, r.URL.Path, r.Header.Get("Idempotency-Key"), string(body), r.Header, time.Now()})
	a.mu.Unlock()
	step(w, r)
}

// RoundTrip serves without a socket, for tests on synctest's clock.
func (a *api) RoundTrip(r *http.Request) (*http.Response, error) {
	w := httptest.NewRecorder()
	a.ServeHTTP(w, r)
	if err := r.Context().Err(); err != nil {
		return nil, err
	}
	return w.Result(), nil
}

func (a *api) requests() []sighting {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Clone(a.seen)
}

// wantOneWrite checks that the API saw n requests, all with one key and this body.
func (a *api) wantOneWrite(t *testing.T, n int, key, body string) {
	t.Helper()
	seen := a.requests()
	if len(seen) != n {
		t.Fatalf("the API saw %d requests, want %d", len(seen), n)
	}
	for i, s := range seen {
		if key == "" || s.key != key || s.body != body {
			t.Errorf("request %d has key %q and body %q, want %q and %q", i, s.key, s.body, key, body)
		}
	}
}

func serve(t *testing.T, h http.Handler) string {
	srv := httptest.NewServer(h)
	t.Cleanup(srv.Close)
	return srv.URL
}

// reply answers with a status, a body and pairs of header names and values.
func reply(status int, body string, header ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		for pair := range slices.Chunk(header, 2) {
			w.Header().Set(pair[0], pair[1])
		}
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

var created = reply(http.StatusCreated, "made")

func drop(http.ResponseWriter, *http.Request)     { panic(http.ErrAbortHandler) }
func hang(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }

// quick returns a client that hardly pauses and has connections of its own.
func quick(t *testing.T, cfg client.Config) *http.Client {
	if cfg.Base == nil {
		cfg.Base = &http.Transport{MaxIdleConnsPerHost: 64}
	}
	cfg.MinBackoff, cfg.MaxBackoff = time.Microsecond, time.Millisecond
	c := client.New(cfg)
	t.Cleanup(c.CloseIdleConnections)
	return c
}

type result struct {
	client.Info
	status int
	body   string
	err    error
}

func newPost(ctx context.Context, url, body string, header ...string) *http.Request {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, url, strings.NewReader(body))
	if err != nil {
		panic(err)
	}
	for pair := range slices.Chunk(header, 2) {
		req.Header.Set(pair[0], pair[1])
	}
	return req
}

// withKey gives req a key, unless that is "".
func withKey(req *http.Request, key string) *http.Request {
	if key != "" {
		req.Header.Set("Idempotency-Key", key)
	}
	return req
}

func do(c *http.Client, req *http.Request) result {
	resp, err := c.Do(req)
	r := result{Info: client.InfoOf(resp, err), err: err}
	if err == nil {
		defer resp.Body.Close()
		body, err := io.ReadAll(resp.Body)
		r.status, r.body, r.err = resp.StatusCode, string(body), err
	}
	return r
}

func (r result) want(t *testing.T, status int, body string, attempts int) {
	t.Helper()
	if r.err != nil || r.status != status || r.body != body || r.Attempts != attempts {
		t.Fatalf("got %+v, want %d %q after %d attempts", r, status, body, attempts)
	}
}
