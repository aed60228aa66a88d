// Package oncewardprom exports a Guard's work as Prometheus metrics, the same
// ones that the proxy serves. docs/monitoring.md lists them.
package oncewardprom

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/store"
)

// Metrics is a [prometheus.Collector]. Its counters come from [Metrics.Hooks],
// and its gauges from the Guard given to [Metrics.Watch].
type Metrics struct {
	counters []prometheus.Collector
	hooks    onceward.Hooks
	watcher  atomic.Pointer[watcher]
}

// Routes and error codes can come from the application, so their number is capped.
const mostRoutes, mostCodes = 256, 64

var (
	results = []onceward.Result{
		onceward.ResultExecuted, onceward.ResultReplayed, onceward.ResultRefused,
		onceward.ResultReleased, onceward.ResultQueued, onceward.ResultUnknown,
	}
	storeMethods = []string{"get", "swap", "tx", "due", "count", "list", "sweep"}
	seconds      = []float64{.0001, .00025, .0005, .001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10, 30}
)

// New returns metrics that are not yet registered anywhere.
func New() *Metrics {
	m := &Metrics{}
	m.hooks = onceward.Hooks{Finish: m.countOperations(), StoreCall: m.countStoreCalls(), Webhook: m.countWebhooks()}
	return m
}

// Hooks go in [onceward.Config].
func (m *Metrics) Hooks() onceward.Hooks { return m.hooks }

// The hooks are on the request's path, so they look up series that were made
// beforehand. That also starts each at zero, which rate() needs to see a first event.
func byLabel[L ~string, Series any](values []L, series func(string) Series) map[L]Series {
	all := make(map[L]Series, len(values))
	for _, v := range values {
		all[v] = series(string(v))
	}
	return all
}

func (m *Metrics) countOperations() func(context.Context, onceward.Event) {
	operations := m.counter("operations_total", "Guarded operations, by what was done with them.", "route", "result")
	failures := m.counter("errors_total", "Answers that Onceward gave in the application's place.", "route", "code")
	observed := m.counter("observed_total", "Requests forwarded in observe mode, by what would have been done.", "route", "result", "code")
	added := m.histogram("added_latency_seconds", "Time spent outside the application, including a duplicate's wait.", "result")

	type route struct {
		label   string
		results map[onceward.Result]prometheus.Counter
	}
	routes := newCapped(mostRoutes, func(label string) *route {
		return &route{label, byLabel(results, func(result string) prometheus.Counter { return operations.WithLabelValues(label, result) })}
	})
	codes := newCapped(mostCodes, func(label string) string { return label })
	latency := byLabel(results, func(result string) prometheus.Observer { return added.WithLabelValues(result) })

	return func(_ context.Context, e onceward.Event) {
		route, code := routes.get(e.Route), ""
		if e.Err != nil {
			code = codes.get(e.Err.Code)
		}
		latency[e.Result].Observe((e.Took - e.InHandler).Seconds())
		if e.Observed {
			observed.WithLabelValues(route.label, string(e.Result), code).Inc()
			return
		}
		route.results[e.Result].Inc()
		if e.Err != nil {
			failures.WithLabelValues(route.label, code).Inc()
		}
	}
}

func (m *Metrics) countStoreCalls() func(string, time.Duration, error) {
	calls := m.histogram("store_call_seconds", "Time that calls to the store took.", "method")
	failures := m.counter("store_errors_total", "Calls to the store that failed.", "method")
	latency := byLabel(storeMethods, func(method string) prometheus.Observer { return calls.WithLabelValues(method) })
	failed := byLabel(storeMethods, func(method string) prometheus.Counter { return failures.WithLabelValues(method) })

	return func(method string, took time.Duration, err error) {
		latency[method].Observe(took.Seconds())
		if err != nil && !errors.Is(err, store.ErrCursor) { // a bad cursor is the operator's slip
			failed[method].Inc()
		}
	}
}

func (m *Metrics) countWebhooks() func(error) {
	attempts := m.counter("webhook_attempts_total", "Attempts to deliver a webhook.", "result")
	delivered, failed := attempts.WithLabelValues("delivered"), attempts.WithLabelValues("failed")

	return func(err error) {
		if err == nil {
			delivered.Inc()
		} else {
			failed.Inc()
		}
	}
}

func (m *Metrics) counter(name, help string, labels ...string) *prometheus.CounterVec {
	c := prometheus.NewCounterVec(prometheus.CounterOpts{Name: prefix + name, Help: help}, labels)
	m.counters = append(m.counters, c)
	return c
}

func (m *Metrics) histogram(name, help string, labels ...string) *prometheus.HistogramVec {
	h := prometheus.NewHistogramVec(prometheus.HistogramOpts{Name: prefix + name, Help: help, Buckets: seconds}, labels)
	m.counters = append(m.counters, h)
	return h
}

const prefix = "onceward_"

// Describe implements [prometheus.Collector].
func (m *Metrics) Describe(out chan<- *prometheus.Desc) {
	for _, c := range m.counters {
		c.Describe(out)
	}
	describeGauges(out)
}

// Collect implements [prometheus.Collector].
func (m *Metrics) Collect(out chan<- prometheus.Metric) {
	if w := m.watcher.Load(); w != nil {
		w.read().collect(out)
	}
	for _, c := range m.counters {
		c.Collect(out)
	}
}
