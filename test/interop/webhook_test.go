package interop_test

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/testenv/proxytest"
)

type delivery struct {
	Secrets []string
	Headers map[string]string
	Body    string
}

// announce runs a job on a proxy that has these secrets, and returns its webhook.
func announce(t *testing.T, secrets ...string) delivery {
	deliveries := make(chan delivery, 8)
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		d := delivery{Headers: map[string]string{}, Body: string(body)}
		for name := range r.Header {
			d.Headers[name] = r.Header.Get(name)
		}
		deliveries <- d
	}))
	t.Cleanup(receiver.Close)
	proxy := proxytest.Start(t, "--upstream", startAPI(t).URL, "--async", "--webhook-url", receiver.URL,
		"--encryption-key-file", proxytest.File(t, "key", onceward.NewEncryptionKey()),
		"--webhook-secret-file", proxytest.File(t, "secrets", strings.Join(secrets, "\n")))

	req, _ := http.NewRequest(http.MethodPost, proxy.URL+"/v1/customers", nil)
	req.Header = http.Header{"Idempotency-Key": {"k"}, "Prefer": {"respond-async"}}
	res, err := http.DefaultClient.Do(req)
	if err != nil {
		t.Fatal(err)
	}
	res.Body.Close()
	select {
	case d := <-deliveries:
		return d
	case <-time.After(time.Minute):
		t.Fatalf("no webhook came after %s", res.Status)
		return delivery{}
	}
}

func TestStandardWebhooksVerifiesSignatures(t *testing.T) {
	t.Parallel()
	first, second := "whsec_"+onceward.NewEncryptionKey(), onceward.NewEncryptionKey()
	verify := func(d delivery, want string) {
		t.Helper()
		d.Secrets = []string{first, second, onceward.NewEncryptionKey()}
		input, _ := json.Marshal(d)
		cmd := node(t, "webhook.js")
		cmd.Stdin = bytes.NewReader(input)
		out, err := cmd.Output()
		if got := strings.Join(strings.Fields(string(out)), " "); err != nil || got != want {
			t.Errorf("got %q, %v; want %q", got, err, want)
		}
	}
	verify(announce(t, first), "job.done rejected rejected")
	rotating := announce(t, first, second)
	verify(rotating, "job.done job.done rejected")
	rotating.Body += " "
	verify(rotating, "rejected rejected rejected")
}
