package redis

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/onceward/onceward/internal/batch"
)

const (
	// Redis gains little from a larger batch, and could not answer a part of it early.
	maxBatch      = 32
	maxBatchBytes = 256 << 10
	// senders is how many batches may be on their way, so that a call need not
	// wait out another's trip to a distant server. Shards share them, with two at least.
	senders = 16
)

// shard is a set of records in one cluster slot, which one script call can reach.
// A single node has one shard.
type shard struct {
	store *Store
	base  string
	lane  *batch.Lane[op, outcome]
	// replicas is how many must acknowledge a write.
	replicas atomic.Int32
	direct   direct
}

type request = batch.Call[op, outcome]

func (sh *shard) start(life context.Context, workers *sync.WaitGroup) {
	sh.lane = batch.Start(life, workers, batch.Config[op, outcome]{
		Send: sh.send, SendLone: sh.sendDirect, Conns: max(2, senders/len(sh.store.shards)), MaxCalls: maxBatch, MaxBytes: maxBatchBytes,
	})
}

func (sh *shard) send(requests []*request) {
	for len(requests) > 0 {
		n := together(requests)
		sh.sendPooled(sh.store.deadlines.Next(), requests[:n], false)
		requests = requests[n:]
	}
}

// together returns how many requests can go in one run of the script, which
// must not write a record twice.
func together(requests []*request) int {
	for i, r := range requests {
		if slices.ContainsFunc(requests[:i], func(earlier *request) bool { return r.In.follows(&earlier.In) }) {
			return i
		}
	}
	return len(requests)
}

// follows reports whether o could overwrite what the other writes.
func (o *op) follows(other *op) bool {
	return o.expect == other.rev && o.key == other.key && o.kind != kindGet && other.kind != kindGet
}
