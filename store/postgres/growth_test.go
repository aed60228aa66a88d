package postgres_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/onceward/onceward/internal/testenv/pgtest"
	"github.com/onceward/onceward/store"
	"github.com/onceward/onceward/store/postgres"
)

// fill adds finished records, of which one in ten is due in a queue.
func fill(t testing.TB, url string, n int) {
	pgtest.Exec(t, url, fmt.Sprintf(`INSERT INTO onceward.records
		(id, revision, scope, idempotency_key, state, meta, http_response, created_at, expires_at, queue, due_at)
		SELECT substr(sha256(int4send(n)), 1, 24), 1, '', 'filler', 'done', '', '', now(), now() + '1 day',
			CASE WHEN n %% 10 = 0 THEN 'unknowns' END, CASE WHEN n %% 10 = 0 THEN now() END
		FROM generate_series(1, %d) n`, n))
}

// lookups are the calls whose cost must not grow with the table.
func lookups(t testing.TB, s store.Store) map[string]func() {
	list := func(f store.Filter) func() {
		return func() {
			_, _, err := s.List(t.Context(), f, "")
			must(t, err)
		}
	}
	return map[string]func(){
		"key":   list(store.Filter{Key: "a", Limit: 20}),
		"queue": list(store.Filter{Queue: store.Unknowns, Limit: 20}),
		"all":   list(store.Filter{Limit: 20}),
		"due":   func() { _, err := s.Due(t.Context(), store.Unknowns, 20); must(t, err) },
		"sweep": func() { _, err := s.Sweep(t.Context(), 20); must(t, err) },
	}
}

func TestPlansMadeOnAnEmptyTableSuitAFullOne(t *testing.T) {
	t.Parallel()
	url := pgtest.Database(t)
	s := open(t, url, postgres.Config{})
	pgtest.Exec(t, url, `ALTER TABLE onceward.records SET (autovacuum_enabled = off)`)
	pgtest.Exec(t, url, `VACUUM ANALYZE onceward.records`)
	work := func(round string) {
		for i := range 10 {
			a, b, c := fmt.Sprint(round, "a", i), fmt.Sprint(round, "b", i), fmt.Sprint(round, "c", i)
			s.SendBatch(t, claim(a), claim(b))
			s.SendBatch(t, finish(a), finish(b), claim(a))
			apply(t, s, claim(c))
			apply(t, s, finish(c))
			revision(t, s, c)
			for _, lookup := range lookups(t, s) {
				lookup()
			}
		}
	}
	work("empty")
	const rows = 50_000
	fill(t, url, rows)
	work("full")

	s.Reconnect()
	pgtest.Await(t, url, `SELECT n_tup_upd = 60 FROM pg_stat_user_tables WHERE relname = 'records'`)
	read := pgtest.Value[int](t, url, `SELECT seq_tup_read + (SELECT sum(idx_tup_read) FROM pg_stat_user_indexes
		WHERE relname = 'records')::int FROM pg_stat_user_tables WHERE relname = 'records'`)
	if read > rows/10 {
		t.Errorf("read %d rows", read)
	}
}

func TestListGoesOnPastWindowsWithoutAMatch(t *testing.T) {
	t.Parallel()
	url := pgtest.Database(t)
	s := open(t, url, postgres.Config{})
	fill(t, url, 20_000)
	share(1, 3, func(i int) { apply(t, s, claim(fmt.Sprint(i))) })
	var found, pages int
	for cursor := ""; pages == 0 || cursor != ""; pages++ {
		page, next, err := s.List(t.Context(), store.Filter{State: "running", Limit: 10}, cursor)
		must(t, err)
		found, cursor = found+len(page), next
	}
	if found != 3 || pages != 5 {
		t.Errorf("found %d records in %d pages, want 3 in 5", found, pages)
	}
}

func TestSweptSpaceIsUsedAgain(t *testing.T) {
	t.Parallel()
	url := pgtest.New(t).URL()
	s := open(t, url, postgres.Config{})
	const records = 3000
	var sizes []int
	for round := range 3 {
		share(64, records, func(i int) {
			key := fmt.Sprint(round, "-", i)
			result := finish(key)
			result.TTL = time.Millisecond
			apply(t, s, claim(key))
			apply(t, s, result)
		})
		sizes = append(sizes, pgtest.Value[int](t, url, `SELECT pg_relation_size('onceward.records')`))
		for swept := 0; swept < records; {
			n, err := s.Sweep(t.Context(), 1000)
			must(t, err)
			swept += n
		}
		// In place of autovacuum, which comes once a minute.
		pgtest.Exec(t, url, `VACUUM onceward.records`)
	}
	if sizes[2] > sizes[0]*3/2 {
		t.Errorf("the table grew: %v bytes", sizes)
	}
}

func BenchmarkMillionRecords(b *testing.B) {
	url := pgtest.Database(b)
	s := open(b, url, postgres.Config{})
	fill(b, url, 1_000_000)
	for name, lookup := range lookups(b, s) {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				lookup()
			}
		})
	}
}
