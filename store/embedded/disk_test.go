package embedded

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/onceward/onceward/internal/testenv"
	"github.com/onceward/onceward/store"
)

// faultyDisk is a real disk that fills up, fails or stalls when it is told to.
type faultyDisk struct {
	vfs.FS
	nearlyFull, full, broken atomic.Bool
	syncs                    sync.RWMutex
}

func (d *faultyDisk) inject(op errorfs.Op) error {
	switch op.Kind {
	case errorfs.OpCreate, errorfs.OpFileWrite:
		if d.full.Load() {
			return syscall.ENOSPC
		}
	case errorfs.OpFileSync, errorfs.OpFileSyncData:
		d.syncs.RLock()
		defer d.syncs.RUnlock()
		if d.broken.Load() {
			return syscall.EIO
		}
	}
	return nil
}

func (d *faultyDisk) GetDiskUsage(path string) (vfs.DiskUsage, error) {
	usage, err := d.FS.GetDiskUsage(path)
	if d.nearlyFull.Load() {
		usage.AvailBytes = 1 << 20
	}
	return usage, err
}

func openFaulty(t *testing.T, dir string) (*Store, *faultyDisk) {
	d := &faultyDisk{}
	d.FS = errorfs.Wrap(vfs.Default, errorfs.InjectorFunc(d.inject))
	s, err := open(dir, slog.New(slog.DiscardHandler), d)
	check(t, err)
	t.Cleanup(func() { _ = s.Close() })
	return s, d
}

func briefly(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	t.Cleanup(cancel)
	return ctx
}

// startSwap makes a write in the background.
func startSwap(ctx context.Context, s *Store, w store.Write) <-chan error {
	done := make(chan error, 1)
	go func() {
		_, err := s.Swap(ctx, w)
		done <- err
	}()
	return done
}

func TestNothingShowsBeforeItIsSynced(t *testing.T) {
	s, d := openFaulty(t, t.TempDir())
	w := newWrite("key", 10)
	w.Queue = store.Jobs
	d.syncs.Lock()
	resume := sync.OnceFunc(d.syncs.Unlock)
	defer resume()
	ctx, giveUp := context.WithCancel(t.Context())
	done := startSwap(ctx, s, w)
	testenv.Await(t, "Pebble shows the write", func() bool { r, _ := s.find(w.ID); return r != nil })
	giveUp()
	if err := <-done; !errors.Is(err, context.Canceled) {
		t.Fatalf("Swap gave %v", err)
	}

	_, getErr := s.Get(briefly(t), w.ID)
	_, swapErr := s.Swap(briefly(t), w)
	_, _, listErr := s.List(briefly(t), store.Filter{Limit: 1}, "")
	for _, err := range []error{getErr, swapErr, listErr} {
		if !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("a call gave %v instead of waiting for the sync", err)
		}
	}
	resume()
	holds(t, s, w)
}

func TestNearlyFullDiskTakesNoNewKeys(t *testing.T) {
	s, d := openFaulty(t, t.TempDir())
	running := newWrite("running", 10)
	apply(t, s, running)
	d.nearlyFull.Store(true)
	testenv.Await(t, "the store notices", s.short.Load)

	_, err := s.Swap(t.Context(), newWrite("new", 10))
	failsWith(t, err, "nearly full", "free some space")
	apply(t, s, running) // a duplicate still learns what is there
	running.Expect, running.Rev = 1, 2
	apply(t, s, running)

	d.nearlyFull.Store(false)
	testenv.Await(t, "the store notices", func() bool { return !s.short.Load() })
	apply(t, s, newWrite("new", 10))
}

func TestFullDiskPasses(t *testing.T) {
	dir := t.TempDir()
	s, d := openFaulty(t, dir)
	before, during, after := newWrite("before", 10), newWrite("during", 10), newWrite("after", 10)
	apply(t, s, before)
	d.full.Store(true)
	done := startSwap(t.Context(), s, during)
	testenv.Await(t, "the store notices", func() bool { return s.disk.trouble() != nil })

	if _, err := s.Swap(t.Context(), after); !errors.Is(err, syscall.ENOSPC) || errors.Is(err, store.ErrRefused) {
		t.Errorf("Swap gave %v", err)
	}
	holds(t, s, before)

	d.full.Store(false)
	check(t, <-done)
	testenv.Await(t, "the store notices", func() bool { return s.disk.trouble() == nil })
	apply(t, s, after)
	check(t, s.Close())
	s = mustOpen(t, dir)
	for _, w := range []store.Write{before, during, after} {
		holds(t, s, w)
	}
}

func TestFailedSyncStopsWritesButNotTheProcess(t *testing.T) {
	s, d := openFaulty(t, t.TempDir())
	before := newWrite("before", 10)
	apply(t, s, before)
	d.broken.Store(true)
	ctx, giveUp := context.WithCancel(t.Context())
	done := startSwap(ctx, s, newWrite("during", 10))
	testenv.Await(t, "the store notices", func() bool { return s.disk.trouble() != nil })
	d.broken.Store(false)
	giveUp()

	_, err := s.Swap(t.Context(), newWrite("after", 10))
	for _, err := range []error{<-done, err} {
		failsWith(t, err, "stopped writing", "restart")
	}
	holds(t, s, before)
	failsWith(t, s.Close(), "stopped writing")
}
