package oncewardprom

import (
	"errors"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/onceward/onceward"
)

// Watch adds the gauges of a Guard. The store is asked only when somebody
// scrapes, and by one scrape at a time.
func (m *Metrics) Watch(g *onceward.Guard) { m.watcher.Store(&watcher{stats: g.Stats}) }

// Stats is [onceward.Guard.Stats] as the gauges have it: cheap to call often,
// back within a second, and perhaps a few seconds old.
func (m *Metrics) Stats() (onceward.Stats, error) {
	w := m.watcher.Load()
	if w == nil {
		return onceward.Stats{}, errors.New("oncewardprom: there is no Guard; call Watch first")
	}
	r := w.read()
	return r.stats, r.err
}

const (
	// A reading is reused for this long, or for ten times as long as it took.
	reuse, longestReuse = 2 * time.Second, 15 * time.Second
	// patience is how long a scrape waits before it makes do with the last reading.
	patience = time.Second
	// stale is when the last reading no longer says anything about the store.
	stale = 3 * time.Minute
)

var errSlow = errors.New("the store has not answered yet")

// watcher stands between scrapes and the store.
type watcher struct {
	stats  func() (onceward.Stats, error)
	flight singleflight.Group
	last   atomic.Pointer[reading]
}

type reading struct {
	stats    onceward.Stats
	err      error
	at, next time.Time
}

func (w *watcher) read() reading {
	select {
	case <-w.flight.DoChan("", func() (any, error) { w.refresh(); return nil, nil }):
	case <-time.After(patience):
	}
	if last := w.last.Load(); last != nil && time.Since(last.at) < stale {
		return *last
	}
	return reading{err: errSlow}
}

func (w *watcher) refresh() {
	start := time.Now()
	if last := w.last.Load(); last != nil && start.Before(last.next) {
		return
	}
	stats, err := w.stats()
	now := time.Now()
	w.last.Store(&reading{stats, err, now, now.Add(min(max(reuse, 10*now.Sub(start)), longestReuse))})
}
