package fingerprint

import (
	"crypto/sha256"
	"encoding/binary"
	"strings"
)

// Version names the rules by which sums are computed. Any change to a sum needs a new one.
const Version = 1

// Sum is a SHA-256 digest.
type Sum = [32]byte

// Request is what counts of an HTTP request. This package neither modifies nor keeps it.
type Request struct {
	Method          string
	Host            string
	Path            string // escaped
	Query           string // raw, without the "?"
	ContentType     string
	ContentEncoding string
	Body            []byte
}

// Exact sums the request's bytes. It does not allocate.
func Exact(r Request) Sum {
	fields := [...]string{r.Method, r.Host, r.Path, r.Query, r.ContentType, r.ContentEncoding}
	head := append(make([]byte, 0, 64), tagExact, Version)
	for _, f := range fields {
		head = binary.AppendUvarint(head, uint64(len(f)))
	}
	h := sha256.New()
	h.Write(head)
	for _, f := range fields {
		h.Write(asBytes(f))
	}
	h.Write(r.Body)
	return Sum(h.Sum(head[:0]))
}

// large is the size from which a pass over a body costs more than a call to a store.
const large = 256 << 10

// Costly reports whether [Meaning] takes so much longer than [Exact] that it is
// worth finding out first whether it is needed.
func Costly(r Request) bool { return len(r.Body) >= large && isJSON(mediaType(r)) }

// OnePass reports whether [Meaning] stands in for [Exact] too. For a large body
// that is not JSON, each is little more than a hash of the same bytes.
func OnePass(r Request) bool { return len(r.Body) >= large && !isJSON(mediaType(r)) }

func mediaType(r Request) string {
	if r.ContentType == "application/json" { // by far the most common
		return r.ContentType
	}
	media, _, _ := cut(r.ContentType, ';')
	return lower(strings.Trim(media, " \t"))
}

func isJSON(media string) bool {
	return media == "application/json" || strings.HasSuffix(media, "+json")
}

// Meaning is equal for requests that mean the same, by the rules in the package comment.
func Meaning(r Request, ignore Ignore) Sum {
	pool := poolFor(r.Body)
	e := pool.get()
	defer pool.put(e)

	e.buf = append(e.buf, tagMeaning, Version)
	e.text(tagString, r.Method)
	e.text(tagString, lower(r.Host))
	e.text(tagString, r.Path)
	if start := len(e.buf); strings.Contains(r.Query, "#") || !e.form(r.Query, Ignore{}) {
		e.buf = e.buf[:start]
		e.text(tagRaw, r.Query)
	}
	e.content(r, ignore)
	return sha256.Sum256(e.buf)
}

// content encodes the content encoding, the body and its media type.
func (e *encoder) content(r Request, ignore Ignore) {
	encoding := r.ContentEncoding
	if lower(encoding) == "identity" {
		encoding = ""
	}
	e.text(tagString, encoding)

	media := mediaType(r)
	body, start, parsed := asString(r.Body), len(e.buf), false
	switch {
	case strings.HasPrefix(media, "multipart/"):
		parsed = encoding == "" && e.multipart(body, r.ContentType, media == "multipart/form-data", ignore)
		if !parsed {
			media = r.ContentType // The same bytes are other parts under another boundary.
		}
	case strings.Contains(r.ContentType, ","):
		media = r.ContentType
	case encoding != "":
	case isJSON(media):
		parsed = e.json(r.Body, ignore)
	case media == "application/x-www-form-urlencoded":
		parsed = e.form(body, ignore)
	}
	if !parsed {
		e.buf = e.buf[:start]
		e.text(tagRaw, body)
	}
	e.text(tagString, media)
}

// lower folds ASCII only: strings.ToLower changes with the Unicode version and merges invalid bytes.
func lower(s string) string {
	for i := range len(s) {
		if lowered[s[i]] != s[i] {
			b := []byte(s)
			for j, c := range b {
				b[j] = lowered[c]
			}
			return string(b)
		}
	}
	return s
}

// lowered maps each byte to itself, but A to Z to lower case.
var lowered = func() (table [256]byte) {
	for c := range table {
		if table[c] = byte(c); 'A' <= c && c <= 'Z' {
			table[c] += 'a' - 'A'
		}
	}
	return table
}()
