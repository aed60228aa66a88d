// Package engine runs each operation at most once: it holds the state machine,
// the leases, the waiting of duplicates and the record format. It knows neither
// HTTP nor any particular store.
package engine

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/onceward/onceward/internal/deadline"
	"github.com/onceward/onceward/store"
)

// Config sets up an [Engine]. The caller has checked it and filled in defaults.
type Config struct {
	Store      store.Store
	Lease      time.Duration
	MaxWaiters int
	MaxQueued  int
	// Keys seal payloads: the first seals, and all open.
	Keys   []SealingKey
	Logger *slog.Logger

	// Reconcile says what became of an unknown operation. It may be nil.
	Reconcile func(context.Context, *Record) (Finding, Payload)
	// Announce durably hands on an event of a job. It must be safe to repeat.
	Announce func(r *Record, event string) error
	// StoreCall is told of every call to the store. It may be nil.
	StoreCall func(method string, took time.Duration, err error)
}

// Engine is one process's view of a store.
type Engine struct {
	Config

	flights   flights
	cache     cache
	health    health
	deadlines deadline.Shared
	backlog   backlog
	closed    atomic.Bool
	waiters   atomic.Int64
	replays   atomic.Int64 // results found in the store since the last claim
	sweptAt   atomic.Int64 // when the sweep last caught up, in Unix nanoseconds
	nudges    map[store.Queue]chan struct{}

	// serving ends when the engine takes no more work, and life when it gives
	// up on the work that it has.
	serving, life context.Context
	drain, kill   context.CancelFunc
	background    sync.WaitGroup
}

// New returns an engine. Its queues are not tended until [Engine.Start].
func New(cfg Config) *Engine {
	e := &Engine{Config: cfg, nudges: map[store.Queue]chan struct{}{}}
	e.life, e.kill = context.WithCancel(context.Background())
	e.serving, e.drain = context.WithCancel(e.life)
	for _, queue := range store.Queues {
		e.nudges[queue] = make(chan struct{}, 1)
	}
	e.deadlines.Timeout = storeTimeout
	e.health.log.Interval = logInterval
	e.sweptAt.Store(time.Now().UnixNano())
	return e
}

// Drain stops taking work from the queues. Claims go on, since a running
// operation may need them for its steps.
func (e *Engine) Drain() { e.drain() }

// Close refuses new operations, even from callers that are waiting already.
func (e *Engine) Close() { e.closed.Store(true) }

// Shutdown waits for the workers and for results that are still being saved.
// If ctx ends first, it abandons them.
func (e *Engine) Shutdown(ctx context.Context) error {
	e.drain()
	defer e.kill()
	if ctx.Err() != nil {
		return ctx.Err()
	}
	idle := make(chan struct{})
	go func() {
		e.background.Wait()
		close(idle)
	}()
	select {
	case <-idle:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// sleep reports whether d passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
