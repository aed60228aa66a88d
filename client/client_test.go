package client_test

import (
	"context"
	"errors"
	"io"
	"log"
	"math"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/onceward/onceward/client"
)

func TestWhichAnswersAreRetried(t *testing.T) {
	const unknown = `{"code":"outcome_unknown","retryable":false}`
	for name, tc := range map[string]struct {
		answer        http.HandlerFunc
		again, effect bool
	}{
		"success":            {reply(200, "", "X-Should-Retry", "true"), false, true},
		"500":                {reply(500, "oops"), true, true},
		"bare 503":           {reply(503, ""), true, true},
		"429":                {reply(429, ""), true, false},
		"401":                {reply(401, ""), false, false},
		"in progress":        {reply(409, `{"code":"in_progress"}`), true, true},
		"Stripe in progress": {reply(409, `{"error":{"code":"idempotency_key_in_use"}}`), true, true},
		"application's 409":  {reply(409, `{"code":17,"error":"taken"}`), false, true},
		"key reused":         {reply(422, `{"code":"key_reused","retryable":false}`), false, true},
		"unknown":            {reply(502, unknown), false, true},
		"unknown, rerun":     {reply(500, `{"code":"outcome_unknown","retryable":true}`, "X-Should-Retry", "true"), true, true},
		"replayed 500":       {reply(500, `{"retryable":true}`, "Idempotent-Replayed", "true"), false, true},
		"told not to":        {reply(503, "", "Stripe-Should-Retry", "False"), false, true},
		"told to":            {reply(400, "", "X-Should-Retry", "true"), true, true},
		"unreachable":        {reply(502, `{"code":"upstream_unreachable","retryable":true}`), true, false},
		"store down":         {reply(503, `{"code":"store_unavailable","retryable":true}`), true, true},
	} {
		t.Run(name, func(t *testing.T) {
			a := script(tc.answer)
			r := do(quick(t, client.Config{MaxAttempts: 3}), newPost(t.Context(), serve(t, a), "order"))
			attempts := 1
			if tc.again {
				attempts = 3
			}
			if r.err != nil || r.Attempts != attempts || r.MayHaveEffect != tc.effect {
				t.Errorf("got %+v, want %d attempts and MayHaveEffect %v", r, attempts, tc.effect)
			}
			a.wantOneWrite(t, attempts, r.Key, "order")
		})
	}
}

func TestBrokenExchangesAreRetriedWithTheSameBytes(t *testing.T) {
	for name, body := range map[string]io.Reader{
		"rewindable": strings.NewReader("order"),
		"read once":  io.MultiReader(strings.NewReader("order")),
	} {
		t.Run(name, func(t *testing.T) {
			cutShort := reply(201, "ma", "Content-Length", "4")
			a := script(drop, cutShort, reply(201, "made", "Idempotent-Replayed", "true"))
			req, _ := http.NewRequest(http.MethodPut, serve(t, a), body)
			r := do(quick(t, client.Config{}), req)
			r.want(t, 201, "made", 3)
			a.wantOneWrite(t, 3, r.Key, "order")
			if !r.Replayed || len(req.Header) != 0 {
				t.Errorf("Replayed is %v, and the caller's header is now %v", r.Replayed, req.Header)
			}
		})
	}
}

func TestKeys(t *testing.T) {
	a := script(created)
	c, url := quick(t, client.Config{}), serve(t, a)
	first, second := do(c, newPost(t.Context(), url, "")), do(c, newPost(t.Context(), url, ""))
	own := newPost(t.Context(), url, "")
	own.Header["idempotency-key"] = []string{"mine"}
	if got := do(c, own).Key; got != "mine" || first.Key == second.Key || len(second.Key) != 36 {
		t.Errorf("keys are %q, %q and %q", first.Key, second.Key, got)
	}
	read, _ := http.NewRequest(http.MethodGet, url, nil)
	if r := do(c, read); r.Info != (client.Info{}) {
		t.Errorf("a read has %+v", r.Info)
	}
	named := do(quick(t, client.Config{KeyHeader: "x-request-id"}), newPost(t.Context(), url, ""))
	seen := a.requests()
	if seen[2].key != "mine" || seen[3].key != "" || seen[4].key != "" || seen[4].header.Get("X-Request-ID") != named.Key {
		t.Errorf("the API saw %+v", seen)
	}
}

// http.Transport resends a keyed request when a reused connection dies.
func TestAttemptsAreCountedTruthfully(t *testing.T) {
	type wrapped struct{ *http.Transport }
	for name, tc := range map[string]struct {
		base http.RoundTripper
		body string
		want int
	}{
		"body":               {nil, "order", 1},
		"no body":            {nil, "", 1},
		"wrapped":            {wrapped{new(http.Transport)}, "order", 1},
		"wrapped, and empty": {wrapped{new(http.Transport)}, "", 2},
	} {
		t.Run(name, func(t *testing.T) {
			a := script(created, drop)
			c, url := quick(t, client.Config{Base: tc.base, MaxAttempts: 1}), serve(t, a)
			do(c, newPost(t.Context(), url, "warm the connection")).want(t, 201, "made", 1)
			r := do(c, newPost(t.Context(), url, tc.body))
			seen := a.requests()[1:]
			if r.err == nil || !r.MayHaveEffect || r.Attempts != tc.want || len(seen) != tc.want {
				t.Fatalf("got %+v and the API saw %d, want %d attempts", r, len(seen), tc.want)
			}
			if seen[0].key != r.Key || seen[0].header.Get("Content-Length") == "" {
				t.Errorf("the API saw %v", seen[0].header)
			}
		})
	}
}

func TestFailuresThatSentNothing(t *testing.T) {
	tlsServer := httptest.NewUnstartedServer(created)
	tlsServer.Config.ErrorLog = log.New(io.Discard, "", 0)
	tlsServer.StartTLS()
	defer tlsServer.Close()
	a := script(created)
	url := serve(t, a)
	refuse := &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) {
		return nil, errors.New("refused")
	}}
	tooLarge, _ := http.NewRequest(http.MethodPost, url, io.MultiReader(strings.NewReader("123456789")))
	spent := newPost(t.Context(), url, "order", "Idempotency-Key", "k")
	_, _ = io.ReadAll(spent.Body)
	for name, tc := range map[string]struct {
		base     http.RoundTripper
		req      *http.Request
		attempts int
		cause    string
	}{
		"no connection":   {refuse, newPost(t.Context(), url, ""), 3, "refused"},
		"bad certificate": {nil, newPost(t.Context(), tlsServer.URL, ""), 1, "certificate"},
		"bad header":      {nil, newPost(t.Context(), url, "", "Idempotency-Key", "a\nb"), 1, "invalid header"},
		"too large":       {nil, tooLarge, 0, client.ErrBodyTooLarge.Error()},
		"read before":     {nil, spent, 0, "read before"},
	} {
		r := do(quick(t, client.Config{Base: tc.base, MaxAttempts: 3, MaxBuffer: 8}), tc.req)
		if r.err == nil || !strings.Contains(r.err.Error(), tc.cause) || r.Attempts != tc.attempts || r.MayHaveEffect || r.Key == "" {
			t.Errorf("%s: got %+v", name, r)
		}
	}
	a.wantOneWrite(t, 0, "", "")
}

func TestALaterRefusalDoesNotHideAnEarlierAttempt(t *testing.T) {
	r := do(quick(t, client.Config{}), newPost(t.Context(), serve(t, script(drop, reply(401, ""))), "order"))
	if r.want(t, 401, "", 2); !r.MayHaveEffect {
		t.Error("MayHaveEffect is false")
	}
}

func TestLargeBodiesAreNotHeld(t *testing.T) {
	large := strings.Repeat("0123456789", 1000)
	a := script(drop, reply(201, large))
	r := do(quick(t, client.Config{MaxBuffer: 8}), newPost(t.Context(), serve(t, a), large, "Idempotency-Key", "k"))
	r.want(t, 201, large, 2)
	a.wantOneWrite(t, 2, "k", large)
}

func TestHeldBodiesOutgrowTheirFirstBuffer(t *testing.T) {
	body := strings.Repeat("0123456789", 300_000)
	// The first answer announces far more than it sends, or than could be allocated.
	a := script(reply(201, body, "Content-Length", "1000000000000000000"), reply(201, body, "Content-Length", "3000000"))
	r := do(quick(t, client.Config{MaxBuffer: math.MaxInt64}), withKey(newPost(t.Context(), serve(t, a), body), "k"))
	if r.err != nil || r.body != body || r.Attempts != 2 || a.requests()[1].body != body {
		t.Errorf("got %d bytes after %d attempts (%v), or the request changed", len(r.body), r.Attempts, r.err)
	}
}

func TestStreamsAreHandedOverAtOnce(t *testing.T) {
	url := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		reply(200, "data: 1", "Content-Type", "Text/Event-Stream; charset=utf-8")(w, r)
		w.(http.Flusher).Flush()
		hang(w, r)
	}))
	resp, err := quick(t, client.Config{}).Do(newPost(t.Context(), url, ""))
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	if first, err := io.ReadAll(io.LimitReader(resp.Body, 7)); string(first) != "data: 1" {
		t.Errorf("read %q, %v", first, err)
	}
}

func TestRedirectsKeepTheKey(t *testing.T) {
	a := script(reply(307, "", "Location", "/b"), drop, reply(308, "", "Location", "/c"), reply(303, "", "Location", "/d"), reply(200, "read"))
	r := do(quick(t, client.Config{}), newPost(t.Context(), serve(t, a), "order"))
	r.want(t, 200, "read", 4)
	for i, s := range a.requests()[:4] {
		if s.key != r.Key || s.body != "order" {
			t.Errorf("request %d is %+v, want key %q", i, s, r.Key)
		}
	}

	r = do(quick(t, client.Config{}), newPost(t.Context(), serve(t, script(reply(303, "", "Location", "/d"), drop)), "order"))
	if r.err == nil || r.Key == "" || !r.MayHaveEffect {
		t.Errorf("a failed read after the write gave %+v", r)
	}
}

func TestPauses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := script(
			reply(503, ""), reply(503, "", "Retry-After", "-3"), reply(429, "", "Retry-After", "7"),
			reply(503, "", "Retry-After", "Mon, 01 Jan 1990 00:00:09 GMT", "Date", "Mon, 01 Jan 1990 00:00:00 GMT"),
			hang, reply(429, "later", "Retry-After", "99999999999999999999"))
		do(client.New(client.Config{Base: a}), newPost(t.Context(), "http://api.test", "")).want(t, 429, "later", 6)
		seen := a.requests()
		for i, ms := range [][2]int64{{50, 150}, {100, 300}, {7000, 7000}, {9000, 9000}, {60800, 62400}} {
			if gap := seen[i+1].at.Sub(seen[i].at).Milliseconds(); gap < ms[0] || gap > ms[1] {
				t.Errorf("gap %d is %d ms, want within %v", i, gap, ms)
			}
		}
		if time.Since(seen[5].at) != 0 {
			t.Error("it waited for a retry that the budget did not allow")
		}
	})
}

func TestTimeLimits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		r := do(client.New(client.Config{Base: script(hang)}), newPost(t.Context(), "http://api.test", ""))
		if !errors.Is(r.err, context.DeadlineExceeded) || !os.IsTimeout(r.err) || r.Attempts != 2 || !r.MayHaveEffect || time.Since(start) != 2*time.Minute {
			t.Errorf("after %v, got %+v", time.Since(start), r)
		}

		for _, step := range []http.HandlerFunc{hang, reply(503, "", "Retry-After", "30")} {
			ctx, cancel := context.WithCancel(t.Context())
			time.AfterFunc(time.Second, cancel)
			start = time.Now()
			r = do(client.New(client.Config{Base: script(step)}), newPost(ctx, "http://api.test", ""))
			if !errors.Is(r.err, context.Canceled) || r.Attempts != 1 || time.Since(start) != time.Second {
				t.Errorf("after %v, got %+v", time.Since(start), r)
			}
		}
	})
}

func TestWatchTellsTheKeyFirstAndOutlivesClientTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := script(hang)
		c := client.New(client.Config{Base: a})
		c.Timeout = time.Second
		var told []client.Info
		do(c, newPost(client.Watch(t.Context(), func(info client.Info) {
			if info.Attempts != len(a.requests()) {
				t.Errorf("told %+v after %d requests", info, len(a.requests()))
			}
			told = append(told, info)
		}), "http://api.test", ""))
		if len(told) != 2 || told[0] != (client.Info{Key: a.requests()[0].key}) || !told[1].MayHaveEffect {
			t.Errorf("told %+v", told)
		}
	})
}

func TestAnEmptyKeyIsRefused(t *testing.T) {
	for _, key := range []string{"", " "} {
		a := script(created)
		r := do(quick(t, client.Config{Base: a}), newPost(t.Context(), "http://api.test", "order", "Idempotency-Key", key))
		if !errors.Is(r.err, client.ErrEmptyKey) || r.MayHaveEffect || len(a.requests()) > 0 {
			t.Errorf("key %q gives %+v after %d requests", key, r, len(a.requests()))
		}
	}
}

func TestAStalledBodyEndsWithTheContextOrTheBudget(t *testing.T) {
	const soon, never = 50 * time.Millisecond, time.Hour
	for name, tc := range map[string]struct {
		timeout, budget time.Duration
		rewinds         bool
	}{
		"held, context": {soon, never, false}, "held, budget": {never, soon, false},
		"streamed, context": {soon, never, true}, "streamed, budget": {never, soon, true},
	} {
		t.Run(name, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), tc.timeout)
			defer cancel()
			req := newPost(ctx, serve(t, script(created)), "order")
			stalled, w := io.Pipe()
			defer w.Close()
			req.Body, req.GetBody = io.NopCloser(stalled), nil // not even Close ends its Read
			if tc.rewinds {
				req.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(stalled), nil }
			}
			done := make(chan result, 1)
			go func() { done <- do(quick(t, client.Config{Budget: tc.budget}), req) }()
			select {
			case r := <-done:
				if !errors.Is(r.err, context.DeadlineExceeded) || r.MayHaveEffect && !tc.rewinds {
					t.Errorf("got %+v", r)
				}
			case <-time.After(10 * time.Second):
				t.Error("the call still waits for its body")
			}
		})
	}
}
