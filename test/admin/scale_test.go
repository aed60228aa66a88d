package admin_test

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/cenkalti/backoff/v5"
	"golang.org/x/sync/errgroup"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/adminhttp"
	"github.com/onceward/onceward/internal/testenv"
	"github.com/onceward/onceward/internal/testenv/proxytest"
	"github.com/onceward/onceward/store"
	"github.com/onceward/onceward/store/embedded"
	"github.com/onceward/onceward/store/memory"
	"github.com/onceward/onceward/store/postgres"
	"github.com/onceward/onceward/store/redis"
)

var quiet = slog.New(slog.DiscardHandler)

// BenchmarkFullStore times an operator's questions, over HTTP, on a store of
// 20,000 records, or of 1,000,000 with ONCEWARD_TEST_FULL=1. One in 200 is unknown.
func BenchmarkFullStore(b *testing.B) {
	records := 20_000
	if testenv.Full() {
		records = 1_000_000
	}
	for _, kind := range append([]proxytest.Store{{Name: "memory"}}, proxytest.Stores...) {
		b.Run(kind.Name, func(b *testing.B) {
			st := open(b, kind)
			fill(b, st, records)
			fmt.Printf("filled %s with %d records\n", kind.Name, records)

			cfg := onceward.Config{Store: st, Logger: quiet}
			admin, err := adminhttp.New(adminhttp.Config{Tokens: []string{token}}, &cfg)
			must(b, err)
			g, err := onceward.New(cfg)
			must(b, err)
			defer g.Shutdown(context.Background()) //nolint:errcheck // nothing runs
			listener := httptest.NewServer(admin.Handler(g))
			defer listener.Close()
			api := adminhttp.Client{URL: listener.URL, Token: token}

			measure(b, "key", func() (bool, error) {
				page, err := api.List(b.Context(), adminhttp.Query{Find: keyNumber(realEvery * rand.N(records/realEvery))})
				if err != nil || len(page.Records) != 1 {
					return false, err
				}
				r, err := api.Record(b.Context(), page.Records[0].ID)
				return r.Unreadable == "", err
			})
			measure(b, "unknowns", func() (bool, error) {
				page, err := api.List(b.Context(), adminhttp.Query{Filter: onceward.Filter{State: onceward.StateUnknown}})
				return len(page.Records) == 50, err
			})
			measure(b, "gauges", func() (bool, error) {
				stats, err := g.Stats()
				return stats.Unknown == records/unknownEvery, err
			})
		})
	}
}

func measure(b *testing.B, name string, ask func() (right bool, err error)) {
	b.Run(name, func(b *testing.B) {
		var slowest time.Duration
		for b.Loop() {
			start := time.Now()
			if right, err := ask(); !right || err != nil {
				b.Fatalf("a wrong answer; error: %v", err)
			}
			slowest = max(slowest, time.Since(start))
		}
		b.ReportMetric(slowest.Seconds()*1000, "slowest-ms")
	})
}

func open(b *testing.B, kind proxytest.Store) store.Store {
	var st interface {
		store.Store
		io.Closer
	}
	var err error
	switch kind.Name {
	case "memory":
		return memory.New()
	case "embedded":
		st, err = embedded.Open(b.TempDir(), quiet)
	case "postgres":
		st, err = postgres.Open(b.Context(), kind.URL(b), postgres.Config{})
	case "redis":
		st, err = redis.Open(b.Context(), kind.URL(b), redis.Config{})
	}
	must(b, err)
	b.Cleanup(func() { st.Close() })
	return st
}

const realEvery, unknownEvery = 100, 200

func keyNumber(i int) string { return fmt.Sprintf("%08d-7425-40de-944b-e07fc1f90ae7", i) }

// fill sends a request for each record that will be read. The rest are copies of
// the first result: as heavy for the store, and half the writes to make.
func fill(b *testing.B, st store.Store, records int) {
	g, err := onceward.New(onceward.Config{Store: st, Logger: quiet})
	must(b, err)
	request := func(i int) error {
		status := http.StatusCreated
		if i%unknownEvery == realEvery {
			status = http.StatusGatewayTimeout
		}
		req, res := httptest.NewRequest(http.MethodPost, "/orders", nil), httptest.NewRecorder()
		req.Header.Set("Idempotency-Key", keyNumber(i))
		g.Middleware(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(status)
			_, _ = io.WriteString(w, strings.Repeat("an order, ", 42))
		})).ServeHTTP(res, req)
		if res.Code != status {
			return fmt.Errorf("request %d got %s", i, res.Body)
		}
		return nil
	}
	each(b, records/realEvery, func(i int) error { return request(i * realEvery) })
	must(b, g.Shutdown(b.Context()))

	first, err := st.Get(b.Context(), store.NewID("", keyNumber(0)))
	must(b, err)
	each(b, records, func(i int) (err error) {
		if i%realEvery != 0 {
			w := store.Write{Record: first.Record, TTL: 24 * time.Hour}
			w.Key, w.ID = keyNumber(i), store.NewID("", keyNumber(i))
			_, err = backoff.Retry(b.Context(), func() (store.Snapshot, error) { return st.Swap(b.Context(), w) }, backoff.WithMaxTries(5))
		}
		return err
	})
}

func each(b *testing.B, n int, do func(int) error) {
	const writers = 500
	var group errgroup.Group
	for first := range writers {
		group.Go(func() (err error) {
			for i := first; i < n && err == nil; i += writers {
				err = do(i)
			}
			return err
		})
	}
	must(b, group.Wait())
}
