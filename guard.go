package onceward

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/onceward/onceward/internal/budget"
	"github.com/onceward/onceward/internal/credentials"
	"github.com/onceward/onceward/internal/engine"
	"github.com/onceward/onceward/internal/fingerprint"
)

// Guard runs operations at most once. It is safe for concurrent use.
type Guard struct {
	*shared
	policy Policy
	terms  engine.Terms
	ignore fingerprint.Ignore
}

// shared is what the guards from one call to New have in common.
type shared struct {
	cfg         Config
	engine      *engine.Engine
	credentials credentials.Rules
	budget      *budget.Budget
	limiter     *limiter
	webhooks    *webhooks
	// copies means that the request gets a new context, or goes to a callback, before any handler.
	copies   bool
	gate     gate
	draining atomic.Bool
	working  sync.Once
}

// New returns a Guard and starts its background work. Call [Guard.Shutdown]
// before closing the store.
func New(cfg Config) (*Guard, error) {
	g, err := newGuard(cfg)
	if err != nil {
		return nil, fmt.Errorf("onceward: %w", err)
	}
	return g, nil
}

func newGuard(cfg Config) (*Guard, error) {
	cfg, err := cfg.withDefaults()
	if err != nil {
		return nil, err
	}
	s := &shared{
		cfg:         cfg,
		credentials: credentials.NewRules(cfg.Credentials, slices.Concat(cfg.IgnoreCredentials, cfg.KeyHeaders)),
		budget:      budget.New(cfg.MaxBuffered),
		limiter:     newLimiter(cfg.RateLimit),
		copies:      cfg.Identity != nil || cfg.Scope != nil || slices.ContainsFunc(cfg.Hooks, func(h Hooks) bool { return h.Start != nil }),
		gate:        gate{limit: int64(cfg.MaxConcurrent), empty: make(chan struct{}, 1)},
	}
	g, err := s.guard(cfg.over(defaultPolicy))
	if err != nil {
		return nil, err
	}
	settings := engine.Config{
		Store: cfg.Store, Lease: cfg.Lease, MaxWaiters: cfg.MaxConcurrent - cfg.MaxConcurrent/4, Keys: cfg.EncryptionKeys,
		Logger: cfg.Logger, Announce: s.announce, StoreCall: s.storeCallHook(),
	}
	if cfg.Reconciler != nil {
		settings.Reconcile = s.reconcile
	}
	if cfg.Jobs != nil {
		settings.MaxQueued = cfg.Jobs.MaxQueued
		if s.webhooks, err = newWebhooks(cfg.Jobs.Webhooks); err != nil {
			return nil, err
		}
	}
	s.engine = engine.New(settings)
	s.engine.Start()
	s.startDelivering()
	return g, nil
}

// With returns a Guard for routes that need another policy. Zero fields of p
// keep g's values. The two share everything else, including Shutdown.
func (g *Guard) With(p Policy) (*Guard, error) {
	derived, err := g.guard(p.over(g.policy))
	if err != nil {
		return nil, fmt.Errorf("onceward: %w", err)
	}
	return derived, nil
}

func (s *shared) guard(p Policy) (*Guard, error) {
	if err := p.check(&s.cfg); err != nil {
		return nil, err
	}
	ignore, err := fingerprint.ParseIgnore(p.IgnoreFields)
	if err != nil {
		return nil, fmt.Errorf("IgnoreFields: %w", err)
	}
	return &Guard{shared: s, policy: p, terms: p.terms(), ignore: ignore}, nil
}

// Ready returns nil if the Guard can take new operations, and otherwise why not.
func (g *Guard) Ready() error {
	if g.draining.Load() {
		return errors.New("shutting down")
	}
	return g.engine.Ping()
}

// Drain fails [Guard.Ready] and stops taking jobs from the queue, while requests
// are still served. Call it before [net/http.Server.Shutdown], and Shutdown after.
func (g *Guard) Drain() {
	g.draining.Store(true)
	g.engine.Drain()
}

// Shutdown refuses new operations, and waits for the running ones to finish and
// save their results. Those that are still running when ctx ends may become unknown.
func (g *Guard) Shutdown(ctx context.Context) error {
	g.Drain()
	g.engine.Close()
	err := g.gate.close(ctx)
	if engineErr := g.engine.Shutdown(ctx); err != nil || engineErr != nil {
		return fmt.Errorf("onceward: stopped with work unfinished: %w", ctx.Err())
	}
	return nil
}

var errShuttingDown = ErrOverloaded.saying("This server is shutting down. Retry with the same key.")

// gate counts the operations in progress.
type gate struct {
	limit  int64
	inside atomic.Int64
	closed atomic.Bool
	empty  chan struct{}
}

// enter admits an operation, which must then leave.
func (g *gate) enter() error {
	n := g.inside.Add(1)
	switch {
	case g.closed.Load():
		g.leave()
		return errShuttingDown
	case n > g.limit:
		g.leave()
		return ErrOverloaded
	}
	return nil
}

func (g *gate) leave() {
	if g.inside.Add(-1) == 0 && g.closed.Load() {
		signal(g.empty)
	}
}

func (g *gate) close(ctx context.Context) error {
	g.closed.Store(true)
	for g.inside.Load() > 0 {
		select {
		case <-g.empty:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}
