package adminhttp

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/onceward/onceward"
)

func TestActivityMovesAlongAndIsForgotten(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a, began := newActivity(), time.Now()
		a.count(t.Context(), onceward.Event{Result: onceward.ResultExecuted})
		time.Sleep(10 * time.Second)
		a.count(t.Context(), onceward.Event{Result: onceward.ResultReplayed, Observed: true})
		s := a.series()[0]
		if s.Steps[57] != (Counts{Executed: 1}) || s.Steps[59] != (Counts{Replayed: 1, Observed: 1}) || !s.Start.Add(57*5*time.Second).Equal(began) {
			t.Errorf("the five minutes are %+v", s)
		}

		time.Sleep(5 * time.Minute)
		all := a.series()
		for i, step := range all[0].Steps {
			if step != (Counts{}) {
				t.Errorf("step %d still has %+v", i, step)
			}
		}
		if got := all[1].Steps[54]; got != (Counts{Executed: 1, Replayed: 1, Observed: 1}) {
			t.Errorf("the hour has %+v", got)
		}
	})
}

// BenchmarkHooks is what the admin listener adds to a new operation: two writes and its end.
func BenchmarkHooks(b *testing.B) {
	var cfg onceward.Config
	if _, err := New(Config{Tokens: []string{"sixteen-or-more-characters"}}, &cfg); err != nil {
		b.Fatal(err)
	}
	ctx, event := b.Context(), onceward.Event{Route: "POST /orders", Result: onceward.ResultExecuted, Took: time.Millisecond}
	b.ReportAllocs()
	for b.Loop() {
		for _, h := range cfg.Hooks {
			if h.StoreCall != nil {
				h.StoreCall("swap", 300*time.Microsecond, nil)
				h.StoreCall("swap", 400*time.Microsecond, nil)
			}
			h.Finish(ctx, event)
		}
	}
}
