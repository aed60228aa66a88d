package fingerprint

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"slices"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

const (
	maxDepth   = 1000
	maxMembers = 250_000 // in an object and the objects around it
)

// Sorting finds duplicate names at less cost than the decoder does.
var decoderOptions = []jsontext.Options{jsontext.AllowDuplicateNames(true)}

// A member is an encoded name, buf[start:value], and its encoded value, buf[value:end].
type member struct {
	rank              uint64
	start, value, end int
}

func (m member) ignored() bool { return m.value == m.end }

// json encodes a JSON text, and reports whether it parsed cleanly.
func (e *encoder) json(body []byte, ignore Ignore) bool {
	// The decoder reads a bytes.Buffer in place, and does not write to it.
	e.source = *bytes.NewBuffer(bytes.TrimPrefix(body, []byte("\uFEFF")))
	e.decoder.Reset(&e.source, decoderOptions...)
	_, ok := e.value(e.decoder.PeekKind(), ignore, 0)
	if ok {
		_, err := e.decoder.ReadToken()
		ok = errors.Is(err, io.EOF)
	}
	e.source = bytes.Buffer{}
	e.decoder.Reset(&e.source) // Let go of the body.
	return ok
}

// value encodes the next value. Its width is the most members along any chain of nested
// objects: a bound on memory that does not depend on the order of the members.
func (e *encoder) value(kind jsontext.Kind, ignore Ignore, depth int) (width int, ok bool) {
	switch kind {
	case '"':
		s, ok := e.readString()
		e.text(tagString, s)
		return 0, ok
	case '{', '[':
		if depth == maxDepth || !e.skipToken() {
			return 0, false
		}
		if kind == '{' {
			width, ok = e.object(ignore, depth+1)
		} else {
			width, ok = e.array(ignore, depth+1)
		}
		return width, ok && e.skipToken()
	default:
		raw, err := e.decoder.ReadValue()
		e.text(tagLiteral, asString(raw))
		return 0, err == nil
	}
}

func (e *encoder) skipToken() bool {
	_, err := e.decoder.ReadToken()
	return err == nil
}

// readString returns the next string, unescaped. It is valid until the next call.
func (e *encoder) readString() (string, bool) {
	raw, err := e.decoder.ReadValue()
	if err != nil {
		return "", false
	}
	if bytes.IndexByte(raw, '\\') < 0 {
		return asString(raw[1 : len(raw)-1]), true
	}
	e.scratch, err = jsontext.AppendUnquote(e.scratch[:0], raw)
	return asString(e.scratch), err == nil
}

func (e *encoder) array(ignore Ignore, depth int) (width int, ok bool) {
	start := e.open(tagArray)
	for i := 0; ; i++ {
		kind := e.decoder.PeekKind()
		if kind == ']' {
			e.end()
			return width, true
		}
		at, inner := len(e.buf), ignore.element(i)
		w, ok := e.value(kind, inner, depth)
		if !ok {
			return 0, false
		}
		if inner.whole {
			e.buf = append(e.buf[:at], tagIgnored)
		}
		width = max(width, w)
		e.spill(start)
	}
}

func (e *encoder) object(ignore Ignore, depth int) (width int, ok bool) {
	start, first := len(e.buf), len(e.members)
	for e.decoder.PeekKind() == '"' {
		name, ok := e.readString()
		if !ok {
			return 0, false
		}
		e.reserveMember()
		m, inner := member{rank: rank(name), start: len(e.buf)}, ignore.member(name)
		e.text(tagString, name)
		m.value = len(e.buf)
		w, ok := e.value(e.decoder.PeekKind(), inner, depth)
		if !ok || len(e.members) == maxMembers {
			return 0, false
		}
		if inner.whole {
			e.buf = e.buf[:m.value] // The name stays for now: it may be a duplicate.
		}
		m.end, width = len(e.buf), max(width, w)
		e.members = append(e.members, m)
	}
	members := e.members[first:]
	e.members = e.members[:first]
	width += len(members)
	if e.decoder.PeekKind() != '}' || width > maxMembers || !e.sortMembers(members) {
		return 0, false
	}
	e.rewrite(start, members)
	return width, true
}

// reserveMember makes room for one more member. An object that is already huge gets room for the
// rest of the body at once, since doubling could take twice the body's size and leave as much garbage.
func (e *encoder) reserveMember() {
	const room, huge = 2 * maxInline, 4 << 20
	if len(e.buf) > huge && cap(e.buf)-len(e.buf) < room {
		e.buf = slices.Grow(e.buf, room+len(e.decoder.UnreadBuffer()))
	}
	e.buf, e.members = roomy(e.buf, room), roomy(e.members, 1)
}

// rank orders members: FNV-1a over the name's letters, folded as encoding/json folds A to Z.
// A collision does no harm beyond making the order of those two members count.
func rank(name string) uint64 {
	h := uint64(14695981039346656037)
	for _, r := range name {
		switch {
		case r < utf8.RuneSelf:
			r = rune(lowerByte(byte(r)))
		case r == '\u017F': // long s
			r = 's'
		case r == '\u212A': // Kelvin sign
			r = 'k'
		}
		h = (h ^ uint64(r)) * 1099511628211
	}
	return h
}

// sortMembers sorts by rank, then as sent, and reports whether the names are distinct.
func (e *encoder) sortMembers(members []member) bool {
	slices.SortFunc(members, func(a, b member) int { return cmp.Compare(a.rank, b.rank) })
	byName := func(a, b member) int { return bytes.Compare(e.buf[a.start:a.value], e.buf[b.start:b.value]) }
	for tied := range runs(members, func(a, b member) bool { return a.rank == b.rank }) {
		slices.SortFunc(tied, byName)
		for i := range tied[1:] {
			if byName(tied[i], tied[i+1]) == 0 {
				return false
			}
		}
		slices.SortFunc(tied, func(a, b member) int { return a.start - b.start })
	}
	return true
}

// rewrite replaces buf[start:], an object's members as sent, with the object in canonical order.
func (e *encoder) rewrite(start int, members []member) {
	members = slices.DeleteFunc(members, member.ignored)
	size := 0
	for _, m := range members {
		size += m.end - m.start
	}
	if size > maxInline {
		e.hash.Reset()
		for _, m := range members {
			e.hash.Write(e.buf[m.start:m.end])
		}
		e.buf = e.hash.Sum(append(e.buf[:start], tagObject|tagDigest))
		return
	}
	sorted := append(e.scratch[:0], tagObject)
	for _, m := range members {
		sorted = append(sorted, e.buf[m.start:m.end]...)
	}
	e.buf, e.scratch = append(e.buf[:start], sorted...), sorted
	e.end()
}
