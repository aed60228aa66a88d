package client_test

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/onceward/onceward/client"
)

type tenantKey struct{}

func tenant(r *http.Request) string {
	name, _ := r.Context().Value(tenantKey{}).(string)
	return name
}

// slowly takes a second, and then says who asked.
func slowly(w http.ResponseWriter, r *http.Request) {
	select {
	case <-time.After(time.Second):
		reply(201, r.Header.Get("Authorization")+tenant(r))(w, r)
	case <-r.Context().Done():
	}
}

// together starts the requests in order, on synctest's clock, and waits for all.
func together(c *http.Client, reqs ...*http.Request) []result {
	results := make([]result, len(reqs))
	var wg sync.WaitGroup
	for i, req := range reqs {
		wg.Go(func() { results[i] = do(c, req) })
		synctest.Wait()
	}
	wg.Wait()
	return results
}

func TestOnlyIdenticalCallsMerge(t *testing.T) {
	for name, tc := range map[string]struct {
		change func(*http.Request) *http.Request
		merged bool
	}{
		"same":        {func(r *http.Request) *http.Request { return r }, true},
		"other trace": {func(r *http.Request) *http.Request { r.Header.Set("Traceparent", "x"); return r }, true},
		"other token": {func(r *http.Request) *http.Request { r.Header.Set("Authorization", "b"); return r }, false},
		"no token":    {func(r *http.Request) *http.Request { r.Header.Del("Authorization"); return r }, false},
		"cookie":      {func(r *http.Request) *http.Request { r.Header.Set("Cookie", "s=1"); return r }, false},
		"other query": {func(r *http.Request) *http.Request { r.URL.RawQuery = "token=1"; return r }, false},
		"other host":  {func(r *http.Request) *http.Request { r.Host = "other.test"; return r }, false},
		"other body": {func(r *http.Request) *http.Request {
			other := newPost(r.Context(), r.URL.String(), "ORDER")
			other.Header = r.Header
			return other
		}, false},
		"other tenant": {func(r *http.Request) *http.Request {
			return r.WithContext(context.WithValue(r.Context(), tenantKey{}, "b"))
		}, false},
	} {
		for _, key := range []string{"k", ""} {
			t.Run(name+"/key="+key, func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					a := script(slowly)
					c := client.New(client.Config{Base: a, Caller: tenant, MergeIdentical: key == ""})
					order := func() *http.Request {
						return withKey(newPost(t.Context(), "http://api.test", "order", "Authorization", "a"), key)
					}
					second := tc.change(order())
					rs := together(c, order(), second)
					rs[0].want(t, 201, "a", 1)
					rs[1].want(t, 201, second.Header.Get("Authorization")+tenant(second), 1)
					if rs[1].Merged != tc.merged || (len(a.requests()) == 1) != tc.merged || (rs[0].Key == rs[1].Key) != (tc.merged || key != "") {
						t.Errorf("got %+v from %d requests", rs, len(a.requests()))
					}
					if later := do(c, order()); later.Merged {
						t.Error("a later call merged with one that had ended")
					}
				})
			})
		}
	}
}

func TestMergingIsOffWhereItCouldBeWrong(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for key, cfg := range map[string]client.Config{"": {Caller: tenant}, "unseen credentials": {}} {
			a := script(slowly)
			cfg.Base = a
			order := func() *http.Request { return withKey(newPost(t.Context(), "http://api.test", "order"), key) }
			if together(client.New(cfg), order(), order()); len(a.requests()) != 2 {
				t.Errorf("calls with key %q were merged", key)
			}
		}
		r := do(client.New(client.Config{Base: script(created), MergeIdentical: true}), newPost(t.Context(), "http://api.test", ""))
		if r.err == nil || !strings.Contains(r.err.Error(), "Config.Caller") {
			t.Errorf("got %+v", r)
		}
	})
}

func TestCancellingOneCallLeavesTheOthers(t *testing.T) {
	for quitter, attempts := range []int{2, 1} { // the sender, then one who waits
		synctest.Test(t, func(t *testing.T) {
			a := script(slowly)
			reqs := make([]*http.Request, 4)
			for i := range reqs {
				reqs[i] = newPost(t.Context(), "http://api.test", "order", "Authorization", "a")
			}
			ctx, cancel := context.WithTimeout(t.Context(), time.Second/2)
			defer cancel()
			reqs[quitter] = reqs[quitter].WithContext(ctx)
			rs := together(client.New(client.Config{Base: a, Caller: tenant, MergeIdentical: true}), reqs...)
			for i, r := range rs {
				if i != quitter {
					r.want(t, 201, "a", attempts)
				} else if !errors.Is(r.err, context.DeadlineExceeded) || !r.MayHaveEffect || r.Attempts != 1 {
					t.Errorf("the cancelled call got %+v", r)
				}
				a.wantOneWrite(t, attempts, r.Key, "order")
			}
		})
	}
}

func TestADoubleSubmitIsOneRequestByDefault(t *testing.T) {
	const calls = 20
	var joined, done sync.WaitGroup
	joined.Add(calls)
	a := script(func(w http.ResponseWriter, r *http.Request) { joined.Wait(); created(w, r) })
	c, url := quick(t, client.Config{}), serve(t, a)
	for range calls {
		ctx := client.Watch(t.Context(), func(info client.Info) {
			if info.Attempts == 0 {
				joined.Done()
			}
		})
		done.Go(func() {
			if r := do(c, newPost(ctx, url, "order", "Idempotency-Key", "k")); r.body != "made" {
				t.Errorf("got %+v", r)
			}
		})
	}
	done.Wait()
	a.wantOneWrite(t, 1, "k", "order")
}

func TestGivingUpWhileAnotherCarriesOnMayHaveAnEffect(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		refuse := func(w http.ResponseWriter, _ *http.Request) {
			time.Sleep(time.Second)
			w.WriteHeader(http.StatusTooManyRequests)
		}
		c := client.New(client.Config{Base: script(refuse, slowly), Caller: tenant, MergeIdentical: true, MaxAttempts: 1})
		rs := together(c, newPost(t.Context(), "http://api.test", "order"), newPost(t.Context(), "http://api.test", "order"))
		if rs[0].status != 429 || !rs[0].MayHaveEffect || rs[1].status != 201 || rs[0].Key != rs[1].Key {
			t.Errorf("got %+v", rs)
		}
	})
}
