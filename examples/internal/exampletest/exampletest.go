// Package exampletest runs and calls the examples in their tests.
package exampletest

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/onceward/onceward/internal/testenv"
	"github.com/onceward/onceward/internal/testenv/proxytest"
)

// Process is a running example. It is killed when the test ends.
type Process struct {
	Addr string

	cmd    *exec.Cmd
	exited chan struct{}
}

var listening = regexp.MustCompile(`listening on (\S+)\n`)

// Start runs a program with further variables, and waits until it listens.
func Start(t testing.TB, env []string, program string, args ...string) *Process {
	t.Helper()
	p, log := &Process{cmd: exec.Command(program, args...), exited: make(chan struct{})}, &proxytest.Log{}
	p.cmd.Env, p.cmd.Stdout, p.cmd.Stderr = append(os.Environ(), env...), log, log
	testenv.Tie(p.cmd)
	if err := p.cmd.Start(); err != nil {
		t.Fatal(err)
	}
	go func() {
		_ = p.cmd.Wait() // Stop reports the status
		log.Close()
		close(p.exited)
	}()
	t.Cleanup(func() { p.Stop(os.Kill) })
	p.Addr = log.Await(t, listening)[1]
	return p
}

// Stop sends a signal, and returns the exit status.
func (p *Process) Stop(sig os.Signal) int {
	_ = p.cmd.Process.Signal(sig) // it may have exited
	<-p.exited
	return p.cmd.ProcessState.ExitCode()
}

// Answer is a response. Its Status is 0 if the connection failed, and Body then says how.
type Answer struct {
	Status int
	Header http.Header
	Body   string
}

func (a Answer) String() string { return fmt.Sprintf("%d %s", a.Status, a.Body) }

// Expect fails the test unless "STATUS BODY" starts with a match of the pattern.
func (a Answer) Expect(t testing.TB, pattern string) Answer {
	t.Helper()
	if !regexp.MustCompile("(?s)^" + pattern).MatchString(a.String()) {
		t.Errorf("got %s, want %s", a, pattern)
	}
	return a
}

// once makes no retries of its own, and leaves bodies as they were sent.
var once = http.Client{Transport: &http.Transport{DisableKeepAlives: true, DisableCompression: true}, Timeout: time.Minute}

// Post sends a form once. Each header is written "Name: value".
func Post(url, key, form string, headers ...string) Answer {
	req, err := http.NewRequest(http.MethodPost, url, strings.NewReader(form))
	if err != nil {
		return Answer{Body: err.Error()}
	}
	req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	if key != "" {
		req.Header.Set("Idempotency-Key", key)
	}
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		req.Header.Set(name, value)
	}
	res, err := once.Do(req)
	if err != nil {
		return Answer{Body: err.Error()}
	}
	defer res.Body.Close()
	body, err := io.ReadAll(res.Body)
	if err != nil {
		return Answer{Body: err.Error()}
	}
	return Answer{res.StatusCode, res.Header, string(body)}
}
