// Package storetest checks that a store keeps the contract of package store.
//
//	func TestContract(t *testing.T) {
//		storetest.Run(t, func(t *testing.T) store.Store { return openEmpty(t) })
//	}
package storetest

import (
	"testing"

	"github.com/onceward/onceward/store"
)

// Run checks a store in subtests, one after another. It calls open once in each,
// for an empty store, and open arranges its own cleanup with t.Cleanup.
func Run(t *testing.T, open func(t *testing.T) store.Store) {
	for _, c := range []struct {
		name  string
		check func(*subject)
	}{
		{"Empty", checkEmpty},
		{"Fields", checkFields},
		{"ConditionalWrites", checkConditionalWrites},
		{"Deletes", checkDeletes},
		{"RepeatedWrites", checkRepeatedWrites},
		{"KeepBody", checkKeepBody},
		{"LargeBody", checkLargeBody},
		{"Skim", checkSkim},
		{"AwkwardText", checkAwkwardText},
		{"EndedContext", checkEndedContext},
		{"OneWinner", checkOneWinner},
		{"NoLostUpdate", checkNoLostUpdate},
		{"ConcurrentRecords", checkConcurrentRecords},
		{"Expiry", checkExpiry},
		{"ExpiredIsAbsentToSwap", checkExpiredIsAbsentToSwap},
		{"Sweep", checkSweep},
		{"SweepSparesRewrites", checkSweepSparesRewrites},
		{"DueTimes", checkDueTimes},
		{"DueOrder", checkDueOrder},
		{"QueueMoves", checkQueueMoves},
		{"ListFilters", checkListFilters},
		{"ListWhileChanging", checkListWhileChanging},
		{"BadCursors", checkBadCursors},
		{"Model", checkModel},
	} {
		t.Run(c.name, func(t *testing.T) { c.check(&subject{T: t, store: open(t)}) })
	}
}
