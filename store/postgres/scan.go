package postgres

import (
	"bytes"
	"context"
	"encoding/base64"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/onceward/onceward/store"
)

const (
	// Queues swing between empty and huge faster than statistics follow, so the
	// planner is held to the indexes. A plain index scan also marks the dead
	// entries that it meets, which makes the next one cheap.
	scanSettings = `SELECT {schema}.enter(false), set_config('enable_seqscan', 'off', true),
		set_config('enable_bitmapscan', 'off', true), set_config('enable_sort', 'off', true),
		set_config('lock_timeout', '5s', true), set_config('jit', 'off', true),
		set_config('max_parallel_workers_per_gather', '0', true), set_config('plan_cache_mode', 'auto', true)`

	// recordColumns follow a row's number to make up an outcome without a body.
	recordColumns = `statement_timestamp(), NULL, NULL, id, revision, scope, idempotency_key, state,
		http_status_code, meta, NULL, queue, due_at, created_at, expires_at`

	// listWindow is the most rows that one page examines.
	listWindow = 5000
)

// scan runs a query that is not about one record.
func (s *Store) scan(ctx context.Context, query string, args ...[]byte) (rows [][][]byte, err error) {
	select {
	case s.scans <- struct{}{}:
		defer func() { <-s.scans }()
	case <-ctx.Done():
		return nil, failure(ctx.Err())
	}
	ctx, cancel := context.WithTimeout(ctx, batchTimeout)
	defer cancel()
	defer context.AfterFunc(s.life, cancel)()
	err = s.withConn(ctx, func(conn *pgconn.PgConn) error {
		var batch pgconn.Batch
		batch.ExecParams(s.schema.in(scanSettings), nil, nil, nil, nil)
		batch.ExecParams(s.schema.in(query), args, nil, allBinary, allBinary)
		results, err := conn.ExecBatch(ctx, &batch).ReadAll()
		if err == nil {
			rows = results[1].Rows
		}
		return err
	})
	return rows, err
}

func (s *Store) scanCount(ctx context.Context, query string, args ...[]byte) (int, error) {
	rows, err := s.scan(ctx, query, args...)
	if err != nil {
		return 0, err
	}
	return int(decodeInt(rows[0][0])), nil
}

func intArg(n int) []byte { return be.AppendUint64(nil, uint64(n)) }

// Due implements [store.Store].
func (s *Store) Due(ctx context.Context, queue store.Queue, limit int) ([]store.Snapshot, error) {
	rows, err := s.scan(ctx, `SELECT 0, `+recordColumns+` FROM {schema}.records
		WHERE queue = $1 AND due_at <= statement_timestamp() AND (expires_at > statement_timestamp()) IS NOT FALSE
		ORDER BY due_at, id LIMIT $2`, []byte(queue), intArg(limit))
	var due []store.Snapshot
	for _, values := range rows {
		due = append(due, decodeRow(values).Snapshot)
	}
	return due, err
}

// Count implements [store.Store].
func (s *Store) Count(ctx context.Context, queue store.Queue) (int, error) {
	return s.scanCount(ctx, `SELECT count(*) FROM {schema}.records WHERE queue = $1`, []byte(queue))
}

// Sweep implements [store.Store]. Replicas that sweep at once take different rows.
func (s *Store) Sweep(ctx context.Context, limit int) (int, error) {
	return s.scanCount(ctx, `WITH swept AS (
			DELETE FROM {schema}.records WHERE ctid = ANY (ARRAY(
				SELECT ctid FROM {schema}.records WHERE expires_at <= statement_timestamp()
				ORDER BY expires_at LIMIT $1 FOR UPDATE SKIP LOCKED))
			RETURNING 1)
		SELECT count(*) FROM swept`, intArg(limit))
}

// List implements [store.Store].
func (s *Store) List(ctx context.Context, f store.Filter, cursor string) ([]store.Snapshot, string, error) {
	after, err := parseCursor(cursor)
	if err != nil || !isText(f.Scope) || !isText(f.State) {
		return nil, "", err
	}
	query, args := listQuery(f, after)
	rows, err := s.scan(ctx, query, args...)
	var page []store.Snapshot
	var next string
	for i, values := range rows {
		r := decodeRow(values)
		if f.Matches(&r.Record) && !r.Expired(r.Now) {
			page = append(page, r.Snapshot)
		}
		if i+1 == f.Limit || r.n == listWindow {
			next = position{dueAt: be.AppendUint64(nil, uint64(decodeInt(values[13]))), id: r.ID[:]}.String()
		}
	}
	return page, next, err
}

// listQuery walks an index for one window. It selects the rows that may match,
// and the window's last row, from which the next page goes on.
func listQuery(f store.Filter, after position) (query string, args [][]byte) {
	args = [][]byte{intArg(f.Limit), intArg(listWindow), []byte(f.Scope), []byte(f.State), after.id}
	where, order := `id > $5`, `id`
	switch {
	case f.Key != "":
		prefix := store.KeyPrefix(f.Key)
		where += ` AND id BETWEEN $6 AND $7`
		args = append(args, prefix[:], append(prefix[:], bytes.Repeat([]byte{0xff}, len(store.ID{}))...))
	case f.Queue != "":
		where, order = `queue = $6 AND (due_at, id) > ($7, $5)`, `due_at, id`
		args = append(args, []byte(f.Queue), after.dueAt)
	}
	return fmt.Sprintf(`SELECT n, %[1]s FROM (
			SELECT row_number() OVER (ORDER BY %[3]s ROWS UNBOUNDED PRECEDING) n, * FROM {schema}.records
			WHERE %[2]s ORDER BY %[3]s LIMIT $2) examined
		WHERE n = $2 OR $3::text IN ('', scope) AND $4::text IN ('', state)
			AND (expires_at > statement_timestamp()) IS NOT FALSE
		LIMIT $1`, recordColumns, where, order), args
}

// position is a place in either index, as binary arguments.
type position struct{ dueAt, id []byte }

const cursorVersion = 1

func (p position) String() string {
	return base64.RawURLEncoding.EncodeToString(slices.Concat([]byte{cursorVersion}, p.dueAt, p.id))
}

func parseCursor(cursor string) (position, error) {
	if cursor == "" {
		const minusInfinity = 1 << 63
		return position{dueAt: be.AppendUint64(nil, minusInfinity), id: []byte{}}, nil
	}
	b, err := base64.RawURLEncoding.DecodeString(cursor)
	if err == nil && len(b) == 1+8+len(store.ID{}) && b[0] == cursorVersion {
		p := position{dueAt: b[1:9], id: b[9:]}
		if year := decodeTime(p.dueAt).Year(); year > 0 && year < 10000 {
			return p, nil
		}
	}
	return position{}, fmt.Errorf("postgres: %w", store.ErrCursor)
}
