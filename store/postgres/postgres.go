// Package postgres keeps Onceward's records in PostgreSQL 14 or later, for any
// number of replicas. Concurrent calls share statements and commits. It is also
// a [store.Transactor]: see [Tx] and [SQLTx].
package postgres

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"strings"
	"sync"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/onceward/onceward/store"
)

// Config holds the store's settings. The zero value is ready to use.
type Config struct {
	// Schema holds the store's table and functions, and is created if it is
	// missing. The default is the URL's schema parameter, or else "onceward".
	Schema string

	// DB makes transactional routes use database/sql: handlers get a transaction
	// on it from [SQLTx]. It must lead to the store's database, through any
	// driver. By default they get a pgx transaction from [Tx].
	DB *sql.DB
}

// Each kind of work has its share of the store's connections.
const (
	writeConns     = 2
	readConns      = 1
	contendedConns = 1
	largeConns     = 2
	scanConns      = 2
	ownConns       = writeConns + readConns + contendedConns + largeConns + scanConns
)

// Store is a [store.Store] and a [store.Transactor].
type Store struct {
	schema schema
	// pool is the store's own, so that handlers can never starve it.
	pool  *pgxpool.Pool
	scans chan struct{}
	// Calls that would hold up others are kept apart from them.
	writes, reads, large, contended *lane

	statements statements

	handlerPool     *pgxpool.Pool
	ownsHandlerPool bool
	handlerDB       *sql.DB

	life    context.Context
	end     context.CancelFunc
	workers sync.WaitGroup
}

var (
	_ store.Store      = (*Store)(nil)
	_ store.Skimmer    = (*Store)(nil)
	_ store.Transactor = (*Store)(nil)
)

// Open connects to the database at a URL and brings its schema up to date. The
// URL may name several hosts, of which the store uses the one that takes writes.
// Its pool_max_conns parameter limits the transactions of handlers.
func Open(ctx context.Context, url string, cfg Config) (*Store, error) {
	poolCfg, err := parseURL(url, &cfg)
	if err != nil {
		return nil, err
	}
	pool, err := pgxpool.NewWithConfig(context.WithoutCancel(ctx), seekPrimary(poolCfg))
	if err != nil {
		return nil, failure(err)
	}
	s, err := New(ctx, pool, cfg)
	if err != nil {
		pool.Close()
		return nil, err
	}
	s.ownsHandlerPool = true
	return s, nil
}

// New is [Open] for an application that has a pool. Handlers' transactions come
// from that pool. For its own work the store opens up to 8 more connections with
// the same settings, so that leases are renewed even when the pool is exhausted.
func New(ctx context.Context, pool *pgxpool.Pool, cfg Config) (*Store, error) {
	schema, err := cfg.schema()
	if err != nil {
		return nil, err
	}
	s := &Store{
		schema:      schema,
		scans:       make(chan struct{}, scanConns),
		statements:  newStatements(schema),
		handlerPool: pool,
		handlerDB:   cfg.DB,
	}
	if s.pool, err = pgxpool.NewWithConfig(ctx, ownPoolConfig(pool.Config())); err != nil {
		return nil, failure(err)
	}
	if err := s.migrate(ctx); err != nil {
		s.pool.Close()
		return nil, err
	}
	s.life, s.end = context.WithCancel(context.Background())
	s.writes = s.startLane(s.statements.forWrites, writeConns, maxBatchCalls, maxBatchBytes)
	s.reads = s.startLane(s.statements.forReads, readConns, maxBatchCalls, maxBatchBytes)
	s.contended = s.startLane(s.statements.forAny, contendedConns, maxBatchCalls, maxBatchBytes)
	s.large = s.startLane(s.statements.forAny, largeConns, 1, maxRecordBytes)
	return s, nil
}

// Close fails the calls in progress and closes the connections that the store
// opened. After [Open], it waits for handlers' transactions to end.
func (s *Store) Close() error {
	s.end()
	s.workers.Wait()
	s.pool.Close()
	if s.ownsHandlerPool {
		s.handlerPool.Close()
	}
	return nil
}

// schema is a quoted identifier.
type schema string

func (c Config) schema() (schema, error) {
	name := cmp.Or(c.Schema, "onceward")
	// A dollar sign could end the quoting of a function's body.
	if len(name) > 63 || strings.Contains(name, "$") || !isText(name) {
		return "", fmt.Errorf("postgres: cannot use the schema name %.80q: choose one of up to 63 bytes, without $", name)
	}
	return schema(pgx.Identifier{name}.Sanitize()), nil
}

// in returns SQL with the schema in place of {schema}.
func (s schema) in(sql string) string {
	return strings.ReplaceAll(sql, "{schema}", string(s))
}
