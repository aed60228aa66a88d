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

func FuzzParse(f *testing.F) {
	f.Add("respond-async, wait=5", `a="b,\"wait=1"; c`)
	f.Add(`WAIT = "99999999999"`, "wait=-1")
	f.Fuzz(func(t *testing.T, first, second string) {
		p := Parse([]string{first, second})
		if p.Wait < 0 || p.Wait > MaxWait || p.Wait%time.Second != 0 {
			t.Errorf("the wait is %v", p.Wait)
		}
		if p.Async && !strings.Contains(strings.ToLower(first+","+second), "respond-async") {
			t.Error("async was not asked for")
		}
		if got := Parse([]string{"respond-async, wait=7", first, second}); got != (Preferences{Async: true, Wait: 7 * time.Second}) {
			t.Errorf("later preferences changed the first ones to %+v", got)
		}
	})
}
