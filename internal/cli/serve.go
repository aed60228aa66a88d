package cli

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"runtime"
	"syscall"
	"time"

	"github.com/onceward/onceward"
)

type drainFlags struct {
	DrainDelay   pause    `default:"0s" help:"How long to go on serving after SIGTERM, with /readyz failing, while load balancers notice."`
	DrainTimeout duration `placeholder:"DURATION" help:"How long running requests and jobs then get to finish. Default: their timeout and 5s."`
}

// servers are the proxy's listeners, from start to drain.
type servers struct {
	drainFlags
	log         *slog.Logger
	tls         *tls.Config
	main, admin net.Listener
	// The longest that a request and a job may run.
	requestTimeout, jobTimeout time.Duration
}

func (s *servers) listen(main, admin string) (err error) {
	if s.main, err = listen("--listen", main); err == nil && admin != "" {
		s.admin, err = listen("--admin-listen", admin)
	}
	return err
}

func listen(flag, address string) (net.Listener, error) {
	l, err := net.Listen("tcp", address)
	if errors.Is(err, syscall.EADDRINUSE) {
		return nil, fmt.Errorf("%s: %w; stop what is listening there, or give another port", flag, err)
	} else if err != nil {
		return nil, fmt.Errorf("%s: %w; give a free address, like 127.0.0.1:8080 or :8080", flag, err)
	}
	return l, nil
}

func (s *servers) close() {
	for _, l := range []net.Listener{s.main, s.admin} {
		if l != nil {
			l.Close()
		}
	}
}

func (s *servers) server(h http.Handler) *http.Server {
	var protocols http.Protocols
	protocols.SetHTTP1(true)
	protocols.SetHTTP2(true)
	protocols.SetUnencryptedHTTP2(true)
	return &http.Server{
		Handler: h, Protocols: &protocols, ErrorLog: slog.NewLogLogger(s.log.Handler(), slog.LevelWarn),
		ReadHeaderTimeout: 10 * time.Second, MaxHeaderBytes: 64 << 10,
		IdleTimeout: 11 * time.Minute, // longer than load balancers keep theirs, so that they close first
	}
}

// headroom is heap that is never touched. The proxy keeps so little else that Go
// would collect garbage every few hundred requests, and Go has no setting for a floor.
const headroom = 16 << 20

// serve runs until ctx ends, and then drains.
func (s *servers) serve(ctx context.Context, g *onceward.Guard, handler, adminHandler http.Handler) error {
	defer runtime.KeepAlive(make([]byte, headroom))
	stopped := make(chan error, 2)
	main := s.server(handler)
	defer main.Close()
	go func() {
		if main.TLSConfig = s.tls; s.tls != nil {
			stopped <- main.ServeTLS(s.main, "", "")
		} else {
			stopped <- main.Serve(s.main)
		}
	}()
	addresses := []slog.Attr{slog.String("address", s.main.Addr().String())}
	if s.admin != nil {
		admin := s.server(adminHandler)
		defer admin.Close()
		go func() { stopped <- admin.Serve(s.admin) }()
		addresses = append(addresses, slog.String("admin", s.admin.Addr().String()))
	}
	s.log.LogAttrs(ctx, slog.LevelInfo, "listening", addresses...)

	var err error
	select {
	case <-ctx.Done():
	case err = <-stopped:
	}
	return errors.Join(err, s.drain(g, main))
}

func (s *servers) drain(g *onceward.Guard, main *http.Server) error {
	s.log.Info("draining")
	g.Drain()
	time.Sleep(time.Duration(s.DrainDelay))

	start := time.Now()
	deadline := func(timeout time.Duration) time.Time {
		return start.Add(cmp.Or(time.Duration(s.DrainTimeout), timeout+5*time.Second))
	}
	requests, cancel := context.WithDeadline(context.Background(), deadline(s.requestTimeout))
	defer cancel()
	closed := make(chan struct{})
	go func() {
		defer close(closed)
		if main.Shutdown(requests) != nil {
			main.Close() // perhaps only unguarded streams, which never end; the Guard knows
		}
	}()
	// Requests that have just arrived get a moment to start. Any later would outlast the drain.
	select {
	case <-closed:
	case <-time.After(2 * time.Second):
	}
	results, cancel := context.WithDeadline(context.Background(), deadline(max(s.requestTimeout, s.jobTimeout)).Add(time.Second))
	defer cancel()
	if g.Shutdown(results) != nil {
		return errors.New("stopped with operations unfinished, whose outcomes will be unknown; raise --drain-timeout to give them longer")
	}
	<-closed
	s.log.Info("stopped")
	return nil
}
