package onceward_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/testenv/flaky"
	"github.com/onceward/onceward/store"
	"github.com/onceward/onceward/store/memory"
)

// jobServer is an application with one guarded route.
type jobServer struct {
	*http.ServeMux
	*onceward.Guard
}

func newJobServer(t *testing.T, cfg onceward.Config, route http.HandlerFunc) jobServer {
	if cfg.Jobs == nil {
		cfg.Jobs = &onceward.Jobs{}
	}
	s := jobServer{http.NewServeMux(), newGuard(t, cfg)}
	s.Handle("POST /orders/{id}", s.Middleware(route))
	s.Handle("/_onceward/", s.Guard.Handler())
	return s
}

func (s jobServer) working() jobServer {
	s.Work(s)
	return s
}

// queue submits a job and returns its URL.
func queue(t *testing.T, h http.Handler, key string, headers ...string) string {
	t.Helper()
	return post(t, h, key, append(headers, "Prefer", "respond-async")...).is(202, "").Header().Get("Location")
}

func echo(runs *atomic.Int64, takes time.Duration) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		time.Sleep(takes)
		body, _ := io.ReadAll(r.Body)
		w.Header().Set("Location", "/orders/7")
		w.WriteHeader(http.StatusCreated)
		fmt.Fprintf(w, "run %d: %s, %s, %s, %s", runs.Add(1), r.PathValue("id"), r.URL.RawQuery, r.Header.Get("Authorization"), body)
	}
}

const echoed = "run 1: 7, rush=1, Bearer one, the request"

func TestJobFromStartToResult(t *testing.T) {
	bubble(t, func(t *testing.T) {
		var runs atomic.Int64
		cfg := onceward.Config{Store: memory.New()}
		front := newJobServer(t, cfg, nil)
		accepted := post(t, front, "k", "Prefer", "respond-async").is(202, `"state":"queued"`).
			has("Preference-Applied", "respond-async").has("Retry-After", "1")
		id := accepted.member("id")
		job := "/_onceward/jobs/" + id
		accepted.has("Location", job)
		post(t, front, "k").is(202, id).has("Preference-Applied", "")
		send(t, front, "GET", job+"/result").is(409, "in_progress")

		newJobServer(t, cfg, echo(&runs, 2*time.Minute)).working() // longer than a request may take
		send(t, front, "GET", job, "Prefer", "wait=60").is(200, `"state":"running"`)
		time.Sleep(30 * time.Second)
		send(t, front, "GET", job, "Prefer", "wait=60").is(200, `"state":"done"`)
		send(t, front, "GET", job+"/result").is(201, echoed).has("Location", "/orders/7")
		send(t, front, "GET", "/_onceward/keys/k").is(200, `"status":201`)
		equal(t, "the retry's job", queue(t, front, "k"), job)
		post(t, front, "k").is(201, echoed).has("Onceward-Job", id).has("Idempotent-Replayed", "true")
	})
}

func TestJobThatEndsInTimeGivesThePlainAnswer(t *testing.T) {
	bubble(t, func(t *testing.T) {
		var runs atomic.Int64
		s := newJobServer(t, onceward.Config{}, echo(&runs, 3*time.Second)).working()
		post(t, s, "quick", "Prefer", "respond-async, wait=5").is(201, echoed).has("Idempotent-Replayed", "")
		post(t, s, "slow", "Prefer", "wait=2, Respond-Async").is(202, `"state":"running"`)
	})
}

func TestJobIsItsCallersAlone(t *testing.T) {
	bubble(t, func(t *testing.T) {
		var runs atomic.Int64
		s := newJobServer(t, onceward.Config{ScopeHeader: "Shop"}, echo(&runs, 0))
		job := queue(t, s, "k", "Shop", "a")
		check := func() {
			start := time.Now()
			for _, path := range []string{job, job + "/result", "/_onceward/keys/k"} {
				send(t, s, "GET", path, "Prefer", "wait=9", "Shop", "b").is(404, "not_found")
				send(t, s, "GET", path, "Prefer", "wait=9", "Shop", "a", "Authorization", "Bearer two").is(404, "not_found")
			}
			// The key alone does not give the id.
			send(t, s, "GET", job[:len(job)-17]+"/result", "Shop", "a").is(404, "not_found")
			equal(t, "the time that strangers waited", time.Since(start), 0)
		}
		check()
		send(t, s.working(), "GET", job+"/result", "Prefer", "wait=9", "Shop", "a").is(201, echoed)
		check()
	})
}

func TestJobIsDurableBefore202(t *testing.T) {
	bubble(t, func(t *testing.T) {
		var runs atomic.Int64
		link := flaky.New(memory.New())
		s := newJobServer(t, onceward.Config{Store: link}, echo(&runs, 0)).working()
		for _, fault := range []flaky.Fault{flaky.LoseRequest, flaky.LoseReply} {
			link.Break(flaky.Writing("queued", fault))
			post(t, s, "k", "Prefer", "respond-async").is(503, "store_unavailable")
		}
		link.Break(flaky.Writing("running", flaky.LoseReply)) // a claim in doubt must not lose the job
		time.Sleep(time.Minute)
		link.Mend()
		post(t, s, "k", "Prefer", "respond-async, wait=60").is(201, echoed)
	})
}

func TestJobRefusals(t *testing.T) {
	for name, c := range map[string]struct {
		answers []int
		state   string
	}{
		"a transient refusal is tried again": {[]int{429, 408, 201}, `"state":"done","status":201,"attempts":3`},
		"401 is final":                       {[]int{401}, `"state":"done","status":401,"attempts":1`},
		"500 is final":                       {[]int{500}, `"state":"done","status":500,"attempts":1`},
		"a gateway's 504 is unknown":         {[]int{504}, `"state":"unknown","attempts":1`},
	} {
		t.Run(name, func(t *testing.T) {
			bubble(t, func(t *testing.T) {
				var runs atomic.Int64
				s := newJobServer(t, onceward.Config{}, func(w http.ResponseWriter, _ *http.Request) {
					w.WriteHeader(c.answers[runs.Add(1)-1])
				}).working()
				job := queue(t, s, "k")
				time.Sleep(time.Minute)
				send(t, s, "GET", job).is(200, c.state)
			})
		})
	}
}

func TestJobRefusedForAsLongAsResultsAreKeptEnds(t *testing.T) {
	bubble(t, func(t *testing.T) {
		s := newJobServer(t, onceward.Config{Policy: onceward.Policy{TTL: 40 * time.Second}}, func(w http.ResponseWriter, r *http.Request) {
			onceward.Fail(w, r, onceward.ErrUpstreamUnreachable)
		}).working()
		job := queue(t, s, "k")
		time.Sleep(40 * time.Second)
		send(t, s, "GET", job+"/result", "Prefer", "wait=60").is(502, "upstream_unreachable").has("X-Should-Retry", "false")
	})
}

func TestJobPassesThroughOuterMiddleware(t *testing.T) {
	bubble(t, func(t *testing.T) {
		var runs, events atomic.Int64
		hooks := onceward.Hooks{
			Start:  func(ctx context.Context) context.Context { events.Add(100); return ctx },
			Finish: func(context.Context, onceward.Event) { events.Add(1) },
		}
		s := newJobServer(t, onceward.Config{Hooks: []onceward.Hooks{hooks}}, echo(&runs, 0))
		good, revoked := queue(t, s, "good"), queue(t, s, "revoked")
		s.Work(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if w.Header().Set("X-Request-Id", "the worker's"); r.Header.Get("Idempotency-Key") == "revoked" {
				http.Error(w, "no longer welcome", http.StatusForbidden)
				return
			}
			s.ServeHTTP(w, r)
		}))
		synctest.Wait()
		send(t, s, "GET", good+"/result").is(201, echoed).has("X-Request-Id", "")
		send(t, s, "GET", revoked+"/result").is(403, "no longer welcome")
		equal(t, "100 a start and 1 a finish, for two requests and two attempts,", events.Load(), 404)
	})
}

func TestQueueIsBoundedAndFair(t *testing.T) {
	bubble(t, func(t *testing.T) {
		var mu sync.Mutex
		var order []string
		s := newJobServer(t, onceward.Config{Jobs: &onceward.Jobs{Workers: 1, MaxQueued: 100}}, func(_ http.ResponseWriter, r *http.Request) {
			time.Sleep(time.Second)
			mu.Lock()
			defer mu.Unlock()
			order = append(order, r.Header.Get("Idempotency-Key"))
		})
		for i := range 90 {
			queue(t, s, fmt.Sprint("bulk ", i))
		}
		post(t, s, "more", "Prefer", "respond-async").is(503, "overloaded").has("Retry-After", "5")
		for range 200 {
			queue(t, s, "bulk 0") // a retry is not a new job
		}
		for i := range 10 {
			queue(t, s, fmt.Sprint("small ", i), "Authorization", fmt.Sprint("Bearer ", i))
		}
		post(t, s, "last", "Prefer", "respond-async", "Authorization", "Bearer last").is(503, "overloaded")

		s.working()
		time.Sleep(30*time.Second + time.Millisecond)
		queue(t, s, "newcomer", "Authorization", "Bearer new")
		queue(t, s, "more")
		time.Sleep(2 * time.Minute)
		mu.Lock()
		defer mu.Unlock()
		if small, newcomer := slices.Index(order, "small 9"), slices.Index(order, "newcomer"); len(order) != 102 || small > 10 || newcomer > 34 {
			t.Errorf("of %d jobs, the small caller's was number %d and the newcomer's %d", len(order), small, newcomer)
		}
	})
}

func TestShutdownFinishesRunningJobsAndLeavesTheRest(t *testing.T) {
	bubble(t, func(t *testing.T) {
		var runs atomic.Int64
		cfg := onceward.Config{Store: memory.New(), Jobs: &onceward.Jobs{Workers: 2}}
		s := newJobServer(t, cfg, echo(&runs, 20*time.Second)).working()
		for i := range 5 {
			queue(t, s, fmt.Sprint(i))
		}
		synctest.Wait()
		wantErr(t, s.Shutdown(t.Context()), nil)
		equal(t, "the number of runs", runs.Load(), 2)
		stats, err := newGuard(t, cfg).Stats()
		wantErr(t, err, nil)
		equal(t, "what is left", stats, onceward.Stats{QueuedJobs: 3})
	})
}

func TestJobSealedWithAnotherKeyWaitsForIt(t *testing.T) {
	bubble(t, func(t *testing.T) {
		var runs atomic.Int64
		shared := memory.New()
		with := func(keys ...onceward.EncryptionKey) jobServer {
			return newJobServer(t, onceward.Config{Store: shared, EncryptionKeys: keys}, echo(&runs, 0))
		}
		job := queue(t, with(onceward.EncryptionKey{1}), "k")
		wrong := with(onceward.EncryptionKey{2}).working()
		time.Sleep(time.Minute)
		send(t, wrong, "GET", job).is(200, `"state":"queued"`)
		wrong.Drain()
		send(t, with(onceward.EncryptionKey{3}, onceward.EncryptionKey{1}).working(), "GET", job+"/result", "Prefer", "wait=60").is(201, echoed)
		post(t, wrong, "k").is(500, "record_unreadable")
		send(t, wrong, "GET", job).is(200, `"state":"done"`)
		send(t, wrong, "GET", job+"/result", "Authorization", "Bearer two").is(404, "not_found")
	})
}

func TestJobThatStopsStreamingAtItsTimeoutHasNoResult(t *testing.T) {
	bubble(t, func(t *testing.T) {
		s := newJobServer(t, onceward.Config{Jobs: &onceward.Jobs{Timeout: time.Second}}, func(w http.ResponseWriter, r *http.Request) {
			fmt.Fprint(w, "row 1 of 2")
			w.(http.Flusher).Flush()
			<-r.Context().Done()
		}).working()
		post(t, s, "k", "Prefer", "respond-async, wait=9").is(500, "outcome_unknown")
	})
}

func TestResumableJobWaitsForItsStep(t *testing.T) {
	bubble(t, func(t *testing.T) {
		three := &steps{}
		three.inside = func(string) error {
			if len(three.ran) == 1 {
				panic("crash")
			}
			return nil
		}
		policy := onceward.Policy{Resumable: true, OnUnknown: onceward.Rerun}
		s := newJobServer(t, onceward.Config{Policy: policy, Jobs: &onceward.Jobs{Timeout: time.Minute}}, three.ServeHTTP).working()
		job := queue(t, s, "k")
		time.Sleep(3 * time.Minute)
		send(t, s, "GET", job+"/result").is(200, "[2 3 4]")
	})
}

type skimming struct{ store.Store }

func (s skimming) Skim(ctx context.Context, id store.ID) (store.Snapshot, error) {
	return s.Get(ctx, id)
}

// reversing keeps bodies backwards, which the Skim that it inherits does not know.
type reversing struct{ skimming }

func reversed(b []byte) []byte {
	b = slices.Clone(b)
	slices.Reverse(b)
	return b
}

func (r reversing) Get(ctx context.Context, id store.ID) (store.Snapshot, error) {
	s, err := r.skimming.Get(ctx, id)
	s.Body = reversed(s.Body)
	return s, err
}

func (r reversing) Swap(ctx context.Context, w store.Write) (store.Snapshot, error) {
	w.Body = reversed(w.Body)
	s, err := r.skimming.Swap(ctx, w)
	s.Body = reversed(s.Body)
	return s, err
}

func TestJobOnAStoreThatWrapsASkimmer(t *testing.T) {
	bubble(t, func(t *testing.T) {
		var runs atomic.Int64
		cfg := onceward.Config{Store: reversing{skimming{memory.New()}}}
		front := newJobServer(t, cfg, nil)
		job := queue(t, front, "k")
		newJobServer(t, cfg, echo(&runs, time.Second)).working()
		send(t, front, "GET", job+"/result", "Prefer", "wait=60").is(201, echoed)
	})
}

func TestNewJobIsFoundByAReplicaThatRemembersTheOldOne(t *testing.T) {
	bubble(t, func(t *testing.T) {
		cfg := onceward.Config{Store: memory.New()}
		a, b := newJobServer(t, cfg, nil), newJobServer(t, cfg, nil)
		old := queue(t, a, "k")
		var polling sync.WaitGroup
		defer polling.Wait()
		polling.Go(func() { send(t, b, "GET", old, "Prefer", "wait=60").is(404, "not_found") })
		synctest.Wait()
		record := only(t, a.Guard, onceward.Filter{})
		wantErr(t, a.Delete(record.ID, record.Revision, true), nil)
		send(t, b, "GET", queue(t, a, "k")).is(200, `"state":"queued"`)
	})
}
