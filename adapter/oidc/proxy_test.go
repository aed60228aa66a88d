package oidc_test

import (
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/onceward/onceward/internal/testenv/proxytest"
)

func TestMain(m *testing.M) { proxytest.Main(m) }

// guarded is the built proxy, before an API that numbers its executions.
type guarded struct {
	*proxytest.Proxy
	t *testing.T
}

func (i *issuer) listen(t *testing.T) *httptest.Server {
	server := httptest.NewUnstartedServer(i)
	i.url = "http://" + server.Listener.Addr().String()
	server.Start()
	t.Cleanup(server.Close)
	return server
}

func guard(t *testing.T, i *issuer, flags ...string) guarded {
	var runs atomic.Int64
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "run ", runs.Add(1)) }))
	t.Cleanup(api.Close)
	return guarded{proxytest.Start(t, append(flags, "--upstream", api.URL, "--jwt-issuer", i.url, "--jwt-audience", "orders")...), t}
}

// expect posts with the one key that all callers use, and matches "STATUS BODY".
func (g guarded) expect(token, want string) {
	g.t.Helper()
	req, _ := http.NewRequest(http.MethodPost, g.URL+"/orders", nil)
	req.Header.Set("Idempotency-Key", "order-1001")
	if token != "" {
		req.Header.Set("Authorization", "Bearer "+token)
	}
	res, err := http.DefaultClient.Do(req)
	if err != nil {
		g.t.Fatal(err)
	}
	defer res.Body.Close()
	body, _ := io.ReadAll(res.Body)
	if got := fmt.Sprintf("%d %s", res.StatusCode, body); !regexp.MustCompile("^" + want).MatchString(got) {
		g.t.Errorf("got %s, want %s", got, want)
	}
}

func TestProxyReplaysToTheVerifiedCallerOnly(t *testing.T) {
	t.Parallel()
	i := newIssuer()
	i.listen(t)
	g := guard(t, i)
	g.expect(i.token(nil), "200 run 1")
	g.expect(i.token(nil), "200 run 1")
	g.expect(i.token(claims{"sub": "bob"}), "200 run 2")
	g.expect("", "200 run 3")

	unsigned := base64.RawURLEncoding.EncodeToString([]byte(`{"alg":"none"}`)) + "." + strings.Split(i.token(nil), ".")[1] + "."
	for _, bad := range []string{
		i.token(claims{"exp": time.Now().Add(-time.Second).Unix()}), i.token(claims{"exp": nil}),
		i.token(claims{"aud": "billing"}), i.token(claims{"iss": "https://other.example"}), i.token(claims{"sub": nil}),
		i.signed(&key{i.key.Load().id, newKey().private}, nil), unsigned, "opaque",
	} {
		g.expect(bad, `401 .*"unauthorized"`)
	}

	old := i.key.Load()
	i.rotate()
	g.expect(i.token(nil), "200 run 1")
	g.expect(i.signed(old, nil), "401")
	g.expect(i.token(claims{"sub": "carol"}), "200 run 4")
}

func TestProxyNamesCallersByTheirClaims(t *testing.T) {
	t.Parallel()
	i := newIssuer()
	i.listen(t)
	g := guard(t, i, "--jwt-claim", "org")
	g.expect(i.token(claims{"org": "acme"}), "200 run 1")
	g.expect(i.token(claims{"org": "acme", "sub": "bob"}), "200 run 1")
	g.expect(i.token(claims{"org": "zenith"}), "200 run 2")
	g.expect(i.token(nil), `401 .*no \\"org\\" claim`)
}

func TestProxyStartsWhileTheIssuerIsDown(t *testing.T) {
	t.Parallel()
	const unavailable = `503 .*"issuer_unavailable".*"retryable":true`
	i := newIssuer()
	server := i.listen(t)
	i.down.Store(true)
	g := guard(t, i)
	g.expect(i.token(nil), unavailable)
	g.Log().Await(t, regexp.MustCompile("cannot fetch the token issuer's keys.*502"))

	i.down.Store(false)
	g.expect(i.token(nil), "200 run 1")

	server.Close()
	g.expect(i.token(nil), "200 run 1")
	i.rotate()
	g.expect(i.token(nil), unavailable)
}

func TestProxyRefusesWrongFlags(t *testing.T) {
	t.Parallel()
	const good = "--jwt-issuer http://127.0.0.1:1 --jwt-audience a "
	for flags, want := range map[string]string{
		"--jwt-issuer http://127.0.0.1:1":         "--jwt-audience is required",
		"--jwt-audience a":                        "--jwt-issuer must be",
		"--jwt-issuer 127.0.0.1 --jwt-audience a": "--jwt-issuer must be",
		good + "--jwt-claim jti":                  `--jwt-claim has "jti"`,
		good + "--identity-header X-User":         "keep one",
	} {
		args := strings.Fields("proxy --upstream http://127.0.0.1:1 --store memory: --listen 127.0.0.1:0 " + flags)
		if out, err := exec.Command(proxytest.Binary(t), args...).CombinedOutput(); err == nil || !strings.Contains(string(out), want) {
			t.Errorf("%s: got %v, %s; want %s", flags, err, out, want)
		}
	}
}
