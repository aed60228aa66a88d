// Package embedded is a store in a local folder, for one process. It is built on
// Pebble, and syncs every write to disk before it shows or acknowledges it.
package embedded

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/google/btree"
	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"

	"github.com/onceward/onceward/store"
)

// Store is a [store.Store] in a folder. Create one with [Open].
type Store struct {
	db     *pebble.DB
	disk   *disk
	bodies *bodies
	log    *slog.Logger
	damage rate.Sometimes // paces the log of damaged records, which every poll meets again

	// Every call holds a read lock on calls. Close takes the write lock for good.
	calls      sync.RWMutex
	close      func() error
	background sync.WaitGroup
	wake       chan struct{}       // tells the committer that there is a group
	bulk       *semaphore.Weighted // bytes of sizeable records on their way to disk
	short      atomic.Bool         // the disk is down to its reserve

	expiring *timeline
	queues   map[store.Queue]*timeline // all but Leases

	mu     sync.Mutex
	held   map[store.ID]chan struct{} // see hold
	next   *group                     // the changes that the next commit takes
	counts map[store.Queue]int
	// Every operation passes through Leases, so its indexes would be all
	// tombstones on disk. They are kept here, and rebuilt from the records at Open.
	leases     map[store.ID]*record
	leaseOrder *btree.BTreeG[place]
}

var (
	_ store.Store   = (*Store)(nil)
	_ store.Skimmer = (*Store)(nil)
)

var errClosed = errors.New("the file store is closed")

// Open opens the store in dir, or creates one if dir is missing or empty. Trouble
// with the disk goes to log, or to [slog.Default] if that is nil.
func Open(dir string, log *slog.Logger) (*Store, error) {
	return open(dir, log, vfs.Default)
}

func open(dir string, log *slog.Logger, fs vfs.FS) (*Store, error) {
	if log == nil {
		log = slog.Default()
	}
	f, err := claimFolder(dir)
	if err != nil {
		return nil, err
	}
	s := &Store{
		disk:       &disk{FS: fs, dir: f.path, log: log},
		bodies:     &bodies{dir: filepath.Join(f.path, bodiesDir), writers: semaphore.NewWeighted(bodyWriters), readers: semaphore.NewWeighted(bodyReaders)},
		log:        log,
		damage:     rate.Sometimes{Interval: time.Minute},
		wake:       make(chan struct{}, 1),
		bulk:       semaphore.NewWeighted(maxBulk),
		expiring:   &timeline{prefix: []byte{recordSpace}},
		queues:     map[store.Queue]*timeline{},
		held:       map[store.ID]chan struct{}{},
		counts:     map[store.Queue]int{},
		leases:     map[store.ID]*record{},
		leaseOrder: btree.NewG(16, place.before),
	}
	started := make(chan struct{}) // a full disk may leave start running
	ctx, stop := context.WithCancel(context.Background())
	err = s.disk.await(func() error {
		defer close(started)
		return s.start(ctx, f)
	})
	release := func() (err error) {
		stop()
		<-started
		s.calls.Lock()
		close(s.wake)
		s.background.Wait()
		if s.db != nil {
			err = s.db.Close()
		}
		return errors.Join(err, f.lock.Close())
	}
	s.close = sync.OnceValue(func() error { return s.disk.await(release) })
	if err != nil {
		_ = s.close() // the first error is the cause
		return nil, err
	}
	return s, nil
}

func (s *Store) start(ctx context.Context, f *folder) (err error) {
	if s.db, err = pebble.Open(filepath.Join(f.path, recordsDir), options(s.disk, f)); err == nil {
		err = s.loadQueues()
	}
	if err != nil {
		return fmt.Errorf("cannot read the data folder %q (%s): check its permissions, or restore it from a backup", f.path, firstLine(err))
	}
	if err := f.markReady(); err != nil {
		return err
	}
	s.checkReserve()
	s.background.Go(s.commitGroups)
	s.background.Go(func() { s.maintain(ctx) })
	s.background.Go(func() { s.removeOrphans(ctx) })
	return nil
}

// Close waits for the calls under way and releases the folder. If the disk is
// full or failing it returns an error instead of waiting. Every acknowledged
// write is on disk whether or not Close is called.
func (s *Store) Close() error {
	return s.close()
}

// enter admits a call, which must then call leave.
func (s *Store) enter(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if !s.calls.TryRLock() {
		return errClosed
	}
	return nil
}

func (s *Store) leave() {
	s.calls.RUnlock()
}

// Get implements [store.Store].
func (s *Store) Get(ctx context.Context, id store.ID) (store.Snapshot, error) {
	return s.get(ctx, id, true)
}

// Skim implements [store.Skimmer].
func (s *Store) Skim(ctx context.Context, id store.ID) (store.Snapshot, error) {
	return s.get(ctx, id, false)
}

func (s *Store) get(ctx context.Context, id store.ID, whole bool) (store.Snapshot, error) {
	if err := s.enter(ctx); err != nil {
		return store.Snapshot{}, err
	}
	defer s.leave()
	r, err := s.take(ctx, id)
	if err != nil {
		return store.Snapshot{}, err
	}
	defer s.release(id)
	return s.snapshot(id, r, clock(), whole)
}

// Swap implements [store.Store].
func (s *Store) Swap(ctx context.Context, w store.Write) (store.Snapshot, error) {
	if w.Queue != "" && w.Queue != store.Leases && s.queues[w.Queue] == nil {
		return store.Snapshot{}, fmt.Errorf("%w: there is no queue %q", store.ErrRefused, w.Queue)
	}
	if err := s.enter(ctx); err != nil {
		return store.Snapshot{}, err
	}
	defer s.leave()
	old, err := s.take(ctx, w.ID)
	if err != nil {
		return store.Snapshot{}, err
	}
	now := clock()
	if old.revAt(now) != w.Expect || old == nil && w.Rev == 0 {
		defer s.release(w.ID)
		return s.snapshot(w.ID, old, now, true)
	}
	result := w.At(now)
	c, err := s.prepare(ctx, &w, old, &result.Record)
	if err != nil {
		s.release(w.ID)
		return store.Snapshot{}, err
	}
	if err := s.wait(ctx, s.submit(c)); err != nil {
		return store.Snapshot{}, err
	}
	return result, nil
}

// prepare turns a write that has won into a change.
func (s *Store) prepare(ctx context.Context, w *store.Write, old *record, result *store.Record) (c change, err error) {
	c = change{id: w.ID, old: old}
	if err := s.disk.trouble(); err != nil || w.Rev == 0 {
		return c, err
	}
	if w.Expect == 0 && s.short.Load() {
		return c, fmt.Errorf("the disk under %q is nearly full, so no new keys are taken: free some space", s.disk.dir)
	}
	c.new = &record{Record: *result}
	switch {
	case w.KeepBody && w.Expect != 0:
		c.new.Body, c.new.file = old.Body, old.file
	case len(w.Body) > maxInline:
		c.new.Body = nil
		c.new.file, err = s.bodies.write(ctx, w.ID, w.Body)
		return c, err
	}
	if size := len(c.new.Body); size > minBulk {
		c.bulk = int64(size)
		err = s.bulk.Acquire(ctx, c.bulk)
	}
	return c, err
}

// snapshot returns r, and if whole, with a body that is in a file. The caller holds the ID.
func (s *Store) snapshot(id store.ID, r *record, now time.Time, whole bool) (store.Snapshot, error) {
	if r.revAt(now) == 0 {
		return store.Absent(id, now), nil
	}
	snap := store.Snapshot{Record: r.Record, Now: now}
	if whole && r.file.exists() {
		var err error
		if snap.Body, err = s.bodies.read(id, r.file); err != nil {
			return store.Snapshot{}, unreadable(id, err)
		}
	}
	return snap, nil
}

// clock reads the time as precisely as it is stored.
func clock() time.Time {
	return time.Now().Truncate(time.Microsecond)
}
