package postgres_test

import (
	"strings"
	"testing"

	"github.com/onceward/onceward/internal/testenv/pgtest"
	"github.com/onceward/onceward/store/postgres"
)

func TestTenReplicasStartTogether(t *testing.T) {
	t.Parallel()
	for _, url := range []string{pgtest.Database(t), bounced(t, pgtest.Database(t))} {
		share(10, 10, func(int) {
			if err := postgres.Migrate(t.Context(), url, postgres.Config{}); err != nil {
				t.Error(err)
			}
		})
		apply(t, open(t, url, postgres.Config{}), claim("k"))
	}
}

func TestSchemaName(t *testing.T) {
	t.Parallel()
	url := pgtest.Database(t)
	for _, tc := range []struct{ query, config, table string }{
		{"&schema=from_url", "", `from_url.records`},
		{"&schema=ignored", "public", `public.records`},
		{"", `It's "odd"; %d -- \`, `"It's ""odd""; %d -- \".records`},
	} {
		s := open(t, url+tc.query, postgres.Config{Schema: tc.config})
		apply(t, s, claim("k"))
		if n := pgtest.Value[int](t, url, `SELECT count(*) FROM `+tc.table); n != 1 {
			t.Errorf("%s has %d rows", tc.table, n)
		}
	}
	for _, name := range []string{"a$function$", strings.Repeat("x", 64)} {
		_, err := postgres.Open(t.Context(), url, postgres.Config{Schema: name})
		wantError(t, err, "cannot use the schema name")
	}
}

func TestPrintedScriptServesARoleWithoutDDLRights(t *testing.T) {
	t.Parallel()
	url := pgtest.New(t).URL()
	pgtest.Exec(t, url, `CREATE ROLE app LOGIN PASSWORD '`+pgtest.Password+`'`)
	appURL := strings.Replace(url, pgtest.User+":", "app:", 1) + "&schema=keys"
	_, err := postgres.Open(t.Context(), appURL, postgres.Config{})
	wantError(t, err, "onceward migrate")

	script, err := postgres.MigrationSQL(appURL, postgres.Config{})
	must(t, err)
	pgtest.Exec(t, url, script)
	pgtest.Exec(t, url, script)
	pgtest.Exec(t, url, `GRANT USAGE ON SCHEMA keys TO app; GRANT SELECT ON keys.onceward_migrations TO app;
		GRANT SELECT, INSERT, UPDATE, DELETE ON keys.records TO app`)
	s := open(t, appURL, postgres.Config{})
	apply(t, s, claim("k"))
	apply(t, s, finish("k"))
	_, err = s.Sweep(t.Context(), 10)
	must(t, err)
}

func TestNewerSchemaIsRefused(t *testing.T) {
	t.Parallel()
	url := pgtest.Database(t)
	must(t, postgres.Migrate(t.Context(), url, postgres.Config{}))
	pgtest.Exec(t, url, `INSERT INTO onceward.onceward_migrations VALUES (99)`)
	_, err := postgres.Open(t.Context(), url, postgres.Config{})
	wantError(t, err, "at version 99")
}
