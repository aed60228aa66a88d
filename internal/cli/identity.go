package cli

import (
	"context"
	"errors"
	"strings"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/adapter/oidc"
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
	if len(f.TrustedProxy) == 0 {
		return proxy.PrivateNetworks
	}
	var networks proxy.Networks
	for _, n := range f.TrustedProxy {
		networks = append(networks, n.Prefix)
	}
	return networks
}

func (f identityFlags) apply(_ context.Context, cfg *onceward.Config) error {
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
	cfg.Credentials = append(cfg.Credentials, f.IdentityHeader) // from anyone else, it is one more thing to compare
	return nil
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
