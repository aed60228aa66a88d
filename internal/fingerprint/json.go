package fingerprint

import (
	"bytes"
	"math/bits"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

const maxDepth = 1000

// json encodes a JSON text, and reports whether it parsed cleanly.
func (e *encoder) json(body []byte, ignore Ignore) bool {
	src := bytes.TrimPrefix(body, []byte("\uFEFF"))
	if !utf8.Valid(src) {
		return false
	}
	e.src = src
	end, _ := e.value(0, ignore, 0)
	_, rest := next(src, end)
	return end != bad && rest == len(src)
}

// value encodes the value at src[i:], and returns where it ends, or bad. Its width is the most members
// along any chain of nested objects: a bound on memory that does not depend on the order of the members.
func (e *encoder) value(i int, ignore Ignore, depth int) (end, width int) {
	c, i := next(e.src, i)
	switch {
	case c == '"':
		_, end = e.string(i)
		return end, 0
	case c == '{' && depth < maxDepth:
		return e.object(i, ignore, depth+1)
	case c == '[' && depth < maxDepth:
		return e.array(i, ignore, depth+1)
	}
	if end = skipLiteral(e.src, i); end == bad {
		return bad, 0
	}
	if end-i <= short && e.fitsShort(i) {
		e.shortText(tagLiteral, i, end-i)
	} else {
		e.text(tagLiteral, asString(e.src[i:end]))
	}
	return end, 0
}

// string encodes the string that opens at src[i], and returns its text, which is valid until the next call.
func (e *encoder) string(i int) (text []byte, end int) {
	if e.fitsShort(i + 1) { // The common case, in which nothing is called.
		window := (*[short]byte)(e.src[i+1 : i+1+short])
		for n := 0; n <= short-8; n += 8 {
			if found := stops(window[n : n+8]); found != 0 {
				if n += bits.TrailingZeros64(found) / 8; window[n] != '"' {
					break
				}
				e.shortText(tagString, i+1, n)
				return window[:n], i + n + 2
			}
		}
	}
	return e.anyString(i)
}

func (e *encoder) anyString(i int) (text []byte, end int) {
	if end = skipPlain(e.src, i+1); peek(e.src, end) == '"' {
		text = e.src[i+1 : end]
		e.text(tagString, asString(text))
		return text, end + 1
	}
	if end = skipEscaped(e.src, end); end == bad {
		return nil, bad
	}
	var err error
	if e.scratch, err = jsontext.AppendUnquote(e.scratch[:0], e.src[i:end]); err != nil {
		return nil, bad
	}
	e.text(tagString, asString(e.scratch))
	return e.scratch, end
}

// Most tokens and members have at most short bytes. To copy just that many takes no call, and the excess is overwritten.
const short = 32

func (e *encoder) fitsShort(i int) bool {
	return i+short <= len(e.src) && len(e.buf)+2+short <= cap(e.buf)
}

// shortText is text for src[i:i+n], if n is at most short and fitsShort(i).
func (e *encoder) shortText(tag byte, i, n int) {
	at := len(e.buf)
	room, text := (*[2 + short]byte)(e.buf[at:at+2+short]), [short]byte(e.src[i:i+short])
	room[0], room[1], *(*[short]byte)(room[2:]) = tag, byte(n), text
	e.buf = e.buf[:at+2+n]
}

func (e *encoder) array(i int, ignore Ignore, depth int) (end, width int) {
	start := e.open(tagArray)
	c, i := next(e.src, i+1)
	for index := 0; c != ']'; index++ {
		if index > 0 {
			if c != ',' {
				return bad, 0
			}
			i++
		}
		at, inner := len(e.buf), ignore.element(index)
		end, w := e.value(i, inner, depth)
		if end == bad {
			return bad, 0
		}
		if inner.whole {
			e.buf = append(e.buf[:at], tagIgnored)
		}
		width = max(width, w)
		e.spill(start)
		c, i = next(e.src, end)
	}
	e.end()
	return i + 1, width
}
