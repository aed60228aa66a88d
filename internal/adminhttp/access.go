package adminhttp

import (
	"crypto/sha256"
	"crypto/subtle"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/onceward/onceward"
)

// tokens are kept as digests, so that comparing one takes the same time whatever it is.
type tokens [][sha256.Size]byte

func newTokens(texts []string) (all tokens, err error) {
	const shortest = 16
	for i, text := range texts {
		if len(text) < shortest || strings.ContainsFunc(text, func(r rune) bool { return r <= ' ' || r > '~' }) {
			return nil, fmt.Errorf("token %d is not %d or more ASCII characters without spaces; make one with `onceward keygen`", i+1, shortest)
		}
		all = append(all, sha256.Sum256([]byte(text)))
	}
	return all, nil
}

// presented returns the number of the request's token, counting from 1, or 0.
func (all tokens) presented(r *http.Request) int {
	scheme, text, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return 0
	}
	given := sha256.Sum256([]byte(strings.TrimSpace(text)))
	return 1 + slices.IndexFunc(all, func(t [sha256.Size]byte) bool { return subtle.ConstantTimeCompare(t[:], given[:]) == 1 })
}

var (
	errToken     = saying(onceward.ErrUnauthorized, "The admin token is missing or wrong. Send a line of the proxy's --admin-token-file as a Bearer token.")
	errCrossSite = &onceward.Error{
		Status: http.StatusForbidden, Code: "cross_site",
		Detail: "The admin API takes no requests from other sites' pages. Use the operator's page or `onceward keys`.",
	}
)

// protect admits requests that have a token and come from no other site. There
// is no cookie, so a browser never sends the token by itself.
func (a *Admin) protect(next http.Handler) http.Handler {
	var origins http.CrossOriginProtection
	return endpoint(func(w http.ResponseWriter, r *http.Request) error {
		// Check passes every GET, but reads are private here too.
		if origins.Check(&http.Request{Method: http.MethodPost, URL: r.URL, Host: r.Host, Header: r.Header}) != nil {
			return errCrossSite
		}
		token := a.tokens.presented(r)
		if token == 0 {
			if r.Header.Get("Authorization") != "" {
				a.rejections.Do(func() { a.log.Warn("an admin token was rejected", "from", r.RemoteAddr) })
			}
			return errToken
		}
		if r.Method == http.MethodPost {
			a.log.Warn("an operator asked for a change", "path", r.URL.Path, "from", r.RemoteAddr, "token", token)
		}
		next.ServeHTTP(w, r)
		return nil
	})
}

// Trusted Types make it an error for the page to turn any string into markup.
const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

func withHeaders(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h := w.Header()
		h.Set("Content-Security-Policy", contentPolicy)
		h.Set("Cache-Control", "no-store")
		h.Set("Cross-Origin-Resource-Policy", "same-origin")
		h.Set("Referrer-Policy", "same-origin")
		h.Set("X-Content-Type-Options", "nosniff")
		next.ServeHTTP(w, r)
	})
}
