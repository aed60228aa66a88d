package client_test

import (
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/onceward/onceward/client"
)

func accepted(location string) http.HandlerFunc {
	return reply(202, `{"id":"j1"}`, "Location", location, "Onceward-Job", "j1", "Retry-After", "1")
}

var (
	queued    = accepted("/_onceward/jobs/j1")
	jobResult = reply(201, "made", "Idempotent-Replayed", "true")
)

func TestAJobIsFollowedPastTheBudget(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pending := func(w http.ResponseWriter, r *http.Request) {
			time.Sleep(4 * time.Second)
			reply(409, `{"code":"in_progress","retryable":true}`, "Retry-After", "1")(w, r)
		}
		a := script(queued, pending, pending, pending, reply(503, ""), pending, jobResult)
		c := client.New(client.Config{Base: a, FollowJobs: true, Budget: 10 * time.Second})
		r := do(c, newPost(t.Context(), "http://api.test/reports", "order", "X-Api-Key", "secret", "Prefer", "respond-async", "Content-Type", "text/plain"))
		if r.want(t, 201, "made", 1); r.Job != "j1" || r.Replayed {
			t.Errorf("got %+v", r)
		}
		for _, s := range a.requests()[1:] {
			if s.method != http.MethodGet || s.path != "/_onceward/jobs/j1/result" || len(s.header) != 2 ||
				s.header.Get("X-Api-Key") != "secret" || s.header.Get("Prefer") != "wait=5" {
				t.Errorf("polled with %+v", s)
			}
		}
	})
}

func TestHowFollowingEnds(t *testing.T) {
	for name, tc := range map[string]struct {
		api              *api
		status, requests int // no status means an error
	}{
		"stored 500":     {script(queued, reply(500, "", "Idempotent-Replayed", "true")), 500, 2},
		"stored 409":     {script(queued, reply(409, `{"code":"in_progress"}`, "Idempotent-Replayed", "true")), 409, 2},
		"unknown":        {script(queued, reply(500, `{"code":"outcome_unknown","retryable":false}`)), 500, 2},
		"unknown, rerun": {script(queued, reply(500, `{"code":"outcome_unknown","retryable":true}`), queued, jobResult), 201, 4},
		"not found":      {script(queued, reply(404, `{"code":"not_found","retryable":false}`)), 0, 2},
		"server is down": {script(queued, reply(503, "", "Retry-After", "50")), 0, 4},
		"poll redirects": {script(queued, reply(307, "", "Location", "http://other.test/")), 0, 2},
		"other host":     {script(accepted("//other.test/j1")), 0, 1},
		"other port":     {script(accepted("https://api.test:8443/j1")), 0, 1},
		"other scheme":   {script(accepted("http://api.test/j1")), 0, 1},
		"not a job":      {script(reply(202, "", "Location", "/queue/1")), 202, 1},
	} {
		synctest.Test(t, func(t *testing.T) {
			r := do(client.New(client.Config{Base: tc.api, FollowJobs: true}), newPost(t.Context(), "https://api.test", "order"))
			if n := len(tc.api.requests()); r.status != tc.status || n != tc.requests || !r.MayHaveEffect {
				t.Errorf("%s: got %+v after %d requests", name, r, n)
			}
		})
	}
}

func TestJobsAreFollowedOnlyOnRequest(t *testing.T) {
	r := do(client.New(client.Config{Base: script(queued)}), newPost(t.Context(), "http://api.test", ""))
	if r.want(t, 202, `{"id":"j1"}`, 1); r.Job != "j1" {
		t.Errorf("Job is %q", r.Job)
	}
}
