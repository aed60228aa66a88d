//go:build linux

package torture

import (
	"cmp"
	"fmt"
	"os"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/onceward/onceward/internal/testenv"
	"github.com/onceward/onceward/internal/testenv/pgtest"
	"github.com/onceward/onceward/internal/testenv/proxytest"
	"github.com/onceward/onceward/internal/testenv/redistest"
	"github.com/onceward/onceward/test/torture/history"
)

func TestMain(m *testing.M) { proxytest.Main(m) }

var full = testenv.Full()

func seed(t *testing.T) uint64 { return setting(t, "ONCEWARD_TORTURE_SEED", 1) }

func setting(t *testing.T, name string, usual uint64) uint64 {
	n, err := strconv.ParseUint(cmp.Or(os.Getenv(name), fmt.Sprint(usual)), 10, 64)
	if err != nil {
		t.Fatalf("%s must be a whole number: %v", name, err)
	}
	return n
}

var short = size{perSecond: 20, rest: lease / 2, breakOneIn: 50}

// scenarios each bring a sixth of the full run's million requests, and their faults.
var scenarios = []struct {
	name          string
	deploy        func(*testing.T) deployment
	faults        int64
	rest          time.Duration
	transactional bool
}{
	{"sentinel", sentinel, 85, 2 * lease, false},
	{"cluster", cluster, 85, 2 * lease, false},
	{"postgres", postgres, 90, 2 * lease, false},
	{"transactions", postgres, 90, 2 * lease, true},
	{"redis", redis, 95, 2 * lease, false},
	{"embedded", embedded, 60, 4 * lease, false}, // every fault stops its only process
}

// together runs subtests. A short run mostly waits, so all go at once whatever
// -parallel says; a full run keeps to it.
func together(t *testing.T) (run func(name string, test func(*testing.T)), wait func()) {
	var tests sync.WaitGroup
	return func(name string, test func(*testing.T)) {
		if full {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				test(t)
			})
		} else {
			tests.Go(func() { t.Run(name, test) })
		}
	}, tests.Wait
}

func TestTorture(t *testing.T) {
	t.Parallel()
	table := newReport(t)
	start, wait := together(t)
	defer wait()
	for i, sc := range scenarios {
		start(sc.name, func(t *testing.T) {
			s := setup{
				deployment: sc.deploy(t), seed: seed(t)*100 + uint64(i), size: short,
				program: []string{proxytest.Binary(t), "proxy"}, processFaults: processFaults, transactional: sc.transactional,
			}
			if full {
				percent := int64(setting(t, "ONCEWARD_TORTURE_PERCENT", 100))
				s.size = size{faults: sc.faults * percent / 100, requests: 1670 * percent, perSecond: 140, rest: sc.rest, breakOneIn: 500}
			}
			if sc.transactional {
				s.program = variant(t, "transactional")
				pgtest.Exec(t, s.urls[0], "CREATE TABLE effects (made_for text, run int)")
			}
			w, h := run(t, s)
			if sc.transactional {
				keepCommitted(t, s.urls[0], h)
			}
			table.add(sc.name, w, h)
			w.judge(h)
		})
	}
}

// keepCommitted takes the effects from the table that the handlers wrote in their transactions.
func keepCommitted(t *testing.T, url string, h *history.History) {
	committed := map[string]bool{}
	for _, row := range pgtest.Value[[]string](t, url, "SELECT array_agg(made_for || ' ' || run) FROM effects") {
		committed[row] = true
	}
	for _, op := range h.Operations {
		for n := range op.Runs {
			run := &op.Runs[n]
			run.Effect = committed[fmt.Sprint(op.ID, run.Answer.Caller, n)]
		}
	}
}

func variant(t *testing.T, name string) []string {
	return []string{proxytest.Build(t, "github.com/onceward/onceward/test/torture/variant"), "--variant", name}
}

func TestBrokenVariantsAreCaught(t *testing.T) {
	t.Parallel()
	start, wait := together(t)
	defer wait()
	for name, want := range map[string]history.Breach{
		"no-revision-check":    history.DoubleExecution,
		"answer-before-saving": history.LostAnswer,
		"rerun-after-lapse":    history.DoubleExecution,
	} {
		start(name, func(t *testing.T) {
			// A kill may find nothing in flight, and then there is nothing to catch.
			for round := range uint64(10) {
				url := redistest.Start(t, redistest.Options{}).URL()
				_, h := run(t, setup{
					seed: seed(t) + round, size: size{faults: 4, perSecond: 40, rest: lease / 2, breakOneIn: never},
					program: variant(t, name), processFaults: []fault{kill}, deployment: deployment{urls: []string{url, url}},
				})
				if caught := h.Check()[want]; len(caught) > 0 {
					t.Logf("%s in %d of %d keys, such as:\n%s", want, len(caught), len(h.Operations), h.Story(caught[0]))
					return
				}
			}
			t.Errorf("the checker found no %s", want)
		})
	}
}
