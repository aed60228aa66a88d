package cli

import (
	"context"
	"errors"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/proxy"
)

type identityFlags struct {
	TrustedProxy   []network `placeholder:"RANGE" help:"Proxies whose X-Forwarded-* headers are kept, or none. Default: loopback and private ranges."`
	IdentityHeader string    `placeholder:"NAME" help:"A header in which a trusted proxy names the verified caller. Needs --trusted-proxy."`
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
