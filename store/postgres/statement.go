package postgres

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
)

// A lone write tries the common case in plain SQL, which spares it a fifth of its
// time, and calls the swap function only if that changes nothing.
const (
	insertSQL = `INSERT INTO {schema}.records (id, revision, scope, idempotency_key, state, http_status_code,
			meta, http_response, queue, due_at, created_at, expires_at)
		VALUES ($1, $3, $4, $5, $6, $7, $8, $9, $10, coalesce($11, now() + $12), coalesce($13, now()), now() + $14)
		ON CONFLICT (id) DO NOTHING`
	updateSQL = `UPDATE {schema}.records SET revision = $3, scope = $4, idempotency_key = $5, state = $6,
			http_status_code = $7, meta = $8, http_response = coalesce($9, http_response), queue = $10,
			due_at = coalesce($11, now() + $12), created_at = coalesce($13, now()), expires_at = now() + $14
		WHERE id = $1 AND revision = $2 AND xmax = 0 AND (expires_at > now()) IS NOT FALSE`
	shortcutSQL = `WITH applied AS (%s RETURNING 1)
		SELECT now(), CASE WHEN NOT EXISTS (SELECT FROM applied) THEN %s END`

	// sessionSQL gives the shortcuts what the functions set for themselves. A
	// stricter isolation would only abort batches that have nothing in common.
	sessionSQL = `SET enable_seqscan = off; SET lock_timeout = '20ms';
		SET default_transaction_isolation = 'read committed';
		SELECT set_config(name, CASE WHEN setting IN ('off', 'local') THEN 'on' ELSE setting END, false)
		FROM (SELECT 'synchronous_commit' AS name, current_setting('synchronous_commit') AS setting) s`
)

type statement struct{ name, sql string }

// statements are the ways to send writes.
type statements struct{ one, batch, insert, update statement }

func newStatements(s schema) statements {
	one, batch := functionCall("swap", ""), functionCall("swap_batch", "[]")
	return statements{
		one:    statement{"onceward_one", s.in("SELECT * FROM " + one)},
		batch:  statement{"onceward_batch", s.in("SELECT * FROM " + batch)},
		insert: statement{"onceward_insert", s.in(fmt.Sprintf(shortcutSQL, insertSQL, one))},
		update: statement{"onceward_update", s.in(fmt.Sprintf(shortcutSQL, updateSQL, one))},
	}
}

func functionCall(function, typeSuffix string) string {
	var args strings.Builder
	for i, c := range columns {
		fmt.Fprintf(&args, "$%d::%s%s, ", i+1, c.typ.name, typeSuffix)
	}
	return fmt.Sprintf("{schema}.%s(%s$%d::int4, true)", function, &args, len(columns)+1)
}

// session is what the store knows about one of its connections.
type session struct {
	conn *pgconn.PgConn
	// pooled means that each transaction may reach another server process, so
	// nothing can be set or prepared. That costs little: the server keeps the
	// plans inside a function either way.
	pooled   bool
	prepared map[string]*pgconn.StatementDescription
}

func sessionOf(ctx context.Context, conn *pgconn.PgConn) (*session, error) {
	const key = "onceward"
	if s, ok := conn.CustomData()[key].(*session); ok {
		return s, nil
	}
	pid, err := selectInt(ctx, conn, "SELECT pg_backend_pid()")
	if err != nil {
		return nil, err
	}
	// A pooler makes up the process id that it tells its client.
	s := &session{conn: conn, pooled: uint32(pid) != conn.PID(), prepared: map[string]*pgconn.StatementDescription{}}
	if !s.pooled {
		if err := conn.Exec(ctx, sessionSQL).Close(); err != nil {
			return nil, err
		}
	}
	conn.CustomData()[key] = s
	return s, nil
}

func selectInt(ctx context.Context, conn *pgconn.PgConn, query string) (int, error) {
	results, err := conn.Exec(ctx, query).ReadAll()
	if err != nil {
		return 0, err
	}
	return strconv.Atoi(string(results[0].Rows[0][0]))
}

var allBinary = []int16{1}

func (s *session) exec(ctx context.Context, st statement, args [][]byte) (*pgconn.ResultReader, error) {
	if s.pooled {
		return s.conn.ExecParams(ctx, st.sql, args, nil, allBinary, allBinary), nil
	}
	if s.prepared[st.name] == nil {
		prepared, err := s.conn.Prepare(ctx, st.name, st.sql, nil)
		if err != nil {
			return nil, err
		}
		s.prepared[st.name] = prepared
	}
	return s.conn.ExecStatement(ctx, s.prepared[st.name], args, allBinary, allBinary), nil
}
