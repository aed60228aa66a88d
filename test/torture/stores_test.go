//go:build linux

package torture

import (
	"math/rand/v2"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/onceward/onceward/internal/testenv/pgtest"
)

const replicas = 3

// deployment is a running store, and what can go wrong with it.
type deployment struct {
	// urls has a --store for each replica.
	urls   []string
	faults []fault
}

// linked gives each replica a link of its own to the store.
func linked(t *testing.T, target func() string, url func(addr string) string, faults ...fault) (d deployment) {
	var links []*link
	for range replicas {
		l := newLink(t, target)
		links, d.urls = append(links, l), append(d.urls, url(l.Addr().String()))
	}
	d.faults = append(faults, linkFaults(links)...)
	return d
}

func embedded(t *testing.T) deployment {
	dir, faults := disk(t)
	return deployment{[]string{"file:" + filepath.Join(dir, "data")}, faults}
}

// postgres is a primary with a synchronous standby, behind an address that follows a failover.
func postgres(t *testing.T) deployment {
	var primary atomic.Pointer[pgtest.Server]
	primary.Store(pgtest.New(t, "wal_keep_size=256MB", "wal_retrieve_retry_interval=100ms"))
	standby := primary.Load().Standby(t)
	return linked(t,
		func() string { return primary.Load().Addr() },
		func(addr string) string { return pgtest.Via(primary.Load().URL(), addr) },
		outage("store crash", func(*rand.Rand) {
			primary.Load().Crash()
			primary.Load().Start(t)
			pgtest.Await(t, primary.Load().URL(), "SELECT EXISTS (SELECT FROM pg_stat_replication WHERE sync_state = 'sync' AND state = 'streaming')")
		}),
		outage("failover", func(*rand.Rand) {
			primary.Load().Crash()
			standby.Promote(t)
			primary.Store(standby)
			standby = standby.Standby(t)
		}),
	)
}
