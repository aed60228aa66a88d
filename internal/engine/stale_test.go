package engine

import (
	"context"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/onceward/onceward/store"
)

// slowReplies delays what a store says, and not what it does.
type slowReplies struct{ store.Store }

func (s slowReplies) Swap(ctx context.Context, w store.Write) (store.Snapshot, error) {
	defer time.Sleep(time.Second)
	return s.Store.Swap(ctx, w)
}

func TestRetryAfterTheResultNeverSharesAnOlderRead(t *testing.T) {
	pair(t, func(t *testing.T, a, b *replica) {
		wantErr(t, a.claims(newOp("k")).Lose("broken"), nil)
		unknown := a.finds(newOp("k"), Unknown)
		slow := newReplica(t, slowReplies{b.link})
		var earlier sync.WaitGroup
		defer earlier.Wait()
		earlier.Go(func() { slow.finds(newOp("k"), Unknown) })
		time.Sleep(time.Millisecond)
		wantErr(t, a.Resolve(unknown.ID, unknown.Rev, func(*Record) (Payload, error) { return result("operator"), nil }), nil)
		slow.replays(newOp("k"), "operator")
	})
}

func TestRetryIsNotRefusedOnAClaimThatHasGone(t *testing.T) {
	for name, differ := range map[string]func(*Op){
		"caller":  func(op *Op) { op.Caller = Caller{NewCredential(op.ID, "authorization", "Bearer two")} },
		"request": func(op *Op) { op.Request.Body = []byte("another order") },
	} {
		t.Run(name, func(t *testing.T) {
			pair(t, func(t *testing.T, a, b *replica) {
				gone := a.claims(newOp("k"))
				var waiting sync.WaitGroup
				defer waiting.Wait()
				waiting.Go(func() { _, _ = b.Begin(t.Context(), newOp("k")) })
				synctest.Wait() // b has seen the claim, and pauses before its next poll
				wantErr(t, gone.Release("refused", 0), nil)
				wantErr(t, a.claims(newOp("k", differ)).Keep(result("second")), nil)
				b.replays(newOp("k", differ), "second")
			})
		})
	}
}

func TestNewRequestIsNotRefusedOnAClaimThatHasGone(t *testing.T) {
	pair(t, func(t *testing.T, a, b *replica) {
		mended := func(op *Op) { op.Request.Body = []byte("the order, mended") }
		gone := a.claims(newOp("k"))
		var waiting sync.WaitGroup
		defer waiting.Wait()
		waiting.Go(func() { b.refuses(newOp("k"), ErrKeyReused) })
		synctest.Wait()
		wantErr(t, gone.Release("refused", 0), nil)
		run := b.claims(newOp("k", mended))
		a.finds(newOp("k", mended, impatient), Running)
		b.finds(newOp("k", mended, impatient), Running)
		wantErr(t, run.Keep(result("second")), nil)
		b.replays(newOp("k", mended), "second")
	})
}

func TestADeletedResultRefusesNobody(t *testing.T) {
	another := func(op *Op) { op.Request.Body = []byte("another order") }
	for name, remember := range map[string]func(*replica, *sync.WaitGroup){
		"in the cache": func(r *replica, _ *sync.WaitGroup) { r.replays(newOp("k"), "first") },
		"on its way": func(r *replica, earlier *sync.WaitGroup) {
			earlier.Go(func() { r.finds(newOp("k"), Done) })
			synctest.Wait()
		},
	} {
		t.Run(name, func(t *testing.T) {
			pair(t, func(t *testing.T, a, b *replica) {
				held := a.cacheResult("k")
				slow := newReplica(t, slowReplies{b.link})
				var earlier sync.WaitGroup
				defer earlier.Wait()
				remember(slow, &earlier)
				wantErr(t, a.Delete(held.ID, held.Rev, false), nil)
				wantErr(t, a.claims(newOp("k", another)).Keep(result("second")), nil)
				slow.replays(newOp("k", another), "second")
			})
		})
	}
}

func TestRequestDoesNotShareAnOlderReadOfDamage(t *testing.T) {
	pair(t, func(t *testing.T, a, b *replica) {
		damaged := store.Write{Record: store.Record{ID: newOp("k").ID, Rev: 1, Meta: []byte("nonsense")}}
		_, err := a.link.Swap(t.Context(), damaged)
		wantErr(t, err, nil)
		slow := newReplica(t, slowReplies{b.link})
		var earlier sync.WaitGroup
		defer earlier.Wait()
		earlier.Go(func() { slow.refuses(newOp("k"), ErrUnreadable) })
		synctest.Wait()
		_, err = a.link.Swap(t.Context(), store.Write{Record: store.Record{ID: damaged.ID}, Expect: 1})
		wantErr(t, err, nil)
		slow.claims(newOp("k"))
	})
}
