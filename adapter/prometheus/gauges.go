package oncewardprom

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/onceward/onceward"
)

type gauge struct {
	desc  *prometheus.Desc
	value float64
}

func newGauge[N int | int64 | float64](name, help string, value N) gauge {
	return gauge{prometheus.NewDesc(prefix+name, help, nil, nil), float64(value)}
}

// processGauges are known even while the store is down.
func processGauges(s onceward.Stats, up int) []gauge {
	return []gauge{
		newGauge("store_up", "1 if the store answered when last asked for the gauges.", up),
		newGauge("in_progress", "Operations in this process.", s.InProgress),
		newGauge("waiting_duplicates", "Duplicates in this process that wait for a first request.", s.Waiting),
		newGauge("unsaved_results", "Results that this process holds until the store takes them.", s.Unsaved),
		newGauge("buffered_bytes", "Bytes of bodies that count against this process's budget.", s.BufferedBytes),
		newGauge("sweep_lag_seconds", "Time since this process's sweep last caught up.", s.SweepLag.Seconds()),
	}
}

// storeGauges are the same on every replica.
func storeGauges(s onceward.Stats) []gauge {
	return []gauge{
		newGauge("running", "Operations that hold a lease, on any replica.", s.Running),
		newGauge("unknown_outcomes", "Operations that may or may not have run.", s.Unknown),
		newGauge("oldest_unknown_age_seconds", "Age of the oldest unknown outcome, or 0.", s.OldestUnknown.Seconds()),
		newGauge("queued_jobs", "Jobs that wait for a worker or for their next attempt.", s.QueuedJobs),
		newGauge("pending_webhooks", "Webhooks that have yet to be delivered.", s.PendingWebhooks),
		newGauge("failed_webhooks", "Webhooks that were given up on.", s.FailedWebhooks),
	}
}

func describeGauges(out chan<- *prometheus.Desc) {
	for _, g := range (reading{}).gauges() {
		out <- g.desc
	}
}

// gauges leaves out what a failing store did not say, since a zero would be false comfort.
func (r reading) gauges() []gauge {
	if r.err != nil {
		return processGauges(r.stats, 0)
	}
	return append(processGauges(r.stats, 1), storeGauges(r.stats)...)
}

func (r reading) collect(out chan<- prometheus.Metric) {
	for _, g := range r.gauges() {
		out <- prometheus.MustNewConstMetric(g.desc, prometheus.GaugeValue, g.value)
	}
}
