package engine

import (
	"context"
	"sync"
	"time"

	"github.com/onceward/onceward/store"
)

// queued returns the record that hands op to the workers.
func (e *Engine) queued(op *Op) *Record {
	r := op.record()
	r.State, r.Queue, r.content = Queued, store.Webhooks, e.pack(&r, op.Input())
	if op.Kind == Job {
		r.Queue, r.DueAt = store.Jobs, e.backlog.nextTurn(op.Lane)
	}
	return &r
}

// Take starts an attempt on a queued record. It returns nil if another worker was first.
func (e *Engine) Take(due *Record) (*Run, error) {
	if e.health.savesFailing() {
		return nil, errSavesFailing
	}
	start := time.Now()
	r, err := e.get(due.ID, due.Size)
	if err != nil || r.Rev != due.Rev || e.serving.Err() != nil {
		return nil, err
	}
	if err := e.open(r); err != nil {
		return nil, err
	}
	claim, won, err := e.claim(r.started())
	if !won {
		return nil, err
	}
	return e.newRun(claim, nil, start), nil
}

// backlog orders jobs fairly and bounds their number.
//
// A new job's DueAt is not a time but a turn, long past: one after its lane's
// previous job, or one after the head of the queue if the lane has none
// waiting. A newcomer therefore waits for one job of each lane, however long
// the lanes are.
type backlog struct {
	mu    sync.Mutex
	head  int64
	lanes map[string]int64 // the last turn of each lane with jobs waiting

	counting  sync.Mutex
	countedAt time.Time
	length    int // at the last count, plus the jobs added here since
}

const (
	firstTurn = 2 * 365 * 24 * 3600 * 1000 // in Unix milliseconds
	maxLanes  = 1 << 16
	countAge  = 250 * time.Millisecond
)

func (b *backlog) nextTurn(lane string) time.Time {
	b.mu.Lock()
	defer b.mu.Unlock()
	return time.UnixMilli(firstTurn + max(b.head, b.lanes[lane]) + 1)
}

// join counts a job that has been queued. A retry of one never gets here.
func (b *backlog) join(lane string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.lanes == nil || len(b.lanes) >= maxLanes { // forgetting costs each lane one unfair turn
		b.lanes = map[string]int64{}
	}
	b.lanes[lane] = max(b.head, b.lanes[lane]) + 1
	b.length++
}

func (b *backlog) sawHead(page []store.Snapshot) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(page) == 0 {
		b.lanes = nil
	} else {
		b.head = page[0].DueAt.UnixMilli() - firstTurn
	}
}

// roomFor reports whether the queue takes a job from a lane. Its last tenth is
// kept for lanes that have next to nothing waiting.
func (e *Engine) roomFor(lane string) error {
	if err := e.recount(); err != nil {
		return err
	}
	b := &e.backlog
	b.mu.Lock()
	defer b.mu.Unlock()
	limit := e.MaxQueued
	if b.lanes[lane]-b.head > int64(e.MaxQueued/100) {
		limit -= e.MaxQueued / 10
	}
	if b.length >= limit {
		return ErrQueueFull
	}
	return nil
}

// recount refreshes the queue's length and head, unless they are recent or being refreshed.
func (e *Engine) recount() error {
	b := &e.backlog
	if !b.counting.TryLock() {
		return nil
	}
	defer b.counting.Unlock()
	if time.Since(b.countedAt) < countAge {
		return nil
	}
	n, err := e.Count(store.Jobs, store.Retries)
	if err == nil {
		_, err = e.due(store.Jobs, 1) // a process without workers would never see the head move
	}
	if err != nil {
		return err
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.length, b.countedAt = n, time.Now()
	return nil
}

// Count returns the total length of some queues.
func (e *Engine) Count(queues ...store.Queue) (total int, err error) {
	for _, queue := range queues {
		n, err := call(e, "count", 0, func(ctx context.Context) (int, error) { return e.Store.Count(ctx, queue) })
		if err != nil {
			return 0, err
		}
		total += n
	}
	return total, nil
}
