package engine

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/onceward/onceward/store"
)

// Pool bounds how many records are worked on at once. Queues may share one.
type Pool chan struct{}

// NewPool returns a pool of n workers.
func NewPool(n int) Pool { return make(Pool, n) }

// nudge tells this process's server of a queue not to wait for its next poll.
func (e *Engine) nudge(queue store.Queue) {
	select {
	case e.nudges[queue] <- struct{}{}:
	default:
	}
}

// Serve calls work for each record that comes due in a queue, until the engine
// drains. The record is a hint, without its payload. work either moves it on or
// returns an error, after which the queue rests for one poll.
func (e *Engine) Serve(queue store.Queue, pool Pool, poll time.Duration, work func(*Record) error) {
	s := &server{Engine: e, queue: queue, pool: pool, poll: poll, work: work, active: map[store.ID]bool{}}
	e.background.Go(s.run)
}

type server struct {
	*Engine
	queue store.Queue
	pool  Pool
	poll  time.Duration
	work  func(*Record) error

	mu     sync.Mutex
	active map[store.ID]bool
	failed bool
}

func (s *server) run() {
	for s.serving.Err() == nil {
		started, err := s.dispatch()
		s.mu.Lock()
		rest := s.failed || err != nil
		s.failed = false
		s.mu.Unlock()
		if rest {
			sleep(s.serving, s.poll)
		} else if started == 0 {
			select {
			case <-s.nudges[s.queue]:
			case <-time.After(s.poll):
			case <-s.serving.Done():
			}
		}
	}
}

// dispatch starts work on the head of the queue. It waits for one worker only:
// by the time another is free, somebody else may deserve it.
func (s *server) dispatch() (started int, err error) {
	page, err := call(s.Engine, "due", 0, func(ctx context.Context) ([]store.Snapshot, error) {
		return s.Store.Due(ctx, s.queue, cap(s.pool))
	})
	if err == nil && s.queue == store.Jobs {
		s.backlog.sawHead(page)
	}
	for i := range page {
		due := &page[i]
		s.mu.Lock()
		busy := s.active[due.ID]
		s.mu.Unlock()
		if busy {
			continue
		}
		if !s.hire(started == 0) {
			break
		}
		started++
		s.mu.Lock()
		s.active[due.ID] = true
		s.mu.Unlock()
		s.background.Go(func() { s.handle(due) })
	}
	return started, err
}

func (s *server) hire(wait bool) bool {
	if !wait && len(s.pool) == cap(s.pool) {
		return false
	}
	select {
	case s.pool <- struct{}{}:
		return true
	case <-s.serving.Done():
		return false
	}
}

func (s *server) handle(due *store.Snapshot) {
	r, err := decode(due)
	if err == nil {
		err = s.work(r)
	}
	if errors.Is(err, ErrUnreadable) {
		s.Logger.Error("a record is left for later", "queue", string(s.queue), "error", err)
		err = s.postpone(due)
	}
	s.mu.Lock()
	delete(s.active, due.ID)
	s.failed = s.failed || err != nil
	s.mu.Unlock()
	<-s.pool
	s.nudge(s.queue)
}

// postpone moves a record that this process cannot read out of the way of the
// others, unchanged, for a process that can.
func (e *Engine) postpone(s *store.Snapshot) error {
	w := store.Write{Record: s.Record, Expect: s.Rev, KeepBody: true}
	w.Rev, w.DueAt = token(), s.Now.Add(10*time.Second)
	if s.Queue == store.Jobs {
		w.Queue = store.Retries
	}
	if !s.ExpiresAt.IsZero() {
		w.TTL = remaining(s.ExpiresAt, s.Now)
	}
	_, err := e.write(e.Store, w)
	return err
}
