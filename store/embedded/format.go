package embedded

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"math"
	"time"

	"github.com/cockroachdb/pebble/v2"

	"github.com/onceward/onceward/store"
)

// layout is the version of all that is on disk: the folder, and the keys and
// values in this file.
const layout = 1

// The first byte of a key. Records lie in order of expiry, so that they are
// appended at one end and swept from the other, and compaction has only the
// small index entries to shuffle.
const (
	countSpace  = 'c' // queue -> its length
	indexSpace  = 'i' // ID -> the space and time of the record's key
	leaseSpace  = 'l' // due time, ID -> a record in Leases, which is in no index
	queueSpace  = 'q' // queue, 0, due time, ID -> nothing
	recordSpace = 'r' // expiry, ID -> any other record
)

const (
	// never stands for the zero time.
	never = math.MaxInt64

	placeLen   = 8 + len(store.ID{})
	pointerLen = 1 + 8
)

// place is a position in a key range that is ordered by time.
type place struct {
	at int64 // microseconds since 1970
	id store.ID
}

func placeAt(t time.Time, id store.ID) place {
	return place{max(micros(t), 0), id}
}

// placeIn reads the place at the end of a key.
func placeIn(key []byte) place {
	key = key[len(key)-placeLen:]
	return place{int64(binary.BigEndian.Uint64(key)), store.ID(key[8:])}
}

func (p place) append(b []byte) []byte {
	return append(binary.BigEndian.AppendUint64(b, uint64(p.at)), p.id[:]...)
}

func (p place) before(q place) bool {
	return p.at < q.at || p.at == q.at && bytes.Compare(p.id[:], q.id[:]) < 0
}

func indexKey(b []byte, id store.ID) []byte {
	return append(append(b, indexSpace), id[:]...)
}

func countKey(queue store.Queue) []byte {
	return append([]byte{countSpace}, queue...)
}

func queuePrefix(queue store.Queue) []byte {
	return append(append([]byte{queueSpace}, queue...), 0)
}

// record is a store.Record as it is kept: a large body is in a file, not in Body.
type record struct {
	store.Record
	file bodyFile
}

// revAt returns the revision that a caller sees. A nil record is absent.
func (r *record) revAt(now time.Time) int64 {
	if r == nil || r.Expired(now) {
		return 0
	}
	return r.Rev
}

func (r *record) duePlace() place {
	return placeAt(r.DueAt, r.ID)
}

func (r *record) appendKey(b []byte) []byte {
	if r.leased() {
		return r.duePlace().append(append(b, leaseSpace))
	}
	return placeAt(r.ExpiresAt, r.ID).append(append(b, recordSpace))
}

func (r *record) leased() bool { return r.Queue == store.Leases }

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// appendValue appends a checksum, the numbers, and the texts with their lengths.
func (r *record) appendValue(b []byte) []byte {
	start := len(b)
	b = append(b, 0, 0, 0, 0)
	for _, n := range [...]int64{
		r.Rev, int64(r.Status), micros(r.DueAt), micros(r.CreatedAt), micros(r.ExpiresAt), r.file.name, r.file.sum,
	} {
		b = binary.AppendVarint(b, n)
	}
	for _, text := range [...]string{r.Scope, r.Key, r.State, string(r.Queue)} {
		b = append(binary.AppendVarint(b, int64(len(text))), text...)
	}
	for _, data := range [...][]byte{r.Meta, r.Body} {
		b = append(binary.AppendVarint(b, int64(len(data))), data...)
	}
	binary.BigEndian.PutUint32(b[start:], crc32.Checksum(b[start+4:], castagnoli))
	return b
}

// decode is the inverse of appendValue. The record does not refer to value.
func decode(id store.ID, value []byte) (*record, error) {
	if len(value) < 4 || binary.BigEndian.Uint32(value) != crc32.Checksum(value[4:], castagnoli) {
		return nil, store.ErrDamaged
	}
	d, r := decoder{rest: bytes.Clone(value[4:])}, &record{}
	r.ID, r.Rev, r.Status = id, d.number(), int(d.number())
	r.DueAt, r.CreatedAt, r.ExpiresAt = d.time(), d.time(), d.time()
	r.file = bodyFile{name: d.number(), sum: d.number()}
	r.Scope, r.Key, r.State, r.Queue = string(d.bytes()), string(d.bytes()), string(d.bytes()), store.Queue(d.bytes())
	r.Meta, r.Body = d.bytes(), d.bytes()
	if d.failed || len(d.rest) > 0 || r.Rev == 0 {
		return nil, store.ErrDamaged
	}
	return r, nil
}

type decoder struct {
	rest   []byte
	failed bool
}

func (d *decoder) number() int64 {
	n, size := binary.Varint(d.rest)
	if size <= 0 {
		d.failed = true
		return 0
	}
	d.rest = d.rest[size:]
	return n
}

func (d *decoder) bytes() []byte {
	n := d.number()
	if n < 0 || n > int64(len(d.rest)) {
		d.failed = true
		return nil
	}
	b := d.rest[:n:n]
	d.rest = d.rest[n:]
	return b
}

func (d *decoder) time() time.Time {
	if n := d.number(); n != never {
		return time.UnixMicro(n)
	}
	return time.Time{}
}

func micros(t time.Time) int64 {
	if t.IsZero() {
		return never
	}
	return t.UnixMicro()
}

func unreadable(id store.ID, err error) error {
	cause := errors.New(firstLine(err))
	switch {
	case errors.Is(err, store.ErrDamaged):
		cause = err
	case pebble.IsCorruptionError(err):
		cause = fmt.Errorf("%w: %w", store.ErrDamaged, cause)
	}
	return fmt.Errorf("cannot read record %s (%w): check the disk, and restore the data folder from a backup if this lasts", id, cause)
}
