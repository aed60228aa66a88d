package budget

import (
	"testing"
	"testing/synctest"
	"time"
)

const unit = 4 * Allowance

func uses(t *testing.T, b *Budget, want int64) {
	t.Helper()
	if got := b.Used(); got != want {
		t.Errorf("%d bytes are used, want %d", got, want)
	}
}

func TestTryLeavesAQuarterAndTheAllowance(t *testing.T) {
	b := New(4 * unit)
	large, small := Hold{Budget: b}, Hold{Budget: b}
	if large.Try(3*unit+1) || !large.Try(3*unit) {
		t.Error("Try does not stop at three quarters")
	}
	if !small.Try(Allowance-1) || !small.Try(1) || small.Try(1) {
		t.Error("a hold does not get exactly its allowance from a spent budget")
	}
	uses(t, b, 3*unit)
	large.Release()
	large.Release()
	small.Release()
	uses(t, b, 0)
}

func TestOneHoldOverdrawsAndTheNextWaits(t *testing.T) {
	for name, free := range map[string]func(*Hold){
		"until the first is released": func(first *Hold) { first.Release() },
		"until it gives up":           func(*Hold) { time.Sleep(time.Minute) },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				b := New(unit)
				giveUp := time.Now().Add(time.Minute)
				first, second := Hold{Budget: b}, Hold{Budget: b}
				first.Take(2*unit, giveUp)
				first.Take(unit, giveUp)
				go second.Take(2*unit, giveUp)
				synctest.Wait()
				uses(t, b, 3*unit)

				free(&first)
				synctest.Wait()
				first.Release()
				uses(t, b, 2*unit)
				second.Release()
				uses(t, b, 0)
			})
		})
	}
}

func TestSharedBufferCountsOnce(t *testing.T) {
	b := New(unit)
	body := make([]byte, 2*unit) // over the budget, yet it must be possible to replay it
	first, second, third := Hold{Budget: b}, Hold{Budget: b}, Hold{Budget: b}
	if !first.Share(body) || !second.Share(body) || third.Share(make([]byte, unit)) {
		t.Error("want the same buffer admitted twice, and another refused")
	}
	first.Release()
	uses(t, b, 2*unit)
	second.Release()
	uses(t, b, 0)
}
