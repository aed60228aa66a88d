package fingerprint

import (
	"iter"
	"slices"
	"strings"
)

const maxName = 512

// A field belongs to a query, a form or a multipart body.
type field struct {
	name, value string
	tag         byte // of the value
	place       string
	index       int // as sent
}

// resetFields empties the list, and lets go of the request that it points into.
func (e *encoder) resetFields() {
	clear(e.fields)
	e.fields = e.fields[:0]
}

func (e *encoder) addField(f field, ignore Ignore) {
	if ignore.member(f.name).whole {
		if !strings.Contains(f.name, "[]") {
			return
		}
		f.tag, f.value = tagIgnored, ""
	}
	f.index = len(e.fields)
	e.fields = append(e.fields, f)
}

// writeFields encodes the fields in canonical order: sorted, except that those
// which a server may store in one place stay as they were sent.
func (e *encoder) writeFields(tag byte) {
	fields := e.fields
	underscores := slices.ContainsFunc(fields, func(f field) bool { return strings.ContainsAny(f.name, ". ") })
	e.scratch = e.scratch[:0]
	for i := range fields {
		e.scratch = roomy(e.scratch, len(fields[i].name)+2)
		at := len(e.scratch)
		e.scratch = appendPlace(e.scratch, fields[i].name, underscores)
		fields[i].place = asString(e.scratch[at:])
	}
	slices.SortFunc(fields, func(a, b field) int { return strings.Compare(a.place, b.place) })
	for nested := range runs(fields, func(a, b field) bool { return strings.HasPrefix(b.place, a.place) }) {
		slices.SortFunc(nested, func(a, b field) int { return a.index - b.index })
	}

	start := e.open(tag)
	for _, f := range fields {
		e.text(tagString, f.name)
		e.text(f.tag, f.value)
		e.spill(start)
	}
	e.end()
}

// appendPlace appends where a server may store a field: the segments of its name, up to any list
// without indexes, each between zero bytes. A place is then a prefix of the places inside it.
func appendPlace(b []byte, name string, underscores bool) []byte {
	if name == "" {
		return append(b, 1) // A stray "&" is inside nothing, and nothing is inside it.
	}
	name, _, _ = strings.Cut(name, "[]")
	name, _, _ = strings.Cut(name, "[ ")
	b = append(b, 0)
	for _, c := range asBytes(name) {
		if c == '[' || c == ']' || c == '.' || c == ' ' || c == '_' && underscores {
			c = 0
		}
		if c != 0 || b[len(b)-1] != 0 {
			b = append(b, lowerByte(c))
		}
	}
	if b[len(b)-1] != 0 {
		b = append(b, 0)
	}
	return b
}

// runs yields each stretch of two or more items that all belong with the first of them.
func runs[T any](s []T, belongs func(first, next T) bool) iter.Seq[[]T] {
	return func(yield func([]T) bool) {
		for rest := s; len(rest) > 1; {
			n := 1
			for n < len(rest) && belongs(rest[0], rest[n]) {
				n++
			}
			if n > 1 && !yield(rest[:n]) {
				return
			}
			rest = rest[n:]
		}
	}
}
