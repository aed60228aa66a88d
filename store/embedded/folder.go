package embedded

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
)

// What a data folder holds. The marker is created first and filled in last, so
// an empty one means that the store has never been used.
const (
	markerFile   = "ONCEWARD"
	markerFormat = "onceward file store, layout %d\n"
	recordsDir   = "records"
	bodiesDir    = "bodies"
)

// folder is a data folder that this process has locked.
type folder struct {
	path  string
	lock  *pebble.Lock
	ready bool // the marker is filled in, so the database must exist
}

// Missing reports whether dir holds no store, not even one that cannot be read.
func Missing(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, markerFile))
	return errors.Is(err, fs.ErrNotExist)
}

func claimFolder(dir string) (*folder, error) {
	if dir == "" {
		return nil, errors.New("the file store has no folder: name one, as in file:onceward-data")
	}
	// Within a process, Pebble knows a locked folder by its name.
	path, err := filepath.Abs(dir)
	if err == nil {
		err = os.MkdirAll(path, 0o700)
	}
	if err == nil {
		path, err = filepath.EvalSymlinks(path)
	}
	if err != nil {
		return nil, unwritable(dir, err)
	}
	f := &folder{path: path}
	if err := f.readMarker(); err != nil {
		return nil, err
	}
	for _, sub := range []string{recordsDir, bodiesDir} {
		if err := os.MkdirAll(filepath.Join(path, sub), 0o700); err != nil {
			return nil, unwritable(path, err)
		}
	}
	// A mounted volume may belong to someone else. The subfolders are private anyway.
	if info, err := os.Stat(path); err == nil {
		_ = os.Chmod(path, info.Mode()&^0o077)
	}
	f.lock, err = pebble.LockDirectory(filepath.Join(path, recordsDir), vfs.Default)
	if _, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, unwritable(path, err)
	} else if err != nil {
		return nil, fmt.Errorf("the data folder %q is in use by another Onceward (%w): stop that one, or choose another folder; replicas need a shared store", path, err)
	}
	return f, nil
}

func (f *folder) readMarker() error {
	marker, err := os.ReadFile(filepath.Join(f.path, markerFile))
	if errors.Is(err, fs.ErrNotExist) {
		return f.createMarker()
	} else if err != nil {
		return unwritable(f.path, err)
	}
	if len(marker) == 0 {
		return nil
	}
	var version int
	if _, err := fmt.Sscanf(string(marker), markerFormat, &version); err != nil || version < 1 {
		return f.foreign(markerFile)
	}
	if version > layout {
		return fmt.Errorf("the data folder %q is from a newer Onceward (layout %d; this one reads %d): upgrade, or choose another folder", f.path, version, layout)
	}
	f.ready = true
	return nil
}

func (f *folder) createMarker() error {
	entries, err := os.ReadDir(f.path)
	if err != nil {
		return unwritable(f.path, err)
	}
	for _, e := range entries {
		// A fresh volume or checkout is not quite empty.
		if name := e.Name(); name != "lost+found" && !strings.HasPrefix(name, ".") {
			return f.foreign(name)
		}
	}
	marker, err := os.OpenFile(filepath.Join(f.path, markerFile), os.O_WRONLY|os.O_CREATE, 0o600)
	if err == nil {
		err = errors.Join(marker.Close(), syncDir(f.path))
	}
	return unwritable(f.path, err)
}

func (f *folder) markReady() error {
	if f.ready {
		return nil
	}
	// The parent may be closed to us, but then we did not create the folder.
	_ = syncDir(filepath.Dir(f.path))
	return unwritable(f.path, writeDurably(context.Background(), filepath.Join(f.path, markerFile), fmt.Appendf(nil, markerFormat, layout)))
}

func (f *folder) foreign(name string) error {
	return fmt.Errorf("the folder %q is not an Onceward store (it holds %q): choose a new or empty folder", f.path, name)
}

func unwritable(path string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("cannot write to the data folder %q (%w): check its owner, permissions and free space, or choose another folder", path, err)
}

func syncDir(path string) error {
	dir, err := vfs.Default.OpenDir(path)
	if err != nil {
		return err
	}
	defer dir.Close()
	return dir.Sync()
}

// firstLine drops the details that Pebble adds to some errors.
func firstLine(err error) string {
	line, _, _ := strings.Cut(err.Error(), "\n")
	return line
}
