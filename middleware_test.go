package onceward_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/onceward/onceward"
)

func TestBodyThatOuterMiddlewareHasRead(t *testing.T) {
	bubble(t, func(t *testing.T) {
		s := newJobServer(t, onceward.Config{}, func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, "paid ", r.FormValue("amount")) }).working()
		pay := func(read func(*http.Request), key, body, prefer string) reply {
			r := httptest.NewRequest(http.MethodPost, "/orders/7", strings.NewReader(body))
			r.Header = http.Header{"Idempotency-Key": {key}, "Content-Type": {"application/x-www-form-urlencoded"}, "Prefer": {prefer}}
			read(r)
			return serve(t, s, r)
		}
		csrf := func(r *http.Request) { r.PostFormValue("csrf") }
		pay(csrf, "k", "amount=10", "").is(200, "paid 10")
		pay(csrf, "k", "amount=99", "").is(422, "key_reused")
		pay(csrf, "job", "amount=20", "respond-async, wait=9").is(200, "paid 20")
		pay(func(r *http.Request) { _, _ = io.ReadAll(r.Body) }, "other", "amount=10", "").is(500, "body_consumed")
	})
}

func TestUploadLeavesNoTemporaryFile(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("TMPDIR", dir)
	files := func() int {
		entries, err := os.ReadDir(dir)
		wantErr(t, err, nil)
		return len(entries)
	}
	h := newGuard(t, onceward.Config{}).Middleware(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, r.ParseMultipartForm(0), files())
	}))
	r := httptest.NewRequest(http.MethodPost, "/", strings.NewReader("--b\r\nContent-Disposition: form-data; name=f; filename=f\r\n\r\ndata\r\n--b--"))
	r.Header = http.Header{"Idempotency-Key": {"k"}, "Content-Type": {"multipart/form-data; boundary=b"}}
	serve(t, h, r).is(200, "<nil> 1")
	equal(t, "the number of files left", files(), 0)
}

func TestNamedCredentialCountsBesideAnIdentity(t *testing.T) {
	bubble(t, func(t *testing.T) {
		h := newGuard(t, onceward.Config{
			Identity: func(*http.Request) (string, error) { return "alice", nil }, Credentials: []string{"Acting-For"},
		}).Middleware(http.NotFoundHandler())
		post(t, h, "k", "Acting-For", "a").is(404, "")
		post(t, h, "k", "Acting-For", "a", "Authorization", "Bearer refreshed").is(404, "").has("Idempotent-Replayed", "true")
		post(t, h, "k", "Acting-For", "b").is(422, "key_owned_by_other_caller")
	})
}

// stalled is a client that reads nothing until it is dropped.
type stalled struct {
	*httptest.ResponseRecorder
	once    sync.Once
	dropped chan struct{}
}

func (s *stalled) Write([]byte) (int, error) {
	<-s.dropped
	return 0, os.ErrDeadlineExceeded
}

func (s *stalled) SetWriteDeadline(t time.Time) error {
	if !t.IsZero() && t.Before(time.Now()) {
		s.once.Do(func() { close(s.dropped) })
	}
	return nil
}

func TestStalledReaderGivesWayToAnotherAnswer(t *testing.T) {
	bubble(t, func(t *testing.T) {
		answer := strings.Repeat("x", 3<<20)
		h := newGuard(t, onceward.Config{MaxRequest: 1 << 20, MaxBuffered: 2 << 20}).Middleware(
			http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, answer) }))
		r := httptest.NewRequest(http.MethodPost, "/", nil)
		r.Header.Set("Idempotency-Key", "stalled")
		go h.ServeHTTP(&stalled{ResponseRecorder: httptest.NewRecorder(), dropped: make(chan struct{})}, r)
		time.Sleep(time.Second)

		start := time.Now()
		equal(t, "the size of the answer", post(t, h, "k").Body.Len(), len(answer))
		equal(t, "the wait for memory", time.Since(start), 5*time.Second)
	})
}

func TestErrorHandlerCanReadTheBody(t *testing.T) {
	bubble(t, func(t *testing.T) {
		g := newGuard(t, onceward.Config{ErrorHandler: func(w http.ResponseWriter, r *http.Request, e *onceward.Error) {
			w.WriteHeader(e.Status)
			_, _ = io.Copy(w, r.Body)
		}})
		h := g.Middleware(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			panic("broken")
		}))
		post(t, h, "k").is(http.StatusBadGateway, "the request")
		post(t, h, "k").is(http.StatusInternalServerError, "the request")
	})
}

func TestCallbacksCannotChangeTheServersRequest(t *testing.T) {
	bubble(t, func(t *testing.T) {
		meddle := func(r *http.Request) string { r.Host = "changed"; return "tenant" }
		for _, cfg := range []onceward.Config{
			{Scope: meddle},
			{Identity: func(r *http.Request) (string, error) { return meddle(r), nil }},
			{RateLimit: onceward.RateLimit{PerSecond: 1, Burst: 1, Address: meddle}},
		} {
			r := httptest.NewRequest(http.MethodPost, "http://shop/orders", nil)
			r.Header.Set("Idempotency-Key", "k")
			serve(t, newGuard(t, cfg).Middleware(http.NotFoundHandler()), r).is(http.StatusNotFound, "")
			equal(t, "the host", r.Host, "shop")
		}
	})
}
