package onceward

import (
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
)

// EncryptionKey seals stored responses and queued requests, with AES-256-GCM.
type EncryptionKey = [32]byte

// NewEncryptionKey returns a random key in the form that [ParseEncryptionKeys] reads.
func NewEncryptionKey() string {
	var key EncryptionKey
	rand.Read(key[:])
	return base64.StdEncoding.EncodeToString(key[:])
}

// ParseEncryptionKeys reads keys in base64, one a line. It skips empty lines
// and lines that start with #.
func ParseEncryptionKeys(text string) ([]EncryptionKey, error) {
	var keys []EncryptionKey
	for i, line := range strings.Split(strings.TrimPrefix(text, "\uFEFF"), "\n") {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		key, err := base64.StdEncoding.DecodeString(line)
		if err != nil || len(key) != len(EncryptionKey{}) {
			return nil, fmt.Errorf("line %d is not 32 bytes in base64; make a key with `onceward keygen`", i+1)
		}
		keys = append(keys, EncryptionKey(key))
	}
	if len(keys) == 0 {
		return nil, errors.New("there is no key; make one with `onceward keygen`")
	}
	return keys, nil
}
