// Package adminhttp is the admin listener: health, metrics, the admin API and
// the operator's page. It also holds the API's client. docs/openapi.yaml is the contract.
package adminhttp

import (
	"cmp"
	"io"
	"log/slog"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"golang.org/x/sync/singleflight"
	"golang.org/x/time/rate"

	"github.com/onceward/onceward"
	oncewardprom "github.com/onceward/onceward/adapter/prometheus"
)

// Config sets up the listener.
type Config struct {
	// Tokens each open the API and the page. With none, both are off.
	Tokens  []string
	Version string
}

// Admin serves one Guard.
type Admin struct {
	version     string
	tokens      tokens
	maxResponse int64
	log         *slog.Logger
	started     time.Time

	guard      *onceward.Guard
	metrics    *oncewardprom.Metrics
	activity   *activity
	probes     singleflight.Group
	rejections rate.Sometimes // paces the log, which anyone could otherwise fill
}

// New adds the listener's hooks to the Config of a Guard that is yet to be made.
func New(cfg Config, guard *onceward.Config) (*Admin, error) {
	tokens, err := newTokens(cfg.Tokens)
	if err != nil {
		return nil, err
	}
	a := &Admin{
		version: cfg.Version, tokens: tokens, maxResponse: cmp.Or(guard.MaxResponse, 32<<20),
		log: cmp.Or(guard.Logger, slog.Default()), started: time.Now(), metrics: oncewardprom.New(), activity: newActivity(),
		rejections: rate.Sometimes{Interval: 10 * time.Second},
	}
	guard.Hooks = append(guard.Hooks, a.metrics.Hooks())
	if len(tokens) > 0 {
		guard.Hooks = append(guard.Hooks, onceward.Hooks{Finish: a.activity.count})
	}
	return a, nil
}

// Handler serves the Guard that was made from the Config given to [New].
func (a *Admin) Handler(g *onceward.Guard) http.Handler {
	a.guard = g
	a.metrics.Watch(g)

	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") })
	mux.HandleFunc("GET /readyz", a.serveReady)
	mux.Handle("GET /metrics", a.metricsHandler())
	if len(a.tokens) == 0 {
		mux.Handle("/", endpoint(func(http.ResponseWriter, *http.Request) error { return errOff }))
	} else {
		mux.Handle("/api/", a.protect(a.api()))
		mux.Handle("/", pageHandler())
	}
	return withHeaders(mux)
}

var errOff = saying(onceward.ErrNotFound,
	"This listener serves /healthz, /readyz and /metrics. For the admin API and the operator's page, start the proxy with --admin-token-file.")

// serveReady gives no reason: it needs no token, and the store's errors name its hosts.
func (a *Admin) serveReady(w http.ResponseWriter, _ *http.Request) {
	if _, err, _ := a.probes.Do("", func() (any, error) { return nil, a.guard.Ready() }); err != nil {
		http.Error(w, "not ready", http.StatusServiceUnavailable)
		return
	}
	_, _ = io.WriteString(w, "ok\n")
}

func (a *Admin) metricsHandler() http.Handler {
	build := prometheus.NewGauge(prometheus.GaugeOpts{
		Name: "onceward_build_info", Help: "Always 1.", ConstLabels: prometheus.Labels{"version": a.version},
	})
	build.Set(1)
	registry := prometheus.NewRegistry()
	registry.MustRegister(a.metrics, build, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
}
