// Package replicas_test runs several proxies on one store.
package replicas_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/onceward/onceward/internal/testenv"
	"github.com/onceward/onceward/internal/testenv/pgtest"
	"github.com/onceward/onceward/internal/testenv/proxytest"
	"github.com/onceward/onceward/internal/testenv/redistest"
	"github.com/onceward/onceward/store"
	"github.com/onceward/onceward/test/replicas/rig"
)

func TestMain(m *testing.M) { proxytest.Main(m) }

var redisCluster = proxytest.Store{Name: "redis-cluster", Shared: true, URL: func(t testing.TB) string {
	return redistest.StartCluster(t, redistest.Options{}).URL()
}}

func TestDuplicatesAcrossReplicasRunOnce(t *testing.T) {
	t.Parallel()
	rig.OnEach(t, append(slices.Clip(rig.Shared), redisCluster), func(t *testing.T, storeURL string) {
		const copies = 10
		keys := rig.Size(200, 1000)
		upstream := rig.NewUpstream(t, nil)
		replicas := rig.Replicas(t, 3, "--upstream", upstream.URL, "--store", storeURL)
		rig.Must(t, rig.Each(keys, 16, func(k int) error {
			answers := make([]rig.Answer, copies)
			err := rig.Each(copies, copies, func(i int) error {
				to := rand.New(rand.NewPCG(uint64(k), uint64(i))).IntN(len(replicas))
				answers[i] = rig.Post(replicas[to].URL, fmt.Sprint("key-", k))
				return answers[i].Is(http.StatusCreated)
			})
			if err != nil {
				return err
			}
			return oneFirstAndItsReplays(answers)
		}))
		upstream.RanOnceEach(t, keys)
	})
}

func oneFirstAndItsReplays(answers []rig.Answer) error {
	first := slices.IndexFunc(answers, func(a rig.Answer) bool { return !a.Replayed() })
	if first < 0 {
		return fmt.Errorf("every answer is a replay: %v", answers)
	}
	for i, a := range answers {
		if err := a.Repeats(answers[first]); err != nil && i != first {
			return err
		}
	}
	return nil
}

func TestWaitersOnAnotherReplicaShareOnePoll(t *testing.T) {
	t.Parallel()
	rig.OnEach(t, rig.Shared, func(t *testing.T, storeURL string) {
		const key, waiters = "awaited", 1000
		gate := make(rig.Gate)
		upstream := rig.NewUpstream(t, gate.Hold)
		link := rig.NewLink(t, storeURL)
		owner := proxytest.Start(t, "--upstream", upstream.URL, "--store", storeURL, "--timeout", "5m")
		other := proxytest.Start(t, "--upstream", upstream.URL, "--store", link.URL, "--wait", "5m")

		answers := make([]rig.Answer, 1+waiters)
		first := rig.Background(t, func() error {
			answers[waiters] = rig.Post(owner.URL, key)
			return answers[waiters].Is(http.StatusCreated)
		})
		testenv.Await(t, "the first request to run", func() bool { return upstream.Total() == 1 })
		start, stop := time.Now(), link.Record()
		rest := rig.Background(t, func() error {
			return rig.Each(waiters, waiters, func(i int) error {
				answers[i] = rig.Post(other.URL, key)
				return answers[i].Err
			})
		})
		testenv.Await(t, "the duplicates to wait", func() bool { return rig.Metric(t, other.AdminURL, "onceward_waiting_duplicates") == waiters })
		time.Sleep(500 * time.Millisecond) // time in which to poll
		gate.Open()
		first()
		rest()
		sent, took := stop(), time.Since(start)
		rig.Must(t, oneFirstAndItsReplays(answers))
		upstream.RanOnceEach(t, 1)

		// Counting the record's ID, and not statements, sees through batching.
		id := store.NewID("", key)
		polls := bytes.Count(sent, id[:]) + bytes.Count(sent, []byte(id.String()))
		t.Logf("%d waiters asked the store %d times in %v", waiters, polls, took.Round(time.Millisecond))
		if most := 40 + int(10*took.Seconds()); polls == 0 || polls > most {
			t.Errorf("%d polls, want 1 to %d", polls, most)
		}
	})
}

// A failingStore starts a store, and returns its URL and how to take it away.
type failingStore func(t *testing.T) (url string, fail func() (mend func()))

func killed(servers ...*redistest.Server) func() func() {
	return func() func() {
		for _, s := range servers {
			s.Kill()
		}
		return func() {
			for _, s := range servers {
				s.Start()
			}
		}
	}
}

func TestStoreOutage(t *testing.T) {
	t.Parallel()
	outages := map[string]failingStore{
		"postgres crashes": func(t *testing.T) (string, func() func()) {
			s := pgtest.New(t)
			return s.URL(), func() func() {
				s.Crash()
				return func() { s.Start(t) }
			}
		},
		"redis crashes": func(t *testing.T) (string, func() func()) {
			s := redistest.Start(t, redistest.Options{})
			return s.URL(), killed(s)
		},
		"redis-cluster crashes": func(t *testing.T) (string, func() func()) {
			c := redistest.StartCluster(t, redistest.Options{})
			return c.URL(), killed(c.Nodes...)
		},
	}
	for _, s := range rig.Shared {
		outages[s.Name+" goes silent"] = func(t *testing.T) (string, func() func()) {
			link := rig.NewLink(t, s.URL(t))
			return link.URL, link.Stall
		}
	}
	var running sync.WaitGroup
	for name, start := range outages {
		running.Go(func() { t.Run(name, func(t *testing.T) { testOutage(t, start) }) })
	}
	running.Wait()
}

func testOutage(t *testing.T, start failingStore) {
	storeURL, fail := start(t)
	gate := make(rig.Gate)
	upstream := rig.NewUpstream(t, func(r *http.Request) string {
		if r.Header.Get("Idempotency-Key") == "across" {
			return gate.Hold(r)
		}
		return ""
	})
	replicas := rig.Replicas(t, 2, "--upstream", upstream.URL, "--store", storeURL)
	a, b := replicas[0], replicas[1]
	before := rig.Post(a.URL, "before")
	rig.Must(t, before.Is(http.StatusCreated))
	across := rig.Background(t, func() error { return rig.Post(a.URL, "across").Sheds("store_unavailable") })
	testenv.Await(t, "a request to be running", func() bool { return upstream.Total() == 2 })

	mend := fail()
	gate.Open()
	during := []func() error{
		func() error { return rig.Post(a.URL, "during").Sheds("store_unavailable") },
		func() error { return rig.Post(b.URL, "during").Sheds("store_unavailable") },
		func() error { return rig.Post(b.URL, "before").Sheds("store_unavailable") },
		func() error { return rig.Get(a.AdminURL + "/readyz").Is(http.StatusServiceUnavailable) },
		func() error { return rig.Get(a.AdminURL + "/healthz").Is(http.StatusOK) },
	}
	rig.Must(t, rig.Each(len(during), len(during), func(i int) error { return during[i]() }))
	across()
	upstream.RanOnceEach(t, 2)

	mend()
	retry := func(p *proxytest.Proxy, key string) rig.Answer {
		return rig.Retry(func() rig.Answer { return rig.Post(p.URL, key) })
	}
	rig.Must(t, retry(b, "before").Repeats(before))
	for _, key := range []string{"across", "during"} {
		first := retry(a, key)
		rig.Must(t, first.Is(http.StatusCreated))
		rig.Must(t, retry(b, key).Repeats(first))
	}
	upstream.RanOnceEach(t, 3)
	testenv.Await(t, "readiness", func() bool { return rig.Get(a.AdminURL+"/readyz").Status == http.StatusOK })
}
