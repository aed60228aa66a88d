package store

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
)

// ID names a record. It starts with the [Prefix] of its key, so that an index
// on IDs also finds a key in every scope. The derivation is part of the stored
// format.
type ID [24]byte

// Prefix is the start of the ID of every record that has the same key.
type Prefix [8]byte

// NewID returns the ID of a key within a scope.
func NewID(scope, key string) ID {
	var buf [128]byte
	keySum := sha256.Sum256(append(buf[:0], key...))
	scopedSum := sha256.Sum256(append(append(buf[:0], keySum[:]...), scope...))
	var id ID
	n := copy(id[:], keySum[:len(Prefix{})])
	copy(id[n:], scopedSum[:])
	return id
}

// KeyPrefix returns the prefix that a key has in every scope.
func KeyPrefix(key string) Prefix {
	return NewID("", key).Prefix()
}

// Prefix returns the part of the ID that depends on the key alone.
func (id ID) Prefix() Prefix {
	return Prefix(id[:len(Prefix{})])
}

// String returns the ID in hexadecimal.
func (id ID) String() string {
	return hex.EncodeToString(id[:])
}

// ParseID is the inverse of [ID.String].
func ParseID(s string) (ID, error) {
	b, err := hex.DecodeString(s)
	if err != nil || len(b) != len(ID{}) {
		return ID{}, fmt.Errorf("%.60q is not a record id: an id has %d hexadecimal digits", s, 2*len(ID{}))
	}
	return ID(b), nil
}
