package jobs_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/onceward/onceward/internal/testenv/proxytest"
	"github.com/onceward/onceward/test/replicas/rig"
)

func TestPollingAJobDoesNotReadItsRequest(t *testing.T) {
	t.Parallel()
	const size = 1 << 20
	shared := slices.DeleteFunc(slices.Clone(proxytest.Stores), func(s proxytest.Store) bool { return !s.Shared })
	rig.OnEach(t, shared, func(t *testing.T, storeURL string) {
		started, gate, large := make(chan struct{}), make(rig.Gate), strings.Repeat("x", size)
		upstream := rig.NewUpstream(t, func(r *http.Request) string {
			close(started)
			return gate.Hold(r) + large
		})
		link := rig.NewLink(t, storeURL)
		p := proxytest.Start(t, "--upstream", upstream.URL, "--store", link.URL, "--async", "--encryption-key-file", proxytest.File(t, "keys", rig.NewKey(t)))
		submit := func() job {
			j, err := jobIn(rig.Send(http.MethodPost, p.URL+"/uploads", large, "Idempotency-Key: k", async), http.StatusAccepted)
			rig.Must(t, err)
			return j
		}
		url := p.URL + "/_onceward/jobs/" + submit().ID
		<-started

		before := link.Received.Load()
		submit()
		if j, err := jobIn(rig.Get(url, "Prefer: wait=1"), http.StatusOK); err != nil || j.State != "running" {
			t.Fatalf("the job is %+v, with the error %v", j, err)
		}
		if n := link.Received.Load() - before; n >= size {
			t.Errorf("a retry and a poll read %d bytes from the store", n)
		}

		gate.Open()
		result := rig.Get(url+"/result", "Prefer: wait=60")
		if rig.Must(t, result.Is(http.StatusCreated)); !strings.HasSuffix(result.Body, large) {
			t.Errorf("the result has %d bytes", len(result.Body))
		}
	})
}
