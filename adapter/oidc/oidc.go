// Package oidc identifies callers by their OAuth 2.0 or OpenID Connect bearer
// tokens, so that a retry with a refreshed token gets its replay.
//
//	verifier, err := oidc.New(oidc.Config{Issuer: "https://login.example", Audience: "orders"})
//	g, err := onceward.New(onceward.Config{Store: st, Identity: verifier.Identity})
package oidc

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	gooidc "github.com/coreos/go-oidc/v3/oidc"
	"github.com/maypok86/otter/v2"

	"github.com/onceward/onceward"
)

// Config says which tokens to accept, and who counts as the same caller.
type Config struct {
	// Issuer is the tokens' "iss", letter for letter. Its keys are found through
	// /.well-known/openid-configuration.
	Issuer string
	// Audience must be in the tokens' "aud".
	Audience string
	// Claims name the caller together, so they must not change when a token is
	// refreshed. A token that lacks one is refused. Changing them, or Issuer,
	// gives every caller a new key space. Default: sub.
	Claims []string
	// Transport reaches the issuer. Default: [net/http.DefaultTransport].
	Transport http.RoundTripper
	// Logger is told when the issuer cannot be reached. Default: [slog.Default].
	Logger *slog.Logger
}

// ErrIssuerUnavailable refuses a token that can be neither accepted nor rejected for now.
var ErrIssuerUnavailable = &onceward.Error{
	Status: http.StatusServiceUnavailable, Code: "issuer_unavailable", Retryable: true,
	Detail: "The token cannot be checked, because its issuer's keys cannot be fetched just now. Retry with the same key.",
}

const (
	maxRemembered = 50_000
	// rememberFor is how long a token can outlive the key that signed it.
	rememberFor = time.Minute
)

// Verifier checks bearer tokens. It is safe for concurrent use.
type Verifier struct {
	issuer *issuer
	claims []string
	// seen goes by digest, so that it holds no token and its entries are small.
	seen *otter.Cache[[sha256.Size]byte, caller]
}

type caller struct {
	identity string
	until    time.Time
}

// New returns a Verifier. It does not contact the issuer, which may be down.
func New(cfg Config) (*Verifier, error) {
	u, err := url.Parse(cfg.Issuer)
	switch {
	case err != nil || u.Scheme != "https" && u.Scheme != "http" || u.Host == "" || u.User != nil || strings.Contains(u.Path, "/.well-known/"):
		return nil, errors.New(`oidc: Issuer must be the URL in the tokens' "iss", such as https://login.example`)
	case cfg.Audience == "":
		return nil, errors.New(`oidc: Audience is required, or tokens meant for any other API would do; give the tokens' "aud"`)
	}
	claims := slices.Compact(slices.Sorted(slices.Values(cfg.Claims)))
	if len(claims) == 0 {
		claims = []string{"sub"}
	}
	for _, name := range claims {
		if slices.Contains([]string{"", "jti", "exp", "iat", "nbf"}, name) {
			return nil, fmt.Errorf("oidc: Claims has %q; name claims that stay the same when a token is refreshed, such as sub", name)
		}
	}
	cfg.Logger = cmp.Or(cfg.Logger, slog.Default())
	seen := otter.Must(&otter.Options[[sha256.Size]byte, caller]{MaximumSize: maxRemembered})
	return &Verifier{issuer: newIssuer(cfg), claims: claims, seen: seen}, nil
}

// Identity is for [onceward.Config].Identity. A bad token is refused with 401.
// A request with no bearer token is left to the application, as an unidentified
// caller's: it cannot reach a verified caller's records.
func (v *Verifier) Identity(r *http.Request) (string, error) {
	headers := r.Header["Authorization"]
	if len(headers) > 1 {
		return "", errors.New("the request has more than one Authorization header")
	}
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return "", nil
	}
	token = strings.TrimSpace(token)
	digest := sha256.Sum256([]byte(token))
	if c, ok := v.seen.GetIfPresent(digest); ok && time.Now().Before(c.until) {
		return c.identity, nil
	}

	verified, err := v.issuer.verify(r.Context(), token)
	if err != nil {
		return "", err
	}
	identity, err := v.name(verified)
	if err != nil {
		return "", err
	}
	v.seen.Set(digest, caller{identity, slices.MinFunc([]time.Time{verified.Expiry, time.Now().Add(rememberFor)}, time.Time.Compare)})
	return identity, nil
}

// name returns ISSUER;CLAIM=VALUE;..., which is part of the stored format.
func (v *Verifier) name(token *gooidc.IDToken) (string, error) {
	var claims map[string]json.RawMessage
	if err := token.Claims(&claims); err != nil {
		return "", err
	}
	identity := v.issuer.url
	for _, name := range v.claims {
		value := textOf(claims[name])
		if value == "" {
			refusal := *onceward.ErrUnauthorized
			refusal.Detail = fmt.Sprintf("The token has no %q claim to name its caller. Retry with one that has, and the same key.", name)
			return "", &refusal
		}
		identity += ";" + url.QueryEscape(name) + "=" + url.QueryEscape(value)
	}
	return identity, nil
}

// textOf returns a string's text or a number's digits, and "" for anything else.
func textOf(claim json.RawMessage) string {
	var text string
	if json.Unmarshal(claim, &text) == nil {
		return text
	}
	var number json.Number
	if json.Unmarshal(claim, &number) == nil {
		return number.String()
	}
	return ""
}
