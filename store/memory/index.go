package memory

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/google/btree"

	"github.com/onceward/onceward/store"
)

// index holds the places of records in order. With no pointers in it, the garbage
// collector need not read it.
type index = *btree.BTreeG[place]

// place is a position in an index. The rank settles nearly every comparison.
type place struct {
	rank uint64
	id   store.ID
}

func newIndex() index {
	return btree.NewG(16, func(a, b place) bool {
		if a.rank != b.rank {
			return a.rank < b.rank
		}
		return bytes.Compare(a.id[:], b.id[:]) < 0
	})
}

// placeOf is a record's place in the order of IDs.
func placeOf(id store.ID) place {
	return place{binary.BigEndian.Uint64(id[:]), id}
}

// timed is a record's place in the order of one of its times.
func timed(t time.Time, r *store.Record) place {
	return place{uint64(t.UnixMicro()), r.ID}
}

func (p place) cursor() string {
	return fmt.Sprintf("%x-%s", p.rank, p.id)
}

func parseCursor(cursor string) (place, error) {
	left, right, _ := strings.Cut(cursor, "-")
	rank, rankErr := strconv.ParseUint(left, 16, 64)
	id, idErr := store.ParseID(right)
	if rankErr != nil || idErr != nil {
		return place{}, fmt.Errorf("%w: list again from the start", store.ErrCursor)
	}
	return place{rank, id}, nil
}
