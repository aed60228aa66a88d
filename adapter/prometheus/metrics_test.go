package oncewardprom

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/onceward/onceward"
)

func TestCardinalityIsBounded(t *testing.T) {
	m := New()
	const writers, names = 4, 1000
	var group sync.WaitGroup
	for range writers {
		group.Go(func() {
			for i := range names {
				name := fmt.Sprint(i, "\xff", strings.Repeat("é", i))
				m.Hooks().Finish(t.Context(), onceward.Event{Route: name, Result: onceward.ResultRefused, Err: &onceward.Error{Code: name}})
			}
		})
	}
	group.Wait()

	registry := prometheus.NewPedanticRegistry()
	registry.MustRegister(m)
	families, err := registry.Gather()
	if err != nil {
		t.Fatal(err)
	}
	values, counted := map[string]map[string]bool{"route": {}, "code": {}}, 0.0
	for _, family := range families {
		if family.GetName() != "onceward_errors_total" {
			continue
		}
		for _, series := range family.GetMetric() {
			counted += series.GetCounter().GetValue()
			for _, label := range series.GetLabel() {
				values[label.GetName()][label.GetValue()] = true
			}
		}
	}
	if len(values["route"]) != mostRoutes+1 || len(values["code"]) != mostCodes+1 || !values["route"]["other"] || counted != writers*names {
		t.Errorf("%v errors were counted under %d routes and %d codes", counted, len(values["route"]), len(values["code"]))
	}
}

func TestScrapesShareOneReading(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var asked atomic.Int64
		w := &watcher{stats: func() (onceward.Stats, error) {
			time.Sleep(10 * time.Millisecond)
			return onceward.Stats{Unknown: int(asked.Add(1))}, nil
		}}
		var group sync.WaitGroup
		for range 50 {
			group.Go(func() {
				for range 10 {
					if r := w.read(); r.stats.Unknown != 1 {
						t.Errorf("got reading %d, want the first", r.stats.Unknown)
					}
					time.Sleep(100 * time.Millisecond)
				}
			})
		}
		group.Wait()
		time.Sleep(reuse)
		if r := w.read(); r.stats.Unknown != 2 {
			t.Errorf("got reading %d, want the second", r.stats.Unknown)
		}
	})
}

func TestScrapesDoNotHangWithTheStore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		answers := make(chan error, 1)
		var asked atomic.Int64
		w := &watcher{stats: func() (onceward.Stats, error) { asked.Add(1); return onceward.Stats{}, <-answers }}
		scrape := func(want error) {
			t.Helper()
			start := time.Now()
			if r := w.read(); !errors.Is(r.err, want) || time.Since(start) > patience {
				t.Errorf("got %v after %s, want %v", r.err, time.Since(start), want)
			}
		}
		scrape(errSlow)
		answers <- nil
		time.Sleep(longestReuse)
		scrape(nil) // the reading before
		time.Sleep(stale)
		scrape(errSlow)
		answers <- context.DeadlineExceeded
		synctest.Wait()
		scrape(context.DeadlineExceeded)
		if asked.Load() != 2 {
			t.Errorf("the store was asked %d times, want 2", asked.Load())
		}
	})
}
