package engine

import (
	"time"

	"github.com/maypok86/otter/v2"

	"github.com/onceward/onceward/store"
)

const (
	cacheTime  = 5 * time.Second
	cacheBytes = 16 << 20
	// cacheLargest keeps one result from pushing out thousands.
	cacheLargest = 2 << 20
)

// cache absorbs retry storms. A result enters at its first replay, so keys
// that are never retried cost nothing here.
type cache struct{ *otter.Cache[store.ID, cached] }

type cached struct {
	record *Record
	until  time.Time
}

func newCache() cache {
	return cache{otter.Must(&otter.Options[store.ID, cached]{
		MaximumWeight: cacheBytes,
		Weigher: func(_ store.ID, c cached) uint32 {
			const overhead = 1024
			size := len(c.record.storedHead) + c.record.Size
			if c.record.Sealed {
				size *= 2 // it is held in both forms
			}
			return uint32(overhead + size)
		},
	})}
}

func (c cache) get(id store.ID) *Record {
	if hit, ok := c.GetIfPresent(id); ok && time.Until(hit.until) > 0 {
		return hit.record
	}
	return nil
}

// add remembers a success that was read no earlier than readAt.
func (c cache) add(r *Record, readAt time.Time) {
	if r.Status/100 == 2 && r.Size <= cacheLargest && !r.ExpiresAt.IsZero() {
		c.Set(r.ID, cached{r, readAt.Add(min(cacheTime, r.ExpiresAt.Sub(r.Now)))})
	}
}
