package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/examples/internal/exampletest"
)

// The test binary is also the service, so that it can be killed at an exact point.
func TestMain(m *testing.M) {
	if dir := os.Getenv("CHECK_DIR"); dir != "" {
		log.Fatal(service(dir, os.Getenv("CHECK_FAULT")))
	}
	os.Exit(m.Run())
}

func service(dir, fault string) error {
	reach := func(point string) {
		if self, err := os.FindProcess(os.Getpid()); err == nil && fault == "killed "+point {
			_ = self.Kill()
			time.Sleep(time.Minute)
		}
	}
	calls, err := os.OpenFile(filepath.Join(dir, "calls"), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	hooks := onceward.Hooks{Finish: func(_ context.Context, e onceward.Event) { reach("after " + e.Route) }}
	cfg := onceward.Config{Lease: 500 * time.Millisecond, Hooks: []onceward.Hooks{hooks}}
	return run("127.0.0.1:0", filepath.Join(dir, "data"), cfg, func(_ context.Context, kind, _ string) (bool, error) {
		fmt.Fprintln(calls, kind)
		reach("in " + kind)
		if fault == "error in "+kind {
			return false, errors.New("the provider failed")
		}
		return kind != "liveness", nil
	})
}

func TestRetryResumes(t *testing.T) {
	const (
		cut, again = "0 ", `503 .*"interrupted"`
		finished   = `200 {"document":true,"liveness":false,"sanctions":true}`
		eachOnce   = "document liveness sanctions"
	)
	for _, c := range []struct{ faults, first, last, calls string }{
		{"killed after document", cut, finished, eachOnce},
		{"killed after liveness", cut, finished, eachOnce},
		{"killed after document,killed after liveness,killed after sanctions", cut, finished, eachOnce},
		{"killed in liveness", cut, `500 .*"outcome_unknown"`, "document liveness"},
		{"killed in sanctions", cut, finished, eachOnce + " sanctions"},
		{"error in liveness", again, "424", "document liveness"},
		{"error in sanctions", again, finished, eachOnce + " sanctions"},
	} {
		t.Run(c.faults, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			try := func(fault string, wants ...string) {
				p := exampletest.Start(t, []string{"CHECK_DIR=" + dir, "CHECK_FAULT=" + fault}, os.Args[0])
				defer p.Stop(os.Interrupt)
				for _, want := range wants {
					exampletest.Post("http://"+p.Addr+"/checks", "applicant-42", "name=Ada").Expect(t, want)
				}
			}
			for fault := range strings.SplitSeq(c.faults, ",") {
				try(fault, c.first)
			}
			try("", c.last, c.last)
			calls, _ := os.ReadFile(filepath.Join(dir, "calls"))
			if got := strings.Join(strings.Fields(string(calls)), " "); got != c.calls {
				t.Errorf("the provider ran %q, want %q", got, c.calls)
			}
		})
	}
}
