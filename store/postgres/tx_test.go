package postgres_test

import (
	"context"
	"database/sql"
	"errors"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	_ "github.com/jackc/pgx/v5/stdlib"

	"github.com/onceward/onceward/internal/testenv/pgtest"
	"github.com/onceward/onceward/store"
	"github.com/onceward/onceward/store/postgres"
)

// handlerStep is a statement, or a call of the transaction's Commit or Rollback.
func handlerStep(ctx context.Context, step string) (err error) {
	if tx, ok := postgres.SQLTx(ctx); ok {
		switch step {
		case "Commit()":
			return tx.Commit()
		case "Rollback()":
			return tx.Rollback()
		}
		_, err = tx.Exec(step)
		return err
	}
	tx, _ := postgres.Tx(ctx)
	switch step {
	case "Commit()":
		return tx.Commit(ctx)
	case "Rollback()":
		return tx.Rollback(ctx)
	}
	_, err = tx.Exec(ctx, step)
	return err
}

// eachDriver runs a test on stores whose handlers have one connection among them.
func eachDriver(t *testing.T, test func(t *testing.T, s *postgres.Store, url string, usesSQL bool)) {
	for _, driver := range []string{"pgx", "sql", "pgx behind PgBouncer"} {
		t.Run(driver, func(t *testing.T) {
			t.Parallel()
			url := pgtest.Database(t)
			pgtest.Exec(t, url, `CREATE TABLE orders (name text)`)
			storeURL, cfg := url, postgres.Config{}
			switch driver {
			case "sql":
				db, err := sql.Open("pgx", url)
				must(t, err)
				t.Cleanup(func() { must(t, db.Close()) })
				db.SetMaxOpenConns(1)
				cfg.DB = db
			case "pgx behind PgBouncer":
				storeURL = bounced(t, url) + "&default_query_exec_mode=exec"
			}
			test(t, open(t, storeURL+"&pool_max_conns=1", cfg), url, cfg.DB != nil)
		})
	}
}

func TestWritesAndResultCommitTogetherOrNotAtAll(t *testing.T) {
	t.Parallel()
	eachDriver(t, func(t *testing.T, s *postgres.Store, url string, usesSQL bool) {
		for key, tc := range map[string]struct {
			steps []string
			kept  bool
		}{
			"left open":            {nil, true},
			"savepoint":            {[]string{"SAVEPOINT a", "SELECT 1/0", "ROLLBACK TO a"}, true},
			"committed":            {[]string{"Commit()", "Rollback()"}, !usesSQL},
			"rolled back":          {[]string{"Rollback()", "Commit()"}, false},
			"committed by SQL":     {[]string{"COMMIT"}, false},
			"rolled back by SQL":   {[]string{"ROLLBACK"}, false},
			"begun again":          {[]string{"ROLLBACK", "BEGIN"}, false},
			"a statement gone bad": {[]string{"SELECT 1/0"}, false},
		} {
			apply(t, s, claim(key))
			ctx, tx, err := s.Begin(t.Context())
			must(t, err)
			must(t, handlerStep(ctx, `INSERT INTO orders VALUES ('`+key+`')`))
			for _, step := range tc.steps {
				_ = handlerStep(ctx, step) // As a careless handler would.
			}
			if _, err = tx.Swap(ctx, finish(key)); err == nil {
				err = tx.Commit(ctx)
			}
			must(t, tx.Rollback(ctx))
			written := pgtest.Value[bool](t, url, `SELECT count(*) = 1 FROM orders WHERE name = '`+key+`'`)
			if saved := revision(t, s, key) == 2; written != tc.kept || saved != tc.kept || (err == nil) != tc.kept {
				t.Errorf("%s: written %v, saved %v, error %v", key, written, saved, err)
			}
		}
	})
}

func TestTransactionHoldsOnlyItsOwnRecord(t *testing.T) {
	t.Parallel()
	eachDriver(t, func(t *testing.T, s *postgres.Store, _ string, _ bool) {
		apply(t, s, claim("k"))
		ctx, cancel := context.WithCancel(t.Context())
		_, tx, err := s.Begin(ctx)
		must(t, err)
		cancel() // The transaction outlives it.
		if _, _, err := s.Begin(within(t, 50*time.Millisecond)); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("Begin on an exhausted pool got %v", err)
		}
		renewal := claim("k")
		renewal.Expect, renewal.Rev = 1, 5
		apply(t, s, renewal)

		result := finish("k")
		if got, err := tx.Swap(t.Context(), result); err != nil || got.Rev != 5 || got.Queue != store.Leases {
			t.Errorf("a stale result got %+v, error %v", got, err)
		}
		result.Expect = 5
		saved, err := tx.Swap(t.Context(), result)
		must(t, err)
		renewal.Expect, renewal.Rev = 5, 6
		if got, err := s.Swap(within(t, 100*time.Millisecond), renewal); err == nil {
			t.Errorf("a renewal did not wait, and saw revision %d", got.Rev)
		}
		must(t, tx.Commit(t.Context()))
		got, err := s.Swap(t.Context(), renewal)
		if err != nil || got.Rev != 2 || got.Status != 201 || len(got.Body) != len(body) || got.Queue != "" ||
			!got.DueAt.IsZero() || !got.ExpiresAt.Equal(saved.ExpiresAt) {
			t.Errorf("got %+v, error %v", got, err)
		}
	})
}

func TestApplicationsPoolStaysOpen(t *testing.T) {
	t.Parallel()
	pool, err := pgxpool.New(t.Context(), pgtest.Database(t))
	must(t, err)
	defer pool.Close()
	s, err := postgres.New(t.Context(), pool, postgres.Config{})
	must(t, err)
	must(t, s.Close())
	must(t, pool.Ping(t.Context()))
	wantError(t, swapCall(s, claim("k"))(t.Context()), "closed")
}
