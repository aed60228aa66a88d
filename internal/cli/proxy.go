package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"strings"
	"time"

	"github.com/alecthomas/kong"
	"golang.org/x/net/http/httpguts"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/proxy"
)

type proxyCommand struct {
	Upstream httpURL `placeholder:"URL" help:"The API to guard, such as http://127.0.0.1:3000. Required."`
	Listen   string  `default:"127.0.0.1:8080" help:"Where to take requests."`
	storeFlags
	configFlag
	CORSOrigin []string `name:"cors-origin" placeholder:"ORIGIN" help:"An origin whose pages may send keys and read Onceward's errors and headers."`

	Policy     policyFlags   `embed:"" group:"Keys and answers"`
	Callers    callerFlags   `embed:"" group:"Callers"`
	Identity   identityFlags `embed:"" group:"Callers"`
	Jobs       jobFlags      `embed:"" group:"Jobs, webhooks and encryption"`
	Limits     limitFlags    `embed:"" group:"Limits"`
	Connection tlsFlags      `embed:"" group:"Connections"`
	Forwarding upstreamFlags `embed:"" group:"Connections"`
	Admin      adminFlags    `embed:"" group:"Operation"`
	Drain      drainFlags    `embed:"" group:"Operation"`
	Log        logFlags      `embed:"" group:"Operation"`
}

type upstreamFlags struct {
	UpstreamHost  string   `placeholder:"HOST" help:"The Host header to send. Default: the client's."`
	UpstreamHTTP2 bool     `name:"upstream-http2" env:"ONCEWARD_UPSTREAM_HTTP2" help:"Speak only HTTP/2 to the upstream, with or without TLS."`
	UpstreamIdle  duration `default:"1s" help:"How long an idle upstream connection is kept. Keep it under the upstream's own limit."`
}

func (c *proxyCommand) Run(con *console, line *kong.Context) (err error) {
	file, err := c.load(line)
	if err != nil {
		return err
	}
	log := c.Log.logger(con.stderr)
	forwarding, err := c.forwarding(file, log)
	if err != nil {
		return err
	}
	// The policy is left to the routes, each of which may turn a setting off again.
	cfg := onceward.Config{Logger: log}
	if err := cmp.Or(c.Limits.apply(&cfg), c.Callers.apply(&cfg), c.Identity.apply(&cfg), c.Jobs.apply(&cfg)); err != nil {
		return err
	}
	adminHandler, err := c.Admin.apply(&cfg)
	if err != nil {
		return err
	}
	s := servers{drainFlags: c.Drain, log: log, requestTimeout: forwarding.Policy.Timeout}
	for _, route := range forwarding.Routes {
		s.requestTimeout = max(s.requestTimeout, route.Policy.Timeout)
	}
	if s.tls, err = c.Connection.server(); err != nil {
		return err
	}
	defer s.close()
	if err := s.listen(c.Listen, c.Admin.AdminListen); err != nil {
		return err
	}

	st, err := c.open(con.ctx, log)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, st.Close()) }()
	cfg.Store = st
	g, err := onceward.New(cfg)
	if err != nil {
		return inFlagTerms(err)
	}
	handler, err := proxy.New(g, forwarding)
	if err != nil {
		return errors.Join(inFlagTerms(err), g.Shutdown(context.Background()))
	}
	if cfg.Jobs != nil {
		s.jobTimeout = cfg.Jobs.Timeout
		g.Work(handler)
	}
	s.log = log.With("upstream", c.Upstream.url.Scheme+"://"+c.Upstream.url.Host, "store", c.driver(), "version", version())
	return s.serve(con.ctx, g, handler, adminHandler(g))
}

func (c *proxyCommand) forwarding(file *configFile, log *slog.Logger) (cfg proxy.Config, err error) {
	if c.Upstream.url == nil {
		return cfg, errors.New("--upstream is required: the URL of the API to guard, such as http://127.0.0.1:3000")
	}
	cfg = proxy.Config{
		Upstream: c.Upstream.url, UpstreamHost: c.Forwarding.UpstreamHost, UpstreamHTTP2: c.Forwarding.UpstreamHTTP2,
		UpstreamIdle: time.Duration(c.Forwarding.UpstreamIdle), Trusted: c.Identity.trusted(), Policy: c.Policy.policy(), Logger: log,
	}
	if !httpguts.ValidHostHeader(cfg.UpstreamHost) {
		return cfg, fmt.Errorf("--upstream-host is %q; write it like api.example or api.example:8443", cfg.UpstreamHost)
	}
	if name := c.Identity.IdentityHeader; name != "" && !httpguts.ValidHeaderFieldName(name) {
		return cfg, fmt.Errorf("--identity-header is %q; give a header's name, such as X-Forwarded-User", name)
	}
	for _, origin := range c.CORSOrigin {
		origin = strings.TrimSuffix(strings.TrimSpace(origin), "/")
		if u, err := url.Parse(origin); origin != "*" && (err != nil || u.Host == "" || u.Path != "") {
			return cfg, fmt.Errorf("--cors-origin has %q; write it like https://shop.example", origin)
		}
		cfg.CORSOrigins = append(cfg.CORSOrigins, origin)
	}
	if cfg.UpstreamTLS, err = c.Connection.upstream(); err != nil {
		return cfg, err
	}
	cfg.Routes, err = file.rules(c.Policy)
	return cfg, err
}
