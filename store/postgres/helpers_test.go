package postgres_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/onceward/onceward/internal/testenv/pgtest"
	"github.com/onceward/onceward/store"
	"github.com/onceward/onceward/store/postgres"
)

func open(t testing.TB, url string, cfg postgres.Config) *postgres.Store {
	t.Helper()
	s, err := postgres.Open(t.Context(), url, cfg)
	must(t, err)
	t.Cleanup(func() { must(t, s.Close()) })
	return s
}

func bounced(t testing.TB, url string) string {
	t.Helper()
	return pgtest.Via(url, pgtest.Shared(t).PgBouncer(t))
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

var meta, body = make([]byte, 200), make([]byte, 420)

// claim is revision 1 of a key, and finish takes it to revision 2.
func claim(key string) store.Write {
	return store.Write{
		Record: store.Record{ID: store.NewID("", key), Rev: 1, Key: key, State: "running", Meta: meta, Queue: store.Leases},
		DueIn:  15 * time.Second,
	}
}

func finish(key string) store.Write {
	return store.Write{
		Record: store.Record{ID: store.NewID("", key), Rev: 2, Key: key, State: "done", Status: 201, Meta: meta, Body: body},
		Expect: 1, TTL: time.Hour,
	}
}

type swapper interface {
	Swap(context.Context, store.Write) (store.Snapshot, error)
}

// apply reports a write that is not applied. It may be called from any goroutine.
func apply(t testing.TB, s swapper, w store.Write) {
	t.Helper()
	if got, err := s.Swap(within(t, time.Minute), w); err != nil || got.Rev != w.Rev {
		t.Errorf("writing revision %d of %q left revision %d, error %v", w.Rev, w.Key, got.Rev, err)
	}
}

func revision(t testing.TB, s store.Store, key string) int64 {
	t.Helper()
	got, err := s.Get(within(t, time.Minute), store.NewID("", key))
	must(t, err)
	return got.Rev
}

func within(t testing.TB, d time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), d)
	t.Cleanup(cancel)
	return ctx
}

// hold runs SQL in a transaction that stays open, as an operator's session might.
func hold(t *testing.T, url, sql string) (release func()) {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), url)
	must(t, err)
	release = func() { _ = conn.Close(context.Background()) }
	t.Cleanup(release)
	_, err = conn.Exec(t.Context(), "BEGIN; "+sql)
	must(t, err)
	return release
}

// eventually repeats a call, each time with a short deadline, until it succeeds.
func eventually(t *testing.T, call func(context.Context) error) {
	t.Helper()
	for start := time.Now(); ; time.Sleep(20 * time.Millisecond) {
		err := call(within(t, 2*time.Second))
		if err == nil {
			return
		}
		if time.Since(start) > time.Minute {
			t.Fatal(err)
		}
	}
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got error %v, want one with %q", err, text)
	}
}
