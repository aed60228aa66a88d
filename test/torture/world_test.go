//go:build linux

package torture

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/testenv"
	"github.com/onceward/onceward/internal/testenv/proxytest"
	"github.com/onceward/onceward/test/torture/history"
)

var errGaveUp = errors.New("the keys did not settle in time")

// size says how long a run goes on: until each fault has come once, and then
// until it has had its faults and its requests.
type size struct {
	faults, requests int64
	// perSecond is the rate of new operations.
	perSecond int
	// rest is the mean time between two faults of the processes, or of the store.
	rest time.Duration
	// breakOneIn is how seldom the upstream fails to answer.
	breakOneIn int
}

// never is a breakOneIn for an upstream that always answers.
const never = 1 << 30

// setup is what a run is made of.
type setup struct {
	deployment
	seed uint64
	size size
	// program is the command, up to its flags.
	program       []string
	processFaults []fault
	transactional bool
}

// clock tells the time since a run began.
type clock struct{ began time.Time }

func (c clock) now() time.Duration { return time.Since(c.began) }

// world is one run.
type world struct {
	setup
	clock
	t        *testing.T
	upstream *upstream
	fleet    *fleet
	client   *http.Client
	// patience ends when keys have had long enough to settle.
	patience context.Context
	// calm is set once the faults have stopped.
	calm               atomic.Bool
	requests, injected atomic.Int64

	mu         sync.Mutex
	operations []*operation
	faults     []history.Fault
}

// run puts a setup through its faults, lets it settle, and returns what happened.
func run(t *testing.T, s setup) (*world, *history.History) {
	w := newWorld(t, s)
	defer w.fleet.close()
	var end context.CancelCauseFunc
	w.patience, end = context.WithCancelCause(t.Context())
	defer end(nil)
	go w.watchMachine()
	for slot := range w.fleet.slots {
		w.fleet.start(slot)
	}

	var people sync.WaitGroup
	people.Go(w.load)
	people.Go(w.operateMeanwhile)
	w.storm()
	w.calm.Store(true)
	defer time.AfterFunc(testenv.Patience, func() { end(errGaveUp) }).Stop()
	people.Wait()

	audit := w.now()
	if !t.Failed() {
		w.askEveryReplica()
		w.restartAll()
		audit = w.now()
		w.audit()
	}
	return w, w.history(audit)
}

func newWorld(t *testing.T, s setup) *world {
	c := clock{time.Now()}
	w := &world{
		setup: s, clock: c, t: t, upstream: &upstream{clock: c, ledger: map[int][]history.Run{}},
		client: &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 256, DisableCompression: true}},
	}
	t.Cleanup(w.client.CloseIdleConnections)
	server := httptest.NewServer(w.upstream)
	t.Cleanup(server.Close)
	flags := []string{
		"--listen", "127.0.0.1:0", "--admin-listen", "127.0.0.1:0", "--scope-header", "Tenant", "--async",
		"--admin-token-file", proxytest.File(t, "token", adminToken),
		"--encryption-key-file", proxytest.File(t, "key", onceward.NewEncryptionKey()),
		"--lease", lease.String(), "--timeout", timeout.String(), "--job-timeout", timeout.String(),
		"--grace", grace.String(), "--wait", wait.String(),
	}
	w.fleet = &fleet{t: t, slots: make([]atomic.Pointer[process], len(s.urls)), command: func(slot, id int) []string {
		return slices.Concat(s.program, flags, []string{"--store", s.urls[slot], "--upstream", fmt.Sprint(server.URL, "/", id)})
	}}
	return w
}

// storm injects faults into the processes and into the store, both at once.
func (w *world) storm() {
	lanes := [][]fault{w.processFaults, w.deployment.faults}
	var dealt atomic.Int64
	enough := func() bool {
		return w.t.Failed() || dealt.Load() == int64(len(lanes)) && w.injected.Load() >= w.size.faults && w.requests.Load() >= w.size.requests
	}
	var tormentors sync.WaitGroup
	for i, faults := range lanes {
		tormentors.Go(func() { w.torment(uint64(i), faults, sync.OnceFunc(func() { dealt.Add(1) }), enough) })
	}
	tormentors.Wait()
}

// load starts operations at a steady rate, and after each retries some, from new to old.
func (w *world) load() {
	var clients sync.WaitGroup
	defer clients.Wait()
	room := make(chan struct{}, w.size.perSecond)
	for tick := time.Tick(time.Second / time.Duration(w.size.perSecond)); !w.calm.Load(); <-tick {
		if len(room) == cap(room) {
			continue
		}
		room <- struct{}{}
		w.mu.Lock()
		op := &operation{plan: w.plan(len(w.operations)), jobs: map[int]string{}}
		w.operations = append(w.operations, op)
		w.mu.Unlock()
		clients.Go(func() {
			defer func() { <-room }()
			w.perform(op)
			for _, age := range []int{0, w.size.perSecond, 5 * w.size.perSecond, op.ID} {
				w.retry(w.operation(op.ID-rand.N(min(op.ID, age)+1)), w.fleet.any)
			}
		})
	}
}

func (w *world) operation(id int) *operation {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.operations[id]
}

func (w *world) note(f history.Fault) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.faults = append(w.faults, f)
}

func (w *world) eachOperation(do func(*operation)) {
	var clients errgroup.Group
	clients.SetLimit(64)
	for _, op := range w.operations {
		clients.Go(func() error {
			do(op)
			return nil
		})
	}
	_ = clients.Wait()
}

// askEveryReplica finds a process that is stuck on a key, which a restart would hide.
func (w *world) askEveryReplica() {
	w.eachOperation(func(op *operation) {
		for slot := range w.fleet.slots {
			if op.saw(history.Silence, history.TryAgain, history.Unknown) {
				w.retry(op, w.fleet.slots[slot].Load)
			}
		}
	})
}

// restartAll leaves nothing in any process's memory: no cached answer, and no
// attempt that could still supply its result.
func (w *world) restartAll() {
	for slot := range w.fleet.slots {
		w.fleet.stop(w.fleet.slots[slot].Load(), syscall.SIGTERM)
		w.fleet.start(slot)
	}
}

// audit retries every operation until it has its answer, with the operator's help if need be.
func (w *world) audit() {
	w.eachOperation(func(op *operation) {
		for tries := 0; !w.retry(op, w.fleet.any) && tries < 5; tries++ {
			w.settleKey(op)
		}
	})
}

func (w *world) history(audit time.Duration) *history.History {
	w.mu.Lock()
	defer w.mu.Unlock()
	h := &history.History{Faults: slices.Clone(w.faults), Audit: audit, Timeout: timeout, Transactional: w.transactional}
	for _, op := range w.operations {
		h.Operations = append(h.Operations, &history.Operation{
			ID: op.ID, Job: op.job, Requests: op.requests, Runs: w.upstream.runs(op.ID), Actions: op.actions,
		})
	}
	return h
}

// must is for errors that only a mistake in the harness can cause.
func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}
