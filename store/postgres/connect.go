package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

const (
	// connectTimeout is for each host, so that a silent one does not hide the next.
	connectTimeout = 5 * time.Second
	pingTimeout    = time.Second
)

// parseURL also moves the URL's schema parameter to cfg, unless that has one.
func parseURL(url string, cfg *Config) (*pgxpool.Config, error) {
	poolCfg, err := pgxpool.ParseConfig(url)
	if err != nil {
		// The parser's message may quote a piece of a password that lacks escapes.
		const form = "write it as postgres://user:password@host:5432/database, with the password percent-encoded"
		if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
			return nil, fmt.Errorf("postgres: the URL names a file that cannot be read: %w", pathErr)
		}
		return nil, errors.New("postgres: the URL or one of its parameters is not valid: " + form)
	}
	// An @ in a password splits it, and errors would show the rest as a host or database.
	if conn := poolCfg.ConnConfig; strings.Contains(conn.Host+conn.Database, "@") && !strings.HasPrefix(conn.Host, "/") {
		return nil, errors.New("postgres: the URL has an @ in its host or database: percent-encode the password")
	}
	params := poolCfg.ConnConfig.RuntimeParams
	cfg.Schema = cmp.Or(cfg.Schema, params["schema"])
	delete(params, "schema")
	return poolCfg, nil
}

// seekPrimary makes a pool pass over standbys and hosts that do not answer.
func seekPrimary(cfg *pgxpool.Config) *pgxpool.Config {
	cfg.ConnConfig.ValidateConnect = pgconn.ValidateConnectTargetSessionAttrsReadWrite
	cfg.ConnConfig.ConnectTimeout = cmp.Or(cfg.ConnConfig.ConnectTimeout, connectTimeout)
	cfg.PingTimeout = cmp.Or(cfg.PingTimeout, pingTimeout)
	return cfg
}

// ownPoolConfig turns a copy of the application's settings into the store's.
func ownPoolConfig(cfg *pgxpool.Config) *pgxpool.Config {
	cfg.MaxConns, cfg.MinConns, cfg.MinIdleConns = ownConns, 0, 0
	// These hooks serve the application's requests, such as by setting a tenant.
	cfg.BeforeAcquire, cfg.PrepareConn, cfg.AfterRelease = nil, nil, nil //nolint:staticcheck // It is deprecated, but still called.
	before := cfg.BeforeConnect
	cfg.BeforeConnect = func(ctx context.Context, conn *pgx.ConnConfig) error {
		if before != nil {
			if err := before(ctx, conn); err != nil {
				return err
			}
		}
		neverCancel(&conn.Config)
		return nil
	}
	// pgx would wait 15 seconds for a silent server to hang up, while the broken
	// connection kept its place in the pool.
	beforeClose := cfg.BeforeClose
	cfg.BeforeClose = func(conn *pgx.Conn) {
		if beforeClose != nil {
			beforeClose(conn)
		}
		if conn.IsClosed() {
			_ = conn.PgConn().Conn().Close()
		}
	}
	return seekPrimary(cfg)
}

// neverCancel keeps pgx from dialling the server to cancel the statement of a
// connection that it gives up on. Cancelling a commit that waits for a
// synchronous standby would show everyone a write that a failover can lose.
func neverCancel(cfg *pgconn.Config) {
	var connected atomic.Bool
	dial, after := cfg.DialFunc, cfg.AfterConnect
	cfg.DialFunc = func(ctx context.Context, network, addr string) (net.Conn, error) {
		if connected.Load() {
			return nil, errors.ErrUnsupported
		}
		return dial(ctx, network, addr)
	}
	cfg.AfterConnect = func(ctx context.Context, conn *pgconn.PgConn) error {
		connected.Store(true)
		if after != nil {
			return after(ctx, conn)
		}
		return nil
	}
}

// withConn lends f one of the store's connections.
func (s *Store) withConn(ctx context.Context, f func(*pgconn.PgConn) error) error {
	conn, err := s.pool.Acquire(ctx)
	if err != nil {
		return failure(err)
	}
	defer conn.Release()
	pg := conn.Conn().PgConn()
	if err = f(pg); err == nil {
		return nil
	}
	// When a server dies, goes silent or is demoted, all connections to it are bad.
	if sqlState(err) == readOnly || pg.IsClosed() && !errors.Is(context.Cause(ctx), context.Canceled) {
		s.pool.Reset()
	}
	return failure(err)
}

// The SQLSTATE codes that the store acts on.
const (
	readOnly             = "25006"
	serializationFailure = "40001"
	deadlockDetected     = "40P01"
	undefinedTable       = "42P01"
	lockNotAvailable     = "55P03"
)

func sqlState(err error) string {
	if pgErr, ok := errors.AsType[*pgconn.PgError](err); ok {
		return pgErr.Code
	}
	return ""
}

func failure(err error) error {
	if err == nil {
		return nil
	}
	return driverError{err}
}

// driverError puts on one line what pgx reports in a line for each attempt.
type driverError struct{ error }

func (e driverError) Unwrap() error { return e.error }

func (e driverError) Error() string {
	text := strings.Replace(e.error.Error(), ":\n\t", ": ", 1)
	return "postgres: " + strings.Join(slices.Compact(strings.Split(strings.ReplaceAll(text, "\t", ""), "\n")), "; ")
}
