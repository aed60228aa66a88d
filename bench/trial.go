package main

import (
	"cmp"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"time"
)

const (
	// cacheTime is how long Onceward may answer a replay from memory.
	cacheTime = 5 * time.Second
	// timedJobs is how many jobs from the head of a queue are timed.
	timedJobs = 10_000
)

// trial is one measurement of one contender.
type trial struct {
	*scope
	contender
	options
	profile string
	token   string

	launch  func() *process // nil for a server that was running already
	server  *process
	request *request
	senders []sender
	// bodySize is how much the application must say that it read.
	bodySize int
}

// restart gives the trial a new server process, on the same store.
func (t *trial) restart() {
	if t.server != nil {
		t.server.kill()
	}
	t.server = t.launch()
	t.aim("http://" + t.server.address)
}

// aim connects to a server.
func (t *trial) aim(target string) {
	u, err := url.Parse(target)
	if err != nil || u.Scheme != "http" || u.Host == "" {
		t.Fatalf("%q is not a URL like http://127.0.0.1:8080/orders", target)
	}
	u.Host, u.Path = net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), "80")), cmp.Or(u.Path, "/orders")
	if t.answerSize > 0 {
		u.RawQuery = fmt.Sprint("answer=", t.answerSize)
	}
	contentType, content := t.body.build()
	t.bodySize = len(content)
	t.request = &request{u, http.Header{
		"Content-Type": {contentType}, "Accept": {jsonType}, "User-Agent": {"orders-sdk/1.0"},
		"Authorization": {"Bearer " + cmp.Or(t.token, "bench-0f8b2c6d4e1a4c7b9d3e5f7a1b2c3d4e")},
	}, content}
	if t.queues() {
		t.request.header.Set("Prefer", "respond-async")
	} else if t.mode == jobStart {
		t.request.header.Set("Prefer", "respond-async, wait=10")
	}
	t.senders = make([]sender, cmp.Or(t.conns, 64))
	for i := range t.senders {
		if t.via == rawSocket {
			t.senders[i] = rawSender(t.scope, t.request)
		} else {
			t.senders[i] = clientSender(t.scope, t.request, t.via == retryingClient)
		}
	}
}

func (t *trial) measure() sample {
	switch t.mode {
	case hot, rewritten:
		answered := t.fire(burst{count: 1, keep: true}).receipts
		if t.mode == rewritten {
			t.request.body = append(t.request.body, '\n')
		}
		return t.warmThenTime(answered)
	case cold:
		return t.cold()
	case jobAccept:
		warm := t.fire(burst{lasts: t.duration / 4})
		timed := t.timed(burst{lasts: t.duration})
		t.work(len(warm.latencies) + len(timed.latencies)) // a job counts only if it then runs
		return timed.sample()
	case jobStart:
		t.server.tell(orderWork)
	case jobDrain:
		t.fire(burst{count: t.keys})
		defer t.profiling()()
		return sample{rate: t.work(timedJobs)}
	case accumulate:
		s := t.timed(burst{count: t.keys}).sample()
		s.mib = t.server.peakMiB()
		return s
	}
	return t.warmThenTime(nil)
}

func (t *trial) warmThenTime(replay []receipt) sample {
	t.fire(burst{lasts: t.duration / 4, replay: replay})
	return t.timed(burst{lasts: t.duration, replay: replay}).sample()
}

// cold replays each key once, to a process that has never seen it.
func (t *trial) cold() sample {
	answered := t.fire(burst{lasts: 2 * t.duration, keep: true}).receipts
	if t.launch != nil {
		t.restart()
	} else {
		time.Sleep(cacheTime)
	}
	if warm := len(answered) / 8; warm > 0 {
		t.fire(burst{count: warm, replay: answered[:warm]})
		answered = answered[warm:]
	}
	return t.timed(burst{lasts: t.duration, count: len(answered), replay: answered}).sample()
}

// work starts the workers, waits until they have run n jobs, and returns their rate.
func (t *trial) work(n int) float64 {
	t.server.tell(orderWork)
	start := time.Now()
	for ran, progressed := 0, start; time.Since(progressed) < patience; time.Sleep(20 * time.Millisecond) {
		switch now := t.executions(); {
		case now > max(n, t.keys):
			t.Fatalf("%d jobs made %d executions", max(n, t.keys), now)
		case now >= n:
			return float64(now) / time.Since(start).Seconds()
		case now > ran:
			ran, progressed = now, time.Now()
		}
	}
	t.Fatalf("the workers stopped at %d of %d jobs", t.executions(), n)
	return 0
}

func (t *trial) timed(b burst) tally {
	defer t.profiling()()
	before := readCPU(t.server)
	total := t.fire(b)
	total.cpu = readCPU(t.server).since(before, len(total.latencies))
	return total
}

func (t *trial) profiling() (stop func()) {
	if t.profile == "" || t.server == nil {
		return func() {}
	}
	t.server.tell(orderProfile + " " + t.profile)
	return func() { t.server.tell(orderStopProfile) }
}
