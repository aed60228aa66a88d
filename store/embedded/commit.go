package embedded

import (
	"encoding/binary"
	"runtime"

	"github.com/cockroachdb/pebble/v2"

	"github.com/onceward/onceward/store"
)

// Bodies over minBulk share maxBulk bytes of a commit, so that a small write
// such as a lease renewal never waits behind more than that.
const (
	minBulk = 4 << 10
	maxBulk = 2 << 20
)

// change replaces the record of a held ID. Either side may be nil.
type change struct {
	id       store.ID
	old, new *record
	bulk     int64 // its share of Store.bulk
}

// group is the changes that share one sync.
type group struct {
	changes []change
	durable chan struct{}
}

// submit hands a change and its hold to the committer. The channel is closed
// once the change and all that were submitted before it are durable.
func (s *Store) submit(c change) <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.next == nil {
		s.next = &group{changes: make([]change, 0, 32), durable: make(chan struct{})}
		s.wake <- struct{}{} // never blocks: there is one signal for each group
	}
	s.next.changes = append(s.next.changes, c)
	return s.next.durable
}

// commitGroups commits whatever gathered during the commit before. No timer is
// involved, so a lone write goes at once.
func (s *Store) commitGroups() {
	b := batch{Batch: s.db.NewBatch(pebble.WithMaxRetainedSizeBytes(2 * maxBulk)), growth: map[store.Queue]int{}}
	defer b.Close()
	for range s.wake {
		runtime.Gosched() // writers that are ready to run join this sync
		s.mu.Lock()
		g := s.next
		s.next = nil
		s.mu.Unlock()

		for _, c := range g.changes {
			b.add(c)
		}
		for queue, n := range b.growth {
			b.set(countKey(queue), binary.BigEndian.AppendUint64(nil, uint64(s.counts[queue]+n)))
		}
		if err := b.Commit(pebble.Sync); err != nil {
			s.disk.halt(err)
		}
		s.publish(g, b.growth)
		b.Reset()
		clear(b.growth)
	}
}

// publish brings what is in memory up to date with a durable group.
func (s *Store) publish(g *group, growth map[store.Queue]int) {
	defer close(g.durable)
	s.mu.Lock()
	defer s.mu.Unlock()
	for queue, n := range growth {
		s.counts[queue] += n
	}
	for _, c := range g.changes {
		if c.old != nil && c.old.leased() {
			delete(s.leases, c.id)
			s.leaseOrder.Delete(c.old.duePlace())
		}
		if c.new != nil {
			s.track(c.new)
		}
		if c.old != nil && c.old.file.exists() && (c.new == nil || c.new.file != c.old.file) {
			s.background.Go(func() { s.removeBody(c.id, c.old.file) })
		}
		if c.bulk > 0 {
			s.bulk.Release(c.bulk)
		}
		s.releaseLocked(c.id)
	}
}

func (s *Store) track(r *record) {
	if r.leased() {
		s.leases[r.ID] = r
		s.leaseOrder.ReplaceOrInsert(r.duePlace())
		return
	}
	if r.Queue != "" {
		s.queues[r.Queue].lower(r.duePlace().at)
	}
	s.expiring.lower(placeAt(r.ExpiresAt, r.ID).at)
}

// batch turns changes into Pebble's writes. Those cannot fail on a batch that
// has no index.
type batch struct {
	*pebble.Batch
	growth           map[store.Queue]int
	key, index, data []byte
}

func (b *batch) set(key, value []byte) {
	_ = b.Set(key, value, nil)
}

func (b *batch) add(c change) {
	var indexed bool
	b.index = indexKey(b.index[:0], c.id)
	if r := c.old; r != nil {
		b.key = r.appendKey(b.key[:0])
		if indexed = !r.leased(); indexed {
			_ = b.Delete(b.key, nil)
		} else {
			// This cancels the claim's write at the first flush and leaves no
			// tombstone. It is sound because no key is set twice without a delete.
			_ = b.SingleDelete(b.key, nil)
		}
		if indexed && r.Queue != "" {
			_ = b.Delete(r.duePlace().append(queuePrefix(r.Queue)), nil)
			b.growth[r.Queue]--
		}
	}
	r := c.new
	if r != nil {
		b.key, b.data = r.appendKey(b.key[:0]), r.appendValue(b.data[:0])
		b.set(b.key, b.data)
	}
	if r == nil || r.leased() {
		if indexed {
			_ = b.Delete(b.index, nil)
		}
		return
	}
	b.set(b.index, b.key[:pointerLen])
	if r.Queue != "" {
		b.set(r.duePlace().append(queuePrefix(r.Queue)), nil)
		b.growth[r.Queue]++
	}
}
