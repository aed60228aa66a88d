package postgres

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/onceward/onceward/store"
)

const (
	// batchTimeout frees a worker from a silent server when a caller has no deadline.
	batchTimeout = time.Minute
	overlapAfter = time.Millisecond
)

// call is a write on its way through a lane. Its outcome may be read once done
// is closed.
type call struct {
	ctx   context.Context
	write store.Write
	done  chan struct{}
	outcome
}

// sender gives each call its outcome, or fails them all. It leaves out bodies
// that are longer than maxBody.
type sender func(ctx context.Context, batch []*call, maxBody int) error

// lane gathers calls into batches. A batch is whatever arrived while earlier
// ones were on their way, so a lone call never waits for company.
type lane struct {
	life               context.Context
	send               sender
	maxCalls, maxBytes int

	callers atomic.Int64
	queue   chan *call
	// slots holds a token for each batch that is on its way.
	slots, freed chan struct{}
	// One worker gathers at a time, so that two do not split a burst between them.
	gathering sync.Mutex
}

// do waits for the outcome of w, for ctx to end, or for the store to close.
func (l *lane) do(ctx context.Context, w *store.Write) outcome {
	c := &call{ctx: ctx, write: *w, done: make(chan struct{})}
	alone := l.callers.Add(1) == 1
	defer l.callers.Add(-1)
	if alone && ctx.Err() == nil && l.life.Err() == nil && offer(l.slots, struct{}{}) {
		// Waking a worker would only add to the wait.
		l.run([]*call{c})
		return c.outcome
	}
	queue := l.queue
	if offer(queue, c) {
		queue = nil
	}
	for {
		select {
		case queue <- c:
			queue = nil
		case <-c.done:
			return c.outcome
		case <-ctx.Done():
			return outcome{err: failure(ctx.Err())}
		case <-l.life.Done():
			return outcome{err: errClosed}
		}
	}
}

// offer sends v if that takes no waiting.
func offer[T any](ch chan<- T, v T) bool {
	select {
	case ch <- v:
		return true
	default:
		return false
	}
}

// work sends batches until the store closes. A lane needs a worker for each slot.
func (l *lane) work() {
	for l.life.Err() == nil {
		if batch := l.gather(); len(batch) > 0 {
			l.run(batch)
		}
	}
}

// gather takes a slot, unless it returns no calls.
func (l *lane) gather() (batch []*call) {
	l.gathering.Lock()
	defer l.gathering.Unlock()
	var c *call
	select {
	case c = <-l.queue:
	case <-l.life.Done():
		return nil
	}
	l.takeSlot()
	for bytes := 0; ; {
		if c.ctx.Err() == nil {
			batch = append(batch, c)
			bytes += size(&c.write)
		}
		if len(batch) == l.maxCalls || bytes >= l.maxBytes || len(l.queue) == 0 {
			break
		}
		c = <-l.queue
	}
	if len(batch) == 0 {
		l.freeSlot()
	}
	return batch
}

// takeSlot gives a batch that is on its way a moment to return, unless there is
// plenty to send. A near server does more with one full batch than with two half
// ones, and a far or stalled one still gets both.
func (l *lane) takeSlot() {
	if len(l.slots) > 0 && len(l.queue) < l.maxCalls/2 {
		late := time.After(overlapAfter)
		for waiting := true; waiting && len(l.slots) > 0; {
			select {
			case <-l.freed:
			case <-late:
				waiting = false
			}
		}
	}
	l.slots <- struct{}{}
}

func (l *lane) freeSlot() {
	<-l.slots
	offer(l.freed, struct{}{})
}

// run sends a batch and frees its slot. It gives up when all of the callers have.
func (l *lane) run(batch []*call) {
	defer l.freeSlot()
	ctx, cancel := context.WithCancelCause(l.life)
	defer cancel(nil)
	defer time.AfterFunc(batchTimeout, func() { cancel(context.DeadlineExceeded) }).Stop()
	first := batch[0].ctx
	// The sender may reorder the batch.
	others := slices.Clone(batch[1:])
	defer context.AfterFunc(first, func() {
		for _, c := range others {
			select {
			case <-c.ctx.Done():
			case <-ctx.Done():
			}
		}
		cancel(first.Err())
	})()

	err := l.send(ctx, batch, l.maxBytes/len(batch))
	for _, c := range batch {
		if err != nil {
			c.outcome = outcome{err: cmp.Or(failure(c.ctx.Err()), err)}
		}
		close(c.done)
	}
}
