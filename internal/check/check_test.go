package check

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// shop is an idempotent API, but for the flaws that are switched on.
type shop struct {
	unprotected, racy, ignoresBody, unmarked, keepsCancellation, refusesChange bool

	answer func(id int64, key string) string

	ids    atomic.Int64
	locks  sync.Map
	stored sync.Map
}

type record struct {
	request, answer string
	status          int
}

const sample = `{"item":"tea","count":2}`

func (s *shop) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	key := r.Header.Get("Idempotency-Key")
	body, _ := io.ReadAll(r.Body)
	if s.refusesChange && string(body) != sample {
		http.Error(w, "invalid", http.StatusBadRequest)
		return
	}
	if !s.racy && !s.unprotected {
		if _, held := s.locks.LoadOrStore(key, true); held {
			http.Error(w, "busy", http.StatusConflict)
			return
		}
		defer s.locks.Delete(key)
	}
	value, seen := s.stored.Load(key)
	rec, _ := value.(record)
	switch {
	case !seen || s.unprotected:
		id := s.ids.Add(1)
		rec = record{string(body), fmt.Sprintf(`{"id":%d}`, id), http.StatusCreated}
		if s.answer != nil {
			rec.answer = s.answer(id, key)
		}
		time.Sleep(200 * time.Millisecond) // the work, which duplicates and hang-ups must overlap
		if s.keepsCancellation && r.Context().Err() != nil {
			rec.status = http.StatusInternalServerError
		}
		s.stored.Store(key, rec)
	case rec.request != string(body) && !s.ignoresBody:
		rec.status = http.StatusUnprocessableEntity
	case !s.unmarked:
		w.Header().Set("Idempotent-Replayed", "true")
	}
	w.WriteHeader(rec.status)
	_, _ = io.WriteString(w, rec.answer)
}

func serve(t *testing.T, h http.Handler) string {
	srv := httptest.NewServer(h)
	t.Cleanup(srv.Close)
	return srv.URL
}

func TestVerdicts(t *testing.T) {
	const P, F, U = Pass, Fail, CannotTell
	constant := func(int64, string) string { return "ok" }
	echo := func(_ int64, key string) string { return key }
	var wg sync.WaitGroup // not t.Parallel: these wait, and need no core each
	defer wg.Wait()
	for name, tc := range map[string]struct {
		shop *shop
		want [4]Verdict // sequential, concurrent, changed-body, hang-up; empty for any
		exit int
	}{
		"sound":                {&shop{}, [4]Verdict{P, P, P, P}, 0},
		"no replay marker":     {&shop{unmarked: true}, [4]Verdict{P, P, P, U}, 0},
		"no protection":        {&shop{unprotected: true}, [4]Verdict{F, F, F, F}, 1},
		"check then act":       {&shop{racy: true}, [4]Verdict{P, F, P}, 1},
		"ignores the body":     {&shop{ignoresBody: true}, [4]Verdict{P, P, F, P}, 1},
		"keeps a cancellation": {&shop{keepsCancellation: true}, [4]Verdict{P, P, P, F}, 1},
		"invalid change":       {&shop{refusesChange: true}, [4]Verdict{P, P, U, P}, 0},
		"constant answers":     {&shop{answer: constant}, [4]Verdict{U, U, P, U}, 2},
		"echoes the key":       {&shop{unprotected: true, answer: echo}, [4]Verdict{U, U, F, U}, 1},
	} {
		wg.Go(func() {
			var stdout, stderr bytes.Buffer
			report, err := Run(t.Context(), Options{URL: serve(t, tc.shop), Body: []byte(sample)}, &stdout, &stderr)
			if err != nil {
				t.Errorf("%s: %v", name, err)
				return
			}
			for i, f := range report.Probes {
				if f.Verdict != cmp.Or(tc.want[i], f.Verdict) || !strings.Contains(stdout.String(), f.Detail) {
					t.Errorf("%s: want %s to be %s, in:\n%s", name, f.Name, tc.want[i], &stdout)
				}
			}
			if report.ExitStatus() != tc.exit || tc.shop.ids.Load() > writesAtMost {
				t.Errorf("%s: exit status %d after %d writes, want %d", name, report.ExitStatus(), tc.shop.ids.Load(), tc.exit)
			}
		})
	}
}

func TestAnswersThatLookAlikeAreSaidToDiffer(t *testing.T) {
	first := answer{status: 201, body: []byte("98"), content: "98"}
	for body, want := range map[string]string{
		"99":  "201 with 2 bytes both times, but with other content",
		"100": "201 with 2 bytes and 201 with 3 bytes",
	} {
		if f, _ := differ(first, answer{status: 201, body: []byte(body), content: body}); !strings.HasSuffix(f.Detail, want) {
			t.Errorf("got %q, want it to end in %q", f.Detail, want)
		}
	}
}

type flagWriter struct{ written atomic.Bool }

func (w *flagWriter) Write(p []byte) (int, error) { w.written.Store(true); return len(p), nil }

func TestItWarnsFirstAndKeepsJSONClean(t *testing.T) {
	var warning flagWriter
	var stdout bytes.Buffer
	url := serve(t, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if !warning.written.Load() || r.Method != http.MethodPut || r.Host != "shop.test" || len(r.Header.Get("X-Request-Id")) != 36 {
			t.Errorf("warned: %v; got %s for %s with %v", warning.written.Load(), r.Method, r.Host, r.Header)
		}
	}))
	_, err := Run(t.Context(), Options{
		URL: strings.Replace(url, "//", "//user:secret@", 1), Method: http.MethodPut, JSON: true,
		KeyHeader: "x-request-id", Header: http.Header{"Host": {"shop.test"}, "X-Request-Id": {"fixed"}},
	}, &stdout, &warning)
	var report Report
	if err := cmp.Or(err, json.Unmarshal(stdout.Bytes(), &report)); err != nil {
		t.Fatal(err)
	}
	if report.Verdict != CannotTell || len(report.Probes) != 4 || strings.Contains(report.URL, "secret") {
		t.Errorf("got %s", &stdout)
	}
}

func TestWhatCannotBeTested(t *testing.T) {
	url := serve(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "who\x1b[2J?", http.StatusUnauthorized)
	}))
	for want, opts := range map[string]Options{
		"got 401 with 9 bytes": {URL: url},
		"http or https":        {URL: "localhost:8080"},
		"not a write":          {URL: url, Method: http.MethodGet},
		"not a header name":    {URL: url, KeyHeader: "a b"},
		"must differ":          {URL: url, Body: []byte(`{"a":1}`), ChangedBody: []byte(`{ "a": 1 }`)},
	} {
		if _, err := Run(t.Context(), opts, io.Discard, io.Discard); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestNoSecretIsPrinted(t *testing.T) {
	var ids atomic.Int64
	url := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if r.URL.Path == "/located" {
			w.Header().Set("Location", r.RequestURI)
		}
		fmt.Fprintf(w, "%d %s", ids.Add(1), body)
	}))
	for path, asJSON := range map[string]bool{"/orders": false, "/located": true} {
		var out bytes.Buffer
		report, err := Run(t.Context(), Options{
			URL:  strings.Replace(url, "//", "//hunter2:hunter2@", 1) + path + "?key=hunter2#hunter2",
			Body: []byte(`{"password":"hunter2","n":1}`), JSON: asJSON,
		}, &out, &out)
		if err != nil || report.Verdict != Fail || report.URL != url+path || strings.Contains(out.String(), "hunter2") {
			t.Errorf("got %v and:\n%s", err, &out)
		}
	}
}

func TestARedirectToOnePageProvesNothing(t *testing.T) {
	for location, want := range map[string]Verdict{"/signin": CannotTell, "/signin?state=ID": CannotTell, "/orders/ID": Fail} {
		var ids atomic.Int64
		url := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			http.Redirect(w, r, strings.Replace(location, "ID", fmt.Sprint(ids.Add(1)), 1), http.StatusFound)
		}))
		if report, err := Run(t.Context(), Options{URL: url, Body: []byte(sample)}, io.Discard, io.Discard); err != nil || report.Verdict != want {
			t.Errorf("%s: got %v and %v, want %s", location, report, err, want)
		}
	}
}

func TestChange(t *testing.T) {
	for body, want := range map[string]string{
		sample:                         `{"item":"tea","count":3}`,
		"{\r\n\"n\" : -19.5}":          "{\r\n\"n\" : -18.5}",
		`{"a":"","b":"\n","c":"+zed"}`: `{"a":"","b":"\n","c":"+yed"}`,
		"item=tea&count=10":            "item=tea&count=11",
		"item=tea":                     "item=uea",
		`{"a":true}`:                   "",
		"":                             "",
	} {
		if got := change([]byte(body)); string(got) != want {
			t.Errorf("change(%q) = %q, want %q", body, got, want)
		}
	}
}
