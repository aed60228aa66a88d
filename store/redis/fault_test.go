//go:build unix

package redis

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/onceward/onceward/internal/testenv"
	"github.com/onceward/onceward/internal/testenv/redistest"
	"github.com/onceward/onceward/store"
)

func TestRestartAndFlushedScripts(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t, redistest.Options{})
	s := open(t, server.URL())
	w := write("", "key")
	w.Queue, w.TTL = store.Jobs, time.Hour
	apply(t, s, w)

	server.Do("SCRIPT", "FLUSH")
	holds(t, s, w.ID, w.Rev)
	if due, err := s.Due(t.Context(), store.Jobs, 5); len(due) != 1 {
		t.Fatal(due, err)
	}

	server.Kill()
	if _, err := s.Get(t.Context(), w.ID); err == nil {
		t.Fatal("a dead server answered")
	}
	server.Start()
	recovers(t, s, write("", "after"))
	testenv.Await(t, "the record is back", func() bool {
		due, _ := s.Due(t.Context(), store.Jobs, 5)
		return len(due) == 1 && due[0].Rev == w.Rev
	})

	_ = s.Close()
	if _, err := s.Get(t.Context(), w.ID); err == nil {
		t.Fatal("a closed store answered")
	}
}

func TestBlackHole(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t, redistest.Options{})
	// Only the callers' contexts can end these calls in time.
	url := with(server.URL(), "timeout=1h")
	s := open(t, url)
	for i := range 20 {
		apply(t, s, write("", fmt.Sprint(i)))
	}
	server.Signal(syscall.SIGSTOP)

	large := write("", "large")
	large.Body = make([]byte, 8<<20)
	for range 3 {
		for name, call := range map[string]func(context.Context) error{
			"Get":   func(ctx context.Context) error { _, err := s.Get(ctx, large.ID); return err },
			"Swap":  func(ctx context.Context) error { _, err := s.Swap(ctx, large); return err },
			"Due":   func(ctx context.Context) error { _, err := s.Due(ctx, store.Jobs, 1); return err },
			"Count": func(ctx context.Context) error { _, err := s.Count(ctx, store.Jobs); return err },
			"Sweep": func(ctx context.Context) error { _, err := s.Sweep(ctx, 1); return err },
			"List":  func(ctx context.Context) error { _, _, err := s.List(ctx, store.Filter{Limit: 1}, ""); return err },
			"Open":  func(ctx context.Context) error { _, err := Open(ctx, url, Config{}); return err },
		} {
			ctx, cancel := context.WithTimeout(t.Context(), 30*time.Millisecond)
			if err := call(ctx); !errors.Is(err, context.DeadlineExceeded) {
				t.Errorf("%s gave %v", name, err)
			}
			cancel()
		}
	}
	server.Signal(syscall.SIGCONT)
	recovers(t, s, large)
}

func TestSilentServerTimesOut(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t, redistest.Options{})
	s := open(t, with(server.URL(), "timeout=2s"))
	server.Signal(syscall.SIGSTOP)
	if _, err := s.Swap(t.Context(), write("", "key")); err == nil {
		t.Fatal("a stopped server answered")
	}
	server.Signal(syscall.SIGCONT)
	recovers(t, s, write("", "after"))
}

func TestOutOfMemory(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t, redistest.Options{})
	s := open(t, server.URL())
	claim := write("scope", "claimed")
	claim.Queue = store.Leases
	apply(t, s, claim)
	before := fmt.Sprint(keys(server))

	server.Do("CONFIG", "SET", "maxmemory", "1")
	var wg sync.WaitGroup
	for i := range 20 {
		wg.Go(func() {
			w := claim
			w.Expect, w.Rev, w.Queue, w.TTL, w.Body = claim.Rev, serial.Add(1), store.Jobs, time.Hour, make([]byte, i%2*2*maxInline)
			if _, err := s.Swap(t.Context(), w); err == nil || !strings.Contains(err.Error(), "OOM") || errors.Is(err, store.ErrRefused) {
				t.Errorf("a write to a full server gave %v", err)
			}
			w.Expect = 0
			if got, err := s.Swap(t.Context(), w); got.Rev != claim.Rev {
				t.Errorf("a losing write to a full server gave revision %d and error %v", got.Rev, err)
			}
		})
	}
	wg.Wait()
	if after := fmt.Sprint(keys(server)); after != before {
		t.Fatalf("refused writes changed the keys from %s to %s", before, after)
	}
	// A full server can still be opened, and emptied.
	apply(t, open(t, server.URL()), store.Write{Record: store.Record{ID: claim.ID}, Expect: claim.Rev})

	server.Do("CONFIG", "SET", "maxmemory", "0")
	apply(t, s, claim)
}

func TestNothingIsShownUntilAReplicaHasIt(t *testing.T) {
	t.Parallel()
	primary := redistest.Start(t, redistest.Options{})
	url := with(primary.URL(), "timeout=2s")
	s := open(t, url)
	replica := redistest.Start(t, redistest.Options{Config: []string{"replicaof " + strings.Replace(primary.Addr, ":", " ", 1)}})
	primary.AwaitReplicas(1)
	testenv.Await(t, "the store notices the replica", func() bool { return s.shards[0].replicas.Load() == 1 })
	refused(t, replica.URL(), "replica")
	other := open(t, url)
	recovers(t, other, write("", "before"))

	replica.Signal(syscall.SIGSTOP)
	w := write("", "key")
	_, err := s.Swap(t.Context(), w)
	wantError(t, err, "replicas needed")
	for _, w := range []store.Write{w, write("", "key")} {
		_, err = other.Swap(t.Context(), w)
		wantError(t, err, "replicas needed")
	}
	_, err = other.Get(t.Context(), w.ID)
	wantError(t, err, "replicas needed")
	replica.Signal(syscall.SIGCONT)
	recovers(t, s, w)

	// A primary that has lost its replica may have been replaced by it. A
	// process that never saw the replica must know that too.
	replica.Kill()
	testenv.Await(t, "the primary is alone", func() bool { return primary.Info("connected_slaves") == "0" })
	_, err = open(t, url).Swap(t.Context(), write("", "alone"))
	wantError(t, err, "replicas=0")
	apply(t, open(t, with(primary.URL(), "replicas=0")), write("", "allowed"))
}

// survives checks that acknowledged writes outlive a failover, and that the store follows it.
func survives(t *testing.T, url string, failover func()) *Store {
	s := open(t, url)
	writes := make([]store.Write, 100)
	for i := range writes {
		writes[i] = write("", fmt.Sprint(i))
		writes[i].Queue = store.Jobs
		recovers(t, s, writes[i])
	}
	failover()
	for _, w := range writes {
		var got store.Snapshot
		testenv.Await(t, "the store answers", func() bool {
			var err error
			got, err = s.Get(t.Context(), w.ID)
			return err == nil
		})
		if got.Rev != w.Rev {
			t.Fatalf("the failover lost key %s", w.Key)
		}
		recovers(t, s, write("after", w.Key))
	}
	testenv.Await(t, "every record is due", func() bool {
		due, _ := s.Due(t.Context(), store.Jobs, 200)
		return len(due) == len(writes)
	})
	return s
}

func TestSentinelFailover(t *testing.T) {
	t.Parallel()
	d := redistest.StartSentinel(t, redistest.Options{Password: "secret", TLS: true})
	refused(t, d.Sentinels[0].URL(), "master_set")
	var old *redistest.Server
	s := survives(t, d.URL(), func() { old = d.Failover() })

	old.Start()
	old.Do(append([]string{"REPLICAOF"}, strings.Split(d.Primary().Addr, ":")...)...) // as a Sentinel would, later
	testenv.Await(t, "writes wait for a replica again", func() bool { return s.shards[0].replicas.Load() == 1 })
	recovers(t, s, write("", "replicated again"))
}

func TestClusterFailover(t *testing.T) {
	t.Parallel()
	c := redistest.StartCluster(t, redistest.Options{Replicas: 1})
	survives(t, c.URL(), func() { c.Failover(c.Primaries()[0]) })
}

func TestMovingSlot(t *testing.T) {
	t.Parallel()
	c := redistest.StartCluster(t, redistest.Options{Config: []string{"cluster-node-timeout 60000"}})
	s := open(t, c.URL())
	sh, from, to := s.shards[0], c.Nodes[0], c.Nodes[1]
	w := write("scope", "key")
	w.ID[0], w.Queue = 0, store.Jobs
	apply(t, s, w)

	id := func(node *redistest.Server) string {
		reply := node.Do("CLUSTER", "MYID")
		text, _ := reply.ToString()
		return text
	}
	slot := strconv.FormatInt(number(from, "CLUSTER", "KEYSLOT", sh.base), 10)
	to.Do("CLUSTER", "SETSLOT", slot, "IMPORTING", id(from))
	from.Do("CLUSTER", "SETSLOT", slot, "MIGRATING", id(to))
	host, port, _ := strings.Cut(to.Addr, ":")
	for _, key := range slices.DeleteFunc(keys(from), func(key string) bool { return !strings.HasPrefix(key, sh.base) }) {
		from.Do("MIGRATE", host, port, key, "0", "60000")
		rival := w
		rival.Rev++
		if got, err := s.Swap(t.Context(), rival); err == nil && got.Rev != w.Rev {
			t.Fatalf("with %s moved, a second claim gave revision %d", key, got.Rev)
		}
		_, _ = s.Due(t.Context(), store.Jobs, 1) // must not take the entry for a stale one
	}
	for _, node := range []*redistest.Server{to, from, c.Nodes[2]} {
		node.Do("CLUSTER", "SETSLOT", slot, "NODE", id(to))
	}
	holds(t, s, w.ID, w.Rev)
	if due, err := s.Due(t.Context(), store.Jobs, 1); len(due) != 1 {
		t.Fatal(due, err)
	}
}

func TestBrokenIdleConnectionCostsNoError(t *testing.T) {
	t.Parallel()
	s := open(t, redistest.Start(t, redistest.Options{}).URL())
	d := &s.shards[0].direct
	d.conn, _ = s.client.Dedicate()
	d.conn.Close()
	apply(t, s, write("", "key"))
}
