package main

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/bench/app"
	memorystore "github.com/onceward/onceward/store/memory"
)

func TestOnlyARightServerScores(t *testing.T) {
	guarded := func(a *app.App) http.Handler {
		g, err := onceward.New(onceward.Config{Store: memorystore.New()})
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = g.Shutdown(t.Context()) })
		return g.Middleware(a)
	}
	// posts has the application count, and answer takes its place for orders.
	posts := func(answer func(a *app.App, w http.ResponseWriter, key string, read int)) func(*app.App) http.Handler {
		return func(a *app.App) http.Handler {
			mux := http.NewServeMux()
			mux.Handle("GET /", a)
			mux.HandleFunc("POST /", func(w http.ResponseWriter, r *http.Request) {
				body, _ := io.ReadAll(r.Body)
				answer(a, w, r.Header.Get(app.KeyHeader), len(body))
			})
			return mux
		}
	}
	fixedAnswer := func(key string, read int) []byte {
		return app.AppendAnswer(nil, time.Unix(1, 0), key, read, app.AnswerSize)
	}
	for _, c := range []struct {
		name    string
		mode    mode
		handler func(*app.App) http.Handler
		want    string
	}{
		{"right, first", first, guarded, ""},
		{"right, replay", hot, guarded, ""},
		{"right, rewritten", rewritten, guarded, ""},
		{"no guard", hot, func(a *app.App) http.Handler { return a }, "differs from its first answer"},
		{"fast error", first, posts(func(_ *app.App, w http.ResponseWriter, _ string, _ int) {
			w.WriteHeader(http.StatusServiceUnavailable)
		}), "wrong answer"},
		{"another key's answer", first, posts(func(a *app.App, w http.ResponseWriter, _ string, read int) {
			app.Write(w, a.Execute(newKey(), read, app.AnswerSize))
		}), "wrong answer"},
		{"changed byte", first, posts(func(a *app.App, w http.ResponseWriter, key string, read int) {
			app.Write(w, bytes.Replace(a.Execute(key, read, app.AnswerSize), []byte("Thank"), []byte("thank"), 1))
		}), "wrong answer"},
		{"never runs", first, posts(func(_ *app.App, w http.ResponseWriter, key string, read int) {
			app.Write(w, fixedAnswer(key, read))
		}), "made 0 executions"},
		{"runs twice", first, posts(func(a *app.App, w http.ResponseWriter, key string, read int) {
			a.Execute(key, read, app.AnswerSize)
			app.Write(w, a.Execute(key, read, app.AnswerSize))
		}), "should have made"},
		{"runs again behind a replay", hot, posts(func(a *app.App, w http.ResponseWriter, key string, read int) {
			a.Execute(key, read, app.AnswerSize)
			app.Write(w, fixedAnswer(key, read))
		}), "should have made 0"},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := httptest.NewServer(c.handler(new(app.App)))
			defer s.Close()
			l := lab{options: options{duration: 10 * time.Millisecond}}
			got, err := l.trial(c.name, contender{url: s.URL, load: load{mode: c.mode, conns: 4}})
			if c.want == "" && (err != nil || got.rate <= 0) {
				t.Fatalf("got %+v, %v; want a rate", got, err)
			} else if c.want != "" && (err == nil || !strings.Contains(err.Error(), c.want)) {
				t.Fatalf("got %v; want an error with %q", err, c.want)
			}
		})
	}
}

func TestVerdictIsAgainstTheBestPeer(t *testing.T) {
	faster := versus("", load{}, ours(redis), baseline(redis), fiber(redis)).must(2, 0)
	sooner := faster.by(p50).must(1.15, 0)
	for _, c := range []struct {
		result
		want string
	}{
		{faster.with([]sample{{rate: 20}}, []sample{{rate: 5}}, []sample{{rate: 10}}), "met"},
		{faster.with([]sample{{rate: 20}}, []sample{{rate: 5}}, []sample{{rate: 11}}), "missed"},
		{faster.with([]sample{{rate: 20, p99: 2}}, []sample{{rate: 10, p99: 1}}, []sample{{rate: 5, p99: 3}}), "missed p99"},
		{sooner.with([]sample{{p50: 1.1}}, []sample{{p50: 1}}, []sample{{p50: 2}}), "met"},
		{sooner.with([]sample{{p50: 1.2}}, []sample{{p50: 2}}, []sample{{p50: 1}}), "missed"},
		// The machine slowed down between the two turns of the second round.
		{faster.with([]sample{{rate: 30}, {rate: 21}, {rate: 21}}, []sample{{rate: 14}, {rate: 14}, {rate: 10}}), "met"},
		{faster.with(), "FAILED"},
	} {
		if got := c.verdict(); got != c.want {
			t.Errorf("%+v: got %q, want %q", c.medians, got, c.want)
		}
	}
}
