package fingerprint

import (
	"bytes"
	"slices"
	"unicode/utf8"
)

const (
	maxMembers = 250_000 // in an object and the objects around it
	// maxMemberSize is more than an encoded name and value can take, since larger items become digests.
	maxMemberSize = 2*maxInline + 64
	// batch is how much is hashed at once. A write for each member would cost more than the hashing.
	batch = 4 * maxInline
)

// object encodes the members as sent, and then puts them in order.
func (e *encoder) object(i int, ignore Ignore, depth int) (end, width int) {
	start, first := e.open(tagObject), len(e.members)
	c, i := next(e.src, i+1)
	for c != '}' {
		if len(e.members) > first {
			if c != ',' {
				return bad, 0
			}
			c, i = next(e.src, i+1)
		}
		if c != '"' {
			return bad, 0
		}
		if cap(e.buf)-len(e.buf) < maxMemberSize || len(e.members) == cap(e.members) {
			e.grow(len(e.src) - i)
		}
		at := len(e.buf)
		name, end := e.string(i)
		if c, i = next(e.src, end); end == bad || c != ':' {
			return bad, 0
		}
		m, inner := entry{rank: rank(name), at: uint32(at), nameSize: uint16(len(e.buf) - at)}, ignore.member(asString(name))
		end, w := e.value(i+1, inner, depth)
		if end == bad || len(e.members) == maxMembers {
			return bad, 0
		}
		if inner.whole { // Its size stays zero. The name stays for now: it may be a duplicate.
			e.buf = e.buf[:at+int(m.nameSize)]
		} else {
			m.size = uint16(len(e.buf) - at)
		}
		e.members = append(e.members, m)
		width = max(width, w)
		c, i = next(e.src, end)
	}
	members := e.members[first:]
	e.members = e.members[:first]
	width += len(members)
	if width > maxMembers || !e.sortMembers(members) {
		return bad, 0
	}
	e.rewrite(start, members)
	return i + 1, width
}

// grow makes room for one more member. An object that is already huge gets room for the
// rest of the body at once, since doubling could take twice the body's size and leave as much garbage.
func (e *encoder) grow(unread int) {
	if len(e.buf) > huge && cap(e.buf)-len(e.buf) < maxMemberSize {
		e.buf = slices.Grow(e.buf, maxMemberSize+unread)
	}
	e.buf, e.members = roomy(e.buf, maxMemberSize), roomy(e.members, 1)
}

// rank orders members: FNV-1a over the name's letters, folded as encoding/json folds A to Z.
// A collision does no harm beyond making the order of those two members count.
func rank(name []byte) uint64 {
	const prime = 1099511628211
	h, i := uint64(14695981039346656037), 0
	for ; i < len(name) && name[i] < utf8.RuneSelf; i++ { // ASCII needs no decoding.
		h = (h ^ uint64(lowered[name[i]])) * prime
	}
	for _, r := range asString(name[i:]) {
		switch {
		case r < utf8.RuneSelf:
			r = rune(lowered[r])
		case r == '\u017F': // long s
			r = 's'
		case r == '\u212A': // Kelvin sign
			r = 'k'
		}
		h = (h ^ uint64(r)) * prime
	}
	return h
}

// sortMembers sorts by rank, then as sent, and reports whether the names are distinct.
func (e *encoder) sortMembers(members []entry) bool {
	e.sortByRank(members)
	for i := 1; i < len(members); i++ {
		if sameRank(members[i-1], members[i]) {
			return e.distinct(members)
		}
	}
	return true
}

// distinct looks for a duplicate name among sorted members.
func (e *encoder) distinct(members []entry) bool {
	byName := func(a, b entry) int { return bytes.Compare(e.buf[a.at:][:a.nameSize], e.buf[b.at:][:b.nameSize]) }
	for tied := range runs(members, sameRank) {
		slices.SortFunc(tied, byName)
		for i := range tied[1:] {
			if byName(tied[i], tied[i+1]) == 0 {
				return false
			}
		}
		slices.SortFunc(tied, asSent)
	}
	return true
}

// rewrite puts buf[start:], the members of an open object, in the given order, and ends the object.
func (e *encoder) rewrite(start int, members []entry) {
	if cap(e.scratch) < batch+maxMemberSize {
		e.scratch = make([]byte, batch+maxMemberSize)
	}
	sorted, rest := e.gather(members)
	if len(sorted) <= maxInline {
		e.buf = e.buf[:start+copy(e.buf[start:], sorted)]
		e.end()
		return
	}
	e.hash.Reset()
	for ; len(sorted) > 0; sorted, rest = e.gather(rest) {
		e.hash.Write(sorted)
	}
	e.buf = e.hash.Sum(append(e.buf[:start-1], tagObject|tagDigest))
}

// gather copies members to scratch until it has a batch, and returns that and the members that are left.
func (e *encoder) gather(members []entry) ([]byte, []entry) {
	dst, buf := e.scratch[:cap(e.scratch)], e.buf[:cap(e.buf)]
	n := 0
	for i, m := range members {
		at, size := int(m.at), int(m.size)
		if n > batch {
			return dst[:n], members[i:]
		}
		if size <= short && at+short <= len(buf) {
			member := [short]byte(buf[at : at+short])
			*(*[short]byte)(dst[n : n+short]) = member
		} else {
			copy(dst[n:], buf[at:at+size])
		}
		n += size
	}
	return dst[:n], nil
}
