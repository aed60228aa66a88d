package engine

import (
	"crypto/sha256"
	"slices"

	"github.com/onceward/onceward/store"
)

// Caller is the credentials that came with a request, in order of name.
type Caller []Credential

// Credential stands for a secret without revealing it.
type Credential struct {
	Name   string
	Digest [16]byte
}

// NewCredential digests a secret. The record's ID salts it, so that a stolen
// store shows neither which records share a caller nor yields to one table of guesses.
func NewCredential(id store.ID, name, secret string) Credential {
	var buf [256]byte
	sum := sha256.Sum256(append(append(buf[:0], id[:]...), secret...))
	return Credential{Name: name, Digest: [16]byte(sum[:16])}
}

// compare returns an error that names a credential which only one side has.
func (c Caller) compare(other Caller) error {
	if slices.Equal(c, other) {
		return nil
	}
	for _, credential := range slices.Concat(c, other) {
		if !slices.Contains(c, credential) || !slices.Contains(other, credential) {
			return &CallerError{Credential: credential.Name}
		}
	}
	return &CallerError{}
}
