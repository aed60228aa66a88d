package onceward_test

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/store/memory"
)

// The tests here use the library on fake time. Those on real sockets, which
// also run against the proxy, are under test/.

func bubble(t *testing.T, test func(*testing.T)) {
	t.Parallel()
	synctest.Test(t, test)
}

func newGuard(t *testing.T, cfg onceward.Config) *onceward.Guard {
	t.Helper()
	if cfg.Store == nil {
		cfg.Store = memory.New()
	}
	if cfg.Jobs != nil && cfg.EncryptionKeys == nil {
		cfg.EncryptionKeys = []onceward.EncryptionKey{{1}}
	}
	cfg.Logger = slog.New(slog.DiscardHandler)
	g, err := onceward.New(cfg)
	wantErr(t, err, nil)
	t.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
		defer cancel()
		_ = g.Shutdown(ctx) // some tests leave a store broken
	})
	return g
}

type reply struct {
	*httptest.ResponseRecorder
	t *testing.T
}

// send makes a request as one caller. Headers are pairs of a name and a value.
func send(t *testing.T, h http.Handler, method, target string, headers ...string) reply {
	r := httptest.NewRequest(method, target, strings.NewReader("the request"))
	r.Header.Set("Authorization", "Bearer one")
	for pair := range slices.Chunk(headers, 2) {
		r.Header.Set(pair[0], pair[1])
	}
	return serve(t, h, r)
}

func serve(t *testing.T, h http.Handler, r *http.Request) reply {
	w := httptest.NewRecorder()
	h.ServeHTTP(w, r)
	return reply{w, t}
}

func post(t *testing.T, h http.Handler, key string, headers ...string) reply {
	return send(t, h, http.MethodPost, "/orders/7?rush=1", append(headers, "Idempotency-Key", key)...)
}

// is requires a status, and a body that contains some text.
func (r reply) is(status int, text string) reply {
	r.t.Helper()
	if r.Code != status || !strings.Contains(r.Body.String(), text) {
		r.t.Fatalf("got %d %s; want %d with %q", r.Code, r.Body, status, text)
	}
	return r
}

func (r reply) has(header, value string) reply {
	r.t.Helper()
	equal(r.t, header, r.Header().Get(header), value)
	return r
}

func (r reply) member(name string) (value string) {
	r.t.Helper()
	var members map[string]json.RawMessage
	wantErr(r.t, json.Unmarshal(r.Body.Bytes(), &members), nil)
	wantErr(r.t, json.Unmarshal(members[name], &value), nil)
	return value
}

func wantErr(t *testing.T, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Fatalf("got the error %v, want %v", got, want)
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s is %v, want %v", what, got, want)
	}
}

// only returns the one record that matches.
func only(t *testing.T, g *onceward.Guard, f onceward.Filter) onceward.Record {
	t.Helper()
	records, _, err := g.List(f, "")
	if err != nil || len(records) != 1 {
		t.Fatalf("%+v matches %+v, %v; want one record", f, records, err)
	}
	return records[0]
}
