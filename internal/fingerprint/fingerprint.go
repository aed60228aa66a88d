// Package fingerprint decides whether two requests are the same.
package fingerprint

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// Version names the rules by which sums are computed.
const Version = 1

// Sum is a SHA-256 digest.
type Sum = [32]byte

// Request is what counts of an HTTP request.
type Request struct {
	Method, Host, Path, Query, ContentType, ContentEncoding string
	Body                                                    []byte
}

// Exact sums the request's bytes.
func Exact(r Request) Sum {
	b := make([]byte, 0, 512)
	for _, s := range [...]string{r.Method, r.Host, r.Path, r.Query, r.ContentType, r.ContentEncoding} {
		b = append(binary.AppendUvarint(b, uint64(len(s))), s...)
	}
	h := sha256.New()
	h.Write(b)
	h.Write(r.Body)
	return Sum(h.Sum(b[:0]))
}

// Meaning is equal for requests that mean the same.
func Meaning(r Request, _ Ignore) Sum {
	r.Host = strings.ToLower(r.Host)
	media, _, _ := strings.Cut(strings.ToLower(r.ContentType), ";")
	if v := jsontext.Value(bytes.Clone(r.Body)); media == "application/json" && r.ContentEncoding == "" &&
		v.Canonicalize(jsontext.CanonicalizeRawInts(false), jsontext.CanonicalizeRawFloats(false)) == nil {
		r.ContentType, r.Body = media, v
	}
	return Exact(r)
}

// Ignore names the body fields that do not count. The zero value ignores nothing.
type Ignore struct{}

// ParseIgnore reads JSON Pointers (RFC 6901).
func ParseIgnore(pointers []string) (Ignore, error) {
	for _, p := range pointers {
		if p == "" || !jsontext.Pointer(p).IsValid() {
			return Ignore{}, fmt.Errorf("%q is not a JSON Pointer to a field: write it like /meta/sent_at", p)
		}
	}
	return Ignore{}, nil
}
