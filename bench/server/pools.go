package server

import (
	"context"
	"net/http"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/redis/go-redis/v9"

	"github.com/onceward/onceward/bench/app"
)

const (
	postgresConns = 32
	redisConns    = 64
)

// openPostgres returns the application's pool, on a database that has its table.
func openPostgres(ctx context.Context, url string) (*pgxpool.Pool, error) {
	cfg, err := pgxpool.ParseConfig(url)
	if err != nil {
		return nil, err
	}
	cfg.MaxConns = postgresConns
	pool, err := pgxpool.NewWithConfig(ctx, cfg)
	if err != nil {
		return nil, err
	}
	_, err = pool.Exec(ctx, `CREATE TABLE IF NOT EXISTS orders (id bigserial PRIMARY KEY, reference text NOT NULL)`)
	return pool, err
}

// fill opens all of a pool's connections, so that none is opened on the clock.
func fill(ctx context.Context, pool *pgxpool.Pool) error {
	for range postgresConns {
		conn, err := pool.Acquire(ctx)
		if err != nil {
			return err
		}
		defer conn.Release()
	}
	return nil
}

// insertOrder is the application's write on a transactional route.
func insertOrder(tx pgx.Tx, r *http.Request) error {
	_, err := tx.Exec(r.Context(), `INSERT INTO orders (reference) VALUES ($1)`, r.Header.Get(app.KeyHeader))
	return err
}

func openRedis(url string) (*redis.Client, error) {
	options, err := redis.ParseURL(url)
	if err != nil {
		return nil, err
	}
	// Version 2 of the protocol spares go-redis a look for pushed messages at each command.
	options.PoolSize, options.Protocol = redisConns, 2
	return redis.NewClient(options), nil
}
