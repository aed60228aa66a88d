package pgtest

import (
	"context"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/onceward/onceward/internal/testenv"
)

const (
	patience     = time.Minute
	pollInterval = 20 * time.Millisecond
)

func program(t testing.TB, name string) string {
	t.Helper()
	return testenv.Program(t, name, "/usr/lib/postgresql/*/bin", "/usr/pgsql-*/bin", "/opt/homebrew/opt/postgresql*/bin")
}

// process is a child that ends when its standard input closes, which also
// happens when the test process dies, however it dies.
type process struct {
	leash  io.Closer
	exited chan struct{}
}

func start(t testing.TB, cmd *exec.Cmd) *process {
	t.Helper()
	leash, err := cmd.StdinPipe()
	check(t, err)
	check(t, cmd.Start())
	p := &process{leash: leash, exited: make(chan struct{})}
	go p.wait(cmd)
	return p
}

func (p *process) wait(cmd *exec.Cmd) {
	_ = cmd.Wait() // A server that is told to stop at once exits with any status.
	close(p.exited)
}

func (p *process) stop() {
	if p != nil {
		_ = p.leash.Close()
		<-p.exited
	}
}

// home is the working folder of a server. It is not a t.TempDir, which the
// server's user could not enter.
type home struct {
	dir     string
	account account
	janitor *process
}

func newHome(t testing.TB) *home {
	t.Helper()
	dir, err := os.MkdirTemp("", "pgtest")
	check(t, err)
	h := &home{dir: dir, account: serverAccount(t)}
	check(t, h.account.own(dir))
	// The second try is for a server that was still writing during the first.
	h.janitor = start(t, h.command("sh", "-c", `read _; rm -rf "$0" || { sleep 2; rm -rf "$0"; }`, dir))
	return h
}

func (h *home) remove() { h.janitor.stop() }

func (h *home) command(args ...string) *exec.Cmd {
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Dir = h.dir
	cmd.SysProcAttr = h.account.attributes()
	return cmd
}

func (h *home) run(t testing.TB, args ...string) {
	t.Helper()
	if out, err := h.command(args...).CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", args[0], err, out)
	}
}

func (h *home) write(t testing.TB, name, content string) (path string) {
	t.Helper()
	path = filepath.Join(h.dir, name)
	check(t, os.WriteFile(path, []byte(content), 0o644))
	return path
}

func (h *home) log() string {
	log, _ := os.ReadFile(filepath.Join(h.dir, "log"))
	return string(log)
}

// serve runs a server, which the given signal stops, on a port or, given 0, on a
// free one. It tries again if the server exits, as the port may have been taken.
func (h *home) serve(t testing.TB, wanted int, signal string, command func(port int) []string) (*process, int) {
	t.Helper()
	const leashed = `exec 3<&0 >>log 2>&1; (read _ <&3; kill -s "$0" $$) & exec "$@"`
	for attempt := range 10 {
		time.Sleep(time.Duration(attempt) * 5 * pollInterval)
		port := wanted
		if port == 0 {
			port = testenv.FreePort(t)
		}
		p := start(t, h.command(append([]string{"sh", "-c", leashed, signal}, command(port)...)...))
		if p.answers(port) {
			return p, port
		}
	}
	t.Fatalf("the server did not start:\n%s", h.log())
	return nil, 0
}

// answers waits for the process to take a connection, or to end.
func (p *process) answers(port int) bool {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	for {
		select {
		case <-p.exited:
			return false
		case <-ctx.Done():
			p.stop()
			return false
		case <-time.After(pollInterval):
		}
		if conn, err := pgconn.Connect(ctx, databaseURL(addr(port), "postgres")); err == nil {
			_ = conn.Close(ctx)
			return true
		}
	}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
