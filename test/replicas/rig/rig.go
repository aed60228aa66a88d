// Package rig is what surrounds the proxy in tests of whole deployments: an
// upstream that keeps a ledger, a client, and a link to the store that can fail.
package rig

import (
	"errors"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/onceward/onceward/internal/testenv"
	"github.com/onceward/onceward/internal/testenv/proxytest"
)

// Size picks between a test's quick size and the one for ONCEWARD_TEST_FULL=1.
func Size[T any](quick, full T) T {
	if testenv.Full() {
		return full
	}
	return quick
}

// Shared are the stores that several replicas can use.
var Shared = slices.DeleteFunc(slices.Clone(proxytest.Stores), func(s proxytest.Store) bool { return !s.Shared })

// OnEach runs a subtest on each store. They mostly wait, so all run at once, whatever -parallel says.
func OnEach(t *testing.T, stores []proxytest.Store, test func(t *testing.T, storeURL string)) {
	var running sync.WaitGroup
	for _, s := range stores {
		running.Go(func() { t.Run(s.Name, func(t *testing.T) { test(t, s.URL(t)) }) })
	}
	running.Wait()
}

// Embedded returns the folder that a store URL names, if it names one.
func Embedded(storeURL string) (dir string, ok bool) { return strings.CutPrefix(storeURL, "file:") }

// Each calls do for 0 to n-1, so many at once, and returns the first error.
func Each(n, atOnce int, do func(i int) error) error {
	var group errgroup.Group
	group.SetLimit(atOnce)
	for i := range n {
		group.Go(func() error { return do(i) })
	}
	return group.Wait()
}

// Background starts do, and returns a function that waits for it and fails the test on its error.
func Background(t testing.TB, do func() error) (wait func()) {
	var group errgroup.Group
	group.Go(do)
	return func() {
		t.Helper()
		Must(t, group.Wait())
	}
}

// Must fails the test on an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Replicas starts n proxies with the same flags.
func Replicas(t testing.TB, n int, args ...string) []*proxytest.Proxy {
	t.Helper()
	replicas := make([]*proxytest.Proxy, n)
	for i := range replicas {
		replicas[i] = proxytest.Start(t, args...)
	}
	return replicas
}

// URLs returns where the replicas listen, which a restart does not change.
func URLs(replicas []*proxytest.Proxy) (urls []string) {
	for _, p := range replicas {
		urls = append(urls, p.URL)
	}
	return urls
}

// Exit is how a command ended.
type Exit struct {
	Status         int
	Stdout, Stderr string
}

// Run runs a command to its end.
func Run(t testing.TB, cmd *exec.Cmd) Exit {
	t.Helper()
	var stdout, stderr strings.Builder
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	Must(t, cmd.Start())
	defer time.AfterFunc(5*time.Minute, func() { _ = cmd.Process.Kill() }).Stop()
	if err := cmd.Wait(); !errors.As(err, new(*exec.ExitError)) {
		Must(t, err)
	}
	return Exit{cmd.ProcessState.ExitCode(), stdout.String(), stderr.String()}
}

// Onceward runs the built command, in an empty folder.
func Onceward(t testing.TB, args ...string) Exit {
	t.Helper()
	cmd := exec.Command(proxytest.Binary(t), args...)
	cmd.Dir = t.TempDir()
	return Run(t, cmd)
}

// Output requires success, and returns what the command printed.
func (e Exit) Output(t testing.TB) string {
	t.Helper()
	if e.Status != 0 {
		t.Fatalf("exit status %d:\n%s%s", e.Status, e.Stdout, e.Stderr)
	}
	return e.Stdout
}

// Refusal requires a failure that is explained in one line, with all the given words.
func (e Exit) Refusal(t testing.TB, words ...string) string {
	t.Helper()
	if e.Status != 1 || e.Stdout != "" || strings.Count(e.Stderr, "\n") != 1 {
		t.Errorf("want status 1 and one line of error, got %+v", e)
	}
	for _, word := range words {
		if !strings.Contains(e.Stderr, word) {
			t.Errorf("no %q in %q", word, e.Stderr)
		}
	}
	return e.Stderr
}

// NewKey returns a line from `onceward keygen`.
func NewKey(t testing.TB) string {
	t.Helper()
	return Onceward(t, "keygen").Output(t)
}
