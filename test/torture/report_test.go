//go:build linux

package torture

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"text/tabwriter"

	"github.com/onceward/onceward/internal/testenv"
	"github.com/onceward/onceward/test/torture/history"
)

// report is a table with a column for each run.
type report struct {
	mu      sync.Mutex
	columns map[string]map[string]int
	faults  map[string]bool
}

const (
	keysRow    = "keys"
	unknownRow = "keys that ended unknown"
)

var (
	loadRows = []string{"seconds", "requests", keysRow, "jobs", "upstream failures", "faults"}
	excuses  = []history.Excuse{history.UpstreamBroke, history.OwnerKilled, history.ClaimerKilled, history.OwnerTimedOut, history.OwnerLate, history.NoExcuse}
)

func newReport(t *testing.T) *report {
	r := &report{columns: map[string]map[string]int{}, faults: map[string]bool{}}
	t.Cleanup(func() { t.Logf("seed %d\n%s", seed(t), r) })
	return r
}

func (r *report) add(name string, w *world, h *history.History) {
	c := map[string]int{
		"seconds": int(w.now().Seconds()), "requests": int(w.requests.Load()), keysRow: len(h.Operations),
		"faults": int(w.injected.Load()), "unknown only for a while": h.Passing(),
	}
	for _, op := range h.Operations {
		if op.Job {
			c["jobs"]++
		}
		if len(op.Runs) > 0 && op.Runs[0].Broken != "" {
			c["upstream failures"]++
		}
	}
	for breach, ops := range h.Check() {
		c[string(breach)] = len(ops)
	}
	for excuse, ops := range h.Unknowns() {
		c["  "+string(excuse)] = len(ops)
		c[unknownRow] += len(ops)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, f := range h.Faults {
		c["  "+f.Name]++
		r.faults["  "+f.Name] = true
	}
	r.columns[name] = c
}

func (r *report) String() string {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	names := slices.Sorted(maps.Keys(r.columns))
	columns, total := []map[string]int{}, map[string]int{}
	for _, name := range names {
		columns = append(columns, r.columns[name])
		for row, n := range r.columns[name] {
			total[row] += n
		}
	}
	line := func(label string, cell func(map[string]int) string) {
		for _, c := range append(columns, total) {
			label += "\t" + cell(c)
		}
		fmt.Fprintln(table, label)
	}
	count := func(rows ...string) {
		for _, row := range rows {
			line(row, func(c map[string]int) string { return fmt.Sprint(c[row]) })
		}
	}

	fmt.Fprintf(table, "\t%s\tall\n", strings.Join(names, "\t"))
	count(loadRows...)
	count(slices.Sorted(maps.Keys(r.faults))...)
	for _, breach := range history.Breaches() {
		count(string(breach))
	}
	line(unknownRow, func(c map[string]int) string {
		return fmt.Sprintf("%d (%.2f%%)", c[unknownRow], 100*float64(c[unknownRow])/float64(max(c[keysRow], 1)))
	})
	for _, excuse := range excuses {
		count("  " + string(excuse))
	}
	count("unknown only for a while")
	table.Flush()
	return text.String()
}

// judge fails the test for each breach and unexplained unknown.
func (w *world) judge(h *history.History) {
	for breach, ops := range h.Check() {
		w.complain(h, string(breach), ops)
	}
	// Among other tests, a busy machine can make a lease lapse by itself, and an early operator act on that.
	w.complain(h, "unknown with no fault to explain it", slices.DeleteFunc(h.Unknowns()[history.NoExcuse], func(op *history.Operation) bool {
		return !full && op.Actions[0].Early
	}))
	if errors.Is(context.Cause(w.patience), errGaveUp) {
		w.t.Errorf("clients were still retrying %v after the last fault", testenv.Patience)
	}
}

// complain tells the stories of the first few operations.
func (w *world) complain(h *history.History, what string, ops []*history.Operation) {
	for _, op := range ops[:min(len(ops), 3)] {
		w.t.Errorf("%s, one of %d: %+v\n%s%s", what, len(ops), w.plan(op.ID), h.Story(op), w.fleet.mentions(op.ID))
	}
}
