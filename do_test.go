package onceward_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/testenv/flaky"
	"github.com/onceward/onceward/store/memory"
)

type receipt struct{ Number, Amount int64 }

var charge = onceward.Op{Name: "charge", Key: "event-1"}

func TestDoRunsOnce(t *testing.T) {
	bubble(t, func(t *testing.T) {
		g := newGuard(t, onceward.Config{})
		var runs atomic.Int64
		do := func(op onceward.Op, amount int64) (receipt, error) {
			return onceward.Do(t.Context(), g, op, amount, func(_ context.Context, amount int64) (receipt, error) {
				time.Sleep(20 * time.Second)
				return receipt{runs.Add(1), amount}, nil
			})
		}
		const amount = 1<<53 + 1
		var callers sync.WaitGroup
		for range 200 {
			callers.Go(func() {
				if got, err := do(charge, amount); err != nil || got != (receipt{1, amount}) {
					t.Errorf("got %v, %v", got, err)
				}
			})
		}
		callers.Wait()
		_, err := do(charge, amount-1)
		wantErr(t, err, onceward.ErrKeyReused)
		_, err = do(onceward.Op{Name: "charge"}, amount)
		wantErr(t, err, onceward.ErrKeyInvalid)

		for i, other := range []onceward.Op{{Name: "refund"}, {Name: "charge", Scope: "a/b"}, {Name: "charge/a", Scope: "b"}} {
			other.Key = charge.Key
			got, err := do(other, amount)
			wantErr(t, err, nil)
			equal(t, "the run for "+other.Name, got.Number, int64(i+2))
		}
	})
}

func TestDoEndings(t *testing.T) {
	declined := errors.New("declined")
	recorded := func(err error) bool {
		e, ok := errors.AsType[*onceward.RecordedError](err)
		return ok && e.Message == "declined"
	}
	is := func(want error) func(error) bool { return func(err error) bool { return errors.Is(err, want) } }
	for name, c := range map[string]struct {
		fn           func(context.Context) (string, error)
		first, retry func(error) bool
		runs         int
	}{
		"an error is kept": {func(context.Context) (string, error) { return "", declined }, is(declined), recorded, 1},
		"a released error is not": {func(ctx context.Context) (string, error) {
			onceward.SetOutcome(ctx, onceward.Release)
			return "", declined
		}, is(declined), is(declined), 2},
		"a panic": {func(context.Context) (string, error) { panic("oops") }, is(onceward.ErrOutcomeUnknown), is(onceward.ErrOutcomeUnknown), 1},
		"a timeout": {func(ctx context.Context) (string, error) {
			<-ctx.Done()
			return "", ctx.Err()
		}, is(onceward.ErrOutcomeUnknown), is(onceward.ErrOutcomeUnknown), 1},
		"a large result": {func(context.Context) (string, error) { return strings.Repeat("x", 200), nil }, is(nil), is(onceward.ErrResponseTooLarge), 1},
	} {
		t.Run(name, func(t *testing.T) {
			bubble(t, func(t *testing.T) {
				g := newGuard(t, onceward.Config{MaxResponse: 100})
				runs := 0
				for i, expected := range []func(error) bool{c.first, c.retry} {
					_, err := onceward.Do(t.Context(), g, charge, 0, func(ctx context.Context, _ int) (string, error) {
						runs++
						return c.fn(ctx)
					})
					if !expected(err) {
						t.Errorf("call %d gave %v", i+1, err)
					}
				}
				equal(t, "the number of runs", runs, c.runs)
			})
		})
	}
}

func TestDoOutlastsItsCallerAndShutdownWaitsForIt(t *testing.T) {
	bubble(t, func(t *testing.T) {
		shared := memory.New()
		g := newGuard(t, onceward.Config{Store: shared})
		slow := func(ctx context.Context, _ int) (string, error) {
			time.Sleep(10 * time.Second)
			return "finished at " + time.Now().Format(time.TimeOnly), ctx.Err()
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		go onceward.Do(ctx, g, charge, 0, slow) //nolint:errcheck // the retry checks the result
		time.Sleep(2 * time.Second)
		wantErr(t, g.Shutdown(t.Context()), nil)
		_, err := onceward.Do(t.Context(), g, charge, 0, slow)
		wantErr(t, err, onceward.ErrOverloaded)

		got, err := onceward.Do(t.Context(), newGuard(t, onceward.Config{Store: shared, Policy: onceward.Policy{Wait: -1}}), charge, 0, slow)
		wantErr(t, err, nil)
		equal(t, "the result", got, "finished at 00:00:10")
	})
}

// steps is a handler of three steps that calls between after each.
type steps struct {
	ran        []string
	keys       map[string]string
	inside     func(name string) error
	between    func(w http.ResponseWriter, name string) (stop bool)
	repeatable bool
}

func (s *steps) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	step := onceward.Step[int]
	if s.repeatable {
		step = onceward.RepeatableStep[int]
	}
	var results []int
	for _, name := range []string{"a", "b", "c"} {
		n, err := step(r.Context(), name, func(ctx context.Context) (int, error) {
			s.ran = append(s.ran, name)
			if s.keys != nil {
				s.keys[onceward.Key(ctx)] = name
			}
			if s.inside != nil {
				return len(s.ran), s.inside(name)
			}
			return len(s.ran), nil
		})
		if err != nil {
			onceward.Fail(w, r, err)
			return
		}
		if results = append(results, n); s.between != nil && s.between(w, name) {
			return
		}
	}
	fmt.Fprint(w, results)
}

func resumable(t *testing.T, cfg onceward.Config, s *steps) (*onceward.Guard, http.Handler) {
	cfg.Resumable = true
	g := newGuard(t, cfg)
	return g, g.Middleware(s)
}

func TestStepsResumeAfterAnyFailure(t *testing.T) {
	for _, status := range []int{500, 504, 403} {
		t.Run(fmt.Sprint(status), func(t *testing.T) {
			bubble(t, func(t *testing.T) {
				s := &steps{between: func(w http.ResponseWriter, name string) bool {
					if name == "b" {
						w.WriteHeader(status)
					}
					return name == "b"
				}}
				_, h := resumable(t, onceward.Config{}, s)
				post(t, h, "k").is(status, "")
				s.between = nil
				post(t, h, "k", "Authorization", "Bearer two").is(422, "key_owned_by_other_caller")
				send(t, h, "POST", "/other", "Idempotency-Key", "k").is(422, "key_reused")
				time.Sleep(6 * time.Hour)
				post(t, h, "k").is(200, "[1 2 3]")
				post(t, h, "k").is(200, "[1 2 3]").has("Idempotent-Replayed", "true")
			})
		})
	}
}

func TestStepsOutlastTheirParentAndNotItsKey(t *testing.T) {
	bubble(t, func(t *testing.T) {
		s := &steps{between: func(_ http.ResponseWriter, _ string) bool { panic("crash") }}
		_, h := resumable(t, onceward.Config{Policy: onceward.Policy{TTL: 5 * time.Minute, UnknownTTL: 10 * time.Minute}}, s)
		post(t, h, "k").is(503, "interrupted")
		time.Sleep(10*time.Minute - time.Second)
		s.between = nil
		post(t, h, "k").is(200, "[1 2 3]")
		time.Sleep(5 * time.Minute)
		post(t, h, "k").is(200, "[4 5 6]")
	})
}

func TestInterruptedStep(t *testing.T) {
	for _, repeatable := range []bool{false, true} {
		t.Run(fmt.Sprint("repeatable ", repeatable), func(t *testing.T) {
			bubble(t, func(t *testing.T) {
				shared := memory.New()
				link := flaky.New(shared)
				s := &steps{repeatable: repeatable, keys: map[string]string{}, inside: func(name string) error {
					if name == "b" {
						link.Cut() // as good as a crash
					}
					return nil
				}}
				_, first := resumable(t, onceward.Config{Store: link}, s)
				g, second := resumable(t, onceward.Config{Store: shared}, s)
				post(t, first, "k").is(503, "store_unavailable")
				if repeatable {
					post(t, second, "k").is(200, "[1 3 4]")
					equal(t, "the number of downstream keys", len(s.keys), 3)
					return
				}
				post(t, second, "k").is(500, "outcome_unknown")
				b := only(t, g, onceward.Filter{State: onceward.StateUnknown})
				equal(t, "the unknown step", s.keys[b.ID.String()], "b")
				wantErr(t, g.Resolve(b.ID, b.Revision, onceward.Response{Status: 200, Body: []byte("forty")}), onceward.ErrInvalidInput)
				wantErr(t, g.Resolve(b.ID, b.Revision, onceward.Response{Status: 200, Body: []byte("40")}), nil)
				post(t, second, "k").is(200, "[1 40 3]")
			})
		})
	}
}

func TestStepNeedsAResumablePolicy(t *testing.T) {
	bubble(t, func(t *testing.T) {
		s := &steps{}
		post(t, newGuard(t, onceward.Config{}).Middleware(s), "k").is(502, "outcome_unknown")
		_, h := resumable(t, onceward.Config{}, s)
		send(t, h, "POST", "/").is(400, "key_missing")
		equal(t, "the number of steps run", len(s.ran), 0)
	})
}

func TestStepNameCannotBeUsedTwice(t *testing.T) {
	bubble(t, func(t *testing.T) {
		g := newGuard(t, onceward.Config{Policy: onceward.Policy{Resumable: true}})
		_, err := onceward.Do(t.Context(), g, charge, 0, func(ctx context.Context, _ int) (n int, err error) {
			for i := 0; i < 2 && err == nil; i++ {
				n, err = onceward.Step(ctx, "pay", func(context.Context) (int, error) { return i, nil })
			}
			return n, err
		})
		if err == nil || !strings.Contains(err.Error(), "a name of its own") {
			t.Errorf("got %v", err)
		}
	})
}

func TestKeptErrorOfAStepEndsTheRetries(t *testing.T) {
	bubble(t, func(t *testing.T) {
		_, h := resumable(t, onceward.Config{}, &steps{inside: func(string) error { return errors.New("declined") }})
		post(t, h, "k").is(503, "interrupted")
		post(t, h, "k").is(424, "step_failed").has("X-Should-Retry", "false")
	})
}

func TestUntypedResultKeepsItsDigits(t *testing.T) {
	bubble(t, func(t *testing.T) {
		g := newGuard(t, onceward.Config{})
		for range 2 {
			got, err := onceward.Do(t.Context(), g, charge, 0, func(context.Context, int) (any, error) { return 1<<53 + 1, nil })
			wantErr(t, err, nil)
			equal(t, "the result", fmt.Sprint(got), "9007199254740993")
		}
	})
}
