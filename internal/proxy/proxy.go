// Package proxy puts Onceward's middleware around a reverse proxy.
package proxy

import (
	"crypto/tls"
	"log/slog"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/rs/cors"

	"github.com/onceward/onceward"
)

// Config says where requests go and how each is guarded.
type Config struct {
	Upstream *url.URL
	// UpstreamHost replaces the client's Host header.
	UpstreamHost string
	// UpstreamTLS may be nil.
	UpstreamTLS *tls.Config
	// UpstreamHTTP2 speaks only HTTP/2 to the upstream, with or without TLS.
	UpstreamHTTP2 bool
	// UpstreamIdle is how long an idle connection is kept. Zero means [DefaultIdle].
	UpstreamIdle time.Duration

	Trusted     Networks
	CORSOrigins []string

	// Policy is for requests that match no route.
	Policy onceward.Policy
	Routes []Route
	Logger *slog.Logger
}

// New returns the proxy. The policies in cfg are laid over g's.
func New(g *onceward.Guard, cfg Config) (http.Handler, error) {
	routed, err := route(g, cfg, newForwarder(cfg))
	if err != nil {
		return nil, err
	}
	own := g.Handler()
	var h http.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !cfg.Trusted.Trusts(r) { // before the guard, which would take X-Forwarded-User for a credential
			maps.DeleteFunc(r.Header, func(name string, _ []string) bool { return strings.HasPrefix(name, "X-Forwarded-") })
		}
		if strings.HasPrefix(r.URL.Path, "/_onceward/") {
			own.ServeHTTP(w, r)
		} else {
			routed.ServeHTTP(w, r)
		}
	})
	if len(cfg.CORSOrigins) > 0 {
		h = withCORS(cfg.CORSOrigins, h)
	}
	return h, nil
}

// withCORS answers for the listed origins. It has to be done here, because
// Onceward's own errors never pass through the application.
func withCORS(origins []string, next http.Handler) http.Handler {
	return cors.New(cors.Options{
		AllowedOrigins: origins,
		AllowedMethods: []string{"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"},
		AllowedHeaders: []string{"*"},
		ExposedHeaders: []string{
			"Idempotent-Replayed", "Retry-After", "X-Should-Retry", "Stripe-Should-Retry", "Location", "Onceward-Job", "Preference-Applied",
		},
		AllowCredentials: !slices.Contains(origins, "*"),
		MaxAge:           600,
	}).Handler(next)
}
