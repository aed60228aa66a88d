//go:build linux

package limits_test

import (
	"bufio"
	"cmp"
	"fmt"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/onceward/onceward/internal/testenv"
	"github.com/onceward/onceward/internal/testenv/proxytest"
	"github.com/onceward/onceward/internal/testenv/redistest"
	"github.com/onceward/onceward/test/replicas/rig"
)

// connection is a client that writes a whole request before it reads, as
// Python's does. It sees no answer if the server stops reading and resets.
type connection struct{ net.Conn }

func dial(p capped) (connection, error) {
	conn, err := net.DialTimeout("tcp", p.Addr, testenv.Patience)
	return connection{conn}, err
}

func (c connection) post(key string, body []byte) rig.Answer {
	head := fmt.Appendf(nil, "POST /orders HTTP/1.1\r\nHost: shop\r\nIdempotency-Key: %s\r\nContent-Length: %d\r\n\r\n", key, len(body))
	deadline := c.SetDeadline(time.Now().Add(testenv.Patience))
	if _, err := (&net.Buffers{head, body}).WriteTo(c.Conn); cmp.Or(deadline, err) != nil {
		return rig.Answer{Err: cmp.Or(deadline, err)}
	}
	return rig.Read(http.ReadResponse(bufio.NewReader(c), nil))
}

func postAlone(p capped, key string, body []byte) rig.Answer {
	c, err := dial(p)
	if err != nil {
		return rig.Answer{Err: err}
	}
	defer c.Close()
	return c.post(key, body)
}

var order = []byte(`{"item":"tea"}`)

// outside is a store for tests with many keys, which the embedded one would rightly keep in the heap.
func outside(t *testing.T) string { return redistest.Start(t, redistest.Options{}).URL() }

func TestOpenConnections(t *testing.T) {
	limitProxies(t)
	upstream := rig.NewUpstream(t, nil)
	p := startCapped(t, "--upstream", upstream.URL, "--store", outside(t))
	open := make([]connection, rig.Size(1000, 10_000))
	rig.Must(t, rig.Each(len(open), 64, func(i int) (err error) {
		if open[i], err = dial(p); err != nil {
			return err
		}
		return open[i].post(fmt.Sprint(i), order).Is(http.StatusCreated)
	}))
	// Each is still open, and all speak at once.
	rig.Must(t, rig.Each(len(open), len(open), func(i int) error { return open[i].post(fmt.Sprint(i), order).Is(http.StatusCreated) }))
	for _, c := range open {
		c.Close()
	}
	upstream.RanOnceEach(t, len(open))
	p.recovers(t)
}

// crowd sends n requests at once, and opens the gate when each has either been
// shed or is counted by held. It returns how many were shed.
func crowd(t *testing.T, gate rig.Gate, n int, send func(i int) rig.Answer, held func() int) int {
	t.Helper()
	var shed atomic.Int64
	wait := rig.Background(t, func() error {
		return rig.Each(n, n, func(i int) error {
			if a := send(i); a.Status != http.StatusCreated {
				shed.Add(1)
				return a.Sheds("overloaded")
			}
			return nil
		})
	})
	testenv.Await(t, "each request to be held or shed", func() bool { return int(shed.Load())+held() >= n })
	gate.Open()
	wait()
	t.Logf("%d of %d were shed", shed.Load(), n)
	return int(shed.Load())
}

func TestWaitersOnOneKey(t *testing.T) {
	limitProxies(t)
	n := rig.Size(600, 5000)
	for name, c := range map[string]struct{ maxConcurrent, shed int }{
		"within the default budget": {16384, 0},
		"over the budget":           {400, n - 300}, // a quarter is kept for new operations
	} {
		t.Run(name, func(t *testing.T) {
			gate := make(rig.Gate)
			upstream := rig.NewUpstream(t, gate.Hold)
			p := startCapped(t, "--upstream", upstream.URL, "--wait", "5m", "--timeout", "5m", "--max-concurrent", fmt.Sprint(c.maxConcurrent))
			first := rig.Background(t, func() error { return postAlone(p, "one", order).Is(http.StatusCreated) })
			testenv.Await(t, "the first request to run", func() bool { return upstream.Total() == 1 })
			shed := crowd(t, gate, n,
				func(int) rig.Answer { return postAlone(p, "one", order) },
				func() int { return min(int(p.metric(t, "onceward_waiting_duplicates")), n-c.shed) })
			first()
			if shed != c.shed {
				t.Errorf("%d were shed, want %d", shed, c.shed)
			}
			upstream.RanOnceEach(t, 1)
			p.recovers(t)
		})
	}
}

func TestMaxConcurrent(t *testing.T) {
	limitProxies(t)
	limit, n := rig.Size(50, 5000), rig.Size(200, 8000)
	gate := make(rig.Gate)
	upstream := rig.NewUpstream(t, gate.Hold)
	p := startCapped(t, "--upstream", upstream.URL, "--store", outside(t), "--timeout", "5m", "--max-concurrent", fmt.Sprint(limit))
	send := func(i int) rig.Answer { return postAlone(p, fmt.Sprint(i), order) }
	if shed := crowd(t, gate, n, send, upstream.Total); shed != n-limit {
		t.Errorf("%d were shed, want %d", shed, n-limit)
	}
	// Being shed has not used up a key.
	rig.Must(t, rig.Each(n, limit/50+4, func(i int) error { return send(i).Is(http.StatusCreated) }))
	upstream.RanOnceEach(t, n)
	p.recovers(t)
}

func TestUploads(t *testing.T) {
	limitProxies(t)
	n, upload := rig.Size(10, 200), make([]byte, 30*mib)
	text := string(upload)
	for name, send := range map[string]func(p capped, key string) rig.Answer{
		"written before reading": func(p capped, key string) rig.Answer { return postAlone(p, key, upload) },
		"by Go's client": func(p capped, key string) rig.Answer {
			return rig.Send(http.MethodPost, p.URL, text, "Idempotency-Key: "+key)
		},
	} {
		t.Run(name, func(t *testing.T) {
			gate := make(rig.Gate)
			upstream := rig.NewUpstream(t, gate.Hold)
			p := startCapped(t, "--upstream", upstream.URL)
			ran := n - crowd(t, gate, n, func(i int) rig.Answer { return send(p, fmt.Sprint(i)) }, upstream.Total)
			if ran == 0 || ran*len(upload) > 256*mib {
				t.Errorf("%d uploads were held at once; want some, within --max-buffered", ran)
			}
			upstream.RanOnceEach(t, ran)
			p.recovers(t)
			rig.Must(t, send(p, "afterwards").Is(http.StatusCreated))
		})
	}
}

func TestLargeAnswers(t *testing.T) {
	limitProxies(t)
	n, answer := rig.Size(4, 40), strings.Repeat("x", rig.Size(2, 30)*mib)
	for _, s := range proxytest.Stores {
		t.Run(s.Name, func(t *testing.T) {
			upstream := rig.NewUpstream(t, func(r *http.Request) string {
				if r.URL.Path == "/orders" {
					return answer
				}
				return ""
			})
			p := startCapped(t, "--upstream", upstream.URL, "--store", s.URL(t))
			for _, round := range []string{"first requests", "replays"} {
				rig.Must(t, rig.Each(n, n, func(i int) error {
					a := rig.Retry(func() rig.Answer { return rig.Post(p.URL, fmt.Sprint(i)) })
					if !strings.HasSuffix(a.Body, answer) {
						return fmt.Errorf("%s: %v", round, a)
					}
					return nil
				}))
				t.Logf("%s: peak resident %d MiB", round, p.memory("VmHWM")/mib)
			}
			upstream.RanOnceEach(t, n)
			p.recovers(t)
		})
	}
}

func TestStoreOutageUnderLoad(t *testing.T) {
	limitProxies(t)
	rig.OnEach(t, rig.Shared, func(t *testing.T, storeURL string) {
		clients := rig.Size(32, 1000)
		upstream := rig.NewUpstream(t, nil)
		link := rig.NewLink(t, storeURL)
		p := startCapped(t, "--upstream", upstream.URL, "--store", link.URL)

		var keys, shed atomic.Int64
		var stop atomic.Bool
		defer stop.Store(true)
		load := rig.Background(t, func() error {
			return rig.Each(clients, clients, func(int) error {
				c, err := dial(p)
				if err != nil {
					return err
				}
				defer c.Close()
				for !stop.Load() && err == nil {
					key := fmt.Sprint(keys.Add(1))
					err = rig.Retry(func() rig.Answer {
						a := c.post(key, order)
						if a.Sheds("store_unavailable") == nil {
							shed.Add(1)
						}
						return a
					}).Is(http.StatusCreated)
				}
				return err
			})
		})
		testenv.Await(t, "the load to build", func() bool { return upstream.Total() > 5*clients })
		resume := link.Stall()
		defer resume()
		testenv.Await(t, "every client to be refused", func() bool { return shed.Load() >= int64(clients*rig.Size(1, 2)) })
		resume()
		during := upstream.Total()
		testenv.Await(t, "the load to resume", func() bool { return upstream.Total() > during+5*clients })
		stop.Store(true)
		load()
		t.Logf("%d clients, %d keys, %d refusals", clients, keys.Load(), shed.Load())
		upstream.RanOnceEach(t, int(keys.Load()))
		p.recovers(t)
	})
}
