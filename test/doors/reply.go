package doors

import (
	"encoding/json"
	"io"
	"net/http"
	"strconv"
	"strings"
	"testing"
)

// Reply is what a client got. Its checks return it, so that they can be chained.
type Reply struct {
	Status          int
	Proto           string
	Header, Trailer http.Header
	Body            string
	// Err is set if the answer did not arrive whole.
	Err error

	t *testing.T
}

// Read reads the rest of a response.
func Read(t *testing.T, res *http.Response) Reply {
	defer res.Body.Close()
	var body strings.Builder
	_, err := io.Copy(&body, res.Body)
	return Reply{res.StatusCode, res.Proto, res.Header, res.Trailer, body.String(), err, t}
}

// Replayed reports whether the answer says that it is a replay.
func (r Reply) Replayed() bool { return r.Header.Get("Idempotent-Replayed") == "true" }

func (r Reply) is(status int) {
	r.t.Helper()
	if r.Err != nil || r.Status != status {
		r.t.Fatalf("got %d %.300q (error: %v), want %d", r.Status, r.Body, r.Err, status)
	}
}

// Has checks a header's values, or with none, its absence.
func (r Reply) Has(name string, values ...string) Reply {
	r.t.Helper()
	Equal(r.t, name, r.Header.Values(name), values)
	return r
}

// Fresh checks that the answer is the application's own, just made.
func (r Reply) Fresh(status int) Reply {
	r.t.Helper()
	r.is(status)
	if r.Header.Get("Content-Type") == "application/problem+json" {
		r.t.Fatalf("got %s, want the application's answer", r.Body)
	}
	return r.Has("Idempotent-Replayed")
}

// Replays checks that the answer repeats the first in all but the named headers.
func (r Reply) Replays(first Reply, except ...string) Reply {
	r.t.Helper()
	r.is(first.Status)
	r.Has("Idempotent-Replayed", "true")
	if r.Status >= 400 {
		r.Has("X-Should-Retry", "false").Has("Stripe-Should-Retry", "false")
	}
	got, want := r.Header.Clone(), first.Header.Clone()
	for _, name := range append(except, "Date", "Content-Length", "Idempotent-Replayed", "X-Should-Retry", "Stripe-Should-Retry") {
		got.Del(name)
		want.Del(name)
	}
	Equal(r.t, "the replay's header", got, want)
	Equal(r.t, "the replay's trailer", r.Trailer, first.Trailer)
	Equal(r.t, "the replay's body", r.Body, first.Body)
	return r
}

// Problem is the body of one of Onceward's own errors.
type Problem struct {
	Type, Title, Detail, Code, Location string
	Status                              int
	OriginalStatus                      int `json:"original_status"`
	Retryable                           *bool
	Error                               struct{ Type, Code, Message string }
}

var (
	retryable = map[string]bool{
		"in_progress": true, "upstream_unreachable": true, "store_unavailable": true,
		"overloaded": true, "rate_limited": true, "request_incomplete": true,
	}
	mayHaveRun = map[string]bool{
		"in_progress": true, "key_owned_by_other_caller": true, "outcome_unknown": true,
		"response_too_large": true, "store_unavailable": true,
	}
)

// Problem checks everything that is promised about one of Onceward's own errors.
func (r Reply) Problem(status int, code string) (p Problem) {
	r.t.Helper()
	r.is(status)
	Must(r.t, json.Unmarshal([]byte(r.Body), &p))
	retry := retryable[code]
	Equal(r.t, "code", p.Code, code)
	Equal(r.t, "status", p.Status, status)
	Equal(r.t, "type", p.Type, "urn:onceward:problem:"+code)
	Equal(r.t, "retryable", p.Retryable, &retry)
	Equal(r.t, "error.code", p.Error.Code, code)
	Equal(r.t, "error.message", p.Error.Message, p.Detail)
	if p.Title == "" || p.Detail == "" || p.Error.Type == "" {
		r.t.Errorf("a member is empty in %s", r.Body)
	}
	if mayHaveRun[code] && !strings.Contains(p.Detail, "a new key") {
		r.t.Errorf("%q does not warn against a new key", p.Detail)
	}
	r.Has("Content-Type", "application/problem+json").Has("Idempotent-Replayed")
	r.Has("X-Should-Retry", strconv.FormatBool(retry)).Has("Stripe-Should-Retry", strconv.FormatBool(retry))
	seconds, _ := strconv.Atoi(r.Header.Get("Retry-After"))
	Equal(r.t, "having a Retry-After", seconds > 0, retry)
	return p
}

// Cut checks that the client could tell that it has no whole answer.
func (r Reply) Cut() {
	r.t.Helper()
	if r.Err == nil {
		r.t.Errorf("got %d %.300q as if it were whole", r.Status, r.Body)
	}
}
