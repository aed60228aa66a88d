//go:build linux

package limits_test

import (
	"crypto/rand"
	"fmt"
	"io/fs"
	"net/http"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/onceward/onceward/internal/testenv/pgtest"
	"github.com/onceward/onceward/internal/testenv/proxytest"
	"github.com/onceward/onceward/internal/testenv/redistest"
	"github.com/onceward/onceward/test/replicas/rig"
)

func folderSize(dir string) (size int) {
	_ = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err != nil {
			return nil // the store has just removed it
		}
		if info, err := entry.Info(); err == nil {
			size += int(info.Size())
		}
		return nil
	})
	return size
}

// measured starts each store, and returns its URL and how to read its disk use.
// The servers tidy up by themselves, but sooner than by default, to fit a test.
var measured = map[string]func(t *testing.T) (url string, size func() int){
	"embedded": func(t *testing.T) (string, func() int) {
		dir := filepath.Join(t.TempDir(), "data")
		return "file:" + dir, func() int { return folderSize(dir) }
	},
	"postgres": func(t *testing.T) (string, func() int) {
		url := pgtest.New(t, "autovacuum_naptime=1s").URL()
		return url, func() int { return pgtest.Value[int](t, url, `SELECT pg_total_relation_size('onceward.records')`) }
	},
	"redis": func(t *testing.T) (string, func() int) {
		dir := t.TempDir()
		s := redistest.Start(t, redistest.Options{Config: []string{"dir " + dir, "auto-aof-rewrite-min-size 8mb"}})
		return s.URL(), func() int { return folderSize(dir) }
	},
}

func TestDiskUseLevelsOff(t *testing.T) {
	var running sync.WaitGroup
	for name, start := range measured {
		running.Go(func() {
			t.Run(name, func(t *testing.T) {
				storeURL, size := start(t)
				testLevelsOff(t, storeURL, size)
			})
		})
	}
	running.Wait()
}

func testLevelsOff(t *testing.T, storeURL string, size func() int) {
	const tick = 100 * time.Millisecond
	ticks, perTick := rig.Size(100, 450), rig.Size(8, 100)
	noise := make([]byte, rig.Size(256<<10, 6<<10)) // which no store can compress
	rand.Read(noise)
	upstream := rig.NewUpstream(t, func(*http.Request) string { return string(noise) })
	p := proxytest.Start(t, "--upstream", upstream.URL, "--store", storeURL, "--ttl", "1s")

	var sizes []int
	pace := time.Tick(tick)
	for n := range ticks {
		<-pace
		rig.Must(t, rig.Each(perTick, perTick, func(i int) error { return rig.Post(p.URL, fmt.Sprint(n, "-", i)).Is(http.StatusCreated) }))
		if n%5 == 0 {
			sizes = append(sizes, size()/mib)
		}
	}
	written := ticks * perTick * len(noise) / mib
	t.Logf("wrote %d MiB; sizes in MiB: %v", written, sizes)
	// Sizes rise and fall with each tidying. With none, these two would differ by a quarter of what was written.
	early, late := slices.Max(sizes[:len(sizes)/2]), slices.Min(sizes[len(sizes)*3/4:])
	if early == 0 || late > early+written/10 {
		t.Errorf("the store took up to %d MiB in the first half, and %d MiB or more in the last quarter", early, late)
	}
}
