package redis

import (
	"context"
	"runtime"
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
	select {
	case sh.requests <- r:
	case <-ctx.Done():
		return outcome{err: ctx.Err()}
	}
	if sh.store.closed.Load() {
		sh.refuseWaiting()
	}
	select {
	case <-r.done:
	case <-ctx.Done():
		return outcome{err: ctx.Err()} // a sender still holds r
	}
	out := r.out
	*r = request{done: r.done}
	requestPool.Put(r)
	return out
}

// serve sends batches until ctx ends. It never waits for a batch to fill: what
// arrives during one round trip makes the next.
func (sh *shard) serve(ctx context.Context) {
	batch := make([]*request, 0, maxBatch)
	for busy := false; ; {
		var first *request
		select {
		case first = <-sh.requests:
		case <-ctx.Done():
			sh.refuseWaiting()
			return
		}
		if busy {
			runtime.Gosched() // the callers that were just answered are about to be back
		}
		batch = batch[:0]
		for r, size := first, 0; r != nil; r = sh.next() {
			if r.ctx.Err() != nil {
				continue
			}
			batch, size = append(batch, r), size+len(r.value)
			if len(batch) == maxBatch || size >= maxBatchBytes {
				break
			}
		}
		if len(batch) > 0 {
			deadline, cancel := context.WithTimeout(context.Background(), sh.store.timeout)
			sh.send(deadline, batch, false)
			cancel()
		}
		busy = len(batch) > 1
		for _, r := range batch {
			r.done <- struct{}{}
		}
		clear(batch)
	}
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
