package redis

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"hash/crc32"
	"strconv"
	"time"

	"github.com/redis/rueidis"

	"github.com/onceward/onceward/store"
)

// The stored layout. PREFIX:layout holds its version and the number of shards,
// and every other key starts with a shard's base, PREFIX:{TAG}:
//
//	r:ID        a record's value, expired by Redis itself
//	b:ID        its body, if that is over maxInline
//	u:RANDOM    such a body on its way there
//	q:QUEUE     index of DueAt + ID
//	keys        index of the IDs that cannot be computed from the key alone
//	expiry      index of ExpiresAt + index name + member, which Sweep works through
//	replicated  see lua/replicas.lua
//	fence       see lua/swap.lua
//
// An index is a sorted set ordered by its members' bytes, so that a member is
// also an exact cursor. IDs are hexadecimal. Times are big-endian milliseconds,
// 6 bytes wide in a member. A value is, with widths in bytes:
//
//	written 6, written again 6      added by the script, from the server's clock
//	rev 8, flags 1, due 8, ttl 8    due counts from written, unless flagDueAt
//	head size 4, queue 1+n          the scripts read no further than this
//	created 8, status 8, scope 4+n, key 4+n, state 4+n, meta 4+n
//	checksum 4                      of the ID and all from rev on; ends the head
//	body size 4, body checksum 4, body
const (
	layoutVersion = 1
	// clusterShards bounds the primaries that can share the load. Each costs a
	// call in every poll of a queue.
	clusterShards = 32
	maxInline     = 16 << 10

	keysIndex     = "keys"
	expiryIndex   = "expiry"
	replicatedKey = "replicated"

	idSize     = 2 * len(store.ID{})
	timeSize   = 6
	stampSize  = 2 * timeSize
	headSizeAt = 25 // after the stamp

	flagDueAt = 1
	flagKeyed = 2
	// createdNow stands for a CreatedAt that is the time of writing.
	createdNow = -1 << 63
)

var (
	be         = binary.BigEndian
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
)

func queueIndex(q store.Queue) string { return "q:" + string(q) }

// shardBases gives shard i the first numeric hash tag whose slot lies in the
// middle half of the i-th of n equal ranges, so that shards spread evenly.
func shardBases(prefix string, n int) []string {
	bases := make([]string, n)
	for tag, found := 0, 0; found < n; tag++ {
		base := prefix + ":{" + strconv.Itoa(tag) + "}:"
		probe := rueidis.Completed{}.SetSlot(base)
		quarter := int(probe.Slot()) * 4 * n / 16384
		if i := quarter / 4; bases[i] == "" && (quarter%4 == 1 || quarter%4 == 2) {
			bases[i] = base
			found++
		}
	}
	return bases
}

func (s *Store) shardOf(p store.Prefix) *shard {
	return s.shards[int(p[0])%len(s.shards)]
}

func (sh *shard) recordKey(id store.ID) string {
	key := make([]byte, 0, len(sh.base)+2+idSize)
	return rueidis.BinaryString(hex.AppendEncode(append(append(key, sh.base...), "r:"...), id[:]))
}

// idOf returns the ID that ends a key or an index member.
func idOf(name string) (store.ID, error) {
	return store.ParseID(name[max(0, len(name)-idSize):])
}

// millis rounds away from zero, since a TTL of zero means for ever.
func millis(d time.Duration) int64 {
	return d.Milliseconds() + int64(max(-1, min(1, d%time.Millisecond)))
}

// encode returns a write's value, less the stamp.
func encode(w *store.Write) []byte {
	var flags byte
	due, created := millis(w.DueIn), int64(createdNow)
	if !w.DueAt.IsZero() {
		flags, due = flagDueAt, w.DueAt.UnixMilli()
	}
	if w.Scope != "" || w.ID != store.NewID("", w.Key) {
		flags |= flagKeyed
	}
	if !w.CreatedAt.IsZero() {
		created = w.CreatedAt.UnixMilli()
	}
	inline := w.Body
	if len(inline) > maxInline {
		inline = nil
	}

	b := make([]byte, 0, 74+len(w.Queue)+len(w.Scope)+len(w.Key)+len(w.State)+len(w.Meta)+len(inline))
	b = append(be.AppendUint64(b, uint64(w.Rev)), flags)
	b = be.AppendUint64(be.AppendUint64(b, uint64(due)), uint64(millis(w.TTL)))
	b = append(append(b, 0, 0, 0, 0, byte(len(w.Queue))), w.Queue...)
	b = be.AppendUint64(be.AppendUint64(b, uint64(created)), uint64(w.Status))
	for _, text := range [...]string{w.Scope, w.Key, w.State, rueidis.BinaryString(w.Meta)} {
		b = append(be.AppendUint32(b, uint32(len(text))), text...)
	}
	be.PutUint32(b[headSizeAt:], uint32(stampSize+len(b)+4))
	b = be.AppendUint32(b, headSum(w.ID, b))
	b = be.AppendUint32(be.AppendUint32(b, uint32(len(w.Body))), crc32.Checksum(w.Body, castagnoli))
	return append(b, inline...)
}

// headSum starts from the ID, so that a value under another's key is damage too.
func headSum(id store.ID, b []byte) uint32 {
	return crc32.Update(be.Uint32(id[len(id)-4:]), castagnoli, b)
}

// reader consumes a value. Past the end it gives zeros, and remembers.
type reader struct {
	rest  []byte
	short bool
}

func (r *reader) bytes(n uint64) []byte {
	if n > uint64(len(r.rest)) {
		r.short = true
		return nil
	}
	b := r.rest[:n:n]
	r.rest = r.rest[n:]
	return b
}

func (r *reader) uint(width uint64) (n uint64) {
	for _, b := range r.bytes(width) {
		n = n<<8 | uint64(b)
	}
	return n
}

func (r *reader) field() []byte { return r.bytes(r.uint(4)) }

// decodeHead returns a record without its body, and the rest of the value.
func decodeHead(id store.ID, value []byte, now time.Time) (store.Snapshot, []byte, bool) {
	r := reader{rest: value}
	written, again := int64(r.uint(timeSize)), int64(r.uint(timeSize))
	s := store.Snapshot{Record: store.Record{ID: id, Rev: int64(r.uint(8))}, Now: now}
	flags, due, ttl, _ := r.uint(1), int64(r.uint(8)), int64(r.uint(8)), r.uint(4)
	s.Queue = store.Queue(r.bytes(r.uint(1)))
	created := int64(r.uint(8))
	s.Status = int(r.uint(8))
	s.Scope, s.Key, s.State, s.Meta = string(r.field()), string(r.field()), string(r.field()), r.field()
	summed := value[:len(value)-len(r.rest)]
	if sum := uint32(r.uint(4)); r.short || written != again || sum != headSum(id, summed[stampSize:]) {
		return store.Snapshot{}, nil, false
	}

	if created == createdNow {
		created = written
	}
	s.CreatedAt = time.UnixMilli(created)
	if flags&flagDueAt == 0 {
		due += written
	}
	if s.Queue != "" {
		s.DueAt = time.UnixMilli(due)
	}
	if ttl != 0 {
		s.ExpiresAt = time.UnixMilli(written + ttl)
		if s.Expired(now) {
			// Redis judged the record live when the script began, just before it read the clock.
			s.Now = s.ExpiresAt.Add(-time.Millisecond)
		}
	}
	return s, r.rest, true
}

// bodyRef describes a record's body.
type bodyRef struct {
	size   int
	sum    uint32
	inline []byte
}

func decodeBodyRef(rest []byte) (bodyRef, bool) {
	r := reader{rest: rest}
	size, sum := r.uint(4), r.uint(4)
	return bodyRef{int(size), uint32(sum), r.rest}, !r.short
}

func (b bodyRef) separate() bool { return b.size > maxInline && len(b.inline) == 0 }

func (b bodyRef) matches(body []byte) bool {
	return len(body) == b.size && crc32.Checksum(body, castagnoli) == b.sum
}

func (sh *shard) damaged(id store.ID) error {
	return fmt.Errorf("redis: cannot read the record at %s (%w); restore it, or delete that key if the operation may run again", sh.recordKey(id), store.ErrDamaged)
}
