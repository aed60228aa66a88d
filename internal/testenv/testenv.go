// Package testenv finds the outside programs that tests need, and helps to run them.
package testenv

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"
)

// Full reports whether ONCEWARD_TEST_FULL=1 asks for the full size of the tests
// that are too big to run every time.
func Full() bool { return os.Getenv("ONCEWARD_TEST_FULL") == "1" }

// Program returns the path of a program, looking on PATH and then in the
// folders that match the glob patterns.
func Program(t testing.TB, name string, folders ...string) string {
	t.Helper()
	if path, err := exec.LookPath(name); err == nil {
		return path
	}
	for _, folder := range folders {
		if paths, _ := filepath.Glob(filepath.Join(folder, name)); len(paths) > 0 {
			return paths[len(paths)-1]
		}
	}
	Missing(t, name)
	return ""
}

// Missing skips the test for want of something. Under `make test`, which
// installs everything, it fails the test instead.
func Missing(t testing.TB, what string) {
	t.Helper()
	if os.Getenv("ONCEWARD_TEST_STRICT") != "" {
		t.Fatalf("%s is not installed", what)
	}
	t.Skipf("%s is not installed; `make test` installs it", what)
}

// Patience is long enough for a cluster's election on a loaded machine.
const Patience = 90 * time.Second

// Await polls until done reports true, and fails the test after [Patience].
func Await(t testing.TB, what string, done func() bool) {
	t.Helper()
	for end := time.Now().Add(Patience); !done(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(end) {
			t.Fatalf("gave up waiting: %s", what)
		}
	}
}

// FreePort returns a loopback port that was free a moment ago.
func FreePort(t testing.TB) int {
	t.Helper()
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer l.Close()
	return l.Addr().(*net.TCPAddr).Port
}
