package embedded

import (
	"slices"
	"sync"
	"sync/atomic"
)

// timeline is a range of keys that end in a place. Its keys are mostly deleted
// from the front, so it remembers where the live ones start, and a scan need not
// step over the tombstones again.
type timeline struct {
	prefix  []byte
	seeking sync.Mutex
	floor   atomic.Int64 // no key is earlier; only meaningful under seeking
}

func (t *timeline) key(p place) []byte {
	return p.append(slices.Clip(t.prefix))
}

// lower is called with the time of every key that was added.
func (t *timeline) lower(at int64) {
	for {
		if floor := t.floor.Load(); floor <= at || t.floor.CompareAndSwap(floor, at) {
			return
		}
	}
}

// startOf returns a time that no key is earlier than: that of the first key, or
// end if that is sooner.
func (s *Store) startOf(t *timeline, end int64) (int64, error) {
	t.seeking.Lock()
	defer t.seeking.Unlock()
	// A key that is added too late for the scan lowers the floor after this.
	floor := t.floor.Swap(never)
	first := max(floor, end)
	var err error
	if floor < end {
		err = s.scan(t.key(place{at: floor}), t.key(place{at: end}), func(key, _ []byte) bool {
			first = placeIn(key).at
			return false
		})
	}
	if err != nil {
		first = floor
	}
	t.lower(first)
	return min(first, end), err
}

// places returns up to limit places of t, from one on and earlier than end.
func (s *Store) places(t *timeline, from place, end int64, limit int) ([]place, error) {
	start, err := s.startOf(t, end)
	if from.at < start {
		from = place{at: start}
	}
	if err != nil || from.at >= end || limit <= 0 {
		return nil, err
	}
	var found []place
	err = s.scan(t.key(from), t.key(place{at: end}), func(key, _ []byte) bool {
		found = append(found, placeIn(key))
		return len(found) < limit
	})
	return found, err
}
