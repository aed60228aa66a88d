package pgtest

import (
	"fmt"
	"testing"

	"github.com/onceward/onceward/internal/testenv"
)

const bouncerConfig = `[databases]
* = host=127.0.0.1 port=%d
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = %d
unix_socket_dir =
auth_type = scram-sha-256
auth_file = users
pool_mode = transaction
max_client_conn = 500
; Move clients between server connections as often as possible.
server_round_robin = 1
`

// PgBouncer starts a pooler in transaction mode before all of the server's
// databases, until the test ends. It returns an address for [Via].
func (s *Server) PgBouncer(t testing.TB) string {
	t.Helper()
	pgbouncer := testenv.Program(t, "pgbouncer", "/usr/sbin")
	h := newHome(t)
	t.Cleanup(h.remove)
	h.write(t, "users", fmt.Sprintf("%q %q\n", User, Password))
	p, port := h.serve(t, 0, "TERM", func(port int) []string {
		return []string{pgbouncer, h.write(t, "pgbouncer.ini", fmt.Sprintf(bouncerConfig, s.port, port))}
	})
	t.Cleanup(p.stop)
	return addr(port)
}
