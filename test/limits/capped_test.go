//go:build linux

// Package limits_test pushes the built proxy past its budgets, under a cap on its memory.
package limits_test

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/onceward/onceward/internal/testenv"
	"github.com/onceward/onceward/internal/testenv/proxytest"
	"github.com/onceward/onceward/test/replicas/rig"
)

func TestMain(m *testing.M) { proxytest.Main(m) }

const (
	mib = 1 << 20
	// The files under deploy/ give the proxy these.
	softLimit = "512MiB"
	hardLimit = 1024 * mib
	// mostResident leaves the hard limit a margin.
	mostResident = 768 * mib
)

// limitProxies sets GOMEMLIMIT for the proxies that a test starts.
func limitProxies(t *testing.T) {
	proxytest.Binary(t) // the compiler should not get it
	t.Setenv("GOMEMLIMIT", softLimit)
}

// capped is a proxy that dies if it asks the kernel for more than hardLimit.
type capped struct {
	*proxytest.Proxy
	goroutines, heap float64 // at rest
}

func startCapped(t *testing.T, flags ...string) capped {
	p := capped{Proxy: proxytest.Start(t, flags...)}
	rig.Must(t, unix.Prlimit(p.Pid(), unix.RLIMIT_DATA, &unix.Rlimit{Cur: hardLimit, Max: hardLimit}, nil))
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("peak %d MiB; the proxy's log:\n%.1000s", p.memory("VmHWM")/mib, p.Log())
		}
	})
	p.goroutines, p.heap = p.metric(t, "go_goroutines"), p.metric(t, "go_memstats_heap_alloc_bytes")
	return p
}

func (p capped) metric(t *testing.T, series string) float64 {
	t.Helper()
	return rig.Metric(t, p.AdminURL, series)
}

// memory returns a size from the kernel's account of the process, or 0 if it has died.
func (p capped) memory(field string) int {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.Pid()))
	_, rest, _ := strings.Cut(string(status), field+":")
	var kib int
	_, _ = fmt.Sscan(rest, &kib)
	return kib << 10
}

// recovers requires that the proxy stayed within its memory, and gives back what the load took.
func (p capped) recovers(t *testing.T) {
	t.Helper()
	peak := p.memory("VmHWM")
	if peak == 0 || peak > mostResident {
		t.Fatalf("peak resident memory is %d MiB, want at most %d", peak/mib, mostResident/mib)
	}
	var goroutines, heap float64
	defer func() {
		t.Logf("peak resident %d MiB; goroutines %.0f, then %.0f; heap %.0f MiB, then %.0f MiB",
			peak/mib, p.goroutines, goroutines, p.heap/mib, heap/mib)
	}()
	const pooled = 30 // for the store's connections, which are opened on demand
	testenv.Await(t, "the goroutines to end", func() bool {
		rig.HangUp()
		goroutines = p.metric(t, "go_goroutines")
		return goroutines <= p.goroutines+pooled
	})
	testenv.Await(t, "the budgets to be free", func() bool {
		return p.metric(t, "onceward_buffered_bytes")+p.metric(t, "onceward_in_progress")+p.metric(t, "onceward_waiting_duplicates") == 0
	})
	// An idle Go program collects once in two minutes. Replays of a large request make it do so now.
	large := strings.Repeat("x", 4*mib)
	slack := rig.Size(32.0, 48.0) * mib // for that garbage, and what the runtime keeps of each goroutine for reuse
	testenv.Await(t, "the heap to shrink", func() bool {
		if heap = p.metric(t, "go_memstats_heap_alloc_bytes"); heap < p.heap+slack {
			return true
		}
		replay := rig.Retry(func() rig.Answer { return rig.Send(http.MethodPost, p.URL, large, "Idempotency-Key: garbage") })
		rig.Must(t, replay.Is(http.StatusCreated))
		return false
	})
}
