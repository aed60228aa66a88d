package engine

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/onceward/onceward/internal/testenv/flaky"
	"github.com/onceward/onceward/store"
)

func TestRoundTrips(t *testing.T) {
	pair(t, func(t *testing.T, a, b *replica) {
		wantErr(t, a.claims(newOp("k")).Keep(result("first")), nil)
		for range 100 {
			b.replays(newOp("k"), "first")
		}
		if first, replays := a.link.Swaps.Load()+a.link.Gets.Load(), b.link.Swaps.Load()+b.link.Gets.Load(); first != 2 || replays != 2 {
			t.Errorf("the first request made %d calls and the replays %d, want 2 of each", first, replays)
		}
	})
}

func TestARunOfReplaysIsReadRatherThanClaimed(t *testing.T) {
	pair(t, func(t *testing.T, a, b *replica) {
		for i := range 100 {
			wantErr(t, a.claims(newOp(fmt.Sprint(i))).Keep(result("first")), nil)
			b.finds(newOp(fmt.Sprint(i)), Done)
		}
		wantCalls := func(gets, swaps int64) {
			t.Helper()
			if g, s := b.link.Gets.Swap(0), b.link.Swaps.Swap(0); g != gets || s != swaps {
				t.Errorf("%d reads and %d writes, want %d and %d", g, s, gets, swaps)
			}
		}
		wantCalls(84, 16)
		wantErr(t, b.claims(newOp("new")).Keep(result("first")), nil)
		wantCalls(1, 2)
		wantErr(t, b.claims(newOp("newer")).Keep(result("first")), nil)
		wantCalls(0, 2)
	})
}

func TestARetriedJobDoesNotSendALargeBodyToTheStore(t *testing.T) {
	pair(t, func(t *testing.T, a, _ *replica) {
		job := func(op *Op) {
			op.Kind, op.Request.Body = Job, make([]byte, 17<<10)
			op.Input = func() Payload { return Payload{Body: op.Request.Body} }
		}
		a.finds(newOp("k", job), Queued)
		if a.finds(newOp("k", job), Queued); a.link.Swaps.Load() != 1 {
			t.Errorf("a job and its retry made %d writes", a.link.Swaps.Load())
		}
	})
}

func TestEveryPathChecksCallerAndRequest(t *testing.T) {
	pair(t, func(t *testing.T, a, b *replica) {
		check := func(r *replica) {
			t.Helper()
			r.refuses(newOp("k", func(op *Op) { op.Request.Body = []byte("another") }), ErrKeyReused)
			for _, caller := range []Caller{nil, {NewCredential(newOp("k").ID, "authorization", "Bearer two")}} {
				_, err := r.Begin(t.Context(), newOp("k", func(op *Op) { op.Caller = caller }))
				if other, ok := errors.AsType[*CallerError](err); !ok || other.Credential != "authorization" {
					t.Fatalf("another caller got %v", err)
				}
			}
		}
		run := a.claims(newOp("k"))
		check(a) // beside the flight
		check(b) // through the store
		wantErr(t, run.Keep(result("first")), nil)
		check(b)
		b.replays(newOp("k"), "first")
		check(b) // past the cache
	})
}

func TestWaitersShareThePolls(t *testing.T) {
	pair(t, func(t *testing.T, a, b *replica) {
		run := a.claims(newOp("k"))
		var waiters sync.WaitGroup
		for range 1000 {
			waiters.Go(func() { b.replays(newOp("k"), "first") })
		}
		time.Sleep(3 * time.Second)
		wantErr(t, run.Keep(result("first")), nil)
		finished := time.Now()
		waiters.Wait()
		if calls, late := b.link.Gets.Load()+b.link.Swaps.Load(), time.Since(finished); calls > 60 || late > 100*time.Millisecond {
			t.Errorf("1,000 waiters made %d calls and were answered %s late", calls, late)
		}
		if n := b.Load().Waiters; n != 0 {
			t.Errorf("%d waiters are still counted", n)
		}
	})
}

func TestWaitingEnds(t *testing.T) {
	pair(t, func(t *testing.T, a, b *replica) {
		a.claims(newOp("k"))
		for _, r := range []*replica{a, b} {
			start := time.Now()
			var second sync.WaitGroup
			second.Go(func() {
				time.Sleep(time.Second)
				r.refuses(newOp("k"), ErrWaiters)
			})
			if r.finds(newOp("k"), Running); time.Since(start) != 25*time.Second {
				t.Errorf("the wait took %s", time.Since(start))
			}
			second.Wait()
		}
	}, func(c *Config) { c.MaxWaiters = 1 })
}

func TestLeaseOutlivesASlowHandler(t *testing.T) {
	pair(t, func(t *testing.T, a, b *replica) {
		run := a.claims(newOp("k"))
		time.Sleep(3 * lease)
		b.finds(newOp("k", impatient), Running)
		wantErr(t, run.Keep(result("slow")), nil)
		b.replays(newOp("k"), "slow")
	})
}

func TestHandlerPastItsTimeoutIsUnknownUntilItEnds(t *testing.T) {
	pair(t, func(t *testing.T, a, b *replica) {
		run := a.claims(newOp("k"))
		time.Sleep(usual.Timeout + 2*lease)
		a.finds(newOp("k"), Unknown)
		b.finds(newOp("k"), Unknown)
		wantErr(t, run.Keep(result("late")), nil)
		b.replays(newOp("k"), "late")
	})
}

func TestSilentOwnerLapsesAndComesBack(t *testing.T) {
	pair(t, func(t *testing.T, a, b *replica) {
		run := a.claims(newOp("k"))
		a.link.Cut()
		b.finds(newOp("k"), Unknown)
		a.link.Mend()
		time.Sleep(time.Second)
		b.finds(newOp("k", impatient), Running)
		wantErr(t, run.Keep(result("first")), nil)
		b.replays(newOp("k"), "first")
	})
}

func TestOutageLongerThanTheLeaseMakesNoUnknown(t *testing.T) {
	pair(t, func(t *testing.T, a, b *replica) {
		run := a.claims(newOp("k"))
		a.link.Cut()
		b.link.Cut()
		wantErr(t, run.Keep(result("first")), ErrStore)
		a.refuses(newOp("k"), ErrStore)
		b.refuses(newOp("other"), ErrStore)
		time.Sleep(10 * lease)
		b.link.Mend()
		time.AfterFunc(time.Second, a.link.Mend)
		b.replays(newOp("k"), "first")
	})
}

func TestLostReplies(t *testing.T) {
	pair(t, func(t *testing.T, a, b *replica) {
		a.link.Break(flaky.Writing("running", flaky.LoseReply))
		a.refuses(newOp("k"), ErrStore)
		run := b.claims(newOp("k")) // it waits for the claim in doubt to be taken back

		b.link.Break(flaky.Writing("running", flaky.LoseReply))
		time.Sleep(lease) // renewals arrive, and their revisions are not learnt
		b.link.Break(flaky.Writing("done", flaky.LoseReply))
		wantErr(t, run.Keep(result("first")), ErrStore)
		b.link.Mend()
		b.replays(newOp("k"), "first")
		time.Sleep(time.Second)
		if n := b.Load().Unsaved; n != 0 {
			t.Errorf("%d results are still held", n)
		}
	})
}

func TestClaimThatArrivesLateIsTakenBack(t *testing.T) {
	pair(t, func(t *testing.T, a, b *replica) {
		late := a.claimsLate(newOp("k"))
		late.Wait()
		b.finds(newOp("k", impatient), Running)
		b.claims(newOp("k"))
	})
}

func TestShutdownWaitsForAClaimThatArrivesLate(t *testing.T) {
	pair(t, func(t *testing.T, a, b *replica) {
		late, start := a.claimsLate(newOp("k")), time.Now()
		wantErr(t, a.Shutdown(t.Context()), nil)
		if took := time.Since(start); took > storeTimeout+time.Second {
			t.Errorf("the shutdown took %v", took)
		}
		late.Wait()
		b.claims(newOp("k", impatient))
	})
}

// claimsLate has op's claim fail, and reach the store three seconds later.
func (r *replica) claimsLate(op *Op) *sync.WaitGroup {
	var late sync.WaitGroup
	r.link.Break(func(w *store.Write) flaky.Fault {
		if w == nil || w.State != "running" {
			return flaky.None
		}
		late.Go(func() {
			time.Sleep(3 * time.Second)
			_, _ = r.link.Store.Swap(context.Background(), *w)
		})
		return flaky.LoseRequest
	})
	r.refuses(op, ErrStore)
	return &late
}

func TestNoClaimsWhileSavesFail(t *testing.T) {
	pair(t, func(t *testing.T, a, _ *replica) {
		wantErr(t, a.claims(newOp("old")).Keep(result("old")), nil)
		a.link.Break(flaky.Writing("done", flaky.LoseRequest))
		for i := range 3 {
			wantErr(t, a.claims(newOp(fmt.Sprint(i))).Keep(result("held")), ErrStore)
		}
		a.refuses(newOp("new"), ErrStore)
		wantErr(t, a.Ping(), ErrStore)
		a.replays(newOp("old"), "old")

		time.Sleep(5 * lease)
		a.link.Mend()
		a.replays(newOp("2"), "held")
		a.claims(newOp("new"))
	})
}

func TestRefusedResultBlocksNothingElse(t *testing.T) {
	pair(t, func(t *testing.T, a, b *replica) {
		a.link.Break(flaky.Writing("done", flaky.Refuse))
		for i := range 5 {
			wantErr(t, a.claims(newOp(fmt.Sprint(i))).Keep(result("huge")), ErrResultLost)
			b.finds(newOp(fmt.Sprint(i)), Unknown)
		}
	})
}

func TestRetention(t *testing.T) {
	pair(t, func(t *testing.T, a, b *replica) {
		wantErr(t, a.claims(newOp("unknown")).Lose("broken"), nil)
		run := a.claims(newOp("done"))
		time.Sleep(30 * time.Second)
		wantErr(t, run.Keep(result("first")), nil)
		time.Sleep(usual.TTL - time.Millisecond)
		b.replays(newOp("done"), "first")
		time.Sleep(time.Millisecond) // the cache does not outlast the record
		wantErr(t, b.claims(newOp("done")).Release("", 0), nil)

		b.finds(newOp("unknown"), Unknown)
		time.Sleep(usual.UnknownTTL - usual.TTL)
		b.claims(newOp("unknown"))
	})
}

func TestRerunWaitsOutTheFirstAttempt(t *testing.T) {
	pair(t, func(t *testing.T, a, b *replica) {
		start := time.Now()
		wantErr(t, a.claims(newOp("k", recovering(Rerun))).Lose("broken"), nil)
		second := b.claims(newOp("k", func(op *Op) { op.Wait = time.Hour }))
		if waited := time.Since(start); waited < usual.Timeout+usual.Grace || second.Claim.Attempts != 2 {
			t.Errorf("attempt %d began after %s", second.Claim.Attempts, waited)
		}
	})
}

func TestSupersededOwnerCannotOverwrite(t *testing.T) {
	pair(t, func(t *testing.T, a, b *replica) {
		first := a.claims(newOp("k", recovering(Resume)))
		a.link.Cut()
		second := b.claims(newOp("k"))
		a.link.Mend()
		wantErr(t, first.Keep(result("first")), ErrSuperseded)
		wantErr(t, second.Keep(result("second")), nil)
		a.replays(newOp("k"), "second")
	})
}

func TestOperator(t *testing.T) {
	pair(t, func(t *testing.T, a, b *replica) {
		supplied := func(*Record) (Payload, error) { return result("operator"), nil }
		run := a.claims(newOp("k"))
		running := b.finds(newOp("k", impatient), Running)
		wantErr(t, b.Resolve(running.ID, running.Rev, supplied), ErrWrongState)
		wantErr(t, b.Delete(running.ID, running.Rev, false), ErrMaybeActive)

		a.link.Cut()
		unknown := b.finds(newOp("k"), Unknown)
		wantErr(t, b.Release(unknown.ID, unknown.Rev, false), ErrMaybeActive)
		wantErr(t, b.Resolve(unknown.ID, running.Rev, supplied), ErrStale)
		wantErr(t, b.Resolve(unknown.ID, unknown.Rev, supplied), nil)
		a.link.Mend()
		wantErr(t, run.Keep(result("late")), ErrSuperseded)
		a.replays(newOp("k"), "operator")

		done := b.finds(newOp("k"), Done)
		wantErr(t, b.Delete(done.ID, done.Rev, false), nil)
		wantErr(t, b.claims(newOp("k")).Release("", 0), nil)
		time.Sleep(cacheTime)
		a.claims(newOp("k"))
	})
}

func TestResultOfAFreedKeyStillStopsASecondRun(t *testing.T) {
	pair(t, func(t *testing.T, a, b *replica) {
		run := a.claims(newOp("k"))
		wantErr(t, b.Delete(run.Claim.ID, run.Claim.Rev, true), nil)
		wantErr(t, run.Keep(result("first")), nil)
		b.replays(newOp("k"), "first")
	})
}

func TestReconciler(t *testing.T) {
	findings := map[string]Finding{"happened": Happened, "did not": DidNotHappen, "cannot tell": CannotTell}
	pair(t, func(t *testing.T, a, b *replica) {
		for key := range findings {
			wantErr(t, a.claims(newOp(key, recovering(Ask))).Lose("broken"), nil)
		}
		time.Sleep(time.Second)
		b.replays(newOp("happened"), "reconciled")

		time.Sleep(usual.Timeout + usual.Grace - 2*time.Second)
		b.finds(newOp("did not"), Unknown) // the attempt may still be alive
		time.Sleep(3 * time.Second)
		wantErr(t, b.claims(newOp("did not")).Release("", 0), nil)

		time.Sleep(usual.UnknownTTL - 2*time.Minute)
		b.finds(newOp("cannot tell"), Unknown)
		time.Sleep(time.Minute) // asking does not extend the retention
		b.claims(newOp("cannot tell"))
	}, func(c *Config) {
		c.Reconcile = func(_ context.Context, r *Record) (Finding, Payload) { return findings[r.Key], result("reconciled") }
	})
}

func TestAProcessWithNoReconcilerLeavesTheQuestionToOthers(t *testing.T) {
	pair(t, func(t *testing.T, a, b *replica) {
		asker := newReplica(t, b.link.Store, func(c *Config) {
			c.Reconcile = func(context.Context, *Record) (Finding, Payload) { return Happened, result("reconciled") }
		})
		asker.link.Cut()
		wantErr(t, a.claims(newOp("k", recovering(Ask))).Lose("broken"), nil)
		time.Sleep(askersTurn / 2)
		if r := b.finds(newOp("k"), Unknown); r.DueAt.After(r.CreatedAt) {
			t.Errorf("the question was put off by %v", r.DueAt.Sub(r.CreatedAt))
		}
		asker.link.Mend()
		time.Sleep(time.Second)
		b.replays(newOp("k"), "reconciled")

		asker.link.Cut()
		wantErr(t, a.claims(newOp("alone", recovering(Ask))).Lose("broken"), nil)
		time.Sleep(2 * askersTurn)
		if r := b.finds(newOp("alone"), Unknown); r.DueAt.Before(r.CreatedAt.Add(askersTurn)) {
			t.Error("a question that nobody asks stays at the head of its queue")
		}
	}, func(c *Config) { c.Reconcile = nil })
}

func TestShutdownWaitsForHeldResults(t *testing.T) {
	pair(t, func(t *testing.T, a, b *replica) {
		run := a.claims(newOp("k"))
		a.link.Cut()
		wantErr(t, run.Keep(result("first")), ErrStore)
		time.AfterFunc(5*time.Second, a.link.Mend)
		wantErr(t, a.Shutdown(t.Context()), nil)
		b.replays(newOp("k", impatient), "first")
	})
}

func TestLargeResultsThatFailDoNotStopSmallOnes(t *testing.T) {
	pair(t, func(t *testing.T, a, _ *replica) {
		a.link.Break(flaky.Writing("done", flaky.LoseRequest))
		for i := range 5 {
			wantErr(t, a.claims(newOp(fmt.Sprint(i))).Keep(Payload{Body: make([]byte, 1<<20)}), ErrStore)
		}
	})
}

type unsweepable struct{ store.Store }

func (unsweepable) Sweep(context.Context, int) (int, error) { return 0, flaky.ErrLink }

func TestFailingSweepDoesNotStopLapses(t *testing.T) {
	pair(t, func(_ *testing.T, a, b *replica) {
		a.claims(newOp("k"))
		a.link.Cut()
		b.finds(newOp("k"), Unknown)
	}, func(c *Config) { c.Store = unsweepable{c.Store} })
}

func TestPanickingHookLeavesNobodyWaiting(t *testing.T) {
	pair(t, func(t *testing.T, a, _ *replica) {
		func() {
			defer func() { _ = recover() }()
			_, _ = a.Begin(t.Context(), newOp("k", func(op *Op) { op.Permit = func() error { panic("oops") } }))
		}()
		a.claims(newOp("k"))
	})
}

func TestWaiterDoesNotStartAnOperationAfterClose(t *testing.T) {
	pair(t, func(t *testing.T, a, b *replica) {
		run := a.claims(newOp("k"))
		time.AfterFunc(time.Second, func() {
			b.Close()
			_ = run.Release("", 0)
		})
		b.refuses(newOp("k"), ErrClosed)
		b.claims(newOp("a step", func(op *Op) { op.Inner = true }))
	})
}

func TestLargeBodies(t *testing.T) {
	pair(t, func(t *testing.T, a, b *replica) {
		filler := strings.Repeat("x", 1<<20)
		for contentType, forms := range map[string][3]string{ // sent, sent again, changed
			"application/json":                  {`{"a":1,"b":"%s"}`, `{"b":"%s","a":1}`, `{"a":2,"b":"%s"}`},
			"application/x-www-form-urlencoded": {"a=1&b=%s", "b=%s&a=1", "a=2&b=%s"},
			"application/octet-stream":          {"%s1", "%s1", "%s2"},
		} {
			op := func(i int) *Op {
				return newOp(contentType, func(op *Op) {
					op.Request.ContentType, op.Request.Body = contentType, fmt.Appendf(nil, forms[i], filler)
				})
			}
			wantErr(t, a.claims(op(0)).Keep(result("first")), nil)
			b.replays(op(1), "first")
			b.replays(op(0), "first")
			b.refuses(op(2), ErrKeyReused)
		}
	})
}
