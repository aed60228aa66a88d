package client_test

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"testing"
	"time"

	"github.com/onceward/onceward/client"
)

// BenchmarkOverhead times the same write over loopback with a plain client and
// with this one. They alternate, so that noise falls on both alike.
func BenchmarkOverhead(b *testing.B) {
	for _, bc := range []struct {
		name             string
		in, out          int
		plainKey, ownKey bool          // whether the caller of each client makes a key
		timeout          time.Duration // of the plain client
	}{
		{"plain-has-no-key", 250, 420, false, false, 0},
		{"plain-has-key", 250, 420, true, false, 0},
		{"plain-has-key-and-timeout", 250, 420, true, false, time.Minute},
		{"own-key", 250, 420, true, true, 0},
		{"1MiB-request", 1 << 20, 420, true, false, 0},
		{"30MiB-request", 30 << 20, 420, true, false, 0},
		{"1MiB-request-own-key", 1 << 20, 420, true, true, 0},
		{"30MiB-request-own-key", 30 << 20, 420, true, true, 0},
		{"1MiB-answer", 250, 1 << 20, true, false, 0},
		{"30MiB-answer", 250, 30 << 20, true, false, 0},
	} {
		b.Run(bc.name, func(b *testing.B) {
			in, out := make([]byte, bc.in), make([]byte, bc.out)
			srv := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				_, _ = io.Copy(io.Discard, r.Body)
				w.Header().Set("Content-Type", "application/json")
				w.Header().Set("Content-Length", strconv.Itoa(len(out)))
				_, _ = w.Write(out)
			}))
			defer srv.Close()
			burst := min(50, 1+(16<<20)/(bc.in+bc.out))
			send := func(c *http.Client, keyed bool) time.Duration {
				start := time.Now()
				for range burst {
					req, _ := http.NewRequest(http.MethodPost, srv.URL, bytes.NewReader(in))
					req.Header.Set("Content-Type", "application/json")
					if keyed {
						req.Header.Set("Idempotency-Key", client.NewKey())
					}
					resp, err := c.Do(req)
					if err != nil {
						b.Fatal(err)
					}
					if body, err := io.ReadAll(resp.Body); err != nil || len(body) != len(out) {
						b.Fatal(len(body), err)
					}
					resp.Body.Close()
				}
				return time.Since(start) / time.Duration(burst)
			}
			plain, ours := &http.Client{Timeout: bc.timeout}, client.New(client.Config{})
			var plainTime, ourTime time.Duration
			for b.Loop() {
				plainTime += send(plain, bc.plainKey)
				ourTime += send(ours, bc.ownKey)
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(plainTime)/float64(b.N), "plain-ns/req")
			b.ReportMetric(float64(ourTime)/float64(b.N), "client-ns/req")
			b.ReportMetric(100*float64(ourTime-plainTime)/float64(plainTime), "%overhead")
		})
	}
}
