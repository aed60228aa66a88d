package cli

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/adminhttp"
)

type adminFlags struct {
	AdminListen    string `placeholder:"ADDR" help:"Serve /healthz, /readyz and /metrics here. Default: off."`
	AdminTokenFile string `placeholder:"FILE" help:"Also serve the admin API and the operator's page there, to holders of these tokens, one a line."`
}

// apply adds to cfg what the admin listener needs, and returns how to make its
// handler once there is a Guard.
func (f adminFlags) apply(cfg *onceward.Config) (handler func(*onceward.Guard) http.Handler, err error) {
	settings := adminhttp.Config{Version: version()}
	switch {
	case f.AdminListen == "" && f.AdminTokenFile != "":
		return nil, errors.New("--admin-token-file needs --admin-listen, such as 127.0.0.1:8081")
	case f.AdminListen == "":
		return func(*onceward.Guard) http.Handler { return nil }, nil
	case f.AdminTokenFile != "":
		if settings.Tokens, err = readSecrets("--admin-token-file", f.AdminTokenFile); err != nil {
			return nil, err
		}
	}
	admin, err := adminhttp.New(settings, cfg)
	if err != nil {
		return nil, fmt.Errorf("--admin-token-file: %s: %w", f.AdminTokenFile, err)
	}
	return admin.Handler, nil
}
