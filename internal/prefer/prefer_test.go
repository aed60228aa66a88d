package prefer

import (
	"strings"
	"testing"
	"time"
)

func TestParse(t *testing.T) {
	for headers, want := range map[string]Preferences{
		"":                                   {},
		"return=minimal":                     {},
		"respond-async":                      {Async: true},
		"respond-async, wait=5":              {Async: true, Wait: 5 * time.Second},
		"wait=5\nrespond-async":              {Async: true, Wait: 5 * time.Second},
		` Respond-Async;a=b ,, WAIT = "5";c`: {Async: true, Wait: 5 * time.Second},
		"wait=1, wait=2":                     {Wait: time.Second},
		"wait=soon, wait=2":                  {},
		"wait=-1":                            {},
		"wait=61":                            {Wait: MaxWait},
		"wait=99999999999999999999999":       {Wait: MaxWait},
		`note="a\", respond-async, b"`:       {},
		"respond-asynchronously":             {},
	} {
		if got := Parse(strings.Split(headers, "\n")); got != want {
			t.Errorf("%q gives %+v, want %+v", headers, got, want)
		}
	}
}
