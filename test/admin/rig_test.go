// Package admin_test uses the admin listener as an operator does: over HTTP,
// from the command line and in a browser.
package admin_test

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"
	"github.com/getkin/kin-openapi/routers/legacy"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/adminhttp"
	"github.com/onceward/onceward/internal/testenv"
	"github.com/onceward/onceward/internal/testenv/proxytest"
)

func TestMain(m *testing.M) { proxytest.Main(m) }

const token, nextToken = "an-admin-token-for-tests", "the-next-admin-token"

// rig is the real proxy, with jobs and webhooks, before an application that
// echoes each body. It loses track of a request that has "X-Lose".
type rig struct {
	*proxytest.Proxy
	t         *testing.T
	tokenFile string
	runs      atomic.Int64
	// The receiver answers 410 until it is open.
	receiverOpen atomic.Bool
	delivered    chan string
}

func start(t *testing.T, flags ...string) *rig {
	t.Helper()
	r := &rig{t: t, delivered: make(chan string, 100)}
	app := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		r.runs.Add(1)
		body, _ := io.ReadAll(req.Body)
		switch {
		case req.Header.Get("X-Lose") != "":
			w.WriteHeader(http.StatusGatewayTimeout)
		case req.Header.Get("X-Hang") != "":
			<-req.Context().Done()
		default:
			w.Header().Set("Content-Type", "text/html")
			w.WriteHeader(http.StatusCreated)
			_, _ = w.Write(body)
		}
	}))
	t.Cleanup(app.Close)
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if r.receiverOpen.Load() {
			r.delivered <- req.Header.Get("Webhook-Id")
		} else {
			w.WriteHeader(http.StatusGone)
		}
	}))
	t.Cleanup(receiver.Close)

	r.tokenFile = proxytest.File(t, "token", "\ufeff# saved on Windows\r\n"+token+"\r\n\r\n"+nextToken+"\r\n")
	secret := proxytest.File(t, "secret", onceward.NewEncryptionKey())
	r.Proxy = proxytest.Start(t, append([]string{
		"--upstream", app.URL, "--admin-token-file", r.tokenFile, "--scope-header", "Tenant", "--timeout", "10m", "--wait", "0s",
		"--async", "--encryption-key-file", secret, "--webhook-url", receiver.URL, "--webhook-secret-file", secret,
	}, flags...)...)
	return r
}

type reply struct {
	status int
	header http.Header
	body   string
}

// send takes headers as names and values in turn.
func send(t testing.TB, method, url, body string, headers ...string) (*http.Request, reply) {
	t.Helper()
	req, err := http.NewRequest(method, url, strings.NewReader(body))
	must(t, err)
	req.URL.Opaque = req.URL.RawPath // so that a path goes out as it is written
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	res, err := http.DefaultClient.Do(req)
	must(t, err)
	defer res.Body.Close()
	got, err := io.ReadAll(res.Body)
	must(t, err)
	return req, reply{res.StatusCode, res.Header, string(got)}
}

// post sends a keyed write. If Onceward answers it itself, the answer must fit the contract.
func (r *rig) post(key, body string, headers ...string) reply {
	r.t.Helper()
	return r.postTo("/orders", key, body, headers...)
}

func (r *rig) postTo(path, key, body string, headers ...string) reply {
	r.t.Helper()
	_, res := send(r.t, http.MethodPost, r.URL+path, body, append([]string{"Idempotency-Key", key}, headers...)...)
	if res.header.Get("Content-Type") == "application/problem+json" {
		fitsSchema(r.t, "Problem", res.body)
	} else if res.status == http.StatusAccepted {
		fitsSchema(r.t, "Job", res.body)
	}
	return res
}

// lose makes an unknown outcome.
func (r *rig) lose(key string, headers ...string) adminhttp.Record {
	r.t.Helper()
	r.post(key, "", append([]string{"X-Lose", "1"}, headers...)...).want(r.t, http.StatusGatewayTimeout, "")
	return r.list("state=unknown&key=" + url.QueryEscape(key)).Records[0]
}

// failWebhook runs a job, and returns its webhook once that has been given up on.
func (r *rig) failWebhook(key string) (webhook adminhttp.Record) {
	r.t.Helper()
	r.post(key, "", "Prefer", "respond-async").want(r.t, http.StatusAccepted, "")
	testenv.Await(r.t, "a failed webhook", func() bool {
		for _, webhook = range r.list("undelivered=true").Records {
			if strings.Contains(webhook.Operation, key) {
				return true
			}
		}
		return false
	})
	return webhook
}

func (r *rig) awaitDelivery(id string) {
	r.t.Helper()
	select {
	case got := <-r.delivered:
		if got != id {
			r.t.Errorf("webhook %s arrived, want %s", got, id)
		}
	case <-time.After(time.Minute):
		r.t.Fatal("no webhook arrived")
	}
}

// api calls the admin API with the token.
func (r *rig) api(method, path, body string) reply {
	r.t.Helper()
	return documented(r.t, method, r.AdminURL+"/api/v1/"+path, body, "Authorization", "Bearer "+token, "Content-Type", "application/json")
}

func (r *rig) list(query string) adminhttp.Page {
	r.t.Helper()
	return decode[adminhttp.Page](r.t, r.api(http.MethodGet, "records?"+query, "").want(r.t, http.StatusOK, "").body)
}

// want checks the status, and that the body has some text.
func (res reply) want(t testing.TB, status int, text string) reply {
	t.Helper()
	if res.status != status || !strings.Contains(res.body, text) {
		t.Fatalf("got %d %.600s\nwant %d with %q", res.status, res.body, status, text)
	}
	return res
}

var contract = sync.OnceValues(func() (*openapi3.T, error) {
	doc, err := openapi3.NewLoader().LoadFromFile("../../docs/openapi.yaml")
	if err != nil {
		return nil, err
	}
	// The file lets objects gain members, but here each must be written down.
	for _, name := range []string{"Problem", "Record", "Response", "Page", "Overview", "Series"} {
		doc.Components.Schemas[name].Value.WithoutAdditionalProperties()
	}
	doc.Servers = nil // the tests' ports differ
	return doc, doc.Validate(context.Background())
})

var router = sync.OnceValues(func() (routers.Router, error) {
	doc, err := contract()
	if err != nil {
		return nil, err
	}
	return legacy.NewRouter(doc)
})

// documented sends a request, and checks the response against docs/openapi.yaml.
// A request that succeeds must fit it too.
func documented(t testing.TB, method, url, body string, headers ...string) reply {
	t.Helper()
	req, res := send(t, method, url, body, headers...)
	routes, err := router()
	must(t, err)
	route, params, err := routes.FindRoute(req)
	must(t, err)
	options := &openapi3filter.Options{IncludeResponseStatus: true, AuthenticationFunc: openapi3filter.NoopAuthenticationFunc}
	req.Body = io.NopCloser(strings.NewReader(body))
	in := &openapi3filter.RequestValidationInput{Request: req, PathParams: params, Route: route, Options: options}
	if res.status < 300 {
		must(t, openapi3filter.ValidateRequest(context.Background(), in))
	}
	must(t, openapi3filter.ValidateResponse(context.Background(), &openapi3filter.ResponseValidationInput{
		RequestValidationInput: in, Status: res.status, Header: res.header, Body: io.NopCloser(bytes.NewBufferString(res.body)), Options: options,
	}))
	return res
}

func fitsSchema(t testing.TB, name, body string) {
	t.Helper()
	doc, err := contract()
	must(t, err)
	must(t, doc.Components.Schemas[name].Value.VisitJSON(decode[any](t, body)))
}

func decode[T any](t testing.TB, text string) (v T) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &v); err != nil {
		t.Fatalf("%v in %s", err, text)
	}
	return v
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
