package batch

import (
	"context"
	"errors"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// Calls are recycled, and a worker may still hold one whose caller has left.
func TestCallersThatGiveUpLeaveNoAnswerForOthers(t *testing.T) {
	serve(t, Config[int, int]{Conns: 3, MaxCalls: 4, MaxBytes: 100, Patience: trip / 3}, func(t *testing.T, s *server) {
		const callers, each = 24, 100
		var all sync.WaitGroup
		for caller := range callers {
			all.Go(func() {
				for i := range each {
					n := caller*each + i
					ctx, cancel := context.WithTimeout(t.Context(), time.Duration(1+n%9)*trip/2)
					got, err := s.Do(ctx, &n, 1)
					cancel()
					if err == nil && got != 2*n || err != nil && !errors.Is(err, context.DeadlineExceeded) {
						t.Errorf("%d gave %d and the error %v", n, got, err)
					}
				}
			})
		}
		all.Wait()
		time.Sleep(10 * trip)
		synctest.Wait()
		if slots, queued := len(s.slots), len(s.queue); slots != 0 || queued != 0 {
			t.Errorf("the idle lane holds %d slots and %d calls", slots, queued)
		}
	})
}
