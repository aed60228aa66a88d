package proxy

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"net/http/httputil"
	"strings"
	"sync"

	"github.com/onceward/onceward"
)

// forwarder sends a request to the upstream as the client sent it.
type forwarder struct {
	Config
	proxy httputil.ReverseProxy
}

func newForwarder(cfg Config) *forwarder {
	f := &forwarder{Config: cfg}
	f.proxy = httputil.ReverseProxy{
		Rewrite:        f.rewrite,
		Transport:      newTransport(cfg),
		ModifyResponse: f.adjust,
		ErrorHandler:   f.fail,
		BufferPool:     &buffers{},
		ErrorLog:       slog.NewLogLogger(cfg.Logger.Handler(), slog.LevelDebug),
	}
	return f
}

func (f *forwarder) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	f.proxy.ServeHTTP(newRelay(w, onceward.Guarded(r.Context())), r)
}

func (f *forwarder) rewrite(pr *httputil.ProxyRequest) {
	in, out := pr.In, pr.Out
	out.URL.RawQuery = in.URL.RawQuery // ReverseProxy drops the parameters that it cannot parse
	pr.SetURL(f.Upstream)
	// net/url would escape characters that the client did not. It cannot keep a leading //.
	path, _, _ := strings.Cut(in.RequestURI, "?")
	if path = strings.TrimSuffix(f.Upstream.EscapedPath(), "/") + path; strings.HasPrefix(in.RequestURI, "/") && !strings.HasPrefix(path, "//") {
		out.URL.Opaque = path
	}
	if out.Host = f.UpstreamHost; out.Host == "" {
		out.Host = in.Host
	}
	f.setForwarded(pr)

	if onceward.Guarded(in.Context()) {
		// The answer must be one that can be stored, and the body is here already.
		delete(out.Header, "Upgrade")
		delete(out.Header, "Connection")
		delete(out.Header, "Expect")
		if out.Body != nil {
			out.Body = in.Body // unwrapped, the transport sends it in one write with the head
		}
	}
}

func (f *forwarder) setForwarded(pr *httputil.ProxyRequest) {
	in, out := pr.In.Header, pr.Out.Header
	if !f.Trusted.Trusts(pr.In) {
		pr.SetXForwarded()
		return
	}
	out["X-Forwarded-For"] = in["X-Forwarded-For"]
	pr.SetXForwarded()
	for _, name := range [...]string{"Forwarded", "X-Forwarded-Host", "X-Forwarded-Proto"} {
		if values, ok := in[name]; ok {
			out[name] = values
		}
	}
}

func (f *forwarder) adjust(res *http.Response) error {
	if !onceward.Guarded(res.Request.Context()) {
		delete(res.Header, "Idempotency-Outcome")
	}
	if len(f.CORSOrigins) > 0 { // a browser refuses these when they come twice
		delete(res.Header, "Access-Control-Allow-Origin")
		delete(res.Header, "Access-Control-Allow-Credentials")
	}
	return nil
}

// errUpstreamFailed is for requests that have no record to make a promise with.
var errUpstreamFailed = &onceward.Error{
	Status: http.StatusBadGateway, Code: "upstream_failed",
	Detail: "The service gave no answer, and may or may not have acted. This request was not guarded, so sending a write again could run it twice.",
}

func (f *forwarder) fail(w http.ResponseWriter, r *http.Request, err error) {
	_, unsent := errors.AsType[notSent](err)
	if !errors.Is(err, context.Canceled) {
		f.Logger.Warn("the upstream failed", "method", r.Method, "sent", !unsent, "error", err)
	}
	switch {
	case unsent:
		onceward.Fail(w, r, onceward.ErrUpstreamUnreachable.Because(err))
	case onceward.Guarded(r.Context()):
		onceward.Fail(w, r, err)
	default:
		onceward.WriteError(w, r, errUpstreamFailed)
	}
}

type buffer = [32 << 10]byte

type buffers struct{ pool sync.Pool }

func (b *buffers) Get() []byte {
	if buf, ok := b.pool.Get().(*buffer); ok {
		return buf[:]
	}
	return new(buffer)[:]
}

func (b *buffers) Put(buf []byte) { b.pool.Put((*buffer)(buf)) }
