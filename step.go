package onceward

import (
	"context"
	"errors"
	"fmt"

	"github.com/onceward/onceward/internal/engine"
)

// Step calls fn once within an operation whose policy is Resumable. When a
// retry enters the operation again, a finished step returns its kept result.
// Each step of an operation needs a name of its own, and [Key] gives it a key
// to pass downstream.
//
// Results and errors are kept as by [Do]. A step that was interrupted gives
// [ErrOutcomeUnknown] until it is settled; pass that to [Fail].
func Step[Out any](ctx context.Context, name string, fn func(context.Context) (Out, error)) (Out, error) {
	return step(ctx, name, false, fn)
}

// RepeatableStep is [Step] for work that is safe to repeat: a read, or a call
// that passes [Key] to an idempotent API. If it is interrupted or returns an
// error, the next retry runs it again.
func RepeatableStep[Out any](ctx context.Context, name string, fn func(context.Context) (Out, error)) (Out, error) {
	return step(ctx, name, true, fn)
}

func step[Out any](ctx context.Context, name string, repeatable bool, fn func(context.Context) (Out, error)) (Out, error) {
	var none Out
	parent := attemptIn(ctx)
	if parent == nil || parent.run.Claim.Recovery != engine.Resume {
		return none, errors.New("onceward: a Step belongs directly inside an operation whose Policy is Resumable")
	}
	if checkKey(name) != nil {
		return none, fmt.Errorf("onceward: %q cannot name a step; use 1 to 255 printable ASCII characters", name)
	}
	if parent.markStep(name, true) {
		return none, fmt.Errorf("onceward: the step %q has run in this attempt already; give each step a name of its own", name)
	}

	g, claim := parent.guard, parent.run.Claim
	terms := claim.Terms
	terms.Announce = false
	// The parent can be resumed for UnknownTTL, may then run for Timeout, and is then kept for TTL.
	terms.TTL = claim.UnknownTTL + claim.Timeout + claim.Grace + claim.TTL
	terms.UnknownTTL = terms.TTL
	if !repeatable {
		terms.Recovery = recoveries[g.policy.OnUnknown]
	}
	// The parent's record has checked the request and the caller.
	out, err := call(ctx, g, &engine.Op{Scope: stepScope(claim, name), Key: claim.Key, Label: name, Terms: terms}, fn)
	if err != nil {
		parent.markStep(name, false)
	}
	return out, err
}

// markStep notes whether a step's name is taken, and reports whether it was.
func (a *attempt) markStep(name string, taken bool) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.steps == nil {
		a.steps = map[string]bool{}
	}
	was := a.steps[name]
	a.steps[name] = taken
	return was
}
