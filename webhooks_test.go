package onceward_test

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/testenv/flaky"
	"github.com/onceward/onceward/store"
	"github.com/onceward/onceward/store/memory"
)

var secrets = []string{"whsec_" + strings.Repeat("A", 32), strings.Repeat("B", 32)}

// receiver checks each delivery, and answers with a status that the test sets.
type receiver struct {
	t      *testing.T
	status atomic.Int64

	mu    sync.Mutex
	types []string
	ids   map[string]bool
}

func newReceiver(t *testing.T, status int64) *receiver {
	r := &receiver{t: t, ids: map[string]bool{}}
	r.status.Store(status)
	return r
}

func (r *receiver) jobs() *onceward.Jobs {
	return &onceward.Jobs{Webhooks: onceward.Webhooks{
		URLs: []string{"http://localhost/hook?token=hush"}, Secrets: secrets, Transport: r, Retries: []time.Duration{time.Second, time.Minute},
	}}
}

func (r *receiver) RoundTrip(req *http.Request) (*http.Response, error) {
	body, _ := io.ReadAll(req.Body)
	for _, secret := range secrets {
		if verifier, _ := standardwebhooks.NewWebhook(secret); verifier.Verify(body, req.Header) != nil {
			r.t.Errorf("the signature does not verify with %s", secret)
		}
	}
	var m struct {
		Type string
		Data struct{ ID, Key string }
	}
	if json.Unmarshal(body, &m) != nil || m.Data.Key != "k" || m.Data.ID == "" || strings.Contains(string(body), "run 1") || req.URL.Path != "/hook" {
		r.t.Errorf("%s got %s", req.URL, body)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.types, r.ids[req.Header.Get("Webhook-Id")] = append(r.types, m.Type), true
	w := httptest.NewRecorder()
	w.Header().Set("Location", "http://localhost/elsewhere")
	w.WriteHeader(int(r.status.Load()))
	return w.Result(), nil
}

// got waits for the attempts that are due soon, and requires these, under so many ids.
func (r *receiver) got(types string, ids int) {
	r.t.Helper()
	time.Sleep(2 * time.Minute)
	r.mu.Lock()
	defer r.mu.Unlock()
	equal(r.t, "the attempts", strings.Join(r.types, " "), types)
	equal(r.t, "the number of ids", len(r.ids), ids)
}

func TestWebhookIsRetriedListedAndResent(t *testing.T) {
	for status, attempts := range map[int64]string{500: "job.done job.done job.done", 307: "job.done job.done job.done", 410: "job.done"} {
		t.Run(http.StatusText(int(status)), func(t *testing.T) {
			bubble(t, func(t *testing.T) {
				hook := newReceiver(t, status)
				s := newJobServer(t, onceward.Config{Jobs: hook.jobs()}, echo(new(atomic.Int64), 0)).working()
				queue(t, s, "k")
				hook.got(attempts, 1)

				time.Sleep(2 * time.Hour) // longer than a delivered one is kept
				failed := only(t, s.Guard, onceward.Filter{Undelivered: true})
				equal(t, "the operation", failed.Operation, "job.done of k to http://localhost")
				hook.status.Store(204)
				wantErr(t, s.Resend(failed.ID, failed.Revision), nil)
				hook.got(attempts+" job.done", 1)
				stats, err := s.Stats()
				wantErr(t, err, nil)
				equal(t, "the webhooks left", stats.FailedWebhooks+stats.PendingWebhooks, 0)
			})
		})
	}
}

func TestWebhooksFollowAnUnknownJob(t *testing.T) {
	bubble(t, func(t *testing.T) {
		hook := newReceiver(t, 200)
		s := newJobServer(t, onceward.Config{Jobs: hook.jobs()}, func(http.ResponseWriter, *http.Request) { panic("oops") }).working()
		job := queue(t, s, "k")
		hook.got("job.unknown", 1)
		send(t, s, "GET", job+"/result").is(500, "outcome_unknown")

		unknown := only(t, s.Guard, onceward.Filter{State: onceward.StateUnknown})
		equal(t, "whether the request is still stored", unknown.Sealed, false)
		wantErr(t, s.Resolve(unknown.ID, unknown.Revision, onceward.Response{Status: 201, Body: []byte("found")}), nil)
		hook.got("job.unknown job.resolved", 2)
		send(t, s, "GET", job+"/result").is(201, "found")
	})
}

func TestWebhookSurvivesACrashAtAnyWrite(t *testing.T) {
	for writes := int64(3); writes <= 6; writes++ { // the first three queue, take and finish the job
		t.Run("", func(t *testing.T) {
			bubble(t, func(t *testing.T) {
				hook := newReceiver(t, 200)
				shared := memory.New()
				link := flaky.New(shared)
				link.Break(func(*store.Write) flaky.Fault {
					if link.Swaps.Load() > writes {
						return flaky.LoseRequest
					}
					return flaky.None
				})
				cfg := onceward.Config{Store: link, Jobs: hook.jobs(), Policy: onceward.Policy{TTL: time.Second}}
				queue(t, newJobServer(t, cfg, echo(new(atomic.Int64), 0)).working(), "k")
				time.Sleep(time.Minute)
				cfg.Store = shared
				newGuard(t, cfg)
				time.Sleep(time.Minute)
				hook.mu.Lock()
				defer hook.mu.Unlock()
				equal(t, "the number of ids delivered", len(hook.ids), 1)
			})
		})
	}
}

// hanging never answers for one host.
type hanging struct{ *receiver }

func (h hanging) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.URL.Hostname() == "127.0.0.1" {
		<-req.Context().Done()
		return nil, req.Context().Err()
	}
	return h.receiver.RoundTrip(req)
}

func TestHangingReceiverDoesNotHoldUpAnother(t *testing.T) {
	bubble(t, func(t *testing.T) {
		hook := newReceiver(t, 200)
		jobs := hook.jobs()
		jobs.Webhooks.URLs, jobs.Webhooks.Transport = append(jobs.Webhooks.URLs, "http://127.0.0.1/hook"), hanging{hook}
		s := newJobServer(t, onceward.Config{Jobs: jobs, ScopeHeader: "Shop"}, echo(new(atomic.Int64), 0)).working()
		for i := range 300 {
			queue(t, s, "k", "Shop", strconv.Itoa(i))
		}
		hook.got(strings.TrimSpace(strings.Repeat("job.done ", 300)), 300)
	})
}
