package engine

import (
	"context"
	"time"
)

// waiter is one caller's patience. It costs nothing until the caller first waits.
type waiter struct {
	engine     *Engine
	ctx        context.Context
	limit      time.Duration
	untilDrain bool // a long poll must not hold up a shutdown

	since time.Time
}

// savePatience is how long a duplicate waits for a result that is failing to save.
const savePatience = 2 * time.Second

// await waits for the leader's next news, and reports whether it came in time.
func (w *waiter) await(news <-chan struct{}, seen sighting) (bool, error) {
	switch {
	case seen.record == nil: // the leader's call to the store has its own timeout
		select {
		case <-news:
			return true, nil
		case <-w.ctx.Done():
			return false, w.ctx.Err()
		}
	case seen.err != nil:
		if more, err := w.wait(news, savePatience); more && isClosed(news) || err != nil {
			return more, err
		}
		return false, seen.err
	}
	return w.wait(news, w.limit)
}

// pause waits between two polls of the store: briefly at first, since most
// operations are short, and longer if each poll carries a large body.
func (w *waiter) pause(size int) (bool, error) {
	var waited time.Duration
	if !w.since.IsZero() {
		waited = time.Since(w.since)
	}
	interval := min(max(waited/4, 2*time.Millisecond), 100*time.Millisecond)
	return w.wait(nil, interval+time.Duration(size)*time.Second/(16<<20))
}

// wait waits for news or for d, and reports whether the caller has patience left.
func (w *waiter) wait(news <-chan struct{}, d time.Duration) (bool, error) {
	if w.limit <= 0 {
		return false, nil
	}
	if w.since.IsZero() {
		w.since = time.Now()
		if w.engine.waiters.Add(1) > int64(w.engine.MaxWaiters) {
			return false, ErrWaiters
		}
	}
	left := w.limit - time.Since(w.since)
	if left <= 0 {
		return false, nil
	}
	var drained <-chan struct{}
	if w.untilDrain {
		drained = w.engine.serving.Done()
	}
	select {
	case <-news:
	case <-time.After(min(d, left)):
	case <-drained:
		return false, nil
	case <-w.ctx.Done():
		return false, w.ctx.Err()
	}
	return true, nil
}

func (w *waiter) leave() {
	if !w.since.IsZero() {
		w.engine.waiters.Add(-1)
	}
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
