package onceward

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/onceward/onceward/internal/credentials"
	"github.com/onceward/onceward/internal/engine"
	"github.com/onceward/onceward/store"
)

// caller is who sent a request, as far as can be told.
type caller struct {
	scope       string
	verified    bool
	credentials []credentials.Credential
}

// A scope is part of the stored format. It is one of
//
//	TENANT              for requests; usually empty
//	TENANT@IDENTITY     for requests by a verified caller
//	either, and #hopN   for a request that follows a redirect
//	KIND:...            for calls, steps and webhooks
//
// TENANT is escaped so that it holds neither @ nor a colon: no caller can name
// another's scope.
func (s *shared) callerOf(r *http.Request) (caller, error) {
	c := caller{scope: url.QueryEscape(s.tenantOf(r))}
	if s.cfg.Identity != nil {
		identity, err := s.cfg.Identity(r)
		if own, ok := errors.AsType[*Error](err); ok {
			return c, own
		} else if err != nil {
			return c, ErrUnauthorized.Because(err)
		}
		if c.verified = identity != ""; c.verified {
			c.scope += "@" + (&url.URL{Path: identity}).EscapedPath()
		}
	}
	if !c.verified {
		c.credentials = s.credentials.Find(r)
	}
	c.scope = shortScope(c.scope)
	return c, nil
}

func (s *shared) tenantOf(r *http.Request) string {
	switch {
	case s.cfg.Scope != nil:
		return s.cfg.Scope(r)
	case s.cfg.ScopeHeader == "":
		return ""
	}
	tenant := strings.Join(r.Header.Values(s.cfg.ScopeHeader), "\n")
	if tenant != "" && credentials.IsSecretHeader(s.cfg.ScopeHeader) {
		return digest(tenant) // scopes are stored and logged as they are
	}
	return tenant
}

// shortScope bounds an escaped scope and keeps it distinct: escaping never yields #.
func shortScope(scope string) string {
	const longest = 512
	if len(scope) <= longest {
		return scope
	}
	return scope[:longest] + "#" + digest(scope)
}

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:16])
}

// proof is what a record keeps of the caller.
func (c caller) proof(id store.ID) engine.Caller {
	proof := make(engine.Caller, len(c.credentials))
	for i, credential := range c.credentials {
		proof[i] = engine.NewCredential(id, credential.Name, credential.Secret)
	}
	return proof
}

// account names whose rate limit and backlog a request counts against. It goes
// by the best evidence: an identity, headers, cookies, and last the address.
func (s *shared) account(c caller, r *http.Request) string {
	evidence := slices.DeleteFunc(slices.Clone(c.credentials), credentials.Credential.IsCookie)
	if len(evidence) == 0 {
		evidence = c.credentials
	}
	switch {
	case c.verified:
		return c.scope
	case len(evidence) > 0:
		return c.scope + " " + digest(credentials.Join(evidence))
	case c.scope != "":
		return c.scope
	case s.cfg.RateLimit.Address != nil:
		return " " + s.cfg.RateLimit.Address(r)
	}
	host, _, _ := net.SplitHostPort(r.RemoteAddr)
	return " " + host
}
