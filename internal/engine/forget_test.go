package engine

import (
	"testing"
	"time"
)

// cacheResult leaves the result of a new key in r's cache.
func (r *replica) cacheResult(key string) *Record {
	r.t.Helper()
	wantErr(r.t, r.claims(newOp(key)).Keep(result("first")), nil)
	r.replays(newOp(key), "first")
	held := r.cache.get(newOp(key).ID)
	if held == nil {
		r.t.Fatalf("%s is not in the cache", key)
	}
	return held
}

func TestADeleteTakesEffectAtOnceOnItsOwnReplica(t *testing.T) {
	pair(t, func(t *testing.T, a, _ *replica) {
		held := a.cacheResult("k")
		wantErr(t, a.Delete(held.ID, held.Rev, false), nil)
		wantErr(t, a.claims(newOp("k")).Keep(result("second")), nil)
		a.replays(newOp("k"), "second")
	})
}

func TestAnIdleEngineEmptiesItsCache(t *testing.T) {
	pair(t, func(t *testing.T, a, _ *replica) {
		a.cacheResult("k")
		time.Sleep(2 * cacheTime)
		if left := a.cache.bytes.Load(); left != 0 {
			t.Errorf("%d bytes are left", left)
		}
	})
}
