package engine

import (
	"context"
	"errors"
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"github.com/onceward/onceward/internal/fingerprint"
	"github.com/onceward/onceward/internal/testenv/flaky"
	"github.com/onceward/onceward/store"
	"github.com/onceward/onceward/store/memory"
)

const lease = 15 * time.Second

var usual = Terms{Timeout: 55 * time.Second, Grace: 30 * time.Second, TTL: 10 * time.Minute, UnknownTTL: time.Hour}

// replica is an engine with a link of its own to a shared store.
type replica struct {
	*Engine
	t    *testing.T
	link *flaky.Store
}

func newReplica(t *testing.T, shared store.Store, adjust ...func(*Config)) *replica {
	link := flaky.New(shared)
	cfg := Config{
		Store: link, Lease: lease, MaxWaiters: 10_000, MaxQueued: 1000, Logger: slog.New(slog.DiscardHandler),
		Reconcile: func(context.Context, *Record) (Finding, Payload) { return CannotTell, Payload{} },
	}
	for _, f := range adjust {
		f(&cfg)
	}
	e := New(cfg)
	e.Start()
	t.Cleanup(func() {
		e.kill()
		_ = e.Shutdown(context.Background())
	})
	return &replica{e, t, link}
}

// pair runs a test on fake time, with two replicas on one store.
func pair(t *testing.T, test func(t *testing.T, a, b *replica), adjust ...func(*Config)) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		shared := memory.New()
		test(t, newReplica(t, shared, adjust...), newReplica(t, shared, adjust...))
	})
}

func newOp(key string, adjust ...func(*Op)) *Op {
	id := store.NewID("", key)
	op := &Op{
		ID: id, Key: key, Label: "POST /orders", Terms: usual, Wait: 25 * time.Second,
		Caller:  Caller{NewCredential(id, "authorization", "Bearer one")},
		Request: fingerprint.Request{Method: "POST", Path: "/orders", Body: []byte("order")},
	}
	for _, f := range adjust {
		f(op)
	}
	return op
}

func recovering(r Recovery) func(*Op) { return func(op *Op) { op.Terms.Recovery = r } }

func impatient(op *Op) { op.Wait = 0 }

func result(body string) Payload {
	return Payload{Status: 201, Head: []byte("head"), Body: []byte(body)}
}

// claims requires that op gets to run.
func (r *replica) claims(op *Op) *Run {
	r.t.Helper()
	found, err := r.Begin(r.t.Context(), op)
	if err != nil || found.Run == nil {
		r.t.Fatalf("%s was not claimed: %+v, %v", op.Key, found.Record, err)
	}
	return found.Run
}

// finds requires that op does not get to run, and meets a record in this state.
func (r *replica) finds(op *Op, state State) *Record {
	r.t.Helper()
	found, err := r.Begin(r.t.Context(), op)
	if err != nil || found.Run != nil || found.Record.State != state {
		r.t.Fatalf("%s: want a record that is %s; got %+v, run %t, %v", op.Key, state, found.Record, found.Run != nil, err)
	}
	return found.Record
}

// replays asks twice, which leaves the result in the cache.
func (r *replica) replays(op *Op, body string) {
	r.t.Helper()
	for range 2 {
		if got := r.finds(op, Done); string(got.Body) != body || string(got.Head) != "head" {
			r.t.Fatalf("%s replayed %q and %q, want %q", op.Key, got.Head, got.Body, body)
		}
	}
}

func (r *replica) refuses(op *Op, want error) {
	r.t.Helper()
	_, err := r.Begin(r.t.Context(), op)
	wantErr(r.t, err, want)
}

func wantErr(t *testing.T, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Fatalf("got the error %v, want %v", got, want)
	}
}
