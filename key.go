package onceward

import (
	"net/http"
	"strings"

	"github.com/dunglas/httpsfv"
)

const maxKey = 255

// keyOf returns the request's key, or "" if it has none.
func (s *shared) keyOf(r *http.Request) (string, error) {
	var key string
	for _, name := range s.cfg.KeyHeaders {
		for _, value := range r.Header[name] {
			parsed, err := parseKey(value)
			if err != nil {
				return "", err
			}
			if key != "" && key != parsed {
				return "", ErrKeyInvalid.saying("The request has two different keys. Send one.")
			}
			key = parsed
		}
	}
	return key, nil
}

// parseKey reads the IETF draft's quoted form, or the bare form that SDKs send.
func parseKey(value string) (string, error) {
	const longestHeader = 4 * maxKey // room for quotes, escapes and parameters
	key := strings.Trim(value, " \t")
	if strings.HasPrefix(key, `"`) && len(key) <= longestHeader {
		item, err := httpsfv.UnmarshalItem([]string{key})
		unquoted, ok := item.Value.(string)
		if err != nil || !ok {
			return "", ErrKeyInvalid.saying("The key starts with a quote but is not one quoted ASCII string. Send a unique value, such as a UUID.")
		}
		key = unquoted
	}
	return key, checkKey(key)
}

func checkKey(key string) error {
	var fault string
	switch {
	case strings.TrimSpace(key) == "":
		fault = "is empty"
	case len(key) > maxKey:
		fault = "is over 255 bytes"
	case strings.EqualFold(key, "null") || strings.EqualFold(key, "undefined"):
		fault = "is " + key + ", which is what a variable that was never set turns into"
	case strings.ContainsFunc(key, func(r rune) bool { return r < ' ' || r > '~' }):
		fault = "has a character that is not printable ASCII"
	default:
		return nil
	}
	return ErrKeyInvalid.saying("The key %s. Send a unique value, such as a UUID.", fault)
}
