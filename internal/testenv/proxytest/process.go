package proxytest

import (
	"bytes"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/onceward/onceward/internal/testenv"
)

// Proxy is a running `onceward proxy`. It is killed when the test ends.
type Proxy struct {
	// Addr and AdminAddr are on loopback. URL and AdminURL are the same with http:// in front.
	Addr, AdminAddr string
	URL, AdminURL   string

	cmd    *exec.Cmd
	args   []string
	log    *Log
	exited chan struct{}
}

var listening = regexp.MustCompile(`listening.*address\W+([\d.:]+)\W+admin\W+([\d.:]+)`)

// Start runs the proxy with the given flags, on free ports, and waits until it
// listens. Its working folder is a new one, which holds the default store.
func Start(t testing.TB, args ...string) *Proxy {
	t.Helper()
	free := func() string { return "127.0.0.1:" + strconv.Itoa(testenv.FreePort(t)) }
	return start(t, t.TempDir(), free(), free(), args)
}

// Restart runs a proxy that has exited again, on the same ports, in the same
// folder and with the same flags, followed by more.
func (p *Proxy) Restart(t testing.TB, more ...string) *Proxy {
	t.Helper()
	<-p.exited
	return start(t, p.cmd.Dir, p.Addr, p.AdminAddr, slices.Concat(p.args, more))
}

func start(t testing.TB, dir, addr, admin string, args []string) *Proxy {
	t.Helper()
	p := &Proxy{args: args, log: &Log{}, exited: make(chan struct{})}
	p.cmd = exec.Command(Binary(t), append([]string{"proxy", "--listen", addr, "--admin-listen", admin}, args...)...)
	p.cmd.Dir, p.cmd.Stdout, p.cmd.Stderr = dir, p.log, p.log
	testenv.Tie(p.cmd)
	if err := p.cmd.Start(); err != nil {
		t.Fatal(err)
	}
	go func() {
		_ = p.cmd.Wait() // Wait reports the status
		close(p.exited)
		p.log.Close()
	}()
	t.Cleanup(p.Kill)
	match := p.log.Await(t, listening)
	p.Addr, p.AdminAddr, p.URL, p.AdminURL = match[1], match[2], "http://"+match[1], "http://"+match[2]
	return p
}

// Log is the process's output.
func (p *Proxy) Log() *Log { return p.log }

// Dir is the process's working folder.
func (p *Proxy) Dir() string { return p.cmd.Dir }

// Pid is the process's id.
func (p *Proxy) Pid() int { return p.cmd.Process.Pid }

// Signal sends a signal, unless the process has exited.
func (p *Proxy) Signal(sig os.Signal) { _ = p.cmd.Process.Signal(sig) }

// Wait waits for the process to exit, and returns its status.
func (p *Proxy) Wait() int {
	<-p.exited
	return p.cmd.ProcessState.ExitCode()
}

// Kill is kill -9.
func (p *Proxy) Kill() {
	p.Signal(os.Kill)
	p.Wait()
}

// Terminate sends SIGTERM, and returns the exit status.
func (p *Proxy) Terminate() int {
	p.Signal(syscall.SIGTERM)
	return p.Wait()
}

// Log collects output, and lets a test wait for some of it.
type Log struct {
	mu      sync.Mutex
	text    bytes.Buffer
	closed  bool
	changed chan struct{}
}

func (l *Log) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.wake()
	return l.text.Write(p)
}

// Close says that nothing more will be written.
func (l *Log) Close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.closed = true
	l.wake()
}

func (l *Log) wake() {
	if l.changed != nil {
		close(l.changed)
		l.changed = nil
	}
}

func (l *Log) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}

// Await returns the first match of a pattern and its groups, once there is one.
func (l *Log) Await(t testing.TB, pattern *regexp.Regexp) []string {
	t.Helper()
	patience := time.After(time.Minute)
	for {
		l.mu.Lock()
		if l.changed == nil {
			l.changed = make(chan struct{})
		}
		text, closed, changed := l.text.String(), l.closed, l.changed
		l.mu.Unlock()
		if match := pattern.FindStringSubmatch(text); match != nil {
			return match
		} else if closed {
			t.Fatalf("the output ended without %q:\n%s", pattern, text)
		}
		select {
		case <-changed:
		case <-patience:
			t.Fatalf("no %q in the output:\n%s", pattern, text)
		}
	}
}
