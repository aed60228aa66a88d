package postgres_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/onceward/onceward/internal/testenv/pgtest"
	"github.com/onceward/onceward/store"
	"github.com/onceward/onceward/store/postgres"
)

func swapCall(s store.Store, w store.Write) func(context.Context) error {
	return func(ctx context.Context) error {
		_, err := s.Swap(ctx, w)
		return err
	}
}

func TestWritesSurviveACrashWhateverTheDefault(t *testing.T) {
	t.Parallel()
	// An asynchronous commit would stay in memory for ten seconds.
	server := pgtest.New(t, "synchronous_commit=off", "wal_writer_delay=10s")
	direct := open(t, server.URL(), postgres.Config{})
	pooled := open(t, pgtest.Via(server.URL(), server.PgBouncer(t)), postgres.Config{})
	for key, write := range map[string]func(store.Write){
		"alone":   func(w store.Write) { apply(t, direct, w) },
		"batched": func(w store.Write) { direct.SendBatch(t, w, claim("other")) },
		"pooled":  func(w store.Write) { eventually(t, swapCall(pooled, w)) },
		"in a transaction": func(w store.Write) {
			_, tx, err := direct.Begin(t.Context())
			must(t, err)
			apply(t, tx, w)
			must(t, tx.Commit(t.Context()))
		},
	} {
		write(claim(key))
		server.Crash()
		if err := swapCall(direct, claim("down"))(t.Context()); err == nil || errors.Is(err, store.ErrRefused) {
			t.Errorf("a write to a dead server got %v", err)
		}
		server.Start(t)
		eventually(t, swapCall(direct, claim("up")))
		if revision(t, direct, key) != 1 {
			t.Errorf("lost the write that was %s", key)
		}
	}
}

func TestFailover(t *testing.T) {
	t.Parallel()
	primary := pgtest.New(t)
	standby := primary.Standby(t)
	s := open(t, pgtest.Via(primary.URL(), standby.Addr(), primary.Addr()), postgres.Config{})
	share(8, 100, func(i int) { apply(t, s, claim(fmt.Sprint(i))) })
	_, err := postgres.Open(t.Context(), standby.URL(), postgres.Config{})
	wantError(t, err, "read only")

	primary.Crash()
	for range 3 {
		if _, err := s.Get(t.Context(), claim("0").ID); err == nil {
			t.Error("read from a standby")
		}
	}
	standby.Promote(t)
	eventually(t, swapCall(s, claim("up")))
	share(8, 100, func(i int) { apply(t, s, finish(fmt.Sprint(i))) })
}

func TestUnreplicatedWriteStaysHidden(t *testing.T) {
	t.Parallel()
	primary := pgtest.New(t)
	standby := primary.Standby(t)
	s := open(t, primary.URL(), postgres.Config{})
	standby.Crash()

	ctx, cancel := context.WithCancel(t.Context())
	failed := make(chan error)
	go func() { failed <- swapCall(s, claim("k"))(ctx) }()
	pgtest.Await(t, primary.URL(), `SELECT count(*) > 0 FROM pg_stat_activity WHERE wait_event = 'SyncRep'`)
	cancel()
	if err := <-failed; !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v", err)
	}
	if err := swapCall(s, claim("k"))(within(t, 500*time.Millisecond)); err == nil || revision(t, s, "k") != 0 {
		t.Fatal("a write that the standby lacks is visible")
	}
	standby.Start(t)
	apply(t, s, claim("k"))
}

// link counts round trips, and can turn into a black hole for good.
type link struct {
	net.Conn
	network *network
	era     int64
}

type network struct {
	era, sends atomic.Int64
	down       atomic.Bool
}

func (l *link) Write(b []byte) (int, error) {
	l.network.sends.Add(1)
	if l.network.down.Load() || l.era != l.network.era.Load() {
		return len(b), nil
	}
	return l.Conn.Write(b)
}

func openThrough(t *testing.T, n *network) *postgres.Store {
	cfg, err := pgxpool.ParseConfig(pgtest.Database(t) + "&connect_timeout=2")
	must(t, err)
	dial := cfg.ConnConfig.DialFunc
	cfg.ConnConfig.DialFunc = func(ctx context.Context, kind, addr string) (net.Conn, error) {
		conn, err := dial(ctx, kind, addr)
		return &link{conn, n, n.era.Load()}, err
	}
	cfg.ShouldPing = func(context.Context, pgxpool.ShouldPingParams) bool { return false }
	pool, err := pgxpool.NewWithConfig(t.Context(), cfg)
	must(t, err)
	t.Cleanup(pool.Close)
	s, err := postgres.New(t.Context(), pool, postgres.Config{})
	must(t, err)
	t.Cleanup(func() { must(t, s.Close()) })
	return s
}

func TestBlackHole(t *testing.T) {
	t.Parallel()
	var n network
	s := openThrough(t, &n)
	share(32, 200, func(i int) { apply(t, s, claim(fmt.Sprint(i))) })
	n.down.Store(true)
	n.era.Add(1)
	share(32, 64, func(i int) {
		if err := swapCall(s, finish(fmt.Sprint(i)))(within(t, 200*time.Millisecond)); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got %v", err)
		}
	})
	n.down.Store(false)
	eventually(t, swapCall(s, claim("up")))
	share(32, 200, func(i int) { apply(t, s, finish(fmt.Sprint(i))) })
}

func TestOneRoundTrip(t *testing.T) {
	t.Parallel()
	var n network
	s := openThrough(t, &n)
	release := claim("k")
	release.Expect, release.Rev = 2, 0
	writes := []store.Write{claim("k"), finish("k"), claim("k"), finish("k"), release}
	for range 2 { // The first round prepares the statements.
		n.sends.Store(0)
		for _, w := range writes {
			must(t, swapCall(s, w)(t.Context()))
		}
	}
	if got := int(n.sends.Load()); got != len(writes) {
		t.Errorf("%d writes took %d round trips", len(writes), got)
	}
}

func TestBadURLIsOneLineWithoutThePassword(t *testing.T) {
	t.Parallel()
	addr := pgtest.Shared(t).Addr()
	for url, want := range map[string]string{
		"postgres://onceward:s3cret@" + addr + "/postgres":                "password authentication failed",
		"postgres://onceward@" + addr + "/postgres?password=s3cret":       "password authentication failed",
		"postgres://onceward:s3cret@" + addr + "x/postgres":               "not valid",
		"postgres://onceward:s3cret%zz@" + addr + "/postgres":             "percent-encoded",
		"postgres://onceward:s3cret@" + addr + "/postgres?sslmode=please": "not valid",
	} {
		_, err := postgres.Open(t.Context(), url, postgres.Config{})
		wantError(t, err, want)
		if text := fmt.Sprint(err); strings.Contains(text, "s3cret") || strings.Contains(text, "\n") {
			t.Errorf("got %q", text)
		}
	}
	// These are only parsed, since a misread password would be taken for a host.
	for _, password := range []string{"a@s3cret", "12/s3cret", "a/s3cret", "a?s3cret"} {
		_, err := postgres.MigrationSQL("postgres://onceward:"+password+"@"+addr+"/postgres", postgres.Config{})
		if strings.Contains(fmt.Sprint(err), "s3cret") {
			t.Errorf("got %q", err)
		}
	}
}
