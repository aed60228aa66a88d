package engine

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/sha256"
	"errors"
	"fmt"

	"github.com/onceward/onceward/store"
)

// SealingKey encrypts payloads.
type SealingKey = [32]byte

// content is a payload together with its stored form.
type content struct {
	// Payload has only its Status until the record is opened.
	Payload
	Sealed bool
	// Size is the length of the stored body.
	Size int

	storedHead, storedBody []byte
	bodySum                uint32
	unsaved                bool // the store does not have storedBody yet
}

// pack prepares a payload for storing in r, sealed if there is a key.
func (e *Engine) pack(r *Record, p Payload) content {
	c := content{Payload: p, storedHead: p.Head, storedBody: p.Body, unsaved: true}
	if len(e.Keys) > 0 {
		aead := recordCipher(e.Keys[0], r.ID)
		c.Sealed = true
		c.storedHead = aead.Seal(nil, nil, p.Head, r.binding('h'))
		c.storedBody = aead.Seal(nil, nil, p.Body, r.binding('b'))
	}
	c.Size, c.bodySum = len(c.storedBody), checksum(c.storedBody)
	return c
}

// open checks and unseals the payload of a record that nobody else has seen yet.
func (e *Engine) open(r *Record) error {
	if len(r.storedBody) != r.Size || checksum(r.storedBody) != r.bodySum {
		return fmt.Errorf("%w: the body of record %s is damaged", ErrUnreadable, r.ID)
	}
	if !r.Sealed {
		r.Head, r.Body = r.storedHead, r.storedBody
		return nil
	}
	for _, key := range e.Keys {
		aead := recordCipher(key, r.ID)
		head, err := aead.Open(nil, nil, r.storedHead, r.binding('h'))
		if err != nil {
			continue
		}
		if r.Body, err = aead.Open(nil, nil, r.storedBody, r.binding('b')); err == nil {
			r.Head = head
			return nil
		}
	}
	return fmt.Errorf("%w: record %s is sealed with a key that this process does not have; add that key to the encryption keys",
		ErrUnreadable, r.ID)
}

// binding ties one part of a payload to the request and the caller that it belongs to.
func (r *Record) binding(part byte) []byte {
	b := append([]byte{part}, r.Fingerprint.Exact[:]...)
	for _, c := range r.Caller {
		b = append(b, c.Digest[:]...)
	}
	return b
}

// recordCipher gives each record a key of its own. One key for all would wear
// out its random nonces after 2^32 payloads, which a busy service reaches in days.
func recordCipher(key SealingKey, id store.ID) cipher.AEAD {
	derived, err1 := hkdf.Expand(sha256.New, key[:], string(id[:]), len(key))
	block, err2 := aes.NewCipher(derived)
	aead, err3 := cipher.NewGCMWithRandomNonce(block)
	if err := errors.Join(err1, err2, err3); err != nil {
		panic(err) // they fail only on a wrong key length, which the type rules out
	}
	return aead
}
