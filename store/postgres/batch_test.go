package postgres_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/onceward/onceward/internal/testenv/pgtest"
	"github.com/onceward/onceward/store"
	"github.com/onceward/onceward/store/postgres"
)

func TestConcurrentWritesShareCommits(t *testing.T) {
	t.Parallel()
	url := pgtest.Database(t)
	s := open(t, url, postgres.Config{})
	share(64, 2000, func(i int) { apply(t, s, claim(fmt.Sprint(i))) })
	if n := pgtest.Value[int](t, url, `SELECT count(DISTINCT xmin::text) FROM onceward.records`); n > 500 {
		t.Errorf("2,000 writes took %d transactions", n)
	}
}

func TestTableIsReadable(t *testing.T) {
	t.Parallel()
	url := pgtest.Database(t)
	s := open(t, url, postgres.Config{})
	w := finish("order-1")
	w.Expect, w.Scope, w.Body = 0, "acme", []byte(`{"ok":true}`)
	apply(t, s, w)
	got := pgtest.Value[string](t, url, `SELECT concat_ws(' ', encode(id, 'hex'), scope, idempotency_key, state,
		http_status_code, convert_from(http_response, 'UTF8'), expires_at - created_at) FROM onceward.records`)
	if want := w.ID.String() + ` acme order-1 done 201 {"ok":true} 01:00:00`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestOneRowDoesNotSpoilItsBatch(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		hold  string
		write store.Write
		want  string
	}{
		"locked":            {`SELECT FROM onceward.records FOR UPDATE`, finish("old"), "55P03"},
		"being updated":     {`UPDATE onceward.records SET state = 'x'`, finish("old"), "55P03"},
		"being deleted":     {`DELETE FROM onceward.records`, finish("old"), "55P03"},
		"being inserted":    {insertRow("new"), claim("new"), "55P03"},
		"against a CHECK":   {`SELECT`, claim("forbidden"), "23514"},
		"the same as other": {`SELECT`, claim("good"), ""},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			url := pgtest.Database(t)
			s := open(t, url, postgres.Config{})
			pgtest.Exec(t, url, `ALTER TABLE onceward.records ADD CHECK (idempotency_key <> 'forbidden')`)
			apply(t, s, claim("old"))
			hold(t, url, tc.hold)
			apply(t, s, claim("running"))

			got, errs := s.SendBatch(t, tc.write, claim("good"), finish("running"))
			if tc.want == "" && errs[0] != nil || tc.want != "" && !strings.Contains(fmt.Sprint(errs[0]), tc.want) {
				t.Errorf("got error %v, want code %q", errs[0], tc.want)
			}
			if errs[1] != nil || errs[2] != nil || got[1].Rev != 1 || got[2].Rev != 2 {
				t.Errorf("the others got revisions %d and %d, errors %v", got[1].Rev, got[2].Rev, errs[1:])
			}
			if revision(t, s, "good") != 1 || revision(t, s, "running") != 2 {
				t.Error("the others were not stored")
			}
		})
	}
}

func insertRow(key string) string {
	return fmt.Sprintf(`INSERT INTO onceward.records (id, revision, scope, idempotency_key, state, meta, http_response, created_at)
		VALUES ('\x%s', 9, '', '%s', '', '', '', now())`, store.NewID("", key), key)
}

func TestOneOfTwoWritesToAnIDInABatchWins(t *testing.T) {
	t.Parallel()
	s := open(t, pgtest.Database(t), postgres.Config{})
	a, b := claim("k"), claim("k")
	for round := range int64(3) {
		a.Rev, b.Rev = 10+round, 20+round
		got, errs := s.SendBatch(t, a, b)
		must(t, errors.Join(errs...))
		winner := revision(t, s, "k")
		if winner != a.Rev && winner != b.Rev || got[0].Rev != winner || got[1].Rev != winner {
			t.Fatalf("round %d: the writers saw %d and %d, and the store has %d", round, got[0].Rev, got[1].Rev, winner)
		}
		a.Expect, b.Expect = winner, winner
	}
}

func TestHeldRecordsWaitWithoutStallingOthers(t *testing.T) {
	t.Parallel()
	url := pgtest.Database(t)
	s := open(t, url, postgres.Config{})
	const held = 20 // More than the store has connections.
	share(1, held, func(i int) { apply(t, s, claim(fmt.Sprint("held", i))) })
	release := hold(t, url, `UPDATE onceward.records SET state = 'x'; `+insertRow("inserted"))

	replay := claim("held0")
	replay.Rev = 7
	if got, err := s.Swap(within(t, time.Minute), replay); err != nil || got.Rev != 1 {
		t.Errorf("a replay of a held record got revision %d, error %v", got.Rev, err)
	}
	if _, err := s.Swap(within(t, 100*time.Millisecond), finish("held0")); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("a write to a held record got %v", err)
	}
	var waiting sync.WaitGroup
	waiting.Go(func() { apply(t, s, claim("inserted")) })
	waiting.Go(func() { share(held, held, func(i int) { apply(t, s, finish(fmt.Sprint("held", i))) }) })
	share(16, 500, func(i int) { apply(t, s, claim(fmt.Sprint(i))) })
	release()
	waiting.Wait()
}

func TestBadWritesAreRefused(t *testing.T) {
	t.Parallel()
	url := pgtest.Database(t)
	s := open(t, url, postgres.Config{})
	pgtest.Exec(t, url, `ALTER TABLE onceward.records ADD CHECK (idempotency_key <> 'forbidden')`)
	huge := claim("huge")
	huge.Body = make([]byte, 256<<20)
	for _, w := range []store.Write{claim("nul\x00"), claim("\xff"), claim("forbidden"), huge} {
		if _, err := s.Swap(t.Context(), w); !errors.Is(err, store.ErrRefused) {
			t.Errorf("key %q got %v", w.Key, err)
		}
	}
}

func TestOneReplicaWinsEachRace(t *testing.T) {
	t.Parallel()
	url := pgtest.Database(t)
	replicas := []*postgres.Store{open(t, url, postgres.Config{}), open(t, url, postgres.Config{}), open(t, bounced(t, url), postgres.Config{})}
	const keys, copies = 500, 6
	var winners [keys]atomic.Int64
	for _, write := range []func(string) store.Write{claim, finish} {
		var wins atomic.Int64
		var expect [keys]int64
		for key := range expect {
			expect[key] = winners[key].Load()
		}
		share(96, keys*copies, func(i int) {
			w := write(fmt.Sprint(i / copies))
			w.Expect, w.Rev = expect[i/copies], w.Rev*1e6+int64(i)
			got, err := replicas[i%len(replicas)].Swap(t.Context(), w)
			if err != nil || got.Rev == 0 {
				t.Errorf("got revision %d, error %v", got.Rev, err)
			}
			if got.Rev == w.Rev {
				wins.Add(1)
				winners[i/copies].Store(w.Rev)
			}
		})
		if wins.Load() != keys {
			t.Errorf("%d writes won %d keys", wins.Load(), keys)
		}
	}
}

func TestLargeRecordsDoNotHoldUpSmallOnes(t *testing.T) {
	t.Parallel()
	url := pgtest.Database(t)
	s := open(t, url, postgres.Config{})
	// Large writes stay in the server for as long as the table "gate" is empty.
	pgtest.Exec(t, url, `CREATE TABLE gate ();
		CREATE FUNCTION slow() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
			WHILE NOT EXISTS (SELECT FROM gate) LOOP PERFORM pg_sleep(0.02); END LOOP; RETURN NEW; END $$;
		CREATE TRIGGER slow BEFORE INSERT ON onceward.records FOR EACH ROW
			WHEN (octet_length(NEW.http_response) > 1000) EXECUTE FUNCTION slow()`)
	large := bytes.Repeat([]byte("large"), 1<<19)
	var writing sync.WaitGroup
	writing.Go(func() {
		share(10, 10, func(i int) {
			w := claim(fmt.Sprint("large", i))
			w.Body = large
			apply(t, s, w)
		})
	})
	pgtest.Await(t, url, `SELECT count(*) = 2 FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'PgSleep'`)
	share(8, 100, func(i int) { apply(t, s, claim(fmt.Sprint(i))) })
	pgtest.Exec(t, url, `INSERT INTO gate DEFAULT VALUES`)
	writing.Wait()

	share(10, 10, func(i int) {
		if got, err := s.Swap(t.Context(), claim(fmt.Sprint("large", i))); err != nil || !bytes.Equal(got.Body, large) {
			t.Errorf("a replay got %d bytes, error %v", len(got.Body), err)
		}
	})
}

func TestLosingWritesNothing(t *testing.T) {
	t.Parallel()
	url := pgtest.New(t, "autovacuum=off").URL()
	s := open(t, url, postgres.Config{})
	apply(t, s, claim("k"))
	apply(t, s, finish("k"))
	// A transaction without an id has no commit to log or to wait for.
	const nextID = `SELECT pg_snapshot_xmax(pg_current_snapshot())::text`
	before := pgtest.Value[string](t, url, nextID)
	for _, callers := range []int{1, 32} {
		share(callers, 200, func(i int) {
			if got, err := s.Swap(t.Context(), []store.Write{claim("k"), finish("k")}[i%2]); err != nil || got.Rev != 2 {
				t.Errorf("got revision %d, error %v", got.Rev, err)
			}
		})
	}
	if after := pgtest.Value[string](t, url, nextID); after != before {
		t.Errorf("the next transaction id went from %s to %s", before, after)
	}
}
