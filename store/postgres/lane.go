package postgres

import (
	"cmp"
	"context"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/onceward/onceward/store"
)

// batchTimeout frees a worker from a silent server when a caller has no deadline.
const batchTimeout = time.Minute

// call is a write on its way through a lane. Its outcome may be read once done
// is closed.
type call struct {
	ctx   context.Context
	write store.Write
	done  chan struct{}
	outcome
}

// lane gathers calls into batches. It has no timer: a batch is whatever arrived
// while the workers were busy.
type lane struct {
	workers, maxCalls, maxBytes int

	queue chan *call
	// One worker gathers at a time, so that two do not split a burst between them.
	gathering sync.Mutex
}

func newLane(workers, maxCalls, maxBytes int) *lane {
	return &lane{workers: workers, maxCalls: maxCalls, maxBytes: maxBytes, queue: make(chan *call, 2*maxCalls)}
}

// do waits for the outcome of w, for ctx to end, or for the store's life to.
func (l *lane) do(ctx, life context.Context, w *store.Write) outcome {
	c := &call{ctx: ctx, write: *w, done: make(chan struct{})}
	queue := l.queue
	select {
	case queue <- c:
		queue = nil
	default:
	}
	for {
		select {
		case queue <- c:
			queue = nil
		case <-c.done:
			return c.outcome
		case <-ctx.Done():
			return outcome{err: failure(ctx.Err())}
		case <-life.Done():
			return outcome{err: errClosed}
		}
	}
}

// sender gives each call its outcome, or fails them all. It leaves out bodies
// that are longer than maxBody.
type sender func(ctx context.Context, batch []*call, maxBody int) error

func (l *lane) work(life context.Context, send sender) {
	for life.Err() == nil {
		if batch := l.gather(life); len(batch) > 0 {
			l.run(life, batch, send)
		}
	}
}

func (l *lane) gather(life context.Context) (batch []*call) {
	l.gathering.Lock()
	defer l.gathering.Unlock()
	var c *call
	select {
	case c = <-l.queue:
	case <-life.Done():
		return nil
	}
	// Let callers that are ready to run join in. Alone, this returns at once.
	runtime.Gosched()
	for bytes := 0; ; {
		if c.ctx.Err() == nil {
			batch = append(batch, c)
			bytes += size(&c.write)
		}
		if len(batch) == l.maxCalls || bytes >= l.maxBytes || len(l.queue) == 0 {
			return batch
		}
		c = <-l.queue
	}
}

// run sends a batch, and gives up on it when every one of its callers has.
func (l *lane) run(life context.Context, batch []*call, send sender) {
	ctx, cancel := context.WithCancelCause(life)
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

	err := send(ctx, batch, l.maxBytes/len(batch))
	for _, c := range batch {
		if err != nil {
			c.outcome = outcome{err: cmp.Or(failure(c.ctx.Err()), err)}
		}
		close(c.done)
	}
}
