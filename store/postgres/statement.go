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

	// readSQL is what swap_batch does for reads, at half the cost. Row 0 stands for the absent records.
	readSQL = `WITH clock AS MATERIALIZED (SELECT {schema}.enter(false) t)
		SELECT 0, t, NULL, NULL, NULL, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL FROM clock
		UNION ALL
		SELECT n::int4, t, NULL, NULL, r.* FROM clock, unnest($1::bytea[]) WITH ORDINALITY wanted (id, n), LATERAL (
			SELECT id, revision, scope, idempotency_key, state, http_status_code, meta,
				CASE WHEN octet_length(http_response) <= $2::int4 THEN http_response END, queue, due_at, created_at, expires_at
			FROM {schema}.records WHERE id = wanted.id AND (expires_at > t) IS NOT FALSE LIMIT 1) r`

	// sessionSQL gives the shortcuts what the functions set for themselves. A
	// stricter isolation would only abort batches that have nothing in common.
	sessionSQL = `SET enable_seqscan = off; SET plan_cache_mode = force_generic_plan; SET jit = off;
		SET lock_timeout = '20ms'; SET default_transaction_isolation = 'read committed';
		SELECT set_config(name, CASE WHEN setting IN ('off', 'local') THEN 'on' ELSE setting END, false)
		FROM (SELECT 'synchronous_commit' AS name, current_setting('synchronous_commit') AS setting) s`
)

type statement struct {
	name, sql string
	decode    func([][]byte) row
}

// statements are the ways to send calls.
type statements struct{ one, batch, insert, update, read statement }

func newStatements(s schema) statements {
	one, batch := functionCall("swap", ""), functionCall("swap_batch", "[]")
	return statements{
		one:    statement{"onceward_one", s.in("SELECT * FROM " + one), decodeRow},
		batch:  statement{"onceward_batch", s.in("SELECT * FROM " + batch), decodeRow},
		insert: statement{"onceward_insert", s.in(fmt.Sprintf(shortcutSQL, insertSQL, one)), decodeShortcutRow},
		read:   statement{"onceward_read", s.in(readSQL), decodeRow},
		update: statement{"onceward_update", s.in(fmt.Sprintf(shortcutSQL, updateSQL, one)), decodeShortcutRow},
	}
}

// forAny is the [chooser] that suits every batch and every connection.
func (s *statements) forAny(calls []*call, maxBody int) (statement, [][]byte) {
	if len(calls) == 1 {
		return s.one, encodeArguments(calls, maxBody)
	}
	return s.batch, encodeArguments(calls, maxBody)
}

// forWrites is not for a write that has met a lock: the shortcut's insert waits for
// a transaction that has changed the row, where the function would read past it.
func (s *statements) forWrites(calls []*call, maxBody int) (statement, [][]byte) {
	stmt, args := s.forAny(calls, maxBody)
	switch w := &calls[0].In; {
	case len(calls) > 1 || w.Rev == 0:
		return stmt, args
	case w.Expect == 0:
		return s.insert, args
	}
	return s.update, args
}

func (s *statements) forReads(calls []*call, maxBody int) (statement, [][]byte) {
	return s.read, [][]byte{idColumn.appendArray(nil, calls), be.AppendUint32(nil, uint32(maxBody))}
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
