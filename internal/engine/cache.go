package engine

import (
	"encoding/binary"
	"sync/atomic"
	"time"

	"github.com/onceward/onceward/store"
)

const (
	cacheTime  = 5 * time.Second
	cacheSlots = 1 << 13
	cacheBytes = 16 << 20
	// cacheLargest keeps one result from taking the room of thousands.
	cacheLargest = 2 << 20
)

// cache absorbs retry storms. IDs are hashes already, so each has one slot, which
// the latest takes: that needs no lock and no bookkeeping for a hit.
//
// A result enters at its second replay. Most keys are retried once or never, and
// keeping those would cost more than it saves.
type cache struct {
	slots [cacheSlots]atomic.Pointer[cached]
	seen  [cacheSlots]atomic.Uint32 // part of the ID that was last replayed
	bytes atomic.Int64
}

type cached struct {
	record *Record
	until  time.Time
}

func slotOf(id store.ID) (slot, mark uint32) {
	tail := binary.BigEndian.Uint64(id[len(id)-8:])
	return uint32(tail) % cacheSlots, uint32(tail >> 32)
}

func (c *cache) get(id store.ID) *Record {
	slot, _ := slotOf(id)
	if hit := c.slots[slot].Load(); hit != nil && hit.record.ID == id && time.Until(hit.until) > 0 {
		return hit.record
	}
	return nil
}

// add remembers a success that was read no earlier than readAt.
func (c *cache) add(r *Record, readAt time.Time) {
	slot, mark := slotOf(r.ID)
	if r.Status/100 != 2 || r.Size > cacheLargest || r.ExpiresAt.IsZero() || c.seen[slot].Swap(mark) != mark {
		return
	}
	entry := &cached{r, readAt.Add(min(cacheTime, r.ExpiresAt.Sub(r.Now)))}
	if c.bytes.Add(entry.weight()-c.slots[slot].Swap(entry).weight()) > cacheBytes {
		c.drop(slot, entry)
	}
}

func (c *cache) forget(id store.ID) {
	slot, _ := slotOf(id)
	c.drop(slot, c.slots[slot].Load())
}

// sweep frees the room of entries whose time is up.
func (c *cache) sweep() {
	for slot := uint32(0); slot < cacheSlots && c.bytes.Load() > 0; slot++ {
		if entry := c.slots[slot].Load(); entry != nil && time.Until(entry.until) <= 0 {
			c.drop(slot, entry)
		}
	}
}

func (c *cache) drop(slot uint32, entry *cached) {
	if c.slots[slot].CompareAndSwap(entry, nil) {
		c.bytes.Add(-entry.weight())
	}
}

func (c *cached) weight() int64 {
	const overhead = 1024
	if c == nil {
		return 0
	}
	size := len(c.record.storedHead) + c.record.Size
	if c.record.Sealed {
		size *= 2 // it is held in both forms
	}
	return int64(overhead + size)
}
