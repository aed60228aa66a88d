package onceward

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/onceward/onceward/store/memory"
)

// BenchmarkMiddleware is the Guard's own cost, with no network. bench/ has the rest.
func BenchmarkMiddleware(b *testing.B) {
	request := []byte(`{"customer":"cus_1001","amount":1999,"currency":"eur","note":"` + strings.Repeat("n", 180) + `"}`)
	answer := bytes.Repeat([]byte("a"), 420)
	for name, step := range map[string]int{"first": 1, "replay": 0} {
		b.Run(name, func(b *testing.B) {
			g, err := New(Config{Store: memory.New(), Policy: Policy{TTL: time.Second}})
			if err != nil {
				b.Fatal(err)
			}
			defer g.Shutdown(context.Background()) //nolint:errcheck // nothing is running by then
			h := g.Middleware(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("Content-Type", "application/json")
				_, _ = w.Write(answer)
			}))
			r, w, body := httptest.NewRequest(http.MethodPost, "/charges", nil), nobody{}, bytes.NewReader(nil)
			r.Header = http.Header{"Content-Type": {"application/json"}, "Authorization": {"Bearer sk_0123456789"}, "Idempotency-Key": {""}}
			r.Body, r.ContentLength = io.NopCloser(body), int64(len(request))
			b.ReportAllocs()
			for key := 0; b.Loop(); key += step {
				r.Header["Idempotency-Key"][0] = strconv.Itoa(key)
				body.Reset(request)
				clear(w)
				h.ServeHTTP(w, r)
			}
		})
	}
}
