package embedded

import (
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// disk is the file system as Pebble sees it. Pebble ends the process when it
// cannot write its log, which would cut off every running operation, so it is
// never told. A write that fails, as on a full disk, waits and tries again. A
// sync that fails cannot be repeated, since the kernel may have dropped the data,
// and stops all writing for good. Either way, reads go on.
type disk struct {
	vfs.FS
	dir string
	log *slog.Logger

	stalled atomic.Int32 // how many writes are waiting to try again
	cause   atomic.Pointer[error]
	halted  atomic.Pointer[error]
}

const retryEvery = 100 * time.Millisecond

// trouble says why nothing can be written now, or is nil.
func (d *disk) trouble() error {
	if err := d.halted.Load(); err != nil {
		return *err
	}
	if d.stalled.Load() > 0 {
		return *d.cause.Load()
	}
	return nil
}

// retry calls do until it succeeds.
func (d *disk) retry(do func() error) {
	err := do()
	if err == nil {
		return
	}
	cause := unwritable(d.dir, err)
	d.cause.Store(&cause)
	if d.stalled.Add(1) == 1 {
		d.log.Error("the file store is waiting for its disk", "error", cause)
	}
	for ; err != nil; err = do() {
		time.Sleep(retryEvery)
	}
	if d.stalled.Add(-1) == 0 {
		d.log.Info("the file store can write again", "dir", d.dir)
	}
}

// halt never returns, unless err is nil.
func (d *disk) halt(err error) {
	if err == nil {
		return
	}
	err = fmt.Errorf("the file store in %q has stopped writing (%s): check the disk, then restart", d.dir, firstLine(err))
	if d.halted.CompareAndSwap(nil, &err) {
		d.log.Error("the file store needs a restart", "error", err)
	}
	select {}
}

// await returns the result of do, or leaves it running if the disk holds it up.
func (d *disk) await(do func() error) error {
	done := make(chan error, 1)
	go func() { done <- do() }()
	for ticks := time.Tick(retryEvery); ; {
		select {
		case err := <-done:
			return err
		case <-ticks:
			if err := d.trouble(); err != nil {
				return err
			}
		}
	}
}

func (d *disk) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	var f vfs.File
	d.retry(func() (err error) {
		f, err = d.FS.Create(name, category)
		return err
	})
	if category == logCategory {
		f = &freshLog{File: f}
	}
	return diskFile{f, d}, nil
}

func (d *disk) OpenDir(name string) (vfs.File, error) {
	f, err := d.FS.OpenDir(name)
	if err != nil {
		return nil, err
	}
	return diskFile{f, d}, nil
}

func (d *disk) ReuseForWrite(oldName, name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	f, err := d.FS.ReuseForWrite(oldName, name, category)
	if err != nil {
		return d.Create(name, category) // as the interface allows
	}
	return diskFile{f, d}, nil
}

func (d *disk) Unwrap() vfs.FS {
	return d.FS
}

type diskFile struct {
	vfs.File
	disk *disk
}

func (f diskFile) Write(p []byte) (int, error) {
	done := 0
	f.disk.retry(func() error {
		n, err := f.File.Write(p[done:])
		done += n
		return err
	})
	return done, nil
}

func (f diskFile) Sync() error {
	f.disk.halt(f.File.Sync())
	return nil
}

func (f diskFile) SyncData() error {
	f.disk.halt(f.File.SyncData())
	return nil
}

func (f diskFile) SyncTo(length int64) (bool, error) {
	full, err := f.File.SyncTo(length)
	f.disk.halt(err)
	return full, nil
}
