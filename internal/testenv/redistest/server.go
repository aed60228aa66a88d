// Package redistest launches throw-away Redis servers on loopback. They end
// with the test or benchmark that asked for them.
package redistest

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/redis/rueidis"

	"github.com/onceward/onceward/internal/testenv"
)

// Options apply to every server of a deployment.
type Options struct {
	// Config holds lines that follow the defaults in redis.conf, and so override
	// them. By default the append-only file is on and snapshots are off.
	Config   []string
	Password string
	// TLS serves TLS alone, with a certificate from a private authority.
	TLS bool
	// Replicas is the number of replicas of each primary. StartSentinel starts
	// at least one, and Start none.
	Replicas int
}

// Server is one redis-server process. It keeps its port and files when it is
// killed and started again. Its methods fail the test on an error.
type Server struct {
	// Addr is the host and port.
	Addr string

	t        testing.TB
	password string
	cert     *certificate // nil without TLS
	dir      string
	args     []string
	cmd      *exec.Cmd
	exited   chan struct{}
}

// Start launches a single node.
func Start(t testing.TB, o Options) *Server {
	t.Helper()
	return launch(t, o, newCertificate(t, o), nil)
}

// launch starts a server. Its config function runs anew for each attempt, since
// another process can take a port between our finding it free and Redis binding it.
func launch(t testing.TB, o Options, cert *certificate, config func() []string, args ...string) *Server {
	t.Helper()
	program := testenv.Program(t, "redis-server")
	s := &Server{t: t, password: o.Password, cert: cert, dir: t.TempDir()}
	file := filepath.Join(s.dir, "redis.conf")
	s.args = append([]string{program, file}, args...)
	t.Cleanup(s.Kill)
	var err error
	for range 5 {
		port := strconv.Itoa(testenv.FreePort(t))
		s.Addr = net.JoinHostPort("127.0.0.1", port)
		lines := append([]string{"bind 127.0.0.1", "dir " + strconv.Quote(s.dir), "logfile " + strconv.Quote(filepath.Join(s.dir, "redis.log"))}, cert.config(port)...)
		if o.Password != "" {
			lines = append(lines, "requirepass "+strconv.Quote(o.Password), "masterauth "+strconv.Quote(o.Password))
		}
		if len(args) == 0 {
			lines = append(lines, "appendonly yes", `save ""`, "repl-diskless-sync-delay 0")
		}
		if config != nil {
			lines = append(lines, config()...)
		}
		must(t, os.WriteFile(file, []byte(strings.Join(append(lines, o.Config...), "\n")+"\n"), 0o600))
		if err = s.start(); err == nil {
			return s
		}
	}
	t.Fatal(err)
	return nil
}

// Start runs the server again after Kill, and waits until it has loaded its data.
func (s *Server) Start() {
	s.t.Helper()
	must(s.t, s.start())
}

func (s *Server) start() error {
	var output strings.Builder
	cmd := exec.Command(s.args[0], s.args[1:]...)
	cmd.Stderr, cmd.WaitDelay = &output, time.Second
	testenv.Tie(cmd)
	if err := cmd.Start(); err != nil {
		return err
	}
	exited := make(chan struct{})
	s.cmd, s.exited = cmd, exited
	go func() {
		_ = cmd.Wait()
		close(exited)
	}()
	testenv.Await(s.t, "redis-server to answer on "+s.Addr, func() bool {
		return !s.Running() || s.Info("process_id") == strconv.Itoa(cmd.Process.Pid) && s.Info("loading") != "1"
	})
	if !s.Running() {
		log, _ := os.ReadFile(filepath.Join(s.dir, "redis.log"))
		return fmt.Errorf("redis-server exited:\n%s%s", &output, log)
	}
	return nil
}

// Running reports whether the process is alive.
func (s *Server) Running() bool {
	select {
	case <-s.exited:
		return false
	default:
		return s.cmd != nil
	}
}

// Kill ends the server as kill -9 does.
func (s *Server) Kill() {
	if s.Running() {
		_ = s.cmd.Process.Kill()
		<-s.exited
	}
}

// Signal sends the process a signal, such as SIGSTOP to make it a black hole.
func (s *Server) Signal(sig os.Signal) {
	s.t.Helper()
	must(s.t, s.cmd.Process.Signal(sig))
}

// URL is the store URL of this server.
func (s *Server) URL() string { return storeURL([]*Server{s}, url.Values{}) }

func storeURL(servers []*Server, query url.Values) string {
	first := servers[0]
	u := url.URL{Scheme: "redis", Host: first.Addr}
	for _, s := range servers[1:] {
		query.Add("addr", s.Addr)
	}
	if first.password != "" {
		u.User = url.UserPassword("", first.password)
	}
	if first.cert != nil {
		u.Scheme = "rediss"
		query.Set("ca_file", first.cert.file)
	}
	u.RawQuery = query.Encode()
	return u.String()
}

// Do runs one command on this server.
func (s *Server) Do(args ...string) rueidis.RedisMessage {
	s.t.Helper()
	reply, err := s.try(args...)
	if err != nil && !rueidis.IsRedisNil(err) {
		s.t.Fatalf("%.80q on %s: %v", args, s.Addr, err)
	}
	return reply
}

func (s *Server) try(args ...string) (rueidis.RedisMessage, error) {
	option := rueidis.ClientOption{
		InitAddress: []string{s.Addr}, Password: s.password, ForceSingleClient: true, DisableCache: true, DisableRetry: true,
		PipelineMultiplex: -1, RingScaleEachConn: 1, ReadBufferEachConn: 4096, WriteBufferEachConn: 4096, ConnWriteTimeout: testenv.Patience,
	}
	if s.cert != nil {
		option.TLSConfig = &tls.Config{RootCAs: s.cert.pool}
	}
	client, err := rueidis.NewClient(option)
	if client != nil {
		defer client.Close()
	}
	if err != nil {
		return rueidis.RedisMessage{}, err
	}
	return client.Do(context.Background(), client.B().Arbitrary(args[0]).Args(args[1:]...).Build()).ToMessage()
}

// text returns a command's reply, or "" if there is none.
func (s *Server) text(args ...string) string {
	reply, _ := s.try(args...)
	text, _ := reply.ToString()
	return text
}

// Info returns one field of INFO, or "" if the server does not give it.
func (s *Server) Info(field string) string {
	_, rest, _ := strings.Cut(s.text("INFO", "all"), "\n"+field+":")
	value, _, _ := strings.Cut(rest, "\r")
	return value
}

func (s *Server) port() string {
	_, port, _ := net.SplitHostPort(s.Addr)
	return port
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
