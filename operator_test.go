package onceward_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/testenv/flaky"
	"github.com/onceward/onceward/store"
	"github.com/onceward/onceward/store/memory"
)

// brokenOnce answers like a gateway that lost track, and then properly.
func brokenOnce() http.HandlerFunc {
	var runs atomic.Int64
	return func(w http.ResponseWriter, _ *http.Request) {
		if runs.Add(1) == 1 {
			w.WriteHeader(http.StatusBadGateway)
		}
		fmt.Fprint(w, "run ", runs.Load())
	}
}

func TestOperatorSettlesAnUnknownOutcome(t *testing.T) {
	bubble(t, func(t *testing.T) {
		g := newGuard(t, onceward.Config{})
		resolved, released := g.Middleware(brokenOnce()), g.Middleware(brokenOnce())
		post(t, resolved, "resolved").is(502, "run 1")
		post(t, released, "released").is(502, "run 1")

		r := only(t, g, onceward.Filter{Key: "resolved"})
		equal(t, "the description", fmt.Sprint(r.State, r.Kind, r.Operation, r.Credentials, r.Cause),
			fmt.Sprint(onceward.StateUnknown, onceward.KindRequest, "POST /orders/7", []string{"authorization"}, "the application answered 502"))
		for _, bad := range []onceward.Response{{}, {Status: 204, Body: []byte("x")}, {Status: 200, Header: http.Header{"A": {"b\r\nC: d"}}}} {
			wantErr(t, g.Resolve(r.ID, r.Revision, bad), onceward.ErrInvalidInput)
		}
		answer := onceward.Response{Status: 201, Header: http.Header{"location": {"/orders/7"}, "content-length": {"1"}}, Body: []byte(`{"id":7}`)}
		wantErr(t, g.Resolve(r.ID, r.Revision, answer), nil)
		wantErr(t, g.Release(r.ID, r.Revision, true), onceward.ErrStale)
		post(t, resolved, "resolved").is(201, `{"id":7}`).has("Location", "/orders/7").has("Content-Type", "application/json").has("Content-Length", "")
		post(t, resolved, "resolved", "Authorization", "Bearer two").is(422, "key_owned_by_other_caller")

		r = only(t, g, onceward.Filter{State: onceward.StateUnknown})
		wantErr(t, g.Release(r.ID, r.Revision, false), onceward.ErrMaybeRunning)
		time.Sleep(time.Until(r.FreeAt))
		stats, err := g.Stats()
		wantErr(t, err, nil)
		equal(t, "the age of the oldest unknown", stats.OldestUnknown, 85*time.Second)
		wantErr(t, g.Release(r.ID, r.Revision, false), nil)
		post(t, released, "released").is(200, "run 2")
	})
}

func TestListPagesAcrossQueues(t *testing.T) {
	bubble(t, func(t *testing.T) {
		s := newJobServer(t, onceward.Config{}, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Retry-After", "600")
			w.WriteHeader(http.StatusServiceUnavailable)
		}).working()
		for i := range 25 {
			if queue(t, s, fmt.Sprint(i)); i == 11 {
				time.Sleep(time.Minute)
				s.Drain()
			}
		}
		seen := map[string]int{}
		for cursor, pages := "", 0; cursor != "" || pages == 0; pages++ {
			records, next, err := s.List(onceward.Filter{State: onceward.StateQueued, Limit: 10}, cursor)
			if cursor = next; err != nil || len(records) > 10 || pages > 3 {
				t.Fatalf("page %d has %d records, %v", pages, len(records), err)
			}
			for _, r := range records {
				seen[fmt.Sprint("attempts ", r.Attempts)]++
			}
		}
		equal(t, "the jobs", fmt.Sprint(seen), "map[attempts 0:13 attempts 1:12]")
		for _, cursor := range []string{"9", "!", "0junk"} {
			_, _, err := s.List(onceward.Filter{}, cursor)
			wantErr(t, err, onceward.ErrInvalidInput)
		}
	})
}

func TestReconcilerIsAskedUntilItKnows(t *testing.T) {
	for finding, want := range map[onceward.Finding]string{onceward.Happened: "reconciled k", onceward.DidNotHappen: "run 2"} {
		t.Run(string(finding), func(t *testing.T) {
			bubble(t, func(t *testing.T) {
				var asked atomic.Int64
				s := newJobServer(t, onceward.Config{
					Policy: onceward.Policy{OnUnknown: onceward.Ask},
					Jobs:   &onceward.Jobs{Timeout: time.Minute},
					Reconciler: func(_ context.Context, r onceward.Record) (onceward.Verdict, error) {
						verdict := onceward.Verdict{Finding: finding, Response: onceward.Response{Status: 200, Body: []byte("reconciled " + r.Key)}}
						switch asked.Add(1) {
						case 1:
							panic("oops")
						case 2:
							return verdict, errors.New("the ledger is down")
						case 3:
							verdict.Finding = "perhaps"
						}
						return verdict, nil
					},
				}, brokenOnce()).working()
				job := queue(t, s, "k")
				time.Sleep(2500 * time.Millisecond)
				send(t, s, "GET", job+"/result").is(500, "outcome_unknown")
				time.Sleep(2 * time.Minute)
				send(t, s, "GET", job+"/result").is(200, want)
			})
		})
	}
}

func TestAGuardWithNoReconcilerDoesNotPutOffTheQuestion(t *testing.T) {
	bubble(t, func(t *testing.T) {
		shared := memory.New()
		link := flaky.New(shared)
		asker := newGuard(t, onceward.Config{
			Store: link, Policy: onceward.Policy{OnUnknown: onceward.Ask},
			Reconciler: func(context.Context, onceward.Record) (onceward.Verdict, error) { return onceward.Verdict{}, nil },
		})
		post(t, asker.Middleware(brokenOnce()), "k").is(502, "")
		link.Cut()
		read := func() store.Snapshot {
			s, err := shared.Get(t.Context(), store.NewID("", "k"))
			wantErr(t, err, nil)
			equal(t, "the queue", s.Queue, store.Unknowns)
			return s
		}
		synctest.Wait()
		before := read()
		newGuard(t, onceward.Config{Store: shared})
		time.Sleep(4 * time.Second)
		equal(t, "the time of the next question", read().DueAt, before.DueAt)
	})
}

func TestRerunTellsTheClientToRetry(t *testing.T) {
	bubble(t, func(t *testing.T) {
		var runs atomic.Int64
		h := newGuard(t, onceward.Config{Policy: onceward.Policy{OnUnknown: onceward.Rerun}}).Middleware(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
			if runs.Add(1) == 1 {
				panic("oops")
			}
		}))
		post(t, h, "k").is(502, "outcome_unknown").has("X-Should-Retry", "true")
		for range 3 {
			post(t, h, "k").is(409, "in_progress")
		}
		post(t, h, "k").is(200, "")
		equal(t, "the number of runs", runs.Load(), 2)
	})
}

func TestRecordsNameTheCallerAsTheApplicationKnowsIt(t *testing.T) {
	bubble(t, func(t *testing.T) {
		const tenant, identity = "do:acme/eu @1", "https://login.example|a b#c@%"
		g, h := resumable(t, onceward.Config{
			Scope:    func(*http.Request) string { return tenant },
			Identity: func(*http.Request) (string, error) { return identity, nil },
		}, &steps{})
		post(t, h, "k").is(200, "")
		_, err := onceward.Do(t.Context(), g, onceward.Op{Name: "a/b", Key: "k", Scope: tenant}, 0, func(ctx context.Context, _ int) (int, error) {
			return onceward.Step(ctx, "c/d", func(context.Context) (int, error) { return 0, nil })
		})
		wantErr(t, err, nil)
		records, _, err := g.List(onceward.Filter{Key: "k"}, "")
		wantErr(t, err, nil)
		equal(t, "the number of records", len(records), 6)
		for _, r := range records {
			equal(t, "the tenant of "+r.Operation, r.Tenant, tenant)
			equal(t, "whether "+r.Operation+" has the identity", r.Identity == identity, r.Operation != "a/b" && r.Operation != "c/d")
		}
	})
}
