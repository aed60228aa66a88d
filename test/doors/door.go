// Package doors runs one scenario through both of Onceward's doors, the
// middleware and the built binary, on real sockets.
package doors

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/testenv/proxytest"
	"github.com/onceward/onceward/store/memory"
)

// Patience bounds a request, a shutdown, and the wait for a signal.
const Patience = 30 * time.Second

// Door is Onceward in front of an [App].
type Door struct {
	App *App
	URL string
	// Transport opens a connection for each request, so it never resends one itself.
	Transport *http.Transport
	Log       *proxytest.Log
	// Proxy is nil for the middleware.
	Proxy *proxytest.Proxy
}

// Both runs a scenario through each door, with the same settings.
func Both(t *testing.T, cfg onceward.Config, scenario func(*testing.T, *Door)) {
	t.Parallel()
	t.Run("middleware", func(t *testing.T) {
		t.Parallel()
		scenario(t, Middleware(t, cfg, nil))
	})
	t.Run("binary", func(t *testing.T) {
		t.Parallel()
		scenario(t, Binary(t, flags(cfg)...))
	})
}

// Middleware guards a new App in this process. If prepare is not nil, it may
// change the server, and must start it.
func Middleware(t *testing.T, cfg onceward.Config, prepare func(*httptest.Server)) *Door {
	t.Helper()
	d := &Door{App: &App{}, Transport: newTransport(), Log: &proxytest.Log{}}
	if cfg.Logger = slog.New(slog.NewTextHandler(d.Log, nil)); cfg.Store == nil {
		cfg.Store = memory.New()
	}
	g, err := onceward.New(cfg)
	Must(t, err)
	t.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.Background(), Patience)
		defer cancel()
		Must(t, g.Shutdown(ctx))
	})
	d.URL = Serve(t, g.Middleware(d.App), prepare).URL
	return d
}

// Binary runs the proxy in front of a new App.
func Binary(t *testing.T, flags ...string) *Door {
	t.Helper()
	app := &App{}
	return Before(t, app, Serve(t, app, nil).URL, flags...)
}

// Before runs the proxy in front of an upstream that the test serves itself.
func Before(t *testing.T, app *App, upstream string, flags ...string) *Door {
	t.Helper()
	p := proxytest.Start(t, append([]string{"--upstream", upstream}, flags...)...)
	return &Door{App: app, URL: p.URL, Transport: newTransport(), Log: p.Log(), Proxy: p}
}

// Serve serves h until the test ends. If prepare is not nil, it must start the server.
func Serve(t *testing.T, h http.Handler, prepare func(*httptest.Server)) *httptest.Server {
	s := httptest.NewUnstartedServer(h)
	s.Config.ErrorLog = slog.NewLogLogger(slog.DiscardHandler, slog.LevelInfo)
	if prepare == nil {
		prepare = (*httptest.Server).Start
	}
	prepare(s)
	t.Cleanup(s.Close)
	return s
}

func newTransport() *http.Transport {
	return &http.Transport{DisableKeepAlives: true, DisableCompression: true}
}

// Restart runs the proxy again once it has exited, on the same store.
func (d *Door) Restart(t *testing.T) {
	t.Helper()
	d.Proxy = d.Proxy.Restart(t)
	d.Log = d.Proxy.Log()
}

// Dial opens a connection for a test that speaks HTTP by hand.
func (d *Door) Dial(t *testing.T) net.Conn {
	t.Helper()
	conn, err := net.Dial("tcp", strings.TrimPrefix(d.URL, "http://"))
	Must(t, err)
	t.Cleanup(func() { conn.Close() })
	Must(t, conn.SetDeadline(time.Now().Add(Patience)))
	return conn
}

// Logs waits for a pattern to show in the log.
func (d *Door) Logs(t *testing.T, pattern string) {
	t.Helper()
	d.Log.Await(t, regexp.MustCompile(pattern))
}

// flags says to the binary what cfg says to the library.
func flags(cfg onceward.Config) (args []string) {
	if cfg.Wait < 0 {
		cfg.Wait, args = 0, []string{"--wait=0s"}
	}
	for name, value := range map[string]any{
		"require-key": cfg.RequireKey, "ttl": cfg.TTL, "timeout": cfg.Timeout, "wait": cfg.Wait, "lease": cfg.Lease,
		"release-status": cfg.ReleaseStatus, "ignore-field": cfg.IgnoreFields, "replay-cookies": cfg.ReplayCookies,
		"observe": cfg.Observe, "key-header": cfg.KeyHeaders, "scope-header": cfg.ScopeHeader,
		"credential": cfg.Credentials, "ignore-credential": cfg.IgnoreCredentials,
		"rate-limit": cfg.RateLimit.PerSecond, "rate-burst": cfg.RateLimit.Burst,
		"max-request": cfg.MaxRequest, "max-response": cfg.MaxResponse, "max-buffered": cfg.MaxBuffered,
		"max-concurrent": cfg.MaxConcurrent, "read-timeout": cfg.ReadTimeout,
	} {
		if !reflect.ValueOf(value).IsZero() {
			args = append(args, "--"+name+"="+strings.ReplaceAll(strings.Trim(fmt.Sprint(value), "[]"), " ", ","))
		}
	}
	return args
}

// Must stops the test at an error.
func Must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Equal fails the test unless got is want.
func Equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s is %.300s, want %.300s", what, fmt.Sprintf("%#v", got), fmt.Sprintf("%#v", want))
	}
}

// Receive waits for a value that must come.
func Receive[T any](t *testing.T, c <-chan T) T {
	t.Helper()
	select {
	case v := <-c:
		return v
	case <-time.After(Patience):
		t.Fatal("waited in vain")
		panic("unreachable")
	}
}
