// Package pgtest runs throw-away PostgreSQL servers on loopback. They sync
// their commits as a production server does, and die with the test process.
package pgtest

import (
	"context"
	"fmt"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/onceward/onceward/internal/testenv"
)

// Every server has this superuser.
const (
	User     = "onceward"
	Password = "throw-away"
)

// Server is a PostgreSQL server. Crash and Start must not be called concurrently.
type Server struct {
	home     *home
	port     int
	settings []string
	process  *process
}

// New starts a server that is removed when the test ends. Settings are written
// "name=value".
func New(t testing.TB, settings ...string) *Server {
	t.Helper()
	s := create(t, settings)
	t.Cleanup(s.remove)
	return s
}

var (
	sharedMu  sync.Mutex
	shared    *Server
	databases atomic.Int64
)

// Shared returns the one server that all tests of this process share. Take a
// [Server.Database] on it, and leave it running.
func Shared(t testing.TB) *Server {
	t.Helper()
	sharedMu.Lock()
	defer sharedMu.Unlock()
	if shared == nil {
		shared = create(t, nil)
	}
	return shared
}

// Database returns the URL of a new, empty database on the [Shared] server.
func Database(t testing.TB) string {
	t.Helper()
	return Shared(t).Database(t)
}

func create(t testing.TB, settings []string) *Server {
	t.Helper()
	initdb := program(t, "initdb")
	s := &Server{home: newHome(t), settings: settings}
	s.home.run(t, initdb, "--pgdata=data", "--no-sync", "--encoding=UTF8", "--locale=C",
		"--auth=scram-sha-256", "--username="+User, "--pwfile="+s.home.write(t, "password", Password))
	s.Start(t)
	return s
}

// Addr returns the server's host and port, which stay the same across restarts.
func (s *Server) Addr() string { return addr(s.port) }

// URL returns the URL of the server's default database.
func (s *Server) URL() string { return databaseURL(s.Addr(), "postgres") }

// Database creates an empty database and returns its URL. It goes with the server.
func (s *Server) Database(t testing.TB) string {
	t.Helper()
	name := fmt.Sprint("test", databases.Add(1))
	Exec(t, s.URL(), "CREATE DATABASE "+name)
	return databaseURL(s.Addr(), name)
}

// Crash stops the server at once, with no checkpoint, so that Start has to recover.
func (s *Server) Crash() { s.process.stop() }

// Start starts a server again after Crash and waits until it takes connections.
func (s *Server) Start(t testing.TB) {
	t.Helper()
	postgres := program(t, "postgres")
	process, port := s.home.serve(t, s.port, "QUIT", func(port int) []string {
		args := []string{postgres, "-D", "data", "-h", "127.0.0.1", "-p", fmt.Sprint(port), "-k", "",
			"-c", "max_connections=300"}
		for _, setting := range s.settings {
			args = append(args, "-c", setting)
		}
		return args
	})
	if s.process = process; s.port == 0 { // Addr may be called during a restart
		s.port = port
	}
}

// Standby starts a synchronous standby: from its return, s acknowledges no
// commit that the standby does not have.
func (s *Server) Standby(t testing.TB) *Server {
	t.Helper()
	standby := &Server{home: newHome(t), settings: s.settings}
	t.Cleanup(standby.remove)
	standby.home.run(t, program(t, "pg_basebackup"), "--pgdata=data", "--no-sync", "--checkpoint=fast",
		"--write-recovery-conf", "--dbname="+s.URL())
	standby.Start(t)
	Exec(t, s.URL(), "ALTER SYSTEM SET synchronous_standby_names = '*'")
	Exec(t, s.URL(), "SELECT pg_reload_conf()")
	Await(t, s.URL(), "SELECT EXISTS (SELECT FROM pg_stat_replication WHERE sync_state = 'sync')")
	return standby
}

// Promote makes a standby a primary and waits until it takes writes.
func (s *Server) Promote(t testing.TB) {
	t.Helper()
	Await(t, s.URL(), "SELECT pg_promote()")
}

func (s *Server) remove() {
	s.process.stop()
	s.home.remove()
}

// Via returns a database's URL with other addresses in place of its own: a
// proxy's, or a primary's and a standby's.
func Via(databaseURL string, addrs ...string) string {
	u, err := url.Parse(databaseURL)
	if err != nil {
		panic(err)
	}
	u.Host = strings.Join(addrs, ",")
	return u.String()
}

// Exec runs SQL on a connection of its own.
func Exec(t testing.TB, url, sql string) {
	t.Helper()
	conn := connect(t, url)
	defer conn.Close(context.Background())
	if _, err := conn.Exec(context.Background(), sql); err != nil {
		t.Fatalf("%s: %v", sql, err)
	}
}

// Value returns the one value that a query selects.
func Value[T any](t testing.TB, url, query string) (value T) {
	t.Helper()
	conn := connect(t, url)
	defer conn.Close(context.Background())
	if err := conn.QueryRow(context.Background(), query, pgx.QueryExecModeExec).Scan(&value); err != nil {
		t.Fatalf("%s: %v", query, err)
	}
	return value
}

// Await repeats a query until it selects true.
func Await(t testing.TB, url, query string) {
	t.Helper()
	testenv.Await(t, query, func() bool { return Value[bool](t, url, query) })
}

func connect(t testing.TB, url string) *pgx.Conn {
	t.Helper()
	conn, err := pgx.Connect(context.Background(), url)
	if err != nil {
		t.Fatal(err)
	}
	return conn
}

func addr(port int) string { return fmt.Sprint("127.0.0.1:", port) }

func databaseURL(addr, name string) string {
	return fmt.Sprintf("postgres://%s:%s@%s/%s?sslmode=disable", User, Password, addr, name)
}
