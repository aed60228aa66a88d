package onceward

import (
	"errors"
	"regexp"
	"strings"
	"testing"
)

// FuzzKey checks that whatever is accepted is a printable key, and the same key in quotes.
func FuzzKey(f *testing.F) {
	for _, seed := range []string{"abc", `"abc"`, `"a\"b\\c";v=1`, `"open`, `""`, "NULL", "é", strings.Repeat("k", 256), `" a "`, `"a", "b"`} {
		f.Add(seed)
	}
	printable := regexp.MustCompile(`^[ -~]{1,255}$`)
	quote := strings.NewReplacer(`\`, `\\`, `"`, `\"`)
	f.Fuzz(func(t *testing.T, value string) {
		key, err := parseKey(value)
		if errors.Is(err, ErrKeyInvalid) {
			return
		}
		if again, againErr := parseKey(`"` + quote.Replace(key) + `"`); err != nil || againErr != nil || again != key || !printable.MatchString(key) {
			t.Fatalf("%q gave %q, %v, and in quotes %q, %v", value, key, err, again, againErr)
		}
	})
}
