// Package credentials finds the parts of a request that may say who sent it.
// It errs towards finding too much: that refuses a retry, where finding too
// little would hand one caller's answer to another.
package credentials

import (
	"cmp"
	"iter"
	"net/http"
	"slices"
	"strings"
)

// Credential is one secret. Its name is a header's in lower case,
// "cookie:NAME" or "certificate", and is safe to log.
type Credential struct{ Name, Secret string }

// IsCookie reports whether the credential came from a cookie.
func (c Credential) IsCookie() bool { return strings.HasPrefix(c.Name, "cookie") }

// Rules adjust what counts as a credential. A rule is a credential's name, in
// any letter case, and may end in * to match a prefix.
type Rules struct {
	always, never patterns
	common        map[string]string // results of nameOf
}

// NewRules returns the built-in rules with additions and exceptions.
func NewRules(add, ignore []string) Rules {
	rules := Rules{newPatterns(add...), newPatterns(ignore...), map[string]string{}}
	for _, header := range commonHeaders {
		rules.common[header] = rules.nameOf(header)
	}
	return rules
}

// most bounds the size of a record. Further credentials are compared as one.
const most = 32

// Find returns a request's credentials in order of name.
func (rules Rules) Find(r *http.Request) []Credential {
	var found []Credential
	for header, values := range r.Header {
		if header == "Cookie" {
			for c := range cookies(values) {
				if rules.counts(strings.ToLower(c.Name), isSessionCookie) {
					found = append(found, c)
				}
			}
		} else if name := rules.nameOf(header); name != "" {
			found = append(found, Credential{name, strings.Join(values, "\n")})
		}
	}
	if r.TLS != nil && len(r.TLS.PeerCertificates) > 0 && !rules.never.match("certificate") {
		found = append(found, Credential{"certificate", string(r.TLS.PeerCertificates[0].Raw)})
	}
	// Stable, because the order of two cookies of one name decides which counts.
	slices.SortStableFunc(found, func(a, b Credential) int { return cmp.Compare(a.Name, b.Name) })
	if len(found) > most {
		found = append(found[:most], Credential{"others", Join(found[most:])})
	}
	return found
}

// BuiltIn reports whether a credential counts without having been asked for.
func (rules Rules) BuiltIn(c Credential) bool { return !rules.always.match(strings.ToLower(c.Name)) }

// Join returns one string that differs whenever the credentials do.
func Join(credentials []Credential) string {
	var b strings.Builder
	for _, c := range credentials {
		b.WriteString(c.Name + "\x00" + c.Secret + "\x00")
	}
	return b.String()
}

// nameOf returns a header's name as a credential, or "" if it is none.
func (rules Rules) nameOf(header string) string {
	if name, ok := rules.common[header]; ok {
		return name
	}
	if name := strings.ToLower(header); rules.counts(name, isCredentialHeader) {
		return name
	}
	return ""
}

func (rules Rules) counts(name string, builtIn func(string) bool) bool {
	return (builtIn(name) || rules.always.match(name)) && !rules.never.match(name)
}

// cookies splits Cookie headers. Request.Cookies drops the ones that it finds
// invalid, and the application may well accept those.
func cookies(headers []string) iter.Seq[Credential] {
	const longestName = 64
	return func(yield func(Credential) bool) {
		for _, header := range headers {
			for pair := range strings.SplitSeq(header, ";") {
				pair = strings.TrimSpace(pair)
				name, _, named := strings.Cut(pair, "=")
				c := Credential{"cookie", pair} // a lone value is a secret, not a name
				if named && len(name) <= longestName {
					c.Name += ":" + name
				}
				if pair != "" && !yield(c) {
					return
				}
			}
		}
	}
}

type patterns struct {
	exact    map[string]bool
	prefixes []string
}

func newPatterns(names ...string) patterns {
	p := patterns{exact: map[string]bool{}}
	for _, name := range names {
		name = strings.ToLower(strings.TrimSpace(name))
		if name == "cookie" {
			name = "cookie*"
		}
		name = strings.ReplaceAll(name, " ", "") // as in "Cookie: name"
		if prefix, wild := strings.CutSuffix(name, "*"); wild {
			p.prefixes = append(p.prefixes, prefix)
		} else {
			p.exact[name] = true
		}
	}
	return p
}

func (p patterns) match(name string) bool {
	return p.exact[name] || slices.ContainsFunc(p.prefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}
