package server

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/redis/go-redis/v9"
)

const (
	createSQL = `CREATE TABLE IF NOT EXISTS baseline (key text COLLATE "C" PRIMARY KEY, fingerprint bytea NOT NULL,
		status int NOT NULL DEFAULT 0, content_type text NOT NULL DEFAULT '', body bytea, created_at timestamptz NOT NULL DEFAULT now())`
	claimSQL = `WITH claim AS (INSERT INTO baseline (key, fingerprint) VALUES ($1, $2) ON CONFLICT DO NOTHING RETURNING 1)
		SELECT NULL::bytea, 0, '', NULL::bytea FROM claim
		UNION ALL SELECT fingerprint, status, content_type, body FROM baseline WHERE key = $1 LIMIT 1`
	finishSQL = `UPDATE baseline SET status = $2, content_type = $3, body = $4 WHERE key = $1`
)

type postgresLedger struct {
	pool          *pgxpool.Pool
	transactional bool
}

func newPostgresLedger(ctx context.Context, s Spec) (ledger, error) {
	pool, err := openPostgres(ctx, s.Store)
	if err != nil {
		return nil, err
	}
	_, err = pool.Exec(ctx, createSQL)
	return postgresLedger{pool, s.Transactional}, errors.Join(err, fill(ctx, pool))
}

// The ledgers drop the request's cancellation, which costs a driver time to watch.
var uncancelled = context.WithoutCancel

func (l postgresLedger) claim(ctx context.Context, key string, fingerprint []byte) (*entry, error) {
	var e entry
	err := l.pool.QueryRow(uncancelled(ctx), claimSQL, key, fingerprint).Scan(&e.fingerprint, &e.status, &e.contentType, &e.body)
	if errors.Is(err, pgx.ErrNoRows) { // claimed by another since the statement began
		return &entry{fingerprint: fingerprint}, nil
	} else if err != nil || e.fingerprint == nil {
		return nil, err
	}
	return &e, nil
}

func (l postgresLedger) finish(r *http.Request, key string, e *entry, run func()) error {
	ctx := uncancelled(r.Context())
	if !l.transactional {
		run()
		_, err := l.pool.Exec(ctx, finishSQL, key, e.status, e.contentType, e.body)
		return err
	}
	return pgx.BeginFunc(ctx, l.pool, func(tx pgx.Tx) error {
		if err := insertOrder(tx, r); err != nil {
			return err
		}
		run()
		_, err := tx.Exec(ctx, finishSQL, key, e.status, e.contentType, e.body)
		return err
	})
}

// redisLedger needs no script: since Redis 7, SET NX GET claims or reads. A value
// is the fingerprint, followed in a result by the status, a line of type, and the body.
type redisLedger struct{ client *redis.Client }

const retention = 24 * time.Hour

func (l redisLedger) claim(ctx context.Context, key string, fingerprint []byte) (*entry, error) {
	value, err := l.client.SetArgs(uncancelled(ctx), key, fingerprint, redis.SetArgs{Mode: "NX", Get: true, TTL: retention}).Bytes()
	if errors.Is(err, redis.Nil) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	e := &entry{fingerprint: value[:sha256.Size]}
	if result := value[sha256.Size:]; len(result) > 0 {
		contentType, body, _ := bytes.Cut(result[2:], []byte("\n"))
		e.status, e.contentType, e.body = int(binary.BigEndian.Uint16(result)), string(contentType), body
	}
	return e, nil
}

func (l redisLedger) finish(r *http.Request, key string, e *entry, run func()) error {
	run()
	value := slices.Concat(e.fingerprint, binary.BigEndian.AppendUint16(nil, uint16(e.status)), []byte(e.contentType+"\n"), e.body)
	return l.client.Set(uncancelled(r.Context()), key, value, retention).Err()
}
