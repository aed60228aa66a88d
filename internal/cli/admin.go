package cli

import (
	"net/http"

	"github.com/onceward/onceward"
)

type adminFlags struct {
	AdminListen string `placeholder:"ADDR" help:"Serve /healthz and /readyz here. Default: off."`
}

// apply adds to cfg what the admin listener needs, and returns how to make its
// handler once there is a Guard.
func (f adminFlags) apply(*onceward.Config) (func(*onceward.Guard) http.Handler, error) {
	return func(g *onceward.Guard) http.Handler {
		mux := http.NewServeMux()
		mux.HandleFunc("GET /healthz", func(http.ResponseWriter, *http.Request) {})
		mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
			if g.Ready() != nil {
				w.WriteHeader(http.StatusServiceUnavailable)
			}
		})
		return mux
	}, nil
}
