// Package server holds the servers that are measured: Onceward's middleware,
// its peers, and the bare application.
package server

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"

	"github.com/onceward/onceward/bench/app"
)

// Guard is what stands in front of the application.
type Guard string

// The guards.
const (
	Bare     Guard = "bare"
	Onceward Guard = "onceward"
	Do       Guard = "Do"
	Baseline Guard = "baseline"
	Fiber    Guard = "Fiber"
)

// Spec describes a server.
type Spec struct {
	Guard Guard
	// Store is a URL, as the onceward command takes it.
	Store string
	// Upstream makes the server a reverse proxy.
	Upstream string
	// Issuer makes Onceward identify callers by this issuer's tokens.
	Issuer string
	// Listen is a free loopback port by default.
	Listen string

	Sealed, Transactional, Metrics, Jobs bool
}

// Run serves until it fails. Job workers start when work is closed.
func Run(ctx context.Context, s Spec, work <-chan struct{}) error {
	l, err := net.Listen("tcp", cmp.Or(s.Listen, "127.0.0.1:0"))
	if err != nil {
		return err
	}
	defer l.Close()
	announce := func() { slog.Info("listening", "address", l.Addr().String()) }
	if s.Guard == Fiber {
		return runFiber(s, l, announce)
	}
	h, err := s.handler(ctx, work)
	if err != nil {
		return err
	}
	announce()
	return http.Serve(l, h)
}

func (s Spec) handler(ctx context.Context, work <-chan struct{}) (http.Handler, error) {
	var next http.Handler = new(app.App)
	if s.Upstream != "" {
		upstream, err := url.Parse(s.Upstream)
		if err != nil {
			return nil, err
		}
		next = &httputil.ReverseProxy{
			Rewrite:   func(r *httputil.ProxyRequest) { r.SetURL(upstream); r.SetXForwarded() },
			Transport: &http.Transport{MaxIdleConnsPerHost: 1024, DisableCompression: true},
		}
	}
	switch s.Guard {
	case Bare:
		return next, nil
	case Baseline:
		return newBaseline(ctx, s, next)
	case Onceward, Do:
		return newOnceward(ctx, s, next, work)
	}
	return nil, fmt.Errorf("Guard is %q; use bare, onceward, Do, baseline or Fiber", s.Guard)
}

func fail(w http.ResponseWriter, err error) {
	http.Error(w, err.Error(), http.StatusInternalServerError)
}
