package engine

import (
	"context"
	"errors"
	"sync"
	"time"

	"golang.org/x/time/rate"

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
	s.complaints.Interval = logInterval
	e.background.Go(s.run)
}

type server struct {
	*Engine
	queue store.Queue
	pool  Pool
	poll  time.Duration
	work  func(*Record) error

	complaints rate.Sometimes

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
	page, err := s.due(s.queue, cap(s.pool))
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

func (e *Engine) due(queue store.Queue, limit int) ([]store.Snapshot, error) {
	page, err := call(e, "due", 0, func(ctx context.Context) ([]store.Snapshot, error) { return e.Store.Due(ctx, queue, limit) })
	if err == nil && queue == store.Jobs {
		e.backlog.sawHead(page)
	}
	return page, err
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
		s.complaints.Do(func() { s.Logger.Error("records are left for later", "queue", string(s.queue), "error", err) })
		err = s.postpone(due, 10*time.Second)
	} else if later, ok := errors.AsType[Later](err); ok {
		err = s.postpone(due, time.Duration(later))
	}
	s.mu.Lock()
	delete(s.active, due.ID)
	s.failed = s.failed || err != nil
	s.mu.Unlock()
	<-s.pool
	s.nudge(s.queue)
}

// Later is what work returns to have a record left alone for so long.
type Later time.Duration

func (l Later) Error() string { return "left for " + time.Duration(l).String() }

// postpone moves a record out of the way of the others, unchanged. It need not
// be one that this process can read.
func (e *Engine) postpone(s *store.Snapshot, d time.Duration) error {
	w := store.Write{Record: s.Record, Expect: s.Rev, KeepBody: true}
	w.Rev, w.DueAt = token(), s.Now.Add(d)
	if s.Queue == store.Jobs {
		w.Queue = store.Retries
	}
	if !s.ExpiresAt.IsZero() {
		w.TTL = remaining(s.ExpiresAt, s.Now)
	}
	_, err := e.write(e.Store, w)
	return err
}
