package proxy

import (
	"fmt"
	"net/http"
	"net/url"
	"path"
	"regexp"
	"strings"

	"github.com/onceward/onceward"
)

// Route is a policy for the requests that match a [net/http.ServeMux] pattern.
type Route struct {
	Pattern string
	Policy  onceward.Policy
	// Off forwards the requests unguarded.
	Off bool
	// Source says where the route was written, for errors.
	Source string
}

// rule tells our handlers from the mux's own, which redirect or refuse.
type rule struct{ http.Handler }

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
	for _, r := range cfg.Routes {
		r.Policy.Name = r.Pattern
		guard, err := g.With(r.Policy)
		if err == nil && r.Off {
			err = register(mux, r.Pattern, rule{forward})
		} else if err == nil {
			err = register(mux, r.Pattern, rule{guard.Middleware(forward)})
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", r.Source, err)
		}
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h, _ := mux.Handler(cleaned(r))
		if _, ok := h.(rule); !ok {
			h = fallback
		}
		h.ServeHTTP(w, r)
	}), nil
}

// cleaned returns a request with the path that most servers would take r's for.
func cleaned(r *http.Request) *http.Request {
	escaped := r.URL.EscapedPath() // an escaped slash separates nothing
	clean := path.Clean(escaped)
	if strings.HasSuffix(escaped, "/") && clean != "/" {
		clean += "/"
	}
	u, err := url.ParseRequestURI(clean)
	if clean == escaped || err != nil {
		return r
	}
	return &http.Request{Method: r.Method, Host: r.Host, URL: u}
}

// The mux would take these as they stand, and match nothing.
var (
	otherWildcard = regexp.MustCompile(`\*|/[:<]`)
	anyMethod     = regexp.MustCompile(`^\S+\s`)
	knownMethod   = regexp.MustCompile(`^(POST|PUT|PATCH|DELETE|GET|HEAD|OPTIONS)\s`)
)

// register adds a rule, or says what is wrong with its pattern.
func register(mux *http.ServeMux, pattern string, r rule) (err error) {
	if otherWildcard.MatchString(pattern) {
		return fmt.Errorf("the route %q has another router's wildcard; write {id} for one segment, or end in / for everything below", pattern)
	}
	if anyMethod.MatchString(pattern) && !knownMethod.MatchString(pattern) {
		return fmt.Errorf("the route %q starts with an unknown method; use POST, PUT, PATCH or DELETE, or none for all", pattern)
	}
	defer func() {
		v := recover()
		if text := fmt.Sprint(v); strings.Contains(text, "conflicts with") {
			_, why, _ := strings.Cut(text, "\n") // the first line is about Go source files
			err = fmt.Errorf("the route %q conflicts with an earlier one: %s", pattern, strings.ReplaceAll(why, "\n", " "))
		} else if v != nil {
			err = fmt.Errorf("%s; a route looks like \"POST /orders/{id}\"", text)
		}
	}()
	mux.Handle(pattern, r)
	return nil
}
