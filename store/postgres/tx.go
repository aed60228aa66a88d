package postgres

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/onceward/onceward/store"
)

// A cursor WITH HOLD is run to its end at COMMIT, and this one then raises an
// error. So nothing can commit a handler's transaction without closing it first,
// whatever the driver. The setting shows that the transaction is still that one.
const (
	guardSQL   = `SET LOCAL onceward.guarded = 'on'; DECLARE onceward_guard CURSOR WITH HOLD FOR SELECT {schema}.refuse_commit()`
	unguardSQL = `CLOSE onceward_guard`
)

var errEnded = fmt.Errorf("postgres: %w by ending it, so its writes are not kept: leave Commit and Rollback to Onceward", store.ErrSpoiled)

type (
	pgxTxKey struct{}
	sqlTxKey struct{}
)

// Tx returns the transaction of a handler on a transactional route. Its writes
// commit together with the response, after the handler has returned.
//
// The handler need not end it. Its Commit only keeps a deferred Rollback from
// having any effect. A Rollback without that discards the writes.
func Tx(ctx context.Context) (pgx.Tx, bool) {
	tx, ok := ctx.Value(pgxTxKey{}).(pgx.Tx)
	return tx, ok
}

// SQLTx is [Tx] for a store that has a [Config.DB]. The handler must not end the
// transaction: Commit fails, and either call discards the writes.
func SQLTx(ctx context.Context) (*sql.Tx, bool) {
	tx, ok := ctx.Value(sqlTxKey{}).(*sql.Tx)
	return tx, ok
}

// Begin implements [store.Transactor].
func (s *Store) Begin(ctx context.Context) (context.Context, store.Tx, error) {
	if s.handlerDB != nil {
		return s.beginSQL(ctx)
	}
	tx, err := s.handlerPool.BeginTx(ctx, pgx.TxOptions{
		BeginQuery:  s.schema.in("BEGIN; " + guardSQL),
		CommitQuery: unguardSQL + "; COMMIT",
	})
	if err != nil {
		return nil, nil, failure(err)
	}
	return context.WithValue(ctx, pgxTxKey{}, &lentTx{Tx: tx}), pgxTx{tx, s}, nil
}

// lentTx is the handler's view of a pgx transaction.
type lentTx struct {
	pgx.Tx
	ended atomic.Bool
}

func (t *lentTx) Commit(context.Context) error {
	if t.ended.Swap(true) {
		return pgx.ErrTxClosed
	}
	return nil
}

func (t *lentTx) Rollback(ctx context.Context) error {
	if t.ended.Swap(true) {
		return pgx.ErrTxClosed
	}
	return t.Tx.Rollback(ctx)
}

type pgxTx struct {
	tx    pgx.Tx
	store *Store
}

func (t pgxTx) Swap(ctx context.Context, w store.Write) (store.Snapshot, error) {
	return t.store.swapIn(ctx, &w, func(query string, args []any) scanner {
		return t.tx.QueryRow(ctx, query, args...)
	})
}

func (t pgxTx) Commit(ctx context.Context) error { return txFailure(t.tx.Commit(ctx)) }

func (t pgxTx) Rollback(ctx context.Context) error { return rollbackFailure(t.tx.Rollback(ctx)) }

type sqlTx struct {
	tx    *sql.Tx
	store *Store
	// abandon ends the context of the transaction, which is the only one that
	// database/sql lets a driver heed in Commit and Rollback.
	abandon context.CancelFunc
}

func (s *Store) beginSQL(ctx context.Context) (context.Context, store.Tx, error) {
	txCtx, abandon := context.WithCancel(context.WithoutCancel(ctx))
	defer context.AfterFunc(ctx, abandon)()
	tx, err := s.handlerDB.BeginTx(txCtx, nil)
	if err == nil {
		_, err = tx.ExecContext(ctx, s.schema.in(guardSQL))
	}
	if err != nil {
		abandon()
		return nil, nil, failure(cmp.Or(ctx.Err(), err))
	}
	return context.WithValue(ctx, sqlTxKey{}, tx), sqlTx{tx, s, abandon}, nil
}

func (t sqlTx) Swap(ctx context.Context, w store.Write) (store.Snapshot, error) {
	return t.store.swapIn(ctx, &w, func(query string, args []any) scanner {
		return t.tx.QueryRowContext(ctx, query, args...)
	})
}

func (t sqlTx) Commit(ctx context.Context) error {
	defer t.abandon()
	defer context.AfterFunc(ctx, t.abandon)()
	if _, err := t.tx.ExecContext(ctx, unguardSQL); err != nil {
		return txFailure(err)
	}
	return txFailure(t.tx.Commit())
}

func (t sqlTx) Rollback(ctx context.Context) error {
	defer t.abandon()
	defer context.AfterFunc(ctx, t.abandon)()
	return rollbackFailure(t.tx.Rollback())
}

func isEnded(err error) bool { return errors.Is(err, pgx.ErrTxClosed) || errors.Is(err, sql.ErrTxDone) }

func txFailure(err error) error {
	if isEnded(err) || errors.Is(err, sql.ErrNoRows) {
		return errEnded
	}
	if sqlState(err) == "25P02" { // in_failed_sql_transaction
		return fmt.Errorf("postgres: %w with a statement that failed", store.ErrSpoiled)
	}
	return failure(err)
}

func rollbackFailure(err error) error {
	if isEnded(err) {
		return nil
	}
	return failure(err)
}

type scanner interface{ Scan(dest ...any) error }

// swapInSQL takes and returns only what every driver has: numbers, text and
// bytes. It selects nothing, and so writes nothing, outside the guarded
// transaction. It locks the record, so a process that freezes before its COMMIT
// is cut off.
const swapInSQL = `SELECT record_send({schema}.swap($1, $2, $3, $4, $5, $6, nullif($7, 0), coalesce($8::bytea, ''),
		CASE WHEN NOT $9 THEN coalesce($10::bytea, '') END, nullif($11, ''),
		$12, CASE WHEN $11 <> '' THEN $13::int8 * interval '1 microsecond' END,
		$14, nullif($15::int8, 0) * interval '1 microsecond', $16, false))
	WHERE current_setting('onceward.guarded', true) = 'on'
		AND set_config('idle_in_transaction_session_timeout', '10s', true) <> ''`

func (s *Store) swapIn(ctx context.Context, w *store.Write, query func(string, []any) scanner) (store.Snapshot, error) {
	if err := check(w); err != nil {
		return store.Snapshot{}, err
	}
	args := []any{
		w.ID[:], w.Expect, w.Rev, w.Scope, w.Key, w.State, w.Status, w.Meta,
		w.KeepBody && w.Expect != 0, w.Body, string(w.Queue),
		sql.NullTime{Time: w.DueAt, Valid: w.Queue != "" && !w.DueAt.IsZero()}, w.DueIn.Microseconds(),
		sql.NullTime{Time: w.CreatedAt, Valid: !w.CreatedAt.IsZero()}, (w.TTL + time.Microsecond - 1).Microseconds(),
		maxRecordBytes,
	}
	return untilFree(ctx, func() outcome {
		var composite []byte
		if err := query(s.schema.in(swapInSQL), args).Scan(&composite); err != nil {
			return outcome{err: txFailure(err)}
		}
		r := decodeComposite(composite)
		return r.outcome(w)
	}, lockNotAvailable)
}
