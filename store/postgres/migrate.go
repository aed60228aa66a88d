package postgres

import (
	"context"
	_ "embed"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
)

//go:embed migrations/1.sql
var migration1 string

// migrations are PL/pgSQL statements. Version n is the result of the first n.
var migrations = []string{migration1}

// The lock is the transaction's, not the session's, for the sake of poolers. Its
// number spells "onceward". CREATE SCHEMA IF NOT EXISTS would need the right to
// create schemas even when there is nothing to create.
const (
	scriptStart = `BEGIN ISOLATION LEVEL READ COMMITTED;
SELECT pg_advisory_xact_lock(8029464472977961572);

DO $migration$ BEGIN
IF NOT EXISTS (SELECT FROM pg_namespace WHERE nspname = (parse_ident($name${schema}$name$))[1]) THEN
    CREATE SCHEMA {schema};
END IF;
IF to_regclass($name${schema}.onceward_migrations$name$) IS NULL THEN
    CREATE TABLE {schema}.onceward_migrations (
        version    integer PRIMARY KEY,
        applied_at timestamptz NOT NULL DEFAULT now()
    );
END IF;
END $migration$;
`
	scriptStep = `
DO $migration$ BEGIN
IF EXISTS (SELECT FROM {schema}.onceward_migrations WHERE version = %[1]d) THEN
    RETURN;
END IF;

%[2]s
INSERT INTO {schema}.onceward_migrations (version) VALUES (%[1]d);
END $migration$;
`
)

// Migrate brings the schema up to date, as [Open] does. It is for running ahead
// of a deploy, as a role that has more rights than the application's.
func Migrate(ctx context.Context, url string, cfg Config) error {
	s, err := Open(ctx, url, cfg)
	if err != nil {
		return err
	}
	return s.Close()
}

// MigrationSQL returns the script that [Migrate] runs. It is safe to run on any
// version of the schema, and more than once. The URL is read for its schema
// parameter only, and may be empty.
func MigrationSQL(url string, cfg Config) (string, error) {
	if _, err := parseURL(url, &cfg); err != nil {
		return "", err
	}
	schema, err := cfg.schema()
	if err != nil {
		return "", err
	}
	return schema.script(), nil
}

func (s schema) script() string {
	var b strings.Builder
	b.WriteString(scriptStart)
	for i, migration := range migrations {
		fmt.Fprintf(&b, scriptStep, i+1, migration)
	}
	b.WriteString("\nCOMMIT;\n")
	return s.in(b.String())
}

func (s *Store) migrate(ctx context.Context) error {
	return s.withConn(ctx, func(conn *pgconn.PgConn) error {
		version, err := s.version(ctx, conn)
		if err == nil && version < len(migrations) {
			if err := conn.Exec(ctx, s.schema.script()).Close(); err != nil {
				return fmt.Errorf("cannot bring schema %s from version %d to %d (`onceward migrate` can do it as another role): %w",
					s.schema, version, len(migrations), err)
			}
			version, err = s.version(ctx, conn)
		}
		if version > len(migrations) {
			return fmt.Errorf("schema %s is at version %d, but this release knows only up to %d: upgrade Onceward",
				s.schema, version, len(migrations))
		}
		return err
	})
}

func (s *Store) version(ctx context.Context, conn *pgconn.PgConn) (int, error) {
	version, err := selectInt(ctx, conn, s.schema.in(`SELECT coalesce(max(version), 0) FROM {schema}.onceward_migrations`))
	if sqlState(err) == undefinedTable {
		return 0, nil
	}
	if err != nil {
		return 0, fmt.Errorf("cannot read the version of schema %s: %w", s.schema, err)
	}
	return version, nil
}
