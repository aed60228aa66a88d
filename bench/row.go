package main

import (
	"fmt"
	"slices"

	"github.com/onceward/onceward/bench/server"
)

// row compares Onceward with the best of some others.
type row struct {
	name   string
	ours   contender
	others []contender
	// metric is what is compared. Without others, it is judged as it stands.
	metric metric
	// target is the least ratio of rates, or the most of any other metric. Zero is none.
	target float64
	// aim is what we would like beyond the target.
	aim float64
	// once is for rows too long to repeat.
	once bool
}

// contender is a server, and the load that it is put under.
type contender struct {
	label string
	load
	// url is a running server. Without it, the fields below describe one to start.
	url   string
	spec  server.Spec
	store storeKind

	proxy, farStore, jwt, profiled bool
}

type storeKind string

const (
	postgres storeKind = "postgres"
	redis    storeKind = "redis"
	embedded storeKind = "embedded"
	memory   storeKind = "memory"
)

// load is by default first requests, on 64 connections.
type load struct {
	mode       mode
	conns      int
	body       body
	answerSize int
	keys       int // for jobDrain and accumulate
	via        via
}

type mode int

const (
	first      mode = iota // each request has a new key
	hot                    // each repeats the same request
	rewritten              // as hot, with the same JSON in other bytes
	cold                   // each repeats another request, which no cache holds
	unguarded              // none has a key
	jobAccept              // each queues a job, while the workers wait
	jobStart               // each is a job for idle workers, timed until its handler runs
	jobDrain               // the workers start on a queue of jobs
	accumulate             // first requests, after which memory is read
)

// queues reports whether requests are answered before they are executed.
func (l load) queues() bool { return l.mode == jobAccept || l.mode == jobDrain }

type via int

const (
	rawSocket via = iota
	plainClient
	retryingClient
)

type metric int

const (
	rate metric = iota // a second
	p50                // ms
	p99                // ms
	mib                // of memory
)

// sample is the figures of a trial, or the medians of several.
type sample struct {
	rate, p50, p99, mib float64
	cpu                 cpu
}

func (s sample) of(m metric) float64 { return *s.figures()[m] }

func (s *sample) figures() []*float64 {
	return []*float64{&s.rate, &s.p50, &s.p99, &s.mib, &s.cpu.server, &s.cpu.generator, &s.cpu.other, &s.cpu.idle}
}

func median(values []float64) float64 {
	slices.Sort(values)
	return (values[len(values)/2] + values[(len(values)-1)/2]) / 2
}

func medianSample(samples []sample) (middle sample) {
	for i, figure := range middle.figures() {
		var values []float64
		for _, s := range samples {
			values = append(values, *s.figures()[i])
		}
		*figure = median(values)
	}
	return middle
}

// result is a row's figures: ours, and then the others'. A row that failed has none.
type result struct {
	row
	medians []sample
	rounds  [][]sample
}

// run gives the contenders turns, and each round begins with the next of them.
func (r row) run(trial func(string, contender) (sample, error), rounds int) (result, error) {
	contenders := r.contenders()
	contenders[0].profiled = true
	if r.once {
		rounds = 1
	}
	samples := make([][]sample, len(contenders))
	for round := range rounds {
		for turn := range contenders {
			i := (round + turn) % len(contenders)
			s, err := trial(r.name, contenders[i])
			if err != nil {
				return r.with(), fmt.Errorf("%s: %w", contenders[i].label, err)
			}
			samples[i] = append(samples[i], s)
		}
	}
	return r.with(samples...), nil
}

// with returns the result of each contender's rounds.
func (r row) with(rounds ...[]sample) result {
	res := result{row: r, rounds: rounds}
	for _, s := range rounds {
		res.medians = append(res.medians, medianSample(s))
	}
	return res
}

func (r row) contenders() []contender { return append([]contender{r.ours}, r.others...) }

// reaches reports whether a is at least as good as b.
func (m metric) reaches(a, b float64) bool { return a == b || (a > b) == (m == rate) }

// best returns the place of the strongest of the others in this run.
func (r result) best() int {
	best := 1
	for i := 2; i < len(r.medians); i++ {
		if r.metric.reaches(r.medians[i].of(r.metric), r.medians[best].of(r.metric)) {
			best = i
		}
	}
	return best
}

func (r result) against() contender { return r.contenders()[r.best()] }

// ratio divides within each round, since a machine's speed drifts between rounds.
func (r result) ratio(m metric) float64 {
	var ratios []float64
	for round, theirs := range r.rounds[r.best()] {
		ratios = append(ratios, r.rounds[0][round].of(m)/theirs.of(m))
	}
	return median(ratios)
}

// score is what the target applies to.
func (r result) score() float64 {
	if len(r.others) == 0 {
		return r.medians[0].of(r.metric)
	}
	return r.ratio(r.metric)
}

func (r result) verdict() string {
	switch {
	case r.medians == nil:
		return "FAILED"
	case r.target == 0:
		return ""
	case !r.metric.reaches(r.score(), r.target):
		return "missed"
	case len(r.others) > 0 && r.against().isPeer() && r.ratio(p99) > 1:
		return "missed p99" // only a peer sets that bar: the bare handler does none of the work
	}
	return "met"
}

func (c contender) isPeer() bool {
	return c.spec.Guard == server.Baseline || c.spec.Guard == server.Fiber
}
