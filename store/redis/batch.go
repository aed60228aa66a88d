package redis

import (
	"context"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
)

const (
	maxBatch      = 128
	maxBatchBytes = 256 << 10
	// senders is how many batches a shard may have in flight.
	senders = 2
)

// shard is a set of records in one cluster slot, which one script call can reach.
// A single node has one shard.
type shard struct {
	store    *Store
	base     string
	requests chan *request
	// replicas is how many must acknowledge a write.
	replicas atomic.Int32
	// callers counts the small ops under way.
	callers atomic.Int32
	direct  direct
}

// request is an op that waits for its batch.
type request struct {
	op
	out  outcome
	ctx  context.Context
	done chan struct{}
}

var requestPool = sync.Pool{New: func() any { return &request{done: make(chan struct{}, 1)} }}

// batched runs an op together with whichever others are waiting.
func (sh *shard) batched(ctx context.Context, o op) outcome {
	r := requestPool.Get().(*request)
	r.op, r.ctx = o, ctx
	lone := sh.callers.Add(1) == 1
	defer sh.callers.Add(-1)
	if !lone || !sh.sendDirect(r) {
		if err := sh.await(r); err != nil {
			return outcome{err: err} // a sender may still hold r
		}
	}
	out := r.out
	*r = request{done: r.done}
	requestPool.Put(r)
	return out
}

func (sh *shard) await(r *request) error {
	select {
	case sh.requests <- r:
	case <-r.ctx.Done():
		return r.ctx.Err()
	}
	if sh.store.closed.Load() {
		sh.refuseWaiting()
	}
	select {
	case <-r.done:
		return nil
	case <-r.ctx.Done():
		return r.ctx.Err()
	}
}

// serve sends batches until the store closes. It never waits for a batch to
// fill: what arrives during one round trip makes the next.
func (sh *shard) serve(ctx context.Context) {
	var batch []*request
	var first *request
	var limit limit
	for {
		if first == nil {
			select {
			case first = <-sh.requests:
			case <-ctx.Done():
				sh.refuseWaiting()
				return
			}
			if sh.callers.Load() > 1 {
				runtime.Gosched() // lets callers that are ready to run join in
			}
		}
		if batch, first = sh.gather(batch[:0], first); len(batch) == 0 {
			continue
		}
		sh.sendPooled(limit.next(sh.store.timeout), batch, false)
		for _, r := range batch {
			r.done <- struct{}{}
		}
		clear(batch)
	}
}

// gather adds r and those behind it to a batch, and returns the one that did not fit.
func (sh *shard) gather(batch []*request, r *request) ([]*request, *request) {
	for size := 0; r != nil; r = sh.next() {
		if r.ctx.Err() != nil {
			continue
		}
		if size += len(r.value); len(batch) == maxBatch || size > maxBatchBytes || slices.ContainsFunc(batch, r.follows) {
			break
		}
		batch = append(batch, r)
	}
	return batch, r
}

// follows reports whether r could overwrite what the other writes.
func (r *request) follows(other *request) bool {
	return r.expect == other.rev && r.key == other.key && r.kind != kindGet && other.kind != kindGet
}

func (sh *shard) next() *request {
	select {
	case r := <-sh.requests:
		return r
	default:
		return nil
	}
}

func (sh *shard) refuseWaiting() {
	for r := sh.next(); r != nil; r = sh.next() {
		r.out.err = errClosed
		r.done <- struct{}{}
	}
}
