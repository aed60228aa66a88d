package embedded

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
)

func TestBadFolders(t *testing.T) {
	put := func(t *testing.T, dir, name, text string) string {
		check(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
		return dir
	}
	for _, c := range []struct {
		name, cause, cure string
		prepare           func(t *testing.T, dir string) string
	}{
		{"unnamed", "no folder", "name one", func(*testing.T, string) string { return "" }},
		{"locked under another name", "in use", "stop that one", func(t *testing.T, dir string) string {
			mustOpen(t, dir)
			link := filepath.Join(t.TempDir(), "link")
			check(t, os.Symlink(dir, link))
			return link
		}},
		{"a file", "not a directory", "choose another", func(t *testing.T, dir string) string {
			return filepath.Join(put(t, dir, "file", ""), "file")
		}},
		{"read-only", "permission denied", "permissions", func(t *testing.T, dir string) string {
			if os.Geteuid() == 0 {
				t.Skip("root can write anywhere")
			}
			check(t, os.Chmod(dir, 0o500))
			return dir
		}},
		{"someone else's", `holds "notes.txt"`, "empty folder", func(t *testing.T, dir string) string {
			t.Cleanup(func() {
				if entries, _ := os.ReadDir(dir); len(entries) != 1 {
					t.Errorf("the folder now holds %v", entries)
				}
			})
			return put(t, dir, "notes.txt", "")
		}},
		{"strange marker", "not an Onceward store", "empty folder", func(t *testing.T, dir string) string {
			return put(t, dir, markerFile, "hello")
		}},
		{"newer", "newer Onceward", "upgrade", func(t *testing.T, dir string) string {
			return put(t, dir, markerFile, fmt.Sprintf(markerFormat, layout+1))
		}},
		{"records gone", "cannot read", "backup", func(t *testing.T, dir string) string {
			check(t, mustOpen(t, dir).Close())
			check(t, os.RemoveAll(filepath.Join(dir, recordsDir)))
			return dir
		}},
	} {
		t.Run(c.name, func(t *testing.T) {
			dir := c.prepare(t, t.TempDir())
			for range 2 { // a failure leaves no lock behind
				_, err := Open(dir, testLog(t))
				failsWith(t, err, c.cause, c.cure)
			}
		})
	}
}

func TestFolderIsPrivate(t *testing.T) {
	volume := t.TempDir()
	check(t, os.Chmod(volume, 0o755))
	check(t, os.Mkdir(filepath.Join(volume, "lost+found"), 0o700))
	for _, dir := range []string{volume, filepath.Join(t.TempDir(), "new", "data")} {
		mustOpen(t, dir)
		for _, sub := range []string{".", recordsDir, bodiesDir} {
			info, err := os.Stat(filepath.Join(dir, sub))
			check(t, err)
			if info.Mode().Perm() != 0o700 {
				t.Errorf("%s in %s has mode %v", sub, dir, info.Mode())
			}
		}
	}
}
