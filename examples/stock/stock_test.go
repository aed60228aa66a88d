package stock_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/onceward/onceward/client"
	"github.com/onceward/onceward/examples/internal/exampletest"
	"github.com/onceward/onceward/internal/testenv/pgtest"
	"github.com/onceward/onceward/internal/testenv/proxytest"
)

func TestMain(m *testing.M) { proxytest.Main(m) }

const kills = 50

func TestStockIsExactThroughKills(t *testing.T) {
	for _, driver := range []string{"pgx", "databasesql"} {
		t.Run(driver, func(t *testing.T) {
			t.Parallel()
			db := pgtest.Database(t)
			program := proxytest.Build(t, "github.com/onceward/onceward/examples/stock/"+driver)
			c := newClients(t)
			start := func(lease string) *exampletest.Process {
				p := exampletest.Start(t, []string{"DATABASE_URL=" + db}, program, "-listen", "127.0.0.1:0", "-lease", lease)
				c.service.Store(p)
				return p
			}

			moments := rand.New(rand.NewPCG(1, 2))
			for range kills {
				before, p := c.answered.Load(), start("150ms")
				for c.answered.Load() == before && !t.Failed() { // so that every kill falls amid writes
					time.Sleep(time.Millisecond)
				}
				time.Sleep(time.Duration(moments.Int64N(int64(20 * time.Millisecond))))
				c.service.Store(nil)
				p.Stop(os.Kill)
			}
			last := start("15s")
			totals := c.finish()

			// Each write adds one and is told the total, so a write that is lost or doubled leaves a gap.
			for i, total := range totals {
				if total != i+1 {
					t.Fatalf("write %d was told the total %d", i+1, total)
				}
			}
			for query, want := range map[string]int{
				`SELECT quantity FROM stock`:                                  len(totals),
				`SELECT count(*) FROM onceward.records WHERE state = 'done'`:  len(totals),
				`SELECT count(*) FROM onceward.records WHERE state <> 'done'`: 0,
			} {
				if got := pgtest.Value[int](t, db, query); got != want {
					t.Errorf("%s: got %d, want %d", query, got, want)
				}
			}
			if c.retried.Load() == 0 {
				t.Error("no kill interrupted a write")
			}
			if status := last.Stop(syscall.SIGTERM); status != 0 {
				t.Errorf("exit status %d", status)
			}
			t.Logf("%d kills, %d writes, of which %d were retried and %d ended in a replay", kills, len(totals), c.retried.Load(), c.replayed.Load())
		})
	}
}

// clients add to the stock without pause, and retry each write until it is answered.
type clients struct {
	service                     atomic.Pointer[exampletest.Process]
	answered, retried, replayed atomic.Int64

	stop   atomic.Bool
	group  sync.WaitGroup
	totals [16][]int
}

func newClients(t *testing.T) *clients {
	c := &clients{}
	retrying := client.New(client.Config{
		MinBackoff: 5 * time.Millisecond, MaxBackoff: 20 * time.Millisecond,
		Base: &http.Transport{MaxIdleConnsPerHost: len(c.totals), DialContext: c.dial},
	})
	for i := range c.totals {
		c.group.Go(func() {
			for !c.stop.Load() {
				total, err := c.add(t.Context(), retrying)
				if err != nil {
					t.Error(err)
					return
				}
				c.totals[i] = append(c.totals[i], total)
			}
		})
	}
	t.Cleanup(c.group.Wait)
	return c
}

// dial follows the service from port to port.
func (c *clients) dial(ctx context.Context, network, _ string) (net.Conn, error) {
	p := c.service.Load()
	if p == nil {
		return nil, syscall.ECONNREFUSED
	}
	return new(net.Dialer).DialContext(ctx, network, p.Addr)
}

func (c *clients) add(ctx context.Context, retrying *http.Client) (total int, err error) {
	req, _ := http.NewRequestWithContext(ctx, http.MethodPost, "http://localhost/stock/apples?add=1", nil)
	res, err := retrying.Do(req)
	if err != nil {
		return 0, err
	}
	defer res.Body.Close()
	if _, err := fmt.Fscan(res.Body, &total); err != nil || res.StatusCode != http.StatusOK {
		return 0, fmt.Errorf("a write ended with %s", res.Status)
	}
	info := client.InfoOf(res, nil)
	if info.Attempts > 1 {
		c.retried.Add(1)
	}
	if info.Replayed {
		c.replayed.Add(1)
	}
	c.answered.Add(1)
	return total, nil
}

func (c *clients) finish() []int {
	c.stop.Store(true)
	c.group.Wait()
	return slices.Sorted(slices.Values(slices.Concat(c.totals[:]...)))
}
