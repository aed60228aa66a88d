//go:build linux

package torture

import (
	"fmt"
	"math/rand/v2"
	"syscall"
	"testing"
	"time"
)

const roomy = "size=2g"

// disk returns a folder, and the fault that leaves no space in it. Without the
// right to mount a file system there is no such fault, and the test says so.
func disk(t *testing.T) (dir string, faults []fault) {
	dir = t.TempDir()
	if err := syscall.Mount("torture", dir, "tmpfs", 0, roomy); err != nil {
		t.Logf("SKIPPED the full disk: mounting a tmpfs needs root (%v)", err)
		return dir, nil
	}
	t.Cleanup(func() { _ = syscall.Unmount(dir, syscall.MNT_DETACH) })
	resize := func(size string) error { return syscall.Mount("torture", dir, "tmpfs", syscall.MS_REMOUNT, size) }
	shrink := func() error {
		var fs syscall.Statfs_t
		if err := syscall.Statfs(dir, &fs); err != nil {
			return err
		}
		return resize(fmt.Sprint("nr_blocks=", fs.Blocks-fs.Bfree+1))
	}
	return dir, []fault{outage("full disk", func(r *rand.Rand) {
		// Shrinking fails if the files have grown since they were measured.
		for tries := 0; shrink() != nil; tries++ {
			if tries == 1000 {
				t.Fatal("the tmpfs cannot be shrunk: ", shrink())
			}
		}
		time.Sleep(aroundLease(r))
		if err := resize(roomy); err != nil {
			t.Fatal(err)
		}
	})}
}
