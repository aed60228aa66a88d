package postgres_test

import (
	"context"
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/onceward/onceward/internal/testenv/pgtest"
	"github.com/onceward/onceward/store"
	"github.com/onceward/onceward/store/postgres"
)

// share spreads n operations over some callers.
func share(callers, n int, operation func(i int)) {
	var next atomic.Int64
	var wg sync.WaitGroup
	for range callers {
		wg.Go(func() {
			for i := int(next.Add(1)); i <= n; i = int(next.Add(1)) {
				operation(i - 1)
			}
		})
	}
	wg.Wait()
}

func BenchmarkStore(b *testing.B) {
	s := open(b, pgtest.Database(b), postgres.Config{})
	swap := func(w store.Write, want int64) {
		if got, err := s.Swap(context.Background(), w); err != nil || got.Rev != want {
			b.Errorf("got revision %d, error %v; want revision %d", got.Rev, err, want)
		}
	}
	var keys atomic.Int64
	first := func(int) {
		key := strconv.FormatInt(keys.Add(1), 10)
		swap(claim(key), 1)
		swap(finish(key), 2)
	}
	const replayed = 10_000
	share(64, replayed, first)
	for _, callers := range []int{1, 64} {
		b.Run(fmt.Sprint("first/callers=", callers), func(b *testing.B) { share(callers, b.N, first) })
		b.Run(fmt.Sprint("replay/callers=", callers), func(b *testing.B) {
			share(callers, b.N, func(i int) { swap(claim(strconv.Itoa(i%replayed+1)), 2) })
		})
	}
}
