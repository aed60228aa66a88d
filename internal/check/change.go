package check

import (
	"bytes"
	"encoding/json"
	"net/url"
	"regexp"
	"slices"
)

// Each pattern's group is a character that can be replaced by its like without
// breaking the syntax.
var (
	jsonValues = []*regexp.Regexp{
		regexp.MustCompile(`(?:^|[^\\])"\s*:\s*-?\d*(\d)`),
		regexp.MustCompile(`(?:^|[^\\])"\s*:\s*"[^"\\[:alnum:]]*([[:alnum:]])`),
	}
	formValues = []*regexp.Regexp{
		regexp.MustCompile(`=\d*(\d)(?:&|$)`),
		regexp.MustCompile(`=([[:alnum:]])`),
	}
)

// change alters one character of a JSON or form body: in the first number, or
// else in the first text. It returns nil if it finds no such place.
func change(body []byte) []byte {
	var places []*regexp.Regexp
	if json.Valid(body) {
		places = jsonValues
	} else if _, err := url.ParseQuery(string(body)); err == nil {
		places = formValues
	}
	for _, place := range places {
		if at := place.FindSubmatchIndex(body); at != nil {
			changed := slices.Clone(body)
			if c := &changed[at[2]]; bytes.IndexByte([]byte("9zZ"), *c) >= 0 {
				*c--
			} else {
				*c++
			}
			return changed
		}
	}
	return nil
}
