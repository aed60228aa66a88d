//go:build linux

package torture

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/onceward/onceward/internal/testenv"
	"github.com/onceward/onceward/internal/testenv/redistest"
)

func redis(t *testing.T) deployment {
	dir, faults := disk(t)
	s := redistest.Start(t, redistest.Options{Config: []string{"dir " + strconv.Quote(dir), "auto-aof-rewrite-percentage 0"}})
	for i, full := range faults {
		faults[i].inject = func(w *world, r *rand.Rand, slot int) bool {
			defer mendFile(t, s)
			return full.inject(w, r, slot)
		}
	}
	return linked(t,
		func() string { return s.Addr },
		func(addr string) string { return "redis://" + addr },
		append(faults, outOfMemory(func(*rand.Rand) *redistest.Server { return s }), outage("store crash", func(r *rand.Rand) {
			s.Kill()
			time.Sleep(aroundLease(r))
			s.Start()
		}))...,
	)
}

// mendFile does what docs/redis.md asks of an operator after a full disk.
func mendFile(t *testing.T, s *redistest.Server) {
	testenv.Await(t, "Redis writes its file again", func() bool { return s.Info("aof_last_write_status") == "ok" })
	s.Do("BGREWRITEAOF")
	testenv.Await(t, "Redis has rewritten its file", func() bool {
		return s.Info("aof_rewrite_in_progress") == "0" && s.Info("aof_last_bgrewrite_status") == "ok"
	})
}

func outOfMemory(primary func(*rand.Rand) *redistest.Server) fault {
	return outage("out of memory", func(r *rand.Rand) {
		s := primary(r)
		s.Do("CONFIG", "SET", "maxmemory", "1")
		time.Sleep(aroundLease(r))
		s.Do("CONFIG", "SET", "maxmemory", "0")
	})
}

func sentinel(t *testing.T) deployment { return startSentinel(t).deployment() }

func startSentinel(t *testing.T) replicated {
	d := redistest.StartSentinel(t, redistest.Options{Replicas: 1})
	return replicated{t, d.URL(), d.Nodes, func(*rand.Rand) *redistest.Server { return d.Primary() }, follow}
}

// follow does at once what the Sentinels would do to a deposed primary after some seconds.
func follow(old, successor *redistest.Server) {
	old.Do("REPLICAOF", "127.0.0.1", successor.Info("tcp_port"))
}

func cluster(t *testing.T) deployment {
	c := redistest.StartCluster(t, redistest.Options{Replicas: 1})
	primary := func(r *rand.Rand) *redistest.Server { return pick(r, c.Primaries()...) }
	return replicated{t, c.URL(), c.Nodes, primary, func(_, _ *redistest.Server) {}}.deployment()
}

// replicated is Redis with one replica for each primary. Its clients find the
// nodes by themselves and so pass no link: the link faults are made at the server.
type replicated struct {
	t       *testing.T
	url     string
	nodes   []*redistest.Server
	primary func(*rand.Rand) *redistest.Server
	rejoin  func(old, successor *redistest.Server)
}

func (d replicated) deployment() deployment {
	faults := []fault{
		outOfMemory(d.primary),
		outage("link delayed", func(r *rand.Rand) {
			pause := between(r, lease/4, lease*5/4)
			d.primary(r).Do("CLIENT", "PAUSE", fmt.Sprint(pause.Milliseconds()), "WRITE")
			time.Sleep(pause)
		}),
		outage("link cut", func(r *rand.Rand) {
			for s, end := d.primary(r), time.Now().Add(aroundLease(r)); time.Now().Before(end); time.Sleep(50 * time.Millisecond) {
				s.Do("CLIENT", "KILL", "TYPE", "normal")
			}
		}),
		outage("link cut after a write", func(r *rand.Rand) {
			primary, replica := d.pair(r)
			replica.Signal(syscall.SIGSTOP) // so that writes are applied, and their replies wait
			time.Sleep(lease / 4)
			primary.Do("CLIENT", "KILL", "TYPE", "normal")
			replica.Signal(syscall.SIGCONT)
		}),
		d.crashAheadOfReplica(),
	}
	if full { // a second election would take the short run too long
		faults = append(faults, d.freezePastElection())
	}
	return deployment{slices.Repeat([]string{d.url}, replicas), faults}
}

func (d replicated) freezePastElection() fault {
	return outage("failover of a primary that comes back", func(r *rand.Rand) {
		d.failover(r, func(s, _ *redistest.Server) { s.Signal(syscall.SIGSTOP) }, func(s *redistest.Server) {
			s.Signal(syscall.SIGCONT)
			time.Sleep(lease / 2) // it still takes itself for the primary
		})
	})
}

// pair waits for a primary whose replica is up to date.
func (d replicated) pair(r *rand.Rand) (primary, replica *redistest.Server) {
	testenv.Await(d.t, "a primary has its replica", func() bool {
		primary = d.primary(r)
		port := primary.Info("tcp_port")
		i := slices.IndexFunc(d.nodes, func(s *redistest.Server) bool {
			return s.Info("master_port") == port && s.Info("master_link_status") == "up"
		})
		if i >= 0 {
			replica = d.nodes[i]
		}
		return i >= 0
	})
	return primary, replica
}

// crashAheadOfReplica kills a primary that has writes which its replica will never get.
func (d replicated) crashAheadOfReplica() fault {
	return outage("failover", func(r *rand.Rand) {
		d.failover(r, func(primary, replica *redistest.Server) {
			replica.Signal(syscall.SIGSTOP)
			primary.Do("CLIENT", "KILL", "TYPE", "replica")
			time.Sleep(lease / 4)
			primary.Kill()
			replica.Signal(syscall.SIGCONT)
		}, (*redistest.Server).Start)
	})
}

func (d replicated) failover(r *rand.Rand, down func(primary, replica *redistest.Server), up func(*redistest.Server)) {
	old, successor := d.pair(r)
	down(old, successor)
	testenv.Await(d.t, "the replica takes over", func() bool { return successor.Info("role") == "master" })
	time.Sleep(lease)
	up(old)
	d.rejoin(old, successor)
	testenv.Await(d.t, "the old primary follows the new", func() bool { return old.Info("master_link_status") == "up" })
	// A promoted replica serves alone until Onceward notices that it has a replica of its own.
	time.Sleep(2 * time.Second)
}
