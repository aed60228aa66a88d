package main

import (
	"fmt"
	"strings"

	"github.com/onceward/onceward/bench/server"
)

var (
	allStores     = []storeKind{postgres, redis, embedded, memory}
	durableStores = allStores[:3]
	sharedStores  = allStores[:2]

	bare       = contender{label: "bare handler", spec: server.Spec{Guard: server.Bare}}
	plainProxy = proxied(bare).called("ReverseProxy")
)

func on(guard server.Guard, store storeKind) contender {
	return contender{label: fmt.Sprintf("%s on %s", guard, store), spec: server.Spec{Guard: guard}, store: store}
}

func ours(store storeKind) contender     { return on(server.Onceward, store) }
func baseline(store storeKind) contender { return on(server.Baseline, store) }
func fiber(store storeKind) contender    { return on(server.Fiber, store) }

func proxied(c contender) contender       { c.proxy = true; return c }
func far(c contender) contender           { c.farStore = true; return c }
func withJWT(c contender) contender       { c.jwt = true; return c }
func withJobs(c contender) contender      { c.spec.Jobs = true; return c }
func withMetrics(c contender) contender   { c.spec.Metrics = true; return c }
func sealed(c contender) contender        { c.spec.Sealed = true; return c }
func transactional(c contender) contender { c.spec.Transactional = true; return c }

func (c contender) under(l load) contender        { c.load = l; return c }
func (c contender) called(label string) contender { c.label = label; return c }

// versus puts all of a row's contenders under the same load.
func versus(name string, l load, ours contender, others ...contender) row {
	for i, other := range others {
		if others[i].load = l; other.spec.Guard == server.Bare && (l.mode == hot || l.mode == rewritten) {
			others[i].mode = first // it has nothing to replay
		}
	}
	return row{name: name, ours: ours.under(l), others: others}
}

// viaClient compares Onceward's client with a plain one.
func viaClient(name string, l load) row {
	l.via = plainClient
	r := versus(name, l, bare.called("client"), bare.called("http.Client"))
	r.ours.via = retryingClient
	return r
}

// accepting compares queuing a request with running it.
func accepting(name string, l load, s storeKind) row {
	r := versus(name, l, withJobs(ours(s)), ours(s).called("guarded request"))
	r.ours.mode = jobAccept
	return r
}

func (r row) must(target, aim float64) row { r.target, r.aim = target, aim; return r }
func (r row) by(m metric) row              { r.metric = m; return r }

// each makes a row for each store, and ends its name with the store's.
func each(stores []storeKind, build func(storeKind) row) (rows []row) {
	for _, s := range stores {
		r := build(s)
		r.name += "/" + string(s)
		rows = append(rows, r)
	}
	return rows
}

func mainSuite() []row {
	var firsts load
	rows := []row{
		versus("first/postgres", firsts, ours(postgres), baseline(postgres)).must(2.5, 3),
		versus("first/redis", firsts, ours(redis), baseline(redis), fiber(redis)).must(1.6, 2),
		versus("first/embedded", firsts, ours(embedded), baseline(postgres)).must(3.5, 5),
		versus("first/embedded-vs-bare", firsts, ours(embedded), bare).must(0.4, 0),
		versus("first/memory", firsts, ours(memory), bare).must(0.8, 0.9),
		versus("first/memory-vs-fiber", firsts, ours(memory), fiber(memory)),
	}
	add := func(more ...row) { rows = append(rows, more...) }
	add(each(allStores, func(s storeKind) row { return versus("hot", load{mode: hot}, ours(s), bare).must(0.9, 1) })...)
	add(
		versus("cold/postgres", load{mode: cold}, ours(postgres), baseline(postgres)).must(2.5, 4),
		versus("cold/redis", load{mode: cold}, ours(redis), baseline(redis)).must(1.2, 2),

		versus("proxy/postgres", firsts, proxied(ours(postgres)), proxied(baseline(postgres))).must(2, 3),
		versus("proxy/redis", firsts, proxied(ours(redis)), proxied(baseline(redis))).must(1.4, 2),
		versus("proxy/embedded", firsts, proxied(ours(embedded)), plainProxy).must(0.6, 0.8),
		versus("proxy/unguarded", load{mode: unguarded}, proxied(ours(embedded)), plainProxy).must(0.95, 1.2),
	)
	add(each(sharedStores, func(s storeKind) row {
		return versus("lone", load{conns: 1}, ours(s), baseline(s)).by(p50).must(1.15, 1)
	})...)
	add(each(allStores, func(s storeKind) row {
		return versus("do", firsts, on(server.Do, s), ours(s).called("middleware")).must(1, 0)
	})...)
	add(
		viaClient("client", firsts).must(1/1.05, 0),
		versus("metrics", firsts, withMetrics(ours(memory)), ours(memory).called("no metrics")).must(0.95, 0),
		row{
			name: "flat-memory", metric: mib, target: 1.25, once: true, ours: ours(embedded).under(load{mode: accumulate, keys: 450_000}),
			others: []contender{ours(embedded).under(load{mode: accumulate, keys: 150_000}).called("a third of the keys")},
		},
	)
	add(each(durableStores, func(s storeKind) row { return accepting("job-accept", firsts, s).must(0.7, 0) })...)
	add(each(durableStores, func(s storeKind) row {
		return versus("job-start", load{mode: jobStart, conns: 1}, withJobs(ours(s))).by(p99).must(20, 0)
	})...)
	add(each(durableStores, func(s storeKind) row {
		queued := func(n int) contender { return withJobs(ours(s)).under(load{mode: jobDrain, keys: n}) }
		// The target leaves a tenth for the noise in one round.
		return row{name: "job-backlog", target: 0.9, once: true, ours: queued(100_000), others: []contender{queued(12_000).called("12,000 queued")}}
	})...)
	return rows
}

// wideSuite looks for inputs on which Onceward is slower than the baseline.
func wideSuite() (rows []row) {
	add := func(more ...row) { rows = append(rows, more...) }
	both := func(name string, l load, a, b contender) {
		add(versus(name+"/first", l, a, b).must(1, 2))
		l.mode = hot
		add(versus(name+"/hot", l, a, b).must(1, 2))
	}
	// Bodies go to Redis, the store that hides least of what they cost.
	both("body/0B", load{body: body{shape: empty}}, ours(redis), baseline(redis))
	for _, size := range []struct {
		name         string
		bytes, conns int
	}{{"4KiB", 4 << 10, 64}, {"1MiB", 1 << 20, 16}, {"30MiB", 30 << 20, 2}} {
		for _, shape := range []shape{flat, nested, array, form, upload} {
			name, l := fmt.Sprintf("body/%s/%s", size.name, shape), load{body: body{shape, size.bytes}, conns: size.conns}
			both(name, l, ours(redis), baseline(redis))
			// The largest objects have over 250,000 members, and so compare by their bytes.
			if shape == array || (shape == flat || shape == nested) && size.bytes <= 1<<20 {
				l.mode = rewritten // which the baseline would refuse
				add(versus(name+"/rewritten", l, ours(redis), bare))
			}
		}
	}
	for _, s := range sharedStores {
		store := "/" + string(s)
		both("answer-1MiB"+store, load{answerSize: 1 << 20, conns: 8}, ours(s), baseline(s))
		both("conns-1"+store, load{conns: 1}, ours(s), baseline(s))
		both("conns-1024"+store, load{conns: 1024}, ours(s), baseline(s))
		both("jwt"+store, load{}, withJWT(ours(s)), baseline(s))
		both("sealed"+store, load{}, sealed(ours(s)), baseline(s))
		add(
			versus("latency-1ms"+store+"/first", load{}, far(ours(s)), far(baseline(s))).must(1, 2),
			versus("latency-1ms"+store+"/cold", load{mode: cold}, far(ours(s)), far(baseline(s))).must(1, 2),
		)
	}
	// The other doors, with large bodies.
	big, bigJSON, bigAnswer := load{body: body{upload, 1 << 20}, conns: 16}, load{body: body{array, 1 << 20}, conns: 16}, load{answerSize: 1 << 20, conns: 8}
	both("proxy/upload-1MiB", big, proxied(ours(redis)), proxied(baseline(redis)))
	both("proxy/answer-1MiB", bigAnswer, proxied(ours(postgres)), proxied(baseline(postgres)))
	add(
		versus("do/array-1MiB", bigJSON, on(server.Do, redis), ours(redis).called("middleware")),
		viaClient("client/upload-1MiB", big),
		accepting("job-accept/upload-1MiB/postgres", big, postgres),
		accepting("job-accept/upload-1MiB/embedded", big, embedded),
		versus("answer-1MiB/embedded/first", bigAnswer, ours(embedded), baseline(postgres)).must(1, 2),
		versus("conns-1/embedded/first", load{conns: 1}, ours(embedded), bare),
		versus("conns-1024/embedded/first", load{conns: 1024}, ours(embedded), bare),
		versus("transactional/postgres/first", load{}, transactional(ours(postgres)), transactional(baseline(postgres))).must(1, 2),
	)
	return rows
}

// urlSuite compares the first of some running servers with the best of the rest.
func urlSuite(urls []string) []row {
	against := func(name string, l load) row {
		var all []contender
		for _, u := range urls {
			all = append(all, contender{label: strings.TrimPrefix(u, "http://"), url: u})
		}
		return versus(name, l, all[0], all[1:]...)
	}
	return []row{
		against("first", load{}), against("hot", load{mode: hot}), against("cold", load{mode: cold}),
		against("lone", load{conns: 1}).by(p50),
	}
}
