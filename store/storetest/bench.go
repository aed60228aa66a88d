package storetest

import (
	"math/rand/v2"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/onceward/onceward/store"
)

// Bench measures the two writes that every new operation makes, a claim and a
// result, from 64 goroutines.
func Bench(b *testing.B, st store.Store) {
	b.ReportAllocs()
	b.ResetTimer()
	run := strconv.FormatUint(rand.Uint64(), 36) + "-" // so that one store can be measured again
	var started atomic.Int64
	var wg sync.WaitGroup
	for range 64 {
		wg.Go(func() {
			for n := started.Add(1); n <= int64(b.N); n = started.Add(1) {
				key, at := run+strconv.FormatInt(n, 10), n*641%int64(len(benchData)-620)
				claim := store.Write{DueIn: 15 * time.Second, Record: store.Record{
					ID: store.NewID("", key), Rev: 1, Key: key, State: "running", Meta: benchData[at:][:200], Queue: store.Leases,
				}}
				finish := claim
				finish.Expect, finish.Rev, finish.State, finish.Status = 1, 2, "done", 201
				finish.Queue, finish.TTL, finish.Body = "", 24*time.Hour, benchData[at+200:][:420]
				for _, w := range []store.Write{claim, finish} {
					if got, err := st.Swap(b.Context(), w); err != nil || got.Rev != w.Rev {
						b.Errorf("Swap gave revision %d and error %v, want revision %d", got.Rev, err, w.Rev)
						return
					}
				}
			}
		})
	}
	wg.Wait()
}

var benchData = noise(0, 1<<18)
