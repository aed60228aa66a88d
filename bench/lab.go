package main

import (
	"encoding/json"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/onceward/onceward/bench/server"
	"github.com/onceward/onceward/internal/testenv/pgtest"
	"github.com/onceward/onceward/internal/testenv/redistest"
)

// lab sets up servers. Each trial has new processes and an empty store, and
// removes them, so no server is alive but the one being timed.
type lab struct {
	options
	shared   scope
	postgres *pgtest.Server
	binary   string
}

// trial measures one contender once.
func (l *lab) trial(rowName string, c contender) (s sample, err error) {
	err = within(func(sc *scope) {
		t := &trial{scope: sc, contender: c, options: l.options}
		if c.url == "" {
			t.launch = l.launcher(t)
			t.restart()
		} else {
			t.aim(c.url)
		}
		if l.profiles != "" && c.profiled {
			sc.must(os.MkdirAll(l.profiles, 0o755))
			t.profile = filepath.Join(l.profiles, strings.ReplaceAll(rowName, "/", "-")+".prof")
		}
		s = t.measure()
	})
	return s, err
}

// launcher prepares what a server depends on, and returns how to start it.
func (l *lab) launcher(t *trial) func() *process {
	self, err := os.Executable()
	t.must(err)
	serve := func(spec server.Spec) *process {
		text, err := json.Marshal(spec)
		t.must(err)
		return t.start(self, "serve", string(text))
	}
	spec := t.spec
	if spec.Store = l.emptyStore(t.scope, t.store); t.farStore {
		spec.Store = delayed(t.scope, spec.Store)
	}
	if t.jwt {
		spec.Issuer, t.token = startIssuer(t.scope)
	}
	if t.proxy {
		spec.Upstream = "http://" + serve(server.Spec{Guard: server.Bare}).address
	}
	if !t.proxy || spec.Guard != server.Onceward {
		return func() *process { return serve(spec) }
	}
	args := []string{"proxy", "--listen", "127.0.0.1:0", "--upstream", spec.Upstream, "--store", spec.Store}
	if l.profiles != "" {
		return func() *process { return t.start(self, append([]string{"onceward"}, args...)...) }
	}
	return func() *process { return t.start(l.onceward(), args...) }
}

func (l *lab) onceward() string {
	if l.binary == "" {
		path := filepath.Join(l.shared.TempDir(), "onceward")
		build := exec.Command("go", "build", "-o", path, "github.com/onceward/onceward/cmd/onceward")
		if out, err := build.CombinedOutput(); err != nil {
			l.shared.Fatalf("building the proxy, which works only from the bench folder: %v: %s", err, out)
		}
		l.binary = path
	}
	return l.binary
}

// emptyStore returns a store's URL. PostgreSQL syncs each commit, and Redis has
// its append-only file, for Onceward and its peers alike.
func (l *lab) emptyStore(s *scope, kind storeKind) string {
	switch kind {
	case embedded:
		return "file:" + filepath.Join(s.TempDir(), "data")
	case redis:
		return redistest.Start(s, redistest.Options{}).URL()
	case postgres:
		if l.postgres == nil {
			l.postgres = pgtest.New(&l.shared)
		}
		database := l.postgres.Database(s)
		u, err := url.Parse(database)
		s.must(err)
		// This leaves no vacuum or checkpoint for the next trial to pay for.
		s.Cleanup(func() { pgtest.Exec(s, l.postgres.URL(), "DROP DATABASE "+u.Path[1:]+" WITH (FORCE)") })
		return database
	}
	return "memory:"
}
