// Package jobs_test runs jobs, webhooks and sealing through the built proxy, on each durable store.
package jobs_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/onceward/onceward/internal/testenv"
	"github.com/onceward/onceward/internal/testenv/proxytest"
	"github.com/onceward/onceward/test/replicas/rig"
)

func TestMain(m *testing.M) { proxytest.Main(m) }

const async = "Prefer: respond-async"

// job is a job's status, as the endpoints and the webhooks give it.
type job struct{ ID, Key, State, Result string }

func jobIn(a rig.Answer, status int) (j job, err error) {
	err = cmp.Or(a.Is(status), json.Unmarshal([]byte(a.Body), &j))
	return j, err
}

// ended waits for a job's end.
func ended(url, id string, headers ...string) (job, error) {
	return jobIn(rig.Get(url+"/_onceward/jobs/"+id, append(headers, "Prefer: wait=60")...), http.StatusOK)
}

// receiver takes webhooks. While it is down, it drops every connection.
type receiver struct {
	url     string
	down    atomic.Bool
	dropped atomic.Int64

	mu     sync.Mutex
	events map[string]map[string]string // job, then type, then webhook-id
}

func newReceiver(t *testing.T, secret string) *receiver {
	verifier, err := standardwebhooks.NewWebhook(strings.TrimSpace(secret))
	rig.Must(t, err)
	rc := &receiver{events: map[string]map[string]string{}}
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil || rc.down.Load() {
			rc.dropped.Add(1)
			panic(http.ErrAbortHandler)
		}
		var message struct {
			Type string
			Data job
		}
		if err := cmp.Or(verifier.Verify(body, r.Header), json.Unmarshal(body, &message)); err != nil {
			t.Errorf("webhook %s: %v", body, err)
		}
		rc.mu.Lock()
		defer rc.mu.Unlock()
		if rc.events[message.Data.ID] == nil {
			rc.events[message.Data.ID] = map[string]string{}
		}
		seen, id := rc.events[message.Data.ID], r.Header.Get("Webhook-Id")
		if earlier := seen[message.Type]; earlier != "" && earlier != id {
			t.Errorf("webhook %s came as both %s and %s", body, earlier, id)
		}
		seen[message.Type] = id
	}))
	t.Cleanup(server.Close)
	rc.url = server.URL
	return rc
}

// knows reports whether the receiver has been told how a job ended.
func (rc *receiver) knows(j job) bool {
	rc.mu.Lock()
	defer rc.mu.Unlock()
	seen := rc.events[j.ID]
	return seen["job."+j.State] != "" || j.State == "done" && seen["job.resolved"] != ""
}

const workers = 8

func TestJobsSurviveKills(t *testing.T) {
	t.Parallel()
	rig.OnEach(t, proxytest.Stores, func(t *testing.T, storeURL string) {
		unknown, restarts := runJobsThrough(t, os.Kill, storeURL, "--lease", "3s")
		if unknown == 0 || unknown > restarts*workers {
			t.Errorf("%d jobs are unknown; want some, and no more than the %d that can have been running", unknown, restarts*workers)
		}
	})
}

func TestNoJobIsUnknownAfterSIGTERM(t *testing.T) {
	t.Parallel()
	rig.OnEach(t, proxytest.Stores, func(t *testing.T, storeURL string) {
		if unknown, _ := runJobsThrough(t, syscall.SIGTERM, storeURL); unknown != 0 {
			t.Errorf("%d jobs are unknown", unknown)
		}
	})
}

// runJobsThrough submits jobs while replicas get a signal and are restarted,
// and checks everything that holds whatever the signal.
func runJobsThrough(t *testing.T, signal os.Signal, storeURL string, flags ...string) (unknown, restarts int) {
	jobs, restarts, processes := make([]job, rig.Size(200, 1000)), rig.Size(3, 12), 3
	if _, embedded := rig.Embedded(storeURL); embedded {
		processes = 1
	}
	upstream := rig.NewUpstream(t, func(*http.Request) string {
		time.Sleep(time.Duration(processes) * 40 * time.Millisecond)
		return ""
	})
	secret := rig.NewKey(t)
	hooks := newReceiver(t, secret)
	hooks.down.Store(true)
	replicas := rig.Replicas(t, processes, append(flags,
		"--upstream", upstream.URL, "--store", storeURL, "--async", "--job-workers", fmt.Sprint(workers),
		"--encryption-key-file", proxytest.File(t, "keys", rig.NewKey(t)),
		"--webhook-url", hooks.url, "--webhook-secret-file", proxytest.File(t, "secret", secret),
		"--webhook-retries", strings.Repeat("1s,", 200)+"1s")...)

	urls := rig.URLs(replicas)
	var turn atomic.Int64
	submit := func(i int) (job, error) {
		return jobIn(rig.Retry(func() rig.Answer {
			return rig.Post(urls[int(turn.Add(1))%len(urls)], fmt.Sprint("job-", i), async)
		}), http.StatusAccepted)
	}
	// Submitting keeps just ahead of the workers, so that restarts hit both.
	submitted := rig.Background(t, func() error {
		return rig.Each(len(jobs), 8, func(i int) (err error) {
			for start := time.Now(); i > upstream.Total()+len(jobs)/2 && time.Since(start) < time.Second; {
				time.Sleep(10 * time.Millisecond)
			}
			jobs[i], err = submit(i)
			return err
		})
	})
	for round := range restarts {
		testenv.Await(t, "jobs to run", func() bool { return upstream.Total() > (round+1)*len(jobs)/(restarts+2) })
		p := replicas[round%processes]
		p.Signal(signal)
		if status := p.Wait(); status != 0 && signal != os.Kill {
			t.Errorf("exit status %d:\n%s", status, p.Log())
		}
		replicas[round%processes] = p.Restart(t)
		if round == restarts/2 {
			testenv.Await(t, "a webhook to fail", func() bool { return hooks.dropped.Load() > 0 })
			hooks.down.Store(false)
		}
	}
	submitted()

	rig.Must(t, rig.Each(len(jobs), 8, func(i int) (err error) {
		url, accepted := urls[i%len(urls)], jobs[i]
		if jobs[i], err = ended(url, accepted.ID); err != nil {
			return err
		}
		if again, err := submit(i); err != nil || again.ID != accepted.ID {
			return fmt.Errorf("a retry of %v gave %v: %w", accepted, again, err)
		}
		return checkEnding(url, jobs[i], upstream.Runs(accepted.Key))
	}))
	testenv.Await(t, "a webhook for each job", func() bool {
		return !slices.ContainsFunc(jobs, func(j job) bool { return !hooks.knows(j) })
	})
	for _, j := range jobs {
		if j.State == "unknown" {
			unknown++
		}
		if runs := upstream.Runs(j.Key); runs > 1 {
			t.Errorf("%v ran %d times", j, runs)
		}
	}
	t.Logf("%d jobs, %d restarts: %d executions, %d unknown, %d webhooks dropped", len(jobs), restarts, upstream.Total(), unknown, hooks.dropped.Load())
	return unknown, restarts
}

func checkEnding(url string, j job, runs int) error {
	if j.State == "unknown" {
		return nil
	}
	result := rig.Get(url + j.Result)
	if j.State != "done" || runs != 1 || !strings.HasPrefix(result.Body, j.Key+": ") {
		return fmt.Errorf("%v ran %d times and gave %v", j, runs, result)
	}
	return result.Is(http.StatusCreated)
}
