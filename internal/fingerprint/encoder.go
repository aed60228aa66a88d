package fingerprint

import (
	"crypto/sha256"
	"encoding/binary"
	"hash"
	"sync"
	"unsafe"
)

// Every item of the canonical form starts with a tag and delimits itself, so the form reads back in one way only.
const (
	tagExact     = 'E'
	tagMeaning   = 'M'
	tagRaw       = 'r' // text that was not parsed
	tagString    = 's'
	tagLiteral   = 'l' // a JSON number, true, false or null
	tagNoValue   = '-' // of a field without "="
	tagIgnored   = '_'
	tagObject    = '{'
	tagArray     = '['
	tagForm      = 'f'
	tagMultipart = 'm'
	tagEnd       = '.'
	tagSpilled   = '+'  // a digest of the list so far
	tagDigest    = 0x80 // added to a tag: a digest stands for the content
)

const (
	// maxInline is the size past which an item is replaced by its digest. That keeps the
	// buffer small, and stops nested data from being copied again at every level.
	maxInline = 1024
	// maxPooled keeps one large request from pinning its buffers.
	maxPooled = 256 << 10
	// huge is the size past which a buffer is neither doubled nor kept.
	huge = 4 << 20
)

// An encoder builds a request's canonical form. The form is defined here, not by a library's output.
type encoder struct {
	buf       []byte
	src       []byte // the JSON text being read
	scratch   []byte
	hash      hash.Hash
	fields    []field
	unescaped []byte  // holds names and values of fields
	members   []entry // of all the open JSON objects, outermost first, or of the fields
	spare     []entry // for sorting
}

// A pool keeps encoders whose buffers are within its limit.
type pool struct {
	encoders sync.Pool
	limit    int
}

// Large bodies have a pool of their own, which empties when they stop coming, however many small ones do.
var smallPool, largePool = &pool{limit: maxPooled}, &pool{limit: huge}

func poolFor(body []byte) *pool {
	if len(body) > maxPooled/4 { // Buffers double, so they may reach a few times the body's size.
		return largePool
	}
	return smallPool
}

func (p *pool) get() *encoder {
	if e, ok := p.encoders.Get().(*encoder); ok {
		return e
	}
	return &encoder{hash: sha256.New()}
}

func (p *pool) put(e *encoder) {
	if cap(e.buf)+cap(e.scratch) > p.limit {
		return
	}
	e.resetFields()
	e.buf, e.members, e.src = e.buf[:0], e.members[:0], nil
	p.encoders.Put(e)
}

func (e *encoder) text(tag byte, s string) {
	if len(s) > maxInline {
		e.digest(tag|tagDigest, asBytes(s))
		return
	}
	if len(s) < 0x80 { // a varint of one byte
		e.buf = append(e.buf, tag, byte(len(s)))
	} else {
		e.buf = binary.AppendUvarint(append(e.buf, tag), uint64(len(s)))
	}
	e.buf = append(e.buf, s...)
}

func (e *encoder) digest(tag byte, b []byte) {
	sum := sha256.Sum256(b)
	e.buf = append(append(e.buf, tag), sum[:]...)
}

// open begins a list, and returns where its items start.
func (e *encoder) open(tag byte) int {
	e.buf = append(e.buf, tag)
	return len(e.buf)
}

// spill follows each item of a list, so that a list of any length takes bounded room.
func (e *encoder) spill(start int) {
	if len(e.buf)-start > maxInline {
		e.replaceByDigest(start)
	}
}

func (e *encoder) replaceByDigest(start int) {
	items := e.buf[start:]
	e.buf = e.buf[:start]
	e.digest(tagSpilled, items)
}

func (e *encoder) end() { e.buf = append(e.buf, tagEnd) }

// roomy makes room for n more items by doubling, which leaves less garbage than append does.
func roomy[T any](s []T, n int) []T {
	if cap(s)-len(s) >= n {
		return s
	}
	return append(make([]T, 0, 2*len(s)+2*n), s...)
}

// asString and asBytes spare copies of bodies of many megabytes. Their results are only read, and never outlive the call.
func asString(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }
func asBytes(s string) []byte  { return unsafe.Slice(unsafe.StringData(s), len(s)) }
