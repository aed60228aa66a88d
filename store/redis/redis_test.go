package redis

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/onceward/onceward/internal/testenv"
	"github.com/onceward/onceward/internal/testenv/redistest"
	"github.com/onceward/onceward/store"
	"github.com/onceward/onceward/store/storetest"
)

var serial atomic.Int64

// with adds a parameter to a URL.
func with(url, parameter string) string {
	if strings.Contains(url, "?") {
		return url + "&" + parameter
	}
	return url + "?" + parameter
}

func open(t testing.TB, url string) *Store {
	t.Helper()
	s, err := Open(t.Context(), url, Config{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = s.Close() })
	return s
}

// write returns a write that creates a record.
func write(scope, key string) store.Write {
	return store.Write{Record: store.Record{
		ID: store.NewID(scope, key), Rev: serial.Add(1), Scope: scope, Key: key, State: "done", Meta: []byte("meta"), Body: []byte("body"),
	}}
}

func apply(t testing.TB, s *Store, w store.Write) {
	t.Helper()
	if got, err := s.Swap(t.Context(), w); err != nil || got.Rev != w.Rev {
		t.Fatalf("Swap(%s) gave revision %d and error %v, want revision %d", w.Key, got.Rev, err, w.Rev)
	}
}

func holds(t testing.TB, s *Store, id store.ID, rev int64) {
	t.Helper()
	if got, err := s.Get(t.Context(), id); err != nil || got.Rev != rev {
		t.Fatalf("Get gave revision %d and error %v, want revision %d", got.Rev, err, rev)
	}
}

// recovers repeats a write until it is applied.
func recovers(t testing.TB, s *Store, w store.Write) {
	t.Helper()
	testenv.Await(t, "the store takes a write", func() bool {
		got, err := s.Swap(t.Context(), w)
		return err == nil && got.Rev == w.Rev
	})
}

func wantError(t testing.TB, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Fatalf("got error %v, want one with %q", err, part)
	}
}

// contract gives each check a prefix of its own, and so also shows that prefixes are apart.
func contract(t *testing.T, url string) {
	storetest.Run(t, func(t *testing.T) store.Store {
		return open(t, with(url, fmt.Sprint("timeout=1m&prefix=test", serial.Add(1))))
	})
}

func TestContract(t *testing.T) {
	t.Parallel()
	contract(t, redistest.Start(t, redistest.Options{}).URL())
}

func TestContractOnCluster(t *testing.T) {
	t.Parallel()
	contract(t, redistest.StartCluster(t, redistest.Options{Config: []string{"cluster-node-timeout 60000"}}).URL())
}

func BenchmarkClaimAndFinish(b *testing.B) {
	storetest.Bench(b, open(b, redistest.Start(b, redistest.Options{}).URL()))
}
