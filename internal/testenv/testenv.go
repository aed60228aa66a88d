// Package testenv finds the outside programs that tests need, and helps to run them.
package testenv

import (
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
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

// FreePort returns a loopback port that stays the test's while its server restarts.
// It is below those that the system hands out, and a UDP socket with the same
// number keeps it from other tests, in any process.
func FreePort(t testing.TB) int {
	t.Helper()
	const lowest, ephemeral = 20_000, 32_768
	for range 100 {
		port := lowest + rand.N(ephemeral-lowest)
		addr := net.JoinHostPort("127.0.0.1", strconv.Itoa(port))
		lock, err := net.ListenPacket("udp", addr)
		if err != nil {
			continue
		}
		t.Cleanup(func() { _ = lock.Close() })
		if l, err := net.Listen("tcp", addr); err == nil {
			_ = l.Close()
			return port
		}
	}
	t.Fatal("no port is free")
	return 0
}
