package main

import (
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/examples/internal/exampletest"
	"github.com/onceward/onceward/internal/testenv/proxytest"
)

func TestMain(m *testing.M) { proxytest.Main(m) }

func TestUnknownOutcomesAreSettled(t *testing.T) {
	for name, c := range map[string]struct {
		key  string
		paid bool
	}{
		"crash after paying":  {"order-1", true},
		"quoted key":          {`"order-1"`, true},
		"crash before paying": {"order-1", false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			secret := onceward.NewEncryptionKey()
			api, err := newAPI(secret)
			if err != nil {
				t.Fatal(err)
			}
			var crashed atomic.Bool
			upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if crashed.Swap(true) {
					api.ServeHTTP(w, r)
					return
				} else if c.paid {
					api.ServeHTTP(httptest.NewRecorder(), r)
				}
				panic(http.ErrAbortHandler)
			}))
			t.Cleanup(upstream.Close)
			proxy := proxytest.Start(t, "--upstream", upstream.URL, "--timeout", "3s", "--grace", "0s", "--on-unknown", "ask",
				"--reconciler-url", upstream.URL+"/reconcile", "--webhook-secret-file", proxytest.File(t, "secret", secret))
			pay := func(key string) exampletest.Answer { return exampletest.Post(proxy.URL+"/payments", key, "amount=5") }

			answer := pay(c.key).Expect(t, `502 .*"outcome_unknown"`)
			for end := time.Now().Add(time.Minute); answer.Status >= 500 && time.Now().Before(end); answer = pay(c.key) {
				time.Sleep(50 * time.Millisecond)
			}
			answer.Expect(t, `201 {"id":"pay_1"}`)
			if replayed := answer.Header.Get("Idempotent-Replayed") == "true"; replayed != c.paid {
				t.Errorf("replayed: %t, want %t", replayed, c.paid)
			}
			pay("order-2").Expect(t, `201 {"id":"pay_2"}`)
			exampletest.Post(proxy.URL+"/reconcile", "", `{"data":{"operation":"POST /payments","key":"order-1"}}`).Expect(t, "401")
		})
	}
}
