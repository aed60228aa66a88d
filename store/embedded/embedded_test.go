package embedded

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/onceward/onceward/internal/testenv"
	"github.com/onceward/onceward/store"
	"github.com/onceward/onceward/store/storetest"
)

func TestContract(t *testing.T) {
	storetest.Run(t, func(t *testing.T) store.Store { return mustOpen(t, t.TempDir()) })
}

func BenchmarkClaimAndFinish(b *testing.B) {
	storetest.Bench(b, mustOpen(b, b.TempDir()))
}

func TestReopen(t *testing.T) {
	dir := t.TempDir()
	s := mustOpen(t, dir)
	var writes []store.Write
	for i, queue := range append(store.Queues[:], "") {
		w := newWrite(string(queue), i*maxInline/3)
		w.Queue, w.TTL = queue, time.Duration(i%2)*time.Hour
		apply(t, s, w)
		writes = append(writes, w)
	}
	// Renewals, some flushed and some not, must leave no old lease behind.
	lease := newWrite("finished", 0)
	lease.Queue = store.Leases
	for i := range 6 {
		apply(t, s, lease)
		lease.Expect, lease.Rev = lease.Rev, lease.Rev+1
		if i%3 == 0 {
			check(t, s.db.Flush())
		}
	}
	lease.Queue = ""
	apply(t, s, lease)
	check(t, s.db.Compact(t.Context(), []byte{0}, []byte{0xff}, false))
	check(t, s.Close())
	if _, err := s.Get(t.Context(), lease.ID); !errors.Is(err, errClosed) {
		t.Fatalf("Get after Close gave %v", err)
	}

	s = mustOpen(t, dir)
	for _, w := range append(writes, lease) {
		holds(t, s, w)
		if w.Queue == "" {
			continue
		}
		n, countErr := s.Count(t.Context(), w.Queue)
		due, dueErr := s.Due(t.Context(), w.Queue, 10)
		check(t, errors.Join(countErr, dueErr))
		if n != 1 || len(due) != 1 || due[0].ID != w.ID {
			t.Errorf("%s has %d records, of which %d are due; want 1 and 1", w.Queue, n, len(due))
		}
	}
}

func TestKeepBodyLeavesTheFileAlone(t *testing.T) {
	s := mustOpen(t, t.TempDir())
	w := newWrite("key", 1<<20)
	apply(t, s, w)
	before, logged := bodyFiles(t, s), s.db.Metrics().WAL.BytesIn
	w.Expect, w.Rev, w.KeepBody, w.Body = 1, 2, true, nil
	apply(t, s, w)
	if after := bodyFiles(t, s); len(after) != 1 || after[0] != before[0] {
		t.Errorf("the files changed from %v to %v", before, after)
	}
	if n := s.db.Metrics().WAL.BytesIn - logged; n > 1024 {
		t.Errorf("the change took %d bytes of log", n)
	}
}

func TestOrphanedBodiesAreRemoved(t *testing.T) {
	dir := t.TempDir()
	s := mustOpen(t, dir)
	w := newWrite("key", maxInline+1)
	apply(t, s, w)
	for _, id := range []store.ID{w.ID, store.NewID("", "never committed")} {
		_, err := s.bodies.write(t.Context(), id, []byte("orphan"))
		check(t, err)
	}
	check(t, s.Close())
	s = mustOpen(t, dir)
	testenv.Await(t, "one file is left", func() bool { return len(bodyFiles(t, s)) == 1 })
	holds(t, s, w)
}

func TestDiskSpaceReturnsAfterTrafficStops(t *testing.T) {
	dir := t.TempDir()
	s := mustOpen(t, dir)
	kept := newWrite("kept", 100)
	kept.TTL = time.Hour
	apply(t, s, kept)
	var wg sync.WaitGroup
	for worker := range 32 {
		wg.Go(func() {
			for i := range 50 {
				w := newWrite(fmt.Sprint(worker, "-", i), 30_000)
				if i == 0 {
					w.Body = noise(maxInline + 1)
				}
				w.TTL = time.Millisecond
				if _, err := s.Swap(t.Context(), w); err != nil {
					t.Error(err)
				}
			}
		})
	}
	wg.Wait()
	if n := dataSize(t, dir); n < 10<<20 {
		t.Fatalf("only %d bytes were written", n)
	}
	testenv.Await(t, "the space is back", func() bool {
		_, err := s.Sweep(t.Context(), 500)
		check(t, err)
		return dataSize(t, dir) < 1500<<10 && len(bodyFiles(t, s)) == 0
	})
	holds(t, s, kept)
}

// dataSize leaves out the logs, which are few and are reused.
func dataSize(t *testing.T, dir string) (size int64) {
	check(t, filepath.WalkDir(dir, func(path string, e fs.DirEntry, err error) error {
		if err == nil && filepath.Ext(path) != ".log" {
			if info, err := e.Info(); err == nil { // it may have just been removed
				size += info.Size()
			}
		}
		return err
	}))
	return size
}

func bodyFiles(t *testing.T, s *Store) (paths []string) {
	entries, err := os.ReadDir(s.bodies.dir)
	check(t, err)
	for _, e := range entries {
		paths = append(paths, filepath.Join(s.bodies.dir, e.Name()))
	}
	return paths
}

func testLog(t testing.TB) *slog.Logger {
	return slog.New(slog.NewTextHandler(t.Output(), nil))
}

func mustOpen(t testing.TB, dir string) *Store {
	t.Helper()
	s, err := Open(dir, testLog(t))
	check(t, err)
	t.Cleanup(func() { check(t, s.Close()) })
	return s
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// failsWith checks that err is one line that holds all of the phrases.
func failsWith(t *testing.T, err error, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if err == nil || !strings.Contains(err.Error(), phrase) || strings.Contains(err.Error(), "\n") {
			t.Fatalf("got error %q, want one line with %q", err, phrase)
		}
	}
}

func noise(n int) []byte {
	b := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{}).Read(b)
	return b
}

func newWrite(key string, bodySize int) store.Write {
	return store.Write{Record: store.Record{ID: store.NewID("", key), Rev: 1, Key: key, Meta: []byte(key), Body: noise(bodySize)}}
}

func apply(t *testing.T, s *Store, w store.Write) {
	t.Helper()
	if got, err := s.Swap(t.Context(), w); err != nil || got.Rev != w.Rev {
		t.Fatalf("Swap gave revision %d and error %v, want revision %d", got.Rev, err, w.Rev)
	}
}

func holds(t *testing.T, s *Store, w store.Write) {
	t.Helper()
	got, err := s.Get(t.Context(), w.ID)
	check(t, err)
	if got.Rev != w.Rev || got.Key != w.Key || got.Queue != w.Queue || !bytes.Equal(got.Meta, w.Meta) || !bytes.Equal(got.Body, w.Body) {
		t.Fatalf("key %q has revision %d and %d bytes, want %d and %d", w.Key, got.Rev, len(got.Body), w.Rev, len(w.Body))
	}
}

func TestAFreshLogHasZerosAhead(t *testing.T) {
	dir := t.TempDir()
	apply(t, mustOpen(t, dir), newWrite("key", 0))
	logs, err := filepath.Glob(filepath.Join(dir, recordsDir, "*.log"))
	check(t, err)
	info, err := os.Stat(logs[len(logs)-1])
	check(t, err)
	if info.Size() <= int64(len(zeros)) {
		t.Errorf("the log has %d bytes", info.Size())
	}
}
