package credentials

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
)

// find takes header lines.
func find(rules Rules, lines ...string) []Credential {
	r := &http.Request{Header: http.Header{}}
	for _, line := range lines {
		name, value, _ := strings.Cut(line, ": ")
		r.Header.Add(name, value)
	}
	return rules.Find(r)
}

func TestWhichHeadersCount(t *testing.T) {
	for want, names := range map[int][]string{
		1: {
			"Authorization", "Proxy-Authorization", "apikey", "Api-Key", "X-API-KEY", "X_Api_Key", "Ocp-Apim-Subscription-Key",
			"X-Amz-Security-Token", "X-Shopify-Access-Token", "X-Client-Secret", "X-Session-Id", "X-Forwarded-User",
			"X-Auth-Request-Email", "X-Consumer-Username", "Stripe-Account",
		},
		0: {
			"Accept", "User-Agent", "X-Request-Id", "Traceparent", "X-Monkey", "Idempotency-Key", "X-Idempotency-Key",
			"X-CSRF-Token", "X-XSRF-TOKEN", "X-Recaptcha-Token", "Sec-WebSocket-Key",
		},
	} {
		for _, name := range names {
			if got := find(Rules{}, name+": v"); len(got) != want {
				t.Errorf("%s gives %v, want %d credentials", name, got, want)
			}
		}
	}
}

func TestRulesAdjustTheList(t *testing.T) {
	request := []string{"Authorization: a", "User-Agent: b", "X-Trace-Token: c", "Cookie: sid=d; _ga=e; Theme=f"}
	for _, c := range []struct{ add, ignore, want string }{
		{"", "", "authorization cookie:Theme cookie:sid x-trace-token"},
		{"user-AGENT cookie:_ga", "", "authorization cookie:Theme cookie:_ga cookie:sid user-agent x-trace-token"},
		{"", "X-Trace-* cookie:theme", "authorization cookie:sid"},
		{"User-Agent", "Cookie User-Agent", "authorization x-trace-token"},
	} {
		var names []string
		for _, credential := range find(NewRules(strings.Fields(c.add), strings.Fields(c.ignore)), request...) {
			names = append(names, credential.Name)
		}
		if got := strings.Join(names, " "); got != c.want {
			t.Errorf("adding %q and ignoring %q gives %q, want %q", c.add, c.ignore, got, c.want)
		}
	}
}

func TestCookiesCompareAsTheApplicationMayReadThem(t *testing.T) {
	var many string
	for i := range 2 * most {
		many += fmt.Sprintf("c%d=1; ", i)
	}
	for _, c := range []struct {
		a, b []string
		same bool
	}{
		{[]string{"Cookie: a=1; b=2"}, []string{"Cookie: b=2;a=1;"}, true},
		{[]string{"Cookie: a=1; b=2"}, []string{"Cookie: a=1", "Cookie: b=2"}, true},
		{[]string{"Cookie: a=1; a=2"}, []string{"Cookie: a=2; a=1"}, false},
		{[]string{`Cookie: a={"user":"é"}`}, []string{`Cookie: a={"user":"è"}`}, false},
		{[]string{"Cookie: lone"}, []string{"Cookie: other"}, false},
		{[]string{"Cookie: " + many + "sid=1"}, []string{"Cookie: " + many + "sid=2"}, false},
	} {
		a, b := find(Rules{}, c.a...), find(Rules{}, c.b...)
		if slices.Equal(a, b) != c.same || len(a) > most+1 {
			t.Errorf("%q gives %v, and %q gives %v; want same=%t, and a bounded list", c.a, a, c.b, b, c.same)
		}
	}
}

func TestNamesAreSafeToLog(t *testing.T) {
	padded := strings.Repeat("s3cret", 20) + "=="
	for _, c := range find(Rules{}, "Authorization: s3cret", "Cookie: sid=s3cret; s3cret; "+padded) {
		if strings.Contains(c.Name, "s3cret") {
			t.Errorf("%q holds a secret", c.Name)
		}
	}
}
