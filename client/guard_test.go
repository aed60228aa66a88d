package client_test

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"hash/fnv"
	"io"
	"log/slog"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httputil"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/client"
	"github.com/onceward/onceward/internal/check"
	"github.com/onceward/onceward/store/memory"
)

// guarded serves h behind the real middleware.
func guarded(t *testing.T, cfg onceward.Config, h http.HandlerFunc) string {
	cfg.Store, cfg.Logger = memory.New(), slog.New(slog.DiscardHandler)
	g, err := onceward.New(cfg)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := g.Shutdown(context.Background()); err != nil {
			t.Error(err)
		}
	})
	mux := http.NewServeMux()
	mux.Handle("/", g.Middleware(h))
	if cfg.Jobs != nil {
		mux.Handle("/_onceward/", g.Handler())
		g.Work(mux)
	}
	return serve(t, mux)
}

// A link relays HTTP over TCP. It loses 30% of the requests and 30% of the
// replies, by resetting the connection before or partway through the message.
type link struct {
	upstream                  string
	tries                     sync.Map // a write's body to its *atomic.Uint64
	requests                  atomic.Int64
	lostRequests, lostReplies atomic.Int64
}

func (l *link) listen(t *testing.T) string {
	ln, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { ln.Close() })
	go func() {
		for conn, err := ln.Accept(); err == nil; conn, err = ln.Accept() {
			go l.relay(conn)
		}
	}()
	return "http://" + ln.Addr().String()
}

// reset closes conn without leaving its port in TIME_WAIT.
func reset(conn net.Conn) {
	_ = conn.(*net.TCPConn).SetLinger(0)
	conn.Close()
}

func (l *link) relay(down net.Conn) {
	defer reset(down)
	up, err := net.Dial("tcp", l.upstream)
	if err != nil {
		return
	}
	defer reset(up)
	fromClient, fromServer := bufio.NewReader(down), bufio.NewReader(up)
	for {
		req, err := http.ReadRequest(fromClient)
		if err != nil {
			return
		}
		message, err := httputil.DumpRequest(req, true)
		if err != nil {
			return
		}
		l.requests.Add(1)
		dice := l.diceFor(message)
		if !pass(up, message, dice, &l.lostRequests) {
			return
		}
		resp, err := http.ReadResponse(fromServer, req)
		if err != nil {
			return
		}
		if message, err = httputil.DumpResponse(resp, true); err != nil || !pass(down, message, dice, &l.lostReplies) {
			return
		}
	}
}

// diceFor seeds each write by its body and try, so that no scheduling changes its fate.
func (l *link) diceFor(request []byte) *rand.Rand {
	_, body, _ := bytes.Cut(request, []byte("\r\n\r\n"))
	tries, _ := l.tries.LoadOrStore(string(body), new(atomic.Uint64))
	h := fnv.New64()
	h.Write(body)
	return rand.New(rand.NewPCG(h.Sum64(), tries.(*atomic.Uint64).Add(1)))
}

func pass(to net.Conn, message []byte, dice *rand.Rand, lost *atomic.Int64) bool {
	luck, cut := dice.Float64(), dice.Float64()
	switch {
	case luck < 0.15:
		message = nil
	case luck < 0.3:
		message = message[:int(cut*float64(len(message)))]
	}
	if luck < 0.3 {
		lost.Add(1)
	}
	_, err := to.Write(message)
	return err == nil && luck >= 0.3
}

func TestTenThousandWritesOverALossyLink(t *testing.T) {
	const writes = 10_000
	var effects [writes]atomic.Int32
	url := guarded(t, onceward.Config{}, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		n, err := strconv.Atoi(string(body))
		if err != nil {
			t.Errorf("the handler got %q", body)
		}
		fmt.Fprintf(w, "write %d, run %d", n, effects[n].Add(1))
	})
	l := &link{upstream: strings.TrimPrefix(url, "http://")}
	c, url := quick(t, client.Config{}), l.listen(t)

	var next, attempts, replays atomic.Int64
	var wg sync.WaitGroup
	for range 16 {
		wg.Go(func() {
			for n := next.Add(1) - 1; n < writes && !t.Failed(); n = next.Add(1) - 1 {
				r := do(c, newPost(t.Context(), url, fmt.Sprint(n)))
				if r.body != fmt.Sprintf("write %d, run 1", n) {
					t.Errorf("write %d got %+v", n, r)
				}
				if attempts.Add(int64(r.Attempts)); r.Replayed {
					replays.Add(1)
				}
			}
		})
	}
	wg.Wait()

	for n := range effects {
		if runs := effects[n].Load(); runs != 1 {
			t.Fatalf("write %d ran %d times", n, runs)
		}
	}
	sent, lostRequests, lostReplies := l.requests.Load(), l.lostRequests.Load(), l.lostReplies.Load()
	t.Logf("%d attempts, %d requests and %d replies lost, %d replays", attempts.Load(), lostRequests, lostReplies, replays.Load())
	if attempts.Load() != sent {
		t.Errorf("the client counted %d attempts, and the link %d", attempts.Load(), sent)
	}
	if lostRequests*100 < sent*28 || lostReplies*100 < (sent-lostRequests)*28 || replays.Load() < writes/4 {
		t.Error("the link lost too little to prove anything")
	}
}

func TestFollowingARealJob(t *testing.T) {
	var runs atomic.Int32
	cfg := onceward.Config{Jobs: &onceward.Jobs{}, EncryptionKeys: []onceward.EncryptionKey{{1}}}
	url := guarded(t, cfg, func(w http.ResponseWriter, r *http.Request) {
		runs.Add(1)
		time.Sleep(700 * time.Millisecond) // outlasts the first poll
		reply(http.StatusCreated, "report for "+r.Header.Get("Authorization"))(w, r)
	})
	report := func() *http.Request {
		return newPost(t.Context(), url+"/reports", "q3", "Prefer", "respond-async", "Authorization", "Bearer a", "Idempotency-Key", "k")
	}
	for _, timeout := range []time.Duration{1900 * time.Millisecond, 0} { // short polls, then a retry of the finished job
		r := do(quick(t, client.Config{FollowJobs: true, AttemptTimeout: timeout}), report())
		if r.err != nil || r.status != http.StatusCreated || r.body != "report for Bearer a" || runs.Load() != 1 || timeout > 0 && r.Job == "" {
			t.Fatalf("after %d runs, got %+v", runs.Load(), r)
		}
	}
}

func TestCheckPassesTheRealMiddleware(t *testing.T) {
	var ids atomic.Int64
	url := guarded(t, onceward.Config{}, func(w http.ResponseWriter, _ *http.Request) {
		time.Sleep(200 * time.Millisecond) // long enough to hang up on
		fmt.Fprintf(w, `{"id":%d}`, ids.Add(1))
	})
	var out strings.Builder
	report, err := check.Run(t.Context(), check.Options{URL: url, Body: []byte(`{"count":2}`)}, &out, &out)
	if err != nil || report.ExitStatus() != 0 || !strings.Contains(out.String(), "PASS: 4 passed") {
		t.Errorf("got %v, and:\n%s", err, &out)
	}
	t.Logf("%d writes:\n%s", ids.Load(), &out)
}
