package onceward

import (
	"errors"
	"net"
	"net/http"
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

func (s *shared) callerOf(r *http.Request) (caller, error) {
	var identity string
	if s.cfg.Identity != nil {
		var err error
		identity, err = s.cfg.Identity(r)
		if own, ok := errors.AsType[*Error](err); ok {
			return caller{}, own
		} else if err != nil {
			return caller{}, ErrUnauthorized.Because(err)
		}
	}
	c := caller{scope: requestScope(s.tenantOf(r), identity), verified: identity != ""}
	if !c.verified {
		c.credentials = s.credentials.Find(r)
	} else if len(s.cfg.Credentials) > 0 {
		c.credentials = slices.DeleteFunc(s.credentials.Find(r), s.credentials.BuiltIn)
	}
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
		return " " + s.cfg.RateLimit.Address(r.WithContext(r.Context()))
	}
	host, _, _ := net.SplitHostPort(r.RemoteAddr)
	return " " + host
}
