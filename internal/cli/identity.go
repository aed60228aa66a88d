package cli

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/adapter/oidc"
	"github.com/onceward/onceward/internal/credentials"
	"github.com/onceward/onceward/internal/proxy"
)

type identityFlags struct {
	TrustedProxy   []network `placeholder:"RANGE" help:"Proxies whose X-Forwarded-* headers are kept, or none. Default: loopback and private ranges."`
	IdentityHeader string    `placeholder:"NAME" help:"A header in which a trusted proxy names the verified caller. Needs --trusted-proxy."`
	JWTIssuer      string    `name:"jwt-issuer" placeholder:"URL" help:"Verify bearer tokens from this OpenID Connect issuer, so that a refreshed token gets its replay."`
	JWTAudience    string    `name:"jwt-audience" placeholder:"AUDIENCE" help:"The audience that those tokens must have. Required with --jwt-issuer."`
	JWTClaim       []string  `name:"jwt-claim" placeholder:"NAME" help:"A claim that names the caller. Default: sub."`
}

func (f identityFlags) trusted() proxy.Networks {
	if f.TrustedProxy == nil {
		return proxy.PrivateNetworks
	}
	var networks proxy.Networks
	for _, n := range f.TrustedProxy {
		networks = append(networks, n.Prefix)
	}
	return networks
}

func (f identityFlags) apply(cfg *onceward.Config) error {
	cfg.RateLimit.Address = f.trusted().Client
	if f.JWTIssuer != "" || f.JWTAudience != "" || len(f.JWTClaim) > 0 {
		return f.verifyTokens(cfg)
	}
	if f.IdentityHeader == "" {
		return nil
	}
	if len(f.TrustedProxy) == 0 {
		return errors.New("--identity-header needs --trusted-proxy, since whoever can send that header can read any caller's answers")
	}
	cfg.Identity = f.trusted().Identity(f.IdentityHeader)
	if credentials.IsSecretHeader(f.IdentityHeader) {
		cfg.Identity = digested(cfg.Identity)
	}
	cfg.Credentials = append(cfg.Credentials, f.IdentityHeader) // from anyone else, it is one more thing to compare
	return nil
}

// digested keeps a secret out of the scope, which is stored and shown to operators.
func digested(identity func(*http.Request) (string, error)) func(*http.Request) (string, error) {
	return func(r *http.Request) (string, error) {
		secret, err := identity(r)
		if secret == "" || err != nil {
			return "", err
		}
		return fmt.Sprintf("%x", sha256.Sum256([]byte(secret))), nil
	}
}

func (f identityFlags) verifyTokens(cfg *onceward.Config) error {
	if f.IdentityHeader != "" {
		return errors.New("--identity-header and the --jwt flags each say who the caller is; keep one")
	}
	verifier, err := oidc.New(oidc.Config{Issuer: f.JWTIssuer, Audience: f.JWTAudience, Claims: f.JWTClaim, Logger: cfg.Logger})
	if err != nil {
		flags := strings.NewReplacer("oidc: Issuer", "--jwt-issuer", "oidc: Audience", "--jwt-audience", "oidc: Claims", "--jwt-claim")
		return errors.New(flags.Replace(err.Error()))
	}
	cfg.Identity = verifier.Identity
	return nil
}
