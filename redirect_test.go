package onceward_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/onceward/onceward"
)

func TestKeyFollowsARedirectAndEachHopRunsOnce(t *testing.T) {
	bubble(t, func(t *testing.T) {
		runs := map[string]int{}
		h := newGuard(t, onceward.Config{}).Middleware(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			runs[r.URL.Path]++
			if next := map[string]string{"/orders": "/orders/", "/orders/": "https://example.com/v2/orders?a=1"}[r.URL.Path]; next != "" {
				http.Redirect(w, r, next, http.StatusTemporaryRedirect)
			}
		}))
		to := func(method, path string, headers ...string) reply {
			return send(t, h, method, path, append(headers, "Idempotency-Key", "k")...)
		}
		for _, replayed := range []string{"", "true"} {
			to("POST", "/orders").is(307, "").has("Idempotent-Replayed", replayed)
			to("POST", "/orders/", "Authorization", "Bearer two").is(422, "key_owned_by_other_caller")
			to("PUT", "/orders/").is(422, "key_reused")
			to("POST", "/orders/").is(307, "").has("Idempotent-Replayed", replayed)
			to("POST", "/v2/orders?a=2").is(422, "key_reused")
			to("POST", "/v2/orders?a=1").is(200, "").has("Idempotent-Replayed", replayed)
		}
		equal(t, "the runs", fmt.Sprint(runs), "map[/orders:1 /orders/:1 /v2/orders:1]")
	})
}
