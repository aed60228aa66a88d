// Package batch lets concurrent calls to a store share round trips.
package batch

import (
	"context"
	"errors"
	"runtime"
	"sync"
	"sync/atomic"
	"time"
)

// ErrClosed is the error of a call that a closed lane did not send.
var ErrClosed = errors.New("the store is closed")

// Call is one caller's part in a batch.
type Call[In, Out any] struct {
	// Ctx is the caller's. Once it ends, nobody reads Out.
	Ctx context.Context
	In  In
	Out Out

	size int
	sent chan error
}

// Config says how a lane's calls travel.
type Config[In, Out any] struct {
	// Send sets each call's Out. It may reorder the batch, and must not keep it.
	Send func(batch []*Call[In, Out])
	// SendLone is Send on the goroutine of a caller that has the lane to itself,
	// so it must heed the call's Ctx. If it reports false, Send gets the call.
	SendLone func(*Call[In, Out]) bool

	// Conns is how many batches may be on their way.
	Conns int
	// A batch ends at MaxCalls, or with the call that takes it to MaxBytes.
	MaxCalls, MaxBytes int
	// Patience is how long a small batch waits for those on their way to return. It
	// suits a server that does much more with one full batch than with two half ones.
	Patience time.Duration
}

// Lane gathers calls into batches. A batch is whatever arrived while earlier
// ones were on their way, so a lone call never waits for company.
type Lane[In, Out any] struct {
	Config[In, Out]
	life context.Context

	calls   sync.Pool
	callers atomic.Int64
	queue   chan *Call[In, Out]
	// slots holds a token for each batch that is on its way.
	slots, freed chan struct{}
	// One worker gathers at a time, so that two do not split a burst between them.
	gathering chan struct{}
}

// Start returns a lane whose workers run until life ends.
func Start[In, Out any](life context.Context, workers *sync.WaitGroup, cfg Config[In, Out]) *Lane[In, Out] {
	l := &Lane[In, Out]{
		Config: cfg, life: life,
		queue: make(chan *Call[In, Out], (cfg.Conns+1)*cfg.MaxCalls),
		slots: make(chan struct{}, cfg.Conns), freed: make(chan struct{}, 1), gathering: make(chan struct{}, 1),
	}
	l.calls.New = func() any { return &Call[In, Out]{sent: make(chan error, 1)} }
	for range cfg.Conns {
		workers.Go(l.work)
	}
	return l
}

// Do has in sent, and fails only if ctx ends or the lane closes.
func (l *Lane[In, Out]) Do(ctx context.Context, in *In, size int) (out Out, err error) {
	c := l.calls.Get().(*Call[In, Out])
	c.Ctx, c.In, c.size = ctx, *in, size
	alone := l.callers.Add(1) == 1
	defer l.callers.Add(-1)
	if !alone || !l.sendLone(c) {
		if err := l.await(c); err != nil {
			return out, err // a worker may still hold c
		}
	}
	out = c.Out
	*c = Call[In, Out]{sent: c.sent}
	l.calls.Put(c)
	return out, nil
}

// sendLone spares a call the waking of a worker, which takes as long as a near server does.
func (l *Lane[In, Out]) sendLone(c *Call[In, Out]) bool {
	if c.Ctx.Err() != nil || l.life.Err() != nil || !offer(l.slots, struct{}{}) {
		return false
	}
	defer l.freeSlot()
	return l.SendLone(c)
}

func (l *Lane[In, Out]) await(c *Call[In, Out]) error {
	if !offer(l.queue, c) {
		select {
		case l.queue <- c:
		case <-c.Ctx.Done():
			return c.Ctx.Err()
		}
	}
	if l.life.Err() != nil {
		l.refuseWaiting()
	}
	select {
	case err := <-c.sent:
		return err
	case <-c.Ctx.Done():
		return c.Ctx.Err()
	}
}

func (l *Lane[In, Out]) work() {
	defer l.refuseWaiting()
	var batch []*Call[In, Out]
	for l.life.Err() == nil {
		if batch = l.gather(batch[:0]); len(batch) == 0 {
			continue
		}
		l.Send(batch)
		l.freeSlot()
		for _, c := range batch {
			c.sent <- nil
		}
		clear(batch)
	}
}

// gather takes a slot, unless it returns no calls.
func (l *Lane[In, Out]) gather(batch []*Call[In, Out]) []*Call[In, Out] {
	l.gathering <- struct{}{}
	defer func() { <-l.gathering }()
	var c *Call[In, Out]
	select {
	case c = <-l.queue:
	case <-l.life.Done():
		return nil
	}
	l.takeSlot()
	if len(l.queue) < l.MaxCalls {
		runtime.Gosched() // callers that are ready to run join in
	}
	for bytes := 0; c != nil; c = l.next() {
		if c.Ctx.Err() != nil {
			continue
		}
		batch = append(batch, c)
		if bytes += c.size; len(batch) == l.MaxCalls || bytes >= l.MaxBytes {
			break
		}
	}
	if len(batch) == 0 {
		l.freeSlot()
	}
	return batch
}

func (l *Lane[In, Out]) next() *Call[In, Out] {
	select {
	case c := <-l.queue:
		return c
	default:
		return nil
	}
}

func (l *Lane[In, Out]) takeSlot() {
	if l.Patience > 0 && len(l.slots) > 0 && len(l.queue) < l.MaxCalls/2 {
		late := time.After(l.Patience)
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

func (l *Lane[In, Out]) freeSlot() {
	<-l.slots
	offer(l.freed, struct{}{})
}

func (l *Lane[In, Out]) refuseWaiting() {
	for c := l.next(); c != nil; c = l.next() {
		c.sent <- ErrClosed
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
