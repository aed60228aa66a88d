// Package proxy puts Onceward's middleware around a reverse proxy.
package proxy

import (
	"crypto/tls"
	"fmt"
	"log/slog"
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

// Route is a policy for the requests that match a [net/http.ServeMux] pattern.
type Route struct {
	Pattern string
	Policy  onceward.Policy
	// Off forwards the requests unguarded.
	Off bool
	// Source says where the route was written, for errors.
	Source string
}

// New returns the proxy. The policies in cfg are laid over g's.
func New(g *onceward.Guard, cfg Config) (http.Handler, error) {
	routed, err := route(g, cfg, newForwarder(cfg))
	if err != nil {
		return nil, err
	}
	own := g.Handler()
	var h http.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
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

func route(g *onceward.Guard, cfg Config, forward http.Handler) (http.Handler, error) {
	cfg.Policy.Name = "default"
	base, err := g.With(cfg.Policy)
	if err != nil {
		return nil, err
	}
	fallback := base.Middleware(forward)
	if len(cfg.Routes) == 0 {
		return fallback, nil
	}
	mux := http.NewServeMux()
	handlers := map[string]http.Handler{}
	for _, r := range cfg.Routes {
		r.Policy.Name = r.Pattern
		guard, err := g.With(r.Policy)
		if err == nil {
			err = register(mux, r.Pattern)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", r.Source, err)
		}
		if handlers[r.Pattern] = guard.Middleware(forward); r.Off {
			handlers[r.Pattern] = forward
		}
	}
	// The mux only picks the rule. Left to serve, it would redirect and answer 405 itself.
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, pattern := mux.Handler(r)
		if h, ok := handlers[pattern]; ok {
			h.ServeHTTP(w, r)
		} else {
			fallback.ServeHTTP(w, r)
		}
	}), nil
}

// register turns the mux's panic at a bad or conflicting pattern into an error.
func register(mux *http.ServeMux, pattern string) (err error) {
	defer func() {
		v := recover()
		if text := fmt.Sprint(v); strings.Contains(text, "conflicts with") {
			_, why, _ := strings.Cut(text, "\n") // the first line is about Go source files
			err = fmt.Errorf("the route %q conflicts with an earlier one: %s", pattern, strings.ReplaceAll(why, "\n", " "))
		} else if v != nil {
			err = fmt.Errorf("%s; a route looks like \"POST /orders/{id}\"", text)
		}
	}()
	mux.Handle(pattern, http.NotFoundHandler())
	return nil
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
