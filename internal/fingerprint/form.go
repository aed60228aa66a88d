package fingerprint

import (
	"net/url"
	"strings"
	"unicode/utf8"
)

const maxFields = 10_000

// form encodes a query or a URL-encoded body, and reports whether it parsed cleanly.
// url.ParseQuery will not do: it loses the order of the fields and merges "a" with "a=".
func (e *encoder) form(s string, ignore Ignore) bool {
	if strings.Contains(s, ";") || strings.Count(s, "&") >= maxFields {
		return false
	}
	e.resetFields()
	for pair := range strings.SplitSeq(s, "&") {
		rawName, rawValue, hasValue := strings.Cut(pair, "=")
		// curl labels any body a form, and servers read it as JSON all the same. There "+" is no space.
		if len(rawName) > maxName || strings.ContainsAny(rawName, `{"<`) {
			return false
		}
		name, nameOK := unescape(rawName)
		value, valueOK := unescape(rawValue)
		if !nameOK || !valueOK {
			return false
		}
		f := field{name: name, value: value, tag: tagString}
		if !hasValue {
			f.tag = tagNoValue
		}
		if s != "" { // An empty form has no fields, rather than one empty field.
			e.addField(f, ignore)
		}
	}
	e.writeFields(tagForm)
	return true
}

func unescape(raw string) (string, bool) {
	s, err := url.QueryUnescape(raw)
	return s, err == nil && utf8.ValidString(raw) && utf8.ValidString(s)
}
