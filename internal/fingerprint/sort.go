package fingerprint

import (
	"iter"
	"math/bits"
)

// An entry stands for a JSON member or a field while they are sorted. It is small, since sorting moves it.
type entry struct {
	rank uint64
	// A member is buf[at:at+size], and starts with its name. The limits on members and on inline items
	// keep these numbers in range. A field is fields[at].
	at             uint32
	nameSize, size uint16
}

// few is how many entries are sorted fastest by insertion.
const few = 24

// sortByRank is a stable radix sort, several times as fast as one that calls a function to compare.
// No choice of ranks makes it slow: each level uses up at least five of their bits.
func (e *encoder) sortByRank(entries []entry) {
	if len(entries) > few {
		e.distribute(entries)
	}
	for i := 1; i < len(entries); i++ {
		moved, j := entries[i], i
		for ; j > 0 && entries[j-1].rank > moved.rank; j-- {
			entries[j] = entries[j-1]
		}
		entries[j] = moved
	}
}

// distribute groups entries by the highest bits in which their ranks differ, until each is within a few of its place.
func (e *encoder) distribute(entries []entry) {
	var differ uint64
	for _, x := range entries {
		differ |= x.rank ^ entries[0].rank
	}
	if differ == 0 {
		return
	}
	width := min(8, bits.Len(uint(len(entries))))
	shift, mask := max(0, bits.Len64(differ)-width)&63, uint8(1<<width-1)

	var offsets [256]uint32
	for _, x := range entries {
		offsets[uint8(x.rank>>shift)&mask]++
	}
	groups, start := offsets[:1<<width], uint32(0)
	for i, n := range groups {
		groups[i], start = start, start+n
	}
	e.spare = append(e.spare[:0], entries...)
	for _, x := range e.spare {
		offset := &offsets[uint8(x.rank>>shift)&mask]
		entries[*offset] = x
		*offset++
	}
	start = 0
	for _, end := range groups {
		if end-start > few {
			e.distribute(entries[start:end])
		}
		start = end
	}
}

func sameRank(a, b entry) bool { return a.rank == b.rank }
func asSent(a, b entry) int    { return int(a.at) - int(b.at) }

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
