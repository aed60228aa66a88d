package interop_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/adapter/oidc"
	"github.com/onceward/onceward/internal/testenv/lossy"
	"github.com/onceward/onceward/internal/testenv/proxytest"
)

// api creates customers. Some names make it misbehave after it has done so.
type api struct {
	*httptest.Server
	customers       atomic.Int64
	stalled, resume chan struct{}
}

func startAPI(t *testing.T) *api {
	a := &api{stalled: make(chan struct{}, 1), resume: make(chan struct{})}
	a.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		id, note := a.customers.Add(1), ""
		switch r.FormValue("name") {
		case "crash":
			panic(http.ErrAbortHandler)
		case "huge":
			note = strings.Repeat("x", 8<<10)
		case "stall":
			a.stalled <- struct{}{}
			select {
			case <-a.resume:
			case <-t.Context().Done():
			}
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"id":"cus_%d","object":"customer","description":%q}`+"\n", id, note)
	}))
	t.Cleanup(a.Close)
	return a
}

func (a *api) expect(t *testing.T, customers int64) {
	t.Helper()
	if got := a.customers.Load(); got != customers {
		t.Errorf("%d customers, want %d", got, customers)
	}
}

func TestDroppedReplyHasOneEffect(t *testing.T) {
	eachClient(t, func(t *testing.T, expect func(call, string)) {
		a := startAPI(t)
		link := lossy.Start(t, proxytest.Start(t, "--upstream", a.URL).URL)
		link.Lose(1)
		expect(call{URL: link.URL, Name: "Ada", Retries: 2}, "cus_1") // Stripe's SDK makes its own key
		a.expect(t, 1)

		// Without the proxy, the same loss makes two.
		link = lossy.Start(t, a.URL)
		link.Lose(1)
		expect(call{URL: link.URL, Name: "Ada", Retries: 2}, "cus_3")
	})
}

func TestProxyErrorsSurface(t *testing.T) {
	eachClient(t, func(t *testing.T, expect func(call, string)) {
		a := startAPI(t)
		url := proxytest.Start(t, "--upstream", a.URL, "--require-key", "--wait", "0s", "--max-request", "4KiB", "--max-response", "4KiB").URL
		expect(call{URL: url, Delete: true}, "error 400 key_missing")
		expect(call{URL: url, Key: "null"}, "error 400 key_invalid")
		expect(call{URL: url, Key: "a", Name: strings.Repeat("x", 8<<10)}, "error 413 request_too_large")
		expect(call{URL: url, Key: "a", Name: "Ada"}, "cus_1")
		expect(call{URL: url, Key: "a", Name: "Bob"}, "error 422 key_reused")
		expect(call{URL: url, Key: "a", Name: "Ada", Token: "bob"}, "error 422 key_owned_by_other_caller")
		expect(call{URL: url, Key: "b", Name: "huge"}, "cus_2")
		expect(call{URL: url, Key: "b", Name: "huge"}, "error 410 response_too_large")
		expect(call{URL: url, Key: "c", Name: "crash"}, "error 502 outcome_unknown")
		expect(call{URL: url, Key: "c", Name: "crash", Retries: 1}, "error 500 outcome_unknown")

		go func() {
			req, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, url+"/v1/customers", strings.NewReader("name=stall"))
			req.Header = http.Header{"Idempotency-Key": {"d"}, "Authorization": {"Bearer alice"}, "Content-Type": {"application/x-www-form-urlencoded"}}
			if res, err := http.DefaultClient.Do(req); err == nil {
				res.Body.Close()
			}
		}()
		<-a.stalled
		expect(call{URL: url, Key: "d", Name: "stall"}, "error 409 in_progress")
		close(a.resume)
		expect(call{URL: url, Key: "d", Name: "stall", Retries: 5}, "cus_4")
		a.expect(t, 4)

		a.Close()
		url = proxytest.Start(t, "--upstream", a.URL, "--rate-limit", "0.001", "--rate-burst", "1").URL
		expect(call{URL: url, Key: "e"}, "error 502 upstream_unreachable")
		expect(call{URL: url, Key: "f"}, "error 429 rate_limited")
	})
}

// These need a fault inside the server, so they come straight from the function that writes them.
func TestOtherErrorsSurface(t *testing.T) {
	eachClient(t, func(t *testing.T, expect func(call, string)) {
		for _, e := range []*onceward.Error{
			onceward.ErrStoreUnavailable, onceward.ErrOverloaded, onceward.ErrInterrupted, onceward.ErrRecordUnreadable,
			onceward.ErrRequestIncomplete, onceward.ErrUnauthorized, onceward.ErrNotFound, oidc.ErrIssuerUnavailable,
		} {
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { onceward.WriteError(w, r, e) }))
			expect(call{URL: server.URL}, fmt.Sprintf("error %d %s", e.Status, e.Code))
			server.Close()
		}
	})
}
