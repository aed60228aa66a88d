package server

import (
	"context"
	"encoding/json"
	"log/slog"
	"net/http"
	"strings"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/adapter/oidc"
	oncewardprom "github.com/onceward/onceward/adapter/prometheus"
	"github.com/onceward/onceward/bench/app"
	"github.com/onceward/onceward/store"
	"github.com/onceward/onceward/store/embedded"
	"github.com/onceward/onceward/store/memory"
	"github.com/onceward/onceward/store/postgres"
	"github.com/onceward/onceward/store/redis"
)

// Audience is what a token must be for.
const Audience = "orders"

func newOnceward(ctx context.Context, s Spec, next http.Handler, work <-chan struct{}) (http.Handler, error) {
	cfg, err := s.config(ctx)
	if err != nil {
		return nil, err
	}
	g, err := onceward.New(cfg)
	if err != nil {
		return nil, err
	}
	if s.Guard == Do {
		return withDo(g), nil
	}
	if s.Transactional {
		next = withOrder(next)
	}
	h := g.Middleware(next)
	if s.Jobs {
		go func() { <-work; g.Work(h) }()
	}
	return h, nil
}

func (s Spec) config(ctx context.Context) (cfg onceward.Config, err error) {
	cfg.Transactional = s.Transactional
	if s.Jobs {
		cfg.Jobs = &onceward.Jobs{MaxQueued: 10_000_000} // a long run queues more than the default allows
	}
	if s.Sealed || s.Jobs {
		if cfg.EncryptionKeys, err = onceward.ParseEncryptionKeys(onceward.NewEncryptionKey()); err != nil {
			return cfg, err
		}
	}
	if s.Metrics {
		cfg.Hooks = []onceward.Hooks{oncewardprom.New().Hooks()}
	}
	if s.Issuer != "" {
		verifier, err := oidc.New(oidc.Config{Issuer: s.Issuer, Audience: Audience})
		if err != nil {
			return cfg, err
		}
		cfg.Identity = verifier.Identity
	}
	cfg.Store, err = s.openStore(ctx)
	return cfg, err
}

func (s Spec) openStore(ctx context.Context) (store.Store, error) {
	switch scheme, dir, _ := strings.Cut(s.Store, ":"); scheme {
	case "memory":
		return memory.New(), nil
	case "file":
		return embedded.Open(dir, slog.Default())
	case "redis":
		return redis.Open(ctx, s.Store, redis.Config{})
	}
	pool, err := openPostgres(ctx, s.Store)
	if err == nil && s.Transactional {
		err = fill(ctx, pool)
	}
	if err != nil {
		return nil, err
	}
	return postgres.New(ctx, pool, postgres.Config{})
}

func withOrder(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodGet {
			tx, _ := postgres.Tx(r.Context())
			if err := insertOrder(tx, r); err != nil {
				fail(w, err)
				return
			}
		}
		next.ServeHTTP(w, r)
	})
}

// withDo guards by calling Do from the handler, so that it pays for HTTP as the middleware does.
func withDo(g *onceward.Guard) http.Handler {
	var a app.App
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet {
			a.ServeHTTP(w, r)
			return
		}
		body, err := readBody(r)
		if err != nil {
			fail(w, err)
			return
		}
		op := onceward.Op{Name: "order", Key: r.Header.Get(app.KeyHeader)}
		answer, err := onceward.Do(r.Context(), g, op, json.RawMessage(body), func(_ context.Context, in json.RawMessage) (json.RawMessage, error) {
			return a.Execute(op.Key, len(in), app.AnswerSize), nil
		})
		if err != nil {
			fail(w, err)
			return
		}
		app.Write(w, answer)
	})
}
