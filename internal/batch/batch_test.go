package batch

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

const trip = 10 * time.Millisecond

// server doubles numbers, a trip away. A number is also its call's size.
type server struct {
	*Lane[int, int]
	close context.CancelFunc

	mu      sync.Mutex
	batches []int // their lengths
}

func serve(t *testing.T, cfg Config[int, int], test func(*testing.T, *server)) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		s := &server{}
		cfg.Send = func(batch []*Call[int, int]) {
			s.mu.Lock()
			s.batches = append(s.batches, len(batch))
			s.mu.Unlock()
			time.Sleep(trip)
			for _, c := range batch {
				c.Out = 2 * c.In
			}
		}
		cfg.SendLone = func(c *Call[int, int]) bool { cfg.Send([]*Call[int, int]{c}); return true }
		var life context.Context
		var workers sync.WaitGroup
		life, s.close = context.WithCancel(t.Context())
		s.Lane = Start(life, &workers, cfg)
		test(t, s)
		s.close()
		workers.Wait()
	})
}

// ask makes calls one after another without waiting for their answers.
func (s *server) ask(ctx context.Context, t *testing.T, want error, numbers ...int) (wait func()) {
	var calls sync.WaitGroup
	for _, n := range numbers {
		calls.Go(func() {
			if got, err := s.Do(ctx, &n, n); !errors.Is(err, want) || err == nil && got != 2*n {
				t.Errorf("%d gave %d and the error %v, want the error %v", n, got, err, want)
			}
		})
		synctest.Wait()
	}
	return calls.Wait
}

func (s *server) wantBatches(t *testing.T, want ...int) {
	t.Helper()
	if !slices.Equal(s.batches, want) {
		t.Errorf("the batches had %v calls, want %v", s.batches, want)
	}
}

func TestALoneCallDoesNotWait(t *testing.T) {
	serve(t, Config[int, int]{Conns: 1, MaxCalls: 8, MaxBytes: 100, Patience: time.Hour}, func(t *testing.T, s *server) {
		start := time.Now()
		if s.ask(t.Context(), t, nil, 1)(); time.Since(start) != trip {
			t.Errorf("it took %v", time.Since(start))
		}
	})
}

func TestBatchesAreCapped(t *testing.T) {
	serve(t, Config[int, int]{Conns: 1, MaxCalls: 4, MaxBytes: 100}, func(t *testing.T, s *server) {
		s.ask(t.Context(), t, nil, 1, 2, 3, 4, 5, 60, 70, 6)()
		s.wantBatches(t, 1, 4, 2, 1)
	})
}

func TestPatienceEnds(t *testing.T) {
	serve(t, Config[int, int]{Conns: 2, MaxCalls: 8, MaxBytes: 100, Patience: time.Millisecond}, func(t *testing.T, s *server) {
		start := time.Now()
		if s.ask(t.Context(), t, nil, 1, 2, 3)(); time.Since(start) != time.Millisecond+trip {
			t.Errorf("it took %v", time.Since(start))
		}
		s.wantBatches(t, 1, 2)
	})
}

func TestACallThatIsGivenUpIsNotSent(t *testing.T) {
	serve(t, Config[int, int]{Conns: 1, MaxCalls: 2, MaxBytes: 100}, func(t *testing.T, s *server) {
		first := s.ask(t.Context(), t, nil, 1)
		ctx, cancel := context.WithTimeout(t.Context(), trip/2)
		defer cancel()
		s.ask(ctx, t, context.DeadlineExceeded, 2, 3, 4, 5, 6, 7, 8)() // more than the queue holds
		s.ask(t.Context(), t, nil, 9)()
		first()
		s.wantBatches(t, 1, 1)
	})
}

func TestClosingLeavesNobodyWaiting(t *testing.T) {
	serve(t, Config[int, int]{Conns: 1, MaxCalls: 1, MaxBytes: 100}, func(t *testing.T, s *server) {
		sent := s.ask(t.Context(), t, nil, 1, 2)
		refused := s.ask(t.Context(), t, ErrClosed, 3, 4, 5, 6, 7, 8)
		s.close()
		sent()
		refused()
		s.ask(t.Context(), t, ErrClosed, 9)()
	})
}
