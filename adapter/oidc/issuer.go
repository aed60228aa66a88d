package oidc

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"sync/atomic"
	"time"

	gooidc "github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/sync/singleflight"
	"golang.org/x/time/rate"
)

const (
	// keysFor is how soon a key that the issuer has withdrawn is forgotten.
	keysFor = 5 * time.Minute
	// pace is the least time between calls to the issuer, after the first few.
	pace         = time.Second
	fetchTimeout = 5 * time.Second
)

// Access tokens need not use the algorithms that the issuer lists for ID tokens.
var algorithms = []string{
	gooidc.RS256, gooidc.RS384, gooidc.RS512, gooidc.PS256, gooidc.PS384, gooidc.PS512,
	gooidc.ES256, gooidc.ES384, gooidc.ES512, gooidc.EdDSA,
}

// issuer checks tokens against the keys that an issuer publishes.
type issuer struct {
	url    string
	checks gooidc.Config
	client *http.Client

	known     atomic.Pointer[keys]
	discovery singleflight.Group

	log     *slog.Logger
	warning rate.Sometimes
}

type keys struct {
	*gooidc.RemoteKeySet
	since time.Time
}

func newIssuer(cfg Config) *issuer {
	if cfg.Transport == nil {
		cfg.Transport = http.DefaultTransport
	}
	return &issuer{
		url: cfg.Issuer, checks: gooidc.Config{ClientID: cfg.Audience, SupportedSigningAlgs: algorithms},
		client: &http.Client{Transport: paced{cfg.Transport, rate.NewLimiter(rate.Every(pace), 4)}, Timeout: fetchTimeout},
		log:    cfg.Logger, warning: rate.Sometimes{Interval: 10 * time.Second},
	}
}

func (i *issuer) verify(ctx context.Context, token string) (*gooidc.IDToken, error) {
	check := signatureCheck{issuer: i}
	verified, err := gooidc.NewVerifier(i.url, &check, &i.checks).Verify(ctx, token)
	if check.outage == nil {
		return verified, err
	}
	cause := fmt.Errorf("%.300w", check.outage) // it may quote a whole error page
	if ctx.Err() == nil {
		i.warning.Do(func() { i.log.Warn("cannot fetch the token issuer's keys", "issuer", i.url, "error", cause) })
	}
	return nil, ErrIssuerUnavailable.Because(cause)
}

// signatureCheck is the key set for one token. It tells an outage from a bad
// signature, which the errors from Verify no longer do.
type signatureCheck struct {
	*issuer
	outage error
}

func (c *signatureCheck) VerifySignature(ctx context.Context, token string) ([]byte, error) {
	keys, err := c.keys(ctx)
	if err != nil {
		c.outage = err
		return nil, err
	}
	payload, err := keys.VerifySignature(ctx, token)
	c.outage = errors.Unwrap(err) // only a failed fetch has a cause
	return payload, err
}

// keys waits for discovery only the first time. Old keys serve while the issuer is down.
func (i *issuer) keys(ctx context.Context) (*keys, error) {
	known := i.known.Load()
	if known != nil && time.Since(known.since) < keysFor {
		return known, nil
	}
	done := i.discovery.DoChan("", func() (any, error) { return nil, i.discover() })
	if known != nil {
		return known, nil
	}
	select {
	case result := <-done:
		return i.known.Load(), result.Err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (i *issuer) discover() error {
	ctx := gooidc.ClientContext(context.Background(), i.client)
	provider, err := gooidc.NewProvider(ctx, i.url)
	if err != nil {
		return err
	}
	var metadata struct {
		Keys string `json:"jwks_uri"`
	}
	if err := provider.Claims(&metadata); err != nil {
		return err
	}
	i.known.Store(&keys{gooidc.NewRemoteKeySet(ctx, metadata.Keys), time.Now()})
	return nil
}

// paced spaces out the calls to the issuer. Every bad signature asks for the keys
// again, and all that are waiting share one call. They wait rather than fail,
// because one of them may be the first token signed with a new key.
type paced struct {
	next  http.RoundTripper
	limit *rate.Limiter
}

func (p paced) RoundTrip(r *http.Request) (*http.Response, error) {
	if err := p.limit.Wait(r.Context()); err != nil {
		return nil, err
	}
	return p.next.RoundTrip(r)
}
