//go:build linux

package torture

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/onceward/onceward/internal/testenv/proxytest"
	"github.com/onceward/onceward/internal/testenv/redistest"
	"github.com/onceward/onceward/test/torture/history"
)

// TestWhatRedisLoses measures the settings in which Redis forgets writes that it
// has acknowledged. The guarantee is as durable as the store, so its table is
// apart from the others, and shows double executions and lost answers.
func TestWhatRedisLoses(t *testing.T) {
	if !full {
		t.Skip("a measurement; `make torture` runs it")
	}
	t.Parallel()
	table := newReport(t)
	for name, deploy := range map[string]func(*testing.T) deployment{"everysec-power-cut": powerCut, "failover-without-waiting": unwaitedFailover} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w, h := run(t, setup{
				deployment: deploy(t), seed: seed(t), program: []string{proxytest.Binary(t), "proxy"},
				size: size{faults: 4, perSecond: 200, rest: 2 * lease, breakOneIn: never},
			})
			table.add(name, w, h)
			found := h.Check()
			for _, breach := range []history.Breach{history.Leak, history.Unsettled} { // no loss excuses these
				w.complain(h, string(breach), found[breach])
			}
		})
	}
}

// powerCut imitates the death of a machine under `appendfsync everysec`: the
// append-only file loses what it gained since a sync up to a second earlier.
func powerCut(t *testing.T) deployment {
	dir := t.TempDir()
	s := redistest.Start(t, redistest.Options{Config: []string{"dir " + strconv.Quote(dir), "auto-aof-rewrite-percentage 0"}})
	file := filepath.Join(dir, "appendonlydir", "appendonly.aof.1.incr.aof")
	return deployment{slices.Repeat([]string{s.URL()}, replicas), []fault{outage("power cut, imitated", func(r *rand.Rand) {
		synced := must(os.Stat(file)).Size()
		time.Sleep(between(r, 0, time.Second))
		s.Kill()
		if err := os.Truncate(file, synced); err != nil {
			t.Fatal(err)
		}
		s.Start()
	})}}
}

// unwaitedFailover turns off the wait for a replica, under the failover that the default survives.
func unwaitedFailover(t *testing.T) deployment {
	d := startSentinel(t)
	return deployment{slices.Repeat([]string{d.url + "&replicas=0"}, replicas), []fault{d.crashAheadOfReplica()}}
}
