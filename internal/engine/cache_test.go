package engine

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/onceward/onceward/store"
)

func remember(c *cache, id store.ID, size int) {
	r := &Record{ID: id, Now: time.Now(), ExpiresAt: time.Now().Add(time.Hour)}
	r.Status, r.Size = 200, size
	c.add(r, time.Now())
	c.add(r, time.Now())
}

func TestCacheKeepsTwoIDsOfOneSlotApart(t *testing.T) {
	t.Parallel()
	c, a := new(cache), store.NewID("", "a")
	b := a
	b[0]++
	if remember(c, a, 0); c.get(a) == nil || c.get(b) != nil {
		t.Errorf("the cache gives %v for the ID that it holds, and %v for another", c.get(a), c.get(b))
	}
}

func TestCacheIsBoundedAndGivesItsRoomBack(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		c := new(cache)
		for round := range 2 {
			held := 0
			for i := range 100 {
				id := store.NewID(fmt.Sprint(round), fmt.Sprint(i))
				if remember(c, id, 1<<20); c.get(id) != nil {
					held++
				}
			}
			if held != 15 {
				t.Errorf("round %d: the cache took %d results of 1 MiB, want 15", round, held)
			}
			time.Sleep(cacheTime)
			if c.sweep(); c.bytes.Load() != 0 {
				t.Errorf("round %d: %d bytes are left", round, c.bytes.Load())
			}
		}
	})
}
