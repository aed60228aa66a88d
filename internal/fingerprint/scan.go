package fingerprint

import (
	"encoding/binary"
	"math/bits"
)

// These functions find the ends of JSON tokens (RFC 8259). Each skip takes the offset at which to start,
// and returns the offset after what it read, or bad. A library's tokenizer would take most of
// the time that a sum needs. FuzzJSONSyntax checks that these accept just what jsontext does.

// bad is no token's end.
const bad = 0

// peek returns src[i], or past the end a zero byte, which JSON allows nowhere.
func peek(src []byte, i int) byte {
	if uint(i) < uint(len(src)) {
		return src[i]
	}
	return 0
}

// next skips white space, and returns the byte after it and that byte's offset.
func next(src []byte, i int) (byte, int) {
	for ; uint(i) < uint(len(src)); i++ {
		if c := src[i]; c > ' ' || c != ' ' && c != '\n' && c != '\t' && c != '\r' {
			return c, i
		}
	}
	return 0, i
}

// stops looks at eight bytes at once. Its lowest set bit is in the first quote, backslash or control character:
// an ASCII byte gains its top bit when more is taken from it than it holds.
func stops(eight []byte) uint64 {
	const ones = 0x0101010101010101
	word := binary.LittleEndian.Uint64(eight)
	quote, backslash := word^('"'*ones), word^('\\'*ones)
	return ((quote - ones) | (backslash - ones) | (word - ' '*ones)) &^ word & (0x80 * ones)
}

// skipPlain stops at the first quote, backslash or control character.
func skipPlain(src []byte, i int) int {
	for ; i+8 <= len(src); i += 8 {
		if found := stops(src[i : i+8 : i+8]); found != 0 {
			return i + bits.TrailingZeros64(found)/8
		}
	}
	for i < len(src) && src[i] >= ' ' && src[i] != '"' && src[i] != '\\' {
		i++
	}
	return i
}

// skipEscaped skips the rest of a string, from where skipPlain stopped. It does not check the escapes.
func skipEscaped(src []byte, i int) int {
	for peek(src, i) == '\\' {
		i = skipPlain(src, i+2)
	}
	if peek(src, i) != '"' {
		return bad
	}
	return i + 1
}

// skipLiteral skips a number, true, false or null.
func skipLiteral(src []byte, i int) int {
	switch peek(src, i) {
	case 't':
		return skipWord(src, i, "true")
	case 'f':
		return skipWord(src, i, "false")
	case 'n':
		return skipWord(src, i, "null")
	case '-':
		i++
	}
	if peek(src, i) == '0' {
		i++
	} else if i = skipDigits(src, i); i == bad {
		return bad
	}
	if peek(src, i) == '.' {
		if i = skipDigits(src, i+1); i == bad {
			return bad
		}
	}
	if c := peek(src, i); c != 'e' && c != 'E' {
		return i
	}
	if c := peek(src, i+1); c == '+' || c == '-' {
		i++
	}
	return skipDigits(src, i+1)
}

func skipWord(src []byte, i int, word string) int {
	if end := i + len(word); end <= len(src) && string(src[i:end]) == word {
		return end
	}
	return bad
}

// skipDigits skips one digit or more.
func skipDigits(src []byte, i int) int {
	end := i
	for uint(end) < uint(len(src)) && src[end]-'0' <= 9 {
		end++
	}
	if end == i {
		return bad
	}
	return end
}
