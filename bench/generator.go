package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"hash/maphash"
	"io"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/google/uuid"
	"golang.org/x/sync/errgroup"

	"github.com/onceward/onceward/bench/app"
)

// burst is a stretch of load. It ends after a time or a count, whichever is set.
type burst struct {
	lasts time.Duration
	count int
	// replay are the requests to repeat, in turn. Without any, each request has a new key.
	replay []receipt
	// keep asks for the receipts.
	keep bool
}

// receipt is a request that has been answered.
type receipt struct {
	key    string
	answer uint64
}

// tally is what came of a burst.
type tally struct {
	took      time.Duration
	latencies []time.Duration
	receipts  []receipt
	cpu       cpu
}

var answerSeed = maphash.MakeSeed()

// fire sends a burst, with one request at a time on each connection. It gives up
// unless each answer is right and each new key, and nothing else, was executed.
func (t *trial) fire(b burst) tally {
	before := t.executions()
	var next atomic.Int64
	tallies := make([]tally, len(t.senders))
	group, ctx := errgroup.WithContext(context.Background())
	start := time.Now()
	for i, send := range t.senders {
		group.Go(func() error {
			c := caller{trial: t, burst: b, send: send}
			defer func() { tallies[i] = c.tally }()
			for ctx.Err() == nil {
				n := int(next.Add(1)) - 1
				if b.count > 0 && n >= b.count {
					break
				}
				if err := c.call(n); err != nil {
					return err
				}
				if b.lasts > 0 && time.Since(start) >= b.lasts {
					break
				}
			}
			return nil
		})
	}
	t.must(group.Wait())
	total := tally{took: time.Since(start)}
	for _, part := range tallies {
		total.latencies = append(total.latencies, part.latencies...)
		total.receipts = append(total.receipts, part.receipts...)
	}

	want := len(total.latencies)
	if b.replay != nil || t.queues() {
		want = 0
	}
	if got := t.executions() - before; got != want && !t.anyApp {
		t.Fatalf("%d requests made %d executions, and should have made %d", len(total.latencies), got, want)
	}
	return total
}

// caller is one connection's part in a burst.
type caller struct {
	*trial
	burst
	tally
	send     sender
	expected []byte
}

func (c *caller) call(n int) error {
	var earlier receipt
	if c.replay != nil {
		earlier = c.replay[n%len(c.replay)]
	} else if c.mode != unguarded && c.via != retryingClient {
		earlier.key = newKey()
	}
	if c.mode == jobStart {
		time.Sleep(23 * time.Millisecond) // for the workers to fall idle, out of step with their polling
	}
	sent := time.Now()
	got, err := c.send(earlier.key)
	latency := time.Since(sent)
	if err != nil {
		return err
	}
	now := receipt{got.key, maphash.Bytes(answerSeed, got.body)}
	if !c.right(got) {
		return fmt.Errorf("wrong answer to key %q: %d %.300q", got.key, got.status, got.body)
	} else if c.replay != nil && now != earlier {
		return fmt.Errorf("the replay of key %q differs from its first answer: %.300q", got.key, got.body)
	}
	if c.mode == jobStart {
		latency = app.ExecutedAt(got.body).Sub(sent)
	}
	if c.latencies = append(c.latencies, latency); c.keep {
		c.receipts = append(c.receipts, now)
	}
	return nil
}

func (c *caller) right(got answer) bool {
	switch {
	case c.anyApp:
		return got.status/100 == 2
	case c.queues():
		return got.status == http.StatusAccepted && bytes.Contains(got.body, []byte(got.key))
	}
	size := cmp.Or(c.answerSize, app.AnswerSize)
	c.expected = app.AppendAnswer(c.expected[:0], app.ExecutedAt(got.body), got.key, c.bodySize, size)
	return got.status == http.StatusCreated && bytes.Equal(got.body, c.expected)
}

// newKey looks like a UUID, without the cost of a secure one.
func newKey() string {
	var key uuid.UUID
	binary.LittleEndian.PutUint64(key[:8], rand.Uint64())
	binary.LittleEndian.PutUint64(key[8:], rand.Uint64())
	return key.String()
}

var countClient = &http.Client{Timeout: patience, Transport: &http.Transport{DisableKeepAlives: true}}

// executions asks the application how often it has run.
func (t *trial) executions() int {
	if t.anyApp {
		return 0
	}
	resp, err := countClient.Get("http://" + t.request.url.Host + app.CountPath)
	t.must(err)
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	t.must(err)
	n, err := strconv.Atoi(string(text))
	if err != nil {
		t.Fatalf("GET %s gave no count; put the server in front of the app package, or use -any-app", app.CountPath)
	}
	return n
}

func (t tally) sample() sample {
	slices.Sort(t.latencies)
	n := len(t.latencies)
	ms := func(percentile int) float64 { return t.latencies[n*percentile/100].Seconds() * 1000 }
	return sample{rate: float64(n) / t.took.Seconds(), p50: ms(50), p99: ms(99), cpu: t.cpu}
}
