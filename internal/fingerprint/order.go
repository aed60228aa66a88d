package fingerprint

import (
	"encoding/binary"
	"slices"
	"strings"
)

const maxName = 512

// A field belongs to a query, a form or a multipart body.
type field struct {
	name, value string
	tag         byte // of the value
	place       string
}

// resetFields empties the list, and lets go of the request that it points into.
func (e *encoder) resetFields() {
	clear(e.fields)
	e.fields, e.unescaped = e.fields[:0], e.unescaped[:0]
}

func (e *encoder) addField(f field, ignore Ignore) {
	if ignore.member(f.name).whole {
		if !strings.Contains(f.name, "[]") {
			return
		}
		f.tag, f.value = tagIgnored, ""
	}
	e.fields = append(e.fields, f)
}

// writeFields encodes the fields in canonical order: sorted, except that those
// which a server may store in one place stay as they were sent.
func (e *encoder) writeFields(tag byte) {
	fields, segments, size := e.fields, &segmentBytes, 0
	for i := range fields {
		size += len(fields[i].name) + 2
		if dotOrSpace.inside(fields[i].name) {
			segments = &phpSegmentBytes
		}
	}
	e.scratch, e.members = slices.Grow(e.scratch[:0], size), slices.Grow(e.members[:0], len(fields))
	room, order := e.scratch[:size], e.members[:len(fields)]
	for i := range fields {
		n := putPlace(room, fields[i].name, segments)
		fields[i].place, room, order[i] = asString(room[:n]), room[n:], entry{at: uint32(i)}
	}
	e.sortByPlace(order, 0)
	for nested := range runs(order, func(a, b entry) bool { return strings.HasPrefix(fields[b.at].place, fields[a.at].place) }) {
		slices.SortFunc(nested, asSent)
	}

	start := e.open(tag)
	for _, x := range order {
		f := &fields[x.at]
		e.text(tagString, f.name)
		e.text(f.tag, f.value)
		e.spill(start)
	}
	e.end()
}

// sortByPlace sorts fields whose places agree up to offset, eight bytes at a time.
// Padding makes no two places equal, since none has two zero bytes in a row.
func (e *encoder) sortByPlace(order []entry, offset int) {
	more := false
	for i, x := range order {
		place := e.fields[x.at].place
		if rest := place[min(offset, len(place)):]; len(rest) >= 8 {
			order[i].rank, more = binary.BigEndian.Uint64(asBytes(rest)), true
		} else {
			var padded [8]byte
			copy(padded[:], rest)
			order[i].rank = binary.BigEndian.Uint64(padded[:])
		}
	}
	e.sortByRank(order)
	if more {
		for tied := range runs(order, sameRank) {
			e.sortByPlace(tied, offset+8)
		}
	}
}

// These map each byte of a name to lower case, or to zero if it ends a segment.
var segmentBytes, phpSegmentBytes = splitAt("[]. "), splitAt("[]. _")

func splitAt(separators string) [256]byte {
	table := lowered
	for _, c := range []byte(separators) {
		table[c] = 0
	}
	return table
}

// putPlace writes where a server may store a field, and returns its size: the segments of its name, up to any
// list without indexes, each between zero bytes. A place is then a prefix of the places inside it.
func putPlace(b []byte, name string, segments *[256]byte) int {
	if name == "" {
		b[0] = 1 // A stray "&" is inside nothing, and nothing is inside it.
		return 1
	}
	b[0] = 0
	n := 1
	for i := range len(name) {
		if c := segments[name[i]]; c != 0 {
			b[n] = c
			n++
		} else if strings.HasPrefix(name[i:], "[]") || strings.HasPrefix(name[i:], "[ ") {
			break
		} else if b[n-1] != 0 {
			b[n] = 0
			n++
		}
	}
	if b[n-1] != 0 {
		b[n] = 0
		n++
	}
	return n
}
