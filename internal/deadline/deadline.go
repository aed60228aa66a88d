// Package deadline lets calls that start at about the same time share one context
// and its timer, which would otherwise cost as much as a call to a local store.
package deadline

import (
	"context"
	"sync/atomic"
	"time"
)

// Slack is the most by which a call's time falls short of the timeout.
const Slack = 20 * time.Millisecond

// Shared hands out contexts. It is safe for concurrent use.
type Shared struct {
	Timeout time.Duration
	current atomic.Pointer[issued]
}

type issued struct {
	ctx    context.Context
	cancel context.CancelFunc // unused: its time runs out instead
	at     time.Time
}

// Next returns a context that ends when Timeout has passed.
func (s *Shared) Next() context.Context {
	current := s.current.Load()
	if current == nil || time.Since(current.at) > min(Slack, s.Timeout/16) {
		current = &issued{at: time.Now()}
		current.ctx, current.cancel = context.WithTimeout(context.Background(), s.Timeout)
		s.current.Store(current)
	}
	return current.ctx
}
