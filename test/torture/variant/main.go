// Variant is for tests only. It is the real Guard in the shapes that the
// onceward command cannot take: broken on purpose, or around a transactional route.
package main

import (
	"context"
	"log"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/alecthomas/kong"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/adminhttp"
	"github.com/onceward/onceward/internal/proxy"
	"github.com/onceward/onceward/store/postgres"
	"github.com/onceward/onceward/store/redis"
)

// flags are those of `onceward proxy` that the harness gives, and Variant.
var flags struct {
	Variant                                 string
	Listen, AdminListen, Store, ScopeHeader string
	Upstream                                *url.URL
	Async                                   bool
	AdminTokenFile, EncryptionKeyFile       kong.FileContentFlag
	Lease, Timeout, JobTimeout, Grace, Wait time.Duration
}

func main() {
	kong.Parse(&flags)
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	cfg := onceward.Config{
		Policy: onceward.Policy{Timeout: flags.Timeout, Grace: flags.Grace, Wait: flags.Wait},
		Lease:  flags.Lease, ScopeHeader: flags.ScopeHeader, Jobs: &onceward.Jobs{Timeout: flags.JobTimeout},
		EncryptionKeys: must(onceward.ParseEncryptionKeys(string(flags.EncryptionKeyFile))),
	}
	application := proxied
	if flags.Variant == "transactional" {
		const pool = "&pool_max_conns=32" // each running handler holds a connection
		cfg.Store, application = must(postgres.Open(context.Background(), flags.Store+pool, postgres.Config{})), transactional
	} else {
		cfg.Store = broken[flags.Variant](must(redis.Open(context.Background(), flags.Store, redis.Config{})))
	}
	admin := must(adminhttp.New(adminhttp.Config{Tokens: []string{string(flags.AdminTokenFile)}}, &cfg))
	g := must(onceward.New(cfg))
	server := &http.Server{Handler: must(application(g, flags.Upstream))}
	g.Work(server.Handler)

	mainListener, adminListener := must(net.Listen("tcp", flags.Listen)), must(net.Listen("tcp", flags.AdminListen))
	go func() { _ = server.Serve(mainListener) }()
	go func() { _ = http.Serve(adminListener, admin.Handler(g)) }()
	log.Printf("listening address=%s admin=%s", mainListener.Addr(), adminListener.Addr())

	<-ctx.Done()
	g.Drain()
	if server.Shutdown(context.Background()) != nil || g.Shutdown(context.Background()) != nil {
		os.Exit(1)
	}
}

func proxied(g *onceward.Guard, upstream *url.URL) (http.Handler, error) {
	return proxy.New(g, proxy.Config{Upstream: upstream, Logger: slog.Default()})
}

func must[T any](v T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return v
}
