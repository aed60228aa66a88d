package fingerprint

import (
	"encoding/hex"
	"strings"
	"unicode/utf8"
)

const maxFields = 10_000

// form encodes a query or a URL-encoded body, and reports whether it parsed cleanly.
// url.ParseQuery will not do: it loses the order of the fields and merges "a" with "a=".
func (e *encoder) form(s string, ignore Ignore) bool {
	if s == "" { // An empty form has no fields, rather than one empty field.
		e.buf = append(e.buf, tagForm, tagEnd)
		return true
	}
	if strings.Contains(s, ";") || strings.Count(s, "&") >= maxFields || !utf8.ValidString(s) {
		return false
	}
	e.resetFields()
	for more := true; more; {
		var pair string
		pair, s, more = cut(s, '&')
		rawName, rawValue, hasValue := cut(pair, '=')
		// curl labels any body a form, and servers read it as JSON all the same. There "+" is no space.
		if len(rawName) > maxName || markup.inside(rawName) {
			return false
		}
		name, nameOK := e.unescape(rawName)
		value, valueOK := e.unescape(rawValue)
		if !nameOK || !valueOK {
			return false
		}
		f := field{name: name, value: value, tag: tagString}
		if !hasValue {
			f.tag = tagNoValue
		}
		e.addField(f, ignore)
	}
	e.writeFields(tagForm)
	return true
}

// cut is strings.Cut for one byte, with fewer calls.
func cut(s string, sep byte) (before, after string, found bool) {
	if i := strings.IndexByte(s, sep); i >= 0 {
		return s[:i], s[i+1:], true
	}
	return s, "", false
}

// A byteSet does the work of strings.ContainsAny without a set-up at each call.
type byteSet [256]bool

var markup, dotOrSpace = &byteSet{'{': true, '"': true, '<': true}, &byteSet{'.': true, ' ': true}

func (set *byteSet) inside(s string) bool {
	for i := range len(s) {
		if set[s[i]] {
			return true
		}
	}
	return false
}

// unescape is url.QueryUnescape without an allocation for each call, and reports whether the text is still UTF-8.
func (e *encoder) unescape(raw string) (string, bool) {
	if strings.IndexByte(raw, '+') < 0 && strings.IndexByte(raw, '%') < 0 {
		return raw, true
	}
	text, n, escaped := e.allocate(len(raw)), 0, byte(0)
	for i := 0; i < len(raw); i++ {
		c := raw[i]
		switch c {
		case '+':
			c = ' '
		case '%':
			if i+2 >= len(raw) {
				return "", false
			}
			if _, err := hex.Decode(text[n:], asBytes(raw[i+1:i+3])); err != nil {
				return "", false
			}
			c, escaped, i = text[n], escaped|text[n], i+2
		}
		text[n] = c
		n++
	}
	return asString(text[:n]), escaped < utf8.RuneSelf || utf8.Valid(text[:n])
}

// allocate returns n bytes that last until the fields are reset. Short texts share a block.
func (e *encoder) allocate(n int) []byte {
	const block = 16 << 10
	if n > cap(e.unescaped)-len(e.unescaped) {
		if n > maxInline {
			return make([]byte, n)
		}
		e.unescaped = make([]byte, 0, block)
	}
	at := len(e.unescaped)
	e.unescaped = e.unescaped[:at+n]
	return e.unescaped[at:]
}
