package onceward_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/testenv/flaky"
	"github.com/onceward/onceward/internal/testenv/pgtest"
	"github.com/onceward/onceward/store"
	"github.com/onceward/onceward/store/postgres"
)

// database is PostgreSQL behind a link that can also lose a COMMIT or its reply.
type database struct {
	*flaky.Store
	pg     *postgres.Store
	url    string
	commit flaky.Fault
}

func newDatabase(t *testing.T, url string) *database {
	pg, err := postgres.Open(t.Context(), url, postgres.Config{})
	wantErr(t, err, nil)
	t.Cleanup(func() { pg.Close() })
	pgtest.Exec(t, url, "CREATE TABLE IF NOT EXISTS orders (attempt bigint PRIMARY KEY)")
	return &database{Store: flaky.New(pg), pg: pg, url: url}
}

func (d *database) Begin(ctx context.Context) (context.Context, store.Tx, error) {
	ctx, tx, err := d.pg.Begin(ctx)
	fault := d.commit
	d.commit = flaky.None
	return ctx, doubtful{tx, fault}, err
}

type doubtful struct {
	store.Tx
	fault flaky.Fault
}

func (tx doubtful) Commit(ctx context.Context) error {
	switch tx.fault {
	case flaky.LoseRequest:
		return flaky.ErrLink
	case flaky.LoseReply:
		return errors.Join(flaky.ErrLink, tx.Tx.Commit(ctx))
	}
	return tx.Tx.Commit(ctx)
}

func (d *database) holds(t *testing.T, attempts string) {
	t.Helper()
	equal(t, "the committed attempts", pgtest.Value[string](t, d.url, "SELECT coalesce(string_agg(attempt::text, ' '), '') FROM orders"), attempts)
}

// ordering writes its attempt's number, and lets first end the first attempt.
func ordering(attempts *atomic.Int64, first http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		n := attempts.Add(1)
		tx, _ := postgres.Tx(r.Context())
		if _, err := tx.Exec(r.Context(), "INSERT INTO orders VALUES ($1)", n); err != nil {
			panic(err)
		}
		if n == 1 && first != nil {
			first(w, r)
		}
		fmt.Fprint(w, "attempt ", n)
	}
}

var transactional = onceward.Policy{Transactional: true}

// spoil makes a statement fail, and answers all the same.
func spoil(status int) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		tx, _ := postgres.Tx(r.Context())
		_, _ = tx.Exec(r.Context(), "INSERT INTO orders VALUES (1)")
		w.WriteHeader(status)
	}
}

func TestRefusalAfterAFailedStatementIsKeptWithoutTheWrites(t *testing.T) {
	t.Parallel()
	db := newDatabase(t, pgtest.Database(t))
	h := newGuard(t, onceward.Config{Store: db, Policy: transactional}).Middleware(ordering(new(atomic.Int64), spoil(409)))
	post(t, h, "k").is(409, "attempt 1")
	post(t, h, "k").is(409, "attempt 1")
	db.holds(t, "")
}

func TestTransactionCommitsWithItsResultOrNotAtAll(t *testing.T) {
	answer := func(status int) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) }
	}
	for name, c := range map[string]struct {
		first     http.HandlerFunc
		commit    flaky.Fault
		status    int
		committed string
	}{
		"success":                        {status: 200, committed: "1"},
		"a kept refusal":                 {first: answer(409), status: 409, committed: "1"},
		"a 500":                          {first: answer(500), status: 500, committed: "2"},
		"a freed key":                    {first: answer(429), status: 429, committed: "2"},
		"a panic":                        {first: func(http.ResponseWriter, *http.Request) { panic("oops") }, status: 503, committed: "2"},
		"a refusal whose COMMIT is lost": {first: answer(402), commit: flaky.LoseRequest, status: 503, committed: "2"},
		"a failed statement, ignored":    {first: spoil(200), status: 503, committed: "2"},
		"a lost COMMIT":                  {commit: flaky.LoseRequest, status: 503, committed: "2"},
		"a lost reply to COMMIT":         {commit: flaky.LoseReply, status: 200, committed: "1"},
		"a flush before a lost COMMIT":   {first: func(w http.ResponseWriter, _ *http.Request) { w.(http.Flusher).Flush() }, commit: flaky.LoseRequest, status: 503, committed: "2"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			db := newDatabase(t, pgtest.Database(t))
			db.commit = c.commit
			h := newGuard(t, onceward.Config{Store: db, Policy: transactional}).Middleware(ordering(new(atomic.Int64), c.first))
			post(t, h, "k").is(c.status, "")
			for range 2 {
				equal(t, "the retry's answer", post(t, h, "k").Body.String(), "attempt "+c.committed)
			}
			db.holds(t, c.committed)
		})
	}
}

func TestTransactionThatLostItsLeaseRollsBack(t *testing.T) {
	t.Parallel()
	url := pgtest.Database(t)
	stalled, other := newDatabase(t, url), newDatabase(t, url)
	var attempts atomic.Int64
	second := newGuard(t, onceward.Config{Store: other, Policy: transactional}).Middleware(ordering(&attempts, nil))
	first := newGuard(t, onceward.Config{Store: stalled, Policy: transactional, Lease: 500 * time.Millisecond}).Middleware(
		ordering(&attempts, func(http.ResponseWriter, *http.Request) {
			stalled.Cut()
			defer stalled.Mend()
			post(t, second, "k").is(200, "attempt 2")
		}))
	post(t, first, "k").is(503, "interrupted")
	post(t, first, "k").is(200, "attempt 2")
	other.holds(t, "2")
}

func TestTransactionalJob(t *testing.T) {
	t.Parallel()
	db := newDatabase(t, pgtest.Database(t))
	s := newJobServer(t, onceward.Config{Store: db, Policy: transactional},
		ordering(new(atomic.Int64), func(http.ResponseWriter, *http.Request) { panic("oops") })).working()
	post(t, s, "k", "Prefer", "respond-async, wait=60").is(200, "attempt 2")
	db.holds(t, "2")
}

func TestTransactionalDo(t *testing.T) {
	t.Parallel()
	db := newDatabase(t, pgtest.Database(t))
	g := newGuard(t, onceward.Config{Store: db, Policy: transactional})
	attempts := 0
	for _, want := range []string{"1 try again", "2 <nil>", "2 <nil>"} {
		n, err := onceward.Do(t.Context(), g, charge, 0, func(ctx context.Context, _ int) (int, error) {
			attempts++
			tx, _ := postgres.Tx(ctx)
			_, err := tx.Exec(ctx, "INSERT INTO orders VALUES ($1)", attempts)
			if attempts == 1 {
				err = errors.New("try again")
			}
			return attempts, err
		})
		equal(t, "the result", fmt.Sprint(n, " ", err), want)
	}
	db.holds(t, "2")
}
