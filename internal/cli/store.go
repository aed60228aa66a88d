package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"strings"
	"time"

	"github.com/alecthomas/kong"

	"github.com/onceward/onceward/internal/engine"
	"github.com/onceward/onceward/store"
	"github.com/onceward/onceward/store/embedded"
	"github.com/onceward/onceward/store/memory"
	"github.com/onceward/onceward/store/postgres"
	"github.com/onceward/onceward/store/redis"
)

type storeFlags struct {
	Store           string `default:"file:onceward-data" help:"Where records are kept: file:DIR, postgres://..., redis://..., rediss://... or memory:."`
	RedisAcceptLoss bool   `help:"Use a Redis server that may evict keys or has no append-only file."`
}

// driver returns the kind of store that the URL names.
func (f storeFlags) driver() string {
	scheme, _, _ := strings.Cut(f.Store, ":")
	switch scheme = strings.ToLower(scheme); {
	case scheme == "postgresql":
		return "postgres"
	case strings.HasPrefix(scheme, "redis"):
		return "redis"
	}
	return scheme
}

// folder returns the folder of a file store.
func (f storeFlags) folder() string {
	_, rest, _ := strings.Cut(f.Store, ":")
	return strings.TrimPrefix(rest, "//")
}

type closableStore interface {
	store.Store
	io.Closer
}

type forgetful struct{ *memory.Store }

func (forgetful) Close() error { return nil }

func (f storeFlags) open(ctx context.Context, log *slog.Logger) (closableStore, error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	switch dir := f.folder(); f.driver() {
	case "file":
		if dir == "" {
			return nil, errors.New("--store names no folder; write it like file:onceward-data")
		}
		return embedded.Open(dir, log)
	case "postgres":
		return postgres.Open(ctx, f.Store, postgres.Config{})
	case "redis":
		return redis.Open(ctx, f.Store, redis.Config{AcceptLoss: f.RedisAcceptLoss})
	case "memory":
		log.Warn("the memory store forgets every key at a restart, after which retries run again")
		return forgetful{memory.New()}, nil
	case "":
		return nil, errors.New("--store (ONCEWARD_STORE) is empty; give replicas a shared postgres:// or redis:// URL, or one process file:DIR")
	}
	// The value is not repeated, since it may hold a password.
	return nil, errors.New("--store must start with file:, postgres://, redis://, rediss:// or memory: (for tests)")
}

type sweepCommand struct {
	configFlag
	storeFlags
}

func (c *sweepCommand) Run(con *console, line *kong.Context) (err error) {
	if _, err := c.load(line); err != nil {
		return err
	}
	if dir := c.folder(); c.driver() == "file" && dir != "" && embedded.Missing(dir) {
		return fmt.Errorf("there is no store in %q; give the proxy's --store or --config, from the folder that it runs in", dir)
	}
	st, err := c.open(con.ctx, slog.New(slog.NewTextHandler(con.stderr, nil)))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, st.Close()) }()
	// An engine that is never started. A Guard would also tend leases and jobs, without the proxy's settings.
	total, err := engine.New(engine.Config{Store: st, Logger: slog.New(slog.DiscardHandler)}).Sweep(con.ctx)
	if err != nil {
		return fmt.Errorf("the sweep stopped after %d records: %w", total, err)
	}
	fmt.Fprintf(con.stdout, "Swept %d expired records.\n", total)
	return nil
}

type migrateCommand struct {
	configFlag
	storeFlags
	Print bool `env:"-" help:"Print the SQL and change nothing."`
}

func (c *migrateCommand) Run(con *console, line *kong.Context) error {
	if _, err := c.load(line); err != nil {
		return err
	}
	url := c.Store
	if c.driver() != "postgres" {
		if !c.Print {
			return errors.New("only a PostgreSQL store has migrations; give --store postgres://USER@HOST/DATABASE")
		}
		url = "postgres://"
	}
	if c.Print {
		sql, err := postgres.MigrationSQL(url, postgres.Config{})
		fmt.Fprint(con.stdout, sql)
		return err
	}
	if err := postgres.Migrate(con.ctx, url, postgres.Config{}); err != nil {
		return err
	}
	fmt.Fprintln(con.stdout, "The schema is up to date.")
	return nil
}
