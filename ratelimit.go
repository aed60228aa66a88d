package onceward

import (
	"cmp"
	"math"
	"net/http"
	"time"

	"github.com/maypok86/otter/v2"
	"golang.org/x/time/rate"
)

// RateLimit bounds new operations for each caller, in each process. Replays,
// waiting duplicates and job polls spend none of it.
type RateLimit struct {
	// PerSecond is the steady rate. Zero means no limit.
	PerSecond float64
	// Burst is how many may start at once. Default: PerSecond, rounded up.
	Burst int
	// Address tells apart callers that have no identity, credentials or scope.
	// Default: the address of the connection's peer.
	Address func(*http.Request) string
}

// limiter keeps a token bucket for each of the most active callers.
type limiter struct {
	limit   rate.Limit
	burst   int
	buckets *otter.Cache[string, *rate.Limiter]
}

func newLimiter(l RateLimit) *limiter {
	if l.PerSecond == 0 {
		return nil
	}
	const mostCallers = 100_000
	return &limiter{
		limit:   rate.Limit(l.PerSecond),
		burst:   cmp.Or(l.Burst, int(math.Ceil(l.PerSecond))),
		buckets: otter.Must(&otter.Options[string, *rate.Limiter]{MaximumSize: mostCallers}),
	}
}

// spend takes one new operation from an account.
func (l *limiter) spend(account string) error {
	bucket, _ := l.buckets.ComputeIfAbsent(account, func() (*rate.Limiter, bool) { return rate.NewLimiter(l.limit, l.burst), false })
	if bucket.Allow() {
		return nil
	}
	return ErrRateLimited.after(time.Duration((1 - bucket.Tokens()) / float64(l.limit) * float64(time.Second)))
}
