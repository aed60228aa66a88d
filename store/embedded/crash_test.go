package embedded

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"github.com/onceward/onceward/store"
)

// crashWrites returns the claim and the result of a key.
func crashWrites(key string) []store.Write {
	claim, result := newWrite(key, 0), newWrite(key, 400)
	claim.Queue, result.Expect, result.Rev = store.Leases, 1, 2
	if strings.HasSuffix(key, "7") {
		result.Body, result.Queue = noise(maxInline+1), store.Endings
	}
	return []store.Write{claim, result}
}

// writeUntilKilled prints each write once the store has acknowledged it.
func writeUntilKilled(t *testing.T, dir string) {
	s := mustOpen(t, dir)
	var wg sync.WaitGroup
	for worker := range 16 {
		wg.Go(func() {
			for i := range 1000 {
				for _, w := range crashWrites(fmt.Sprint(os.Getpid(), "-", worker, "-", i)) {
					if _, err := s.Swap(t.Context(), w); err != nil {
						panic(err)
					}
					fmt.Println(w.Key, w.Rev)
				}
			}
		})
	}
	wg.Wait()
}

func TestAcknowledgedWritesSurviveAKill(t *testing.T) {
	const variable = "ONCEWARD_TEST_WRITE_TO"
	if dir := os.Getenv(variable); dir != "" {
		writeUntilKilled(t, dir)
		return
	}
	dir, acknowledged := t.TempDir(), map[string]int64{}
	for _, killAt := range []int{1, 300, 1500} {
		child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
		child.Env, child.Stderr = append(os.Environ(), variable+"="+dir), os.Stderr
		out, err := child.StdoutPipe()
		check(t, err)
		check(t, child.Start())
		n := 0
		for lines := bufio.NewScanner(out); lines.Scan(); {
			var key string
			var rev int64
			if _, err := fmt.Sscan(lines.Text(), &key, &rev); err != nil {
				t.Fatalf("the child said %q", lines.Text())
			}
			acknowledged[key] = rev
			if n++; n == killAt {
				_, err := Open(dir, testLog(t))
				failsWith(t, err, "in use by another Onceward", "stop that one")
				check(t, child.Process.Kill())
			}
		}
		if child.Wait() == nil || n < killAt {
			t.Fatalf("the child ended by itself after %d writes", n)
		}
	}

	s := mustOpen(t, dir)
	for key, rev := range acknowledged {
		got, err := s.Get(t.Context(), store.NewID("", key))
		check(t, err)
		if got.Rev < rev {
			t.Fatalf("key %s has revision %d, but %d was acknowledged", key, got.Rev, rev)
		}
		holds(t, s, crashWrites(key)[got.Rev-1])
	}
	for _, queue := range []store.Queue{store.Leases, store.Endings} {
		n, err := s.Count(t.Context(), queue)
		check(t, err)
		due, err := s.Due(t.Context(), queue, 1<<20)
		check(t, err)
		if n != len(due) {
			t.Errorf("%s counts %d records and has %d", queue, n, len(due))
		}
	}
}
