package memory_test

import (
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/onceward/onceward/store"
	"github.com/onceward/onceward/store/memory"
	"github.com/onceward/onceward/store/storetest"
)

func TestContract(t *testing.T) {
	storetest.Run(t, func(*testing.T) store.Store { return memory.New() })
}

func TestExpiresOnTheFakeClock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := memory.New()
		if _, err := s.Swap(t.Context(), store.Write{Record: store.Record{Rev: 1}, TTL: 24 * time.Hour}); err != nil {
			t.Fatal(err)
		}
		time.Sleep(24*time.Hour - time.Nanosecond)
		for _, want := range []int64{1, 0} {
			if got, err := s.Get(t.Context(), store.ID{}); got.Rev != want || err != nil {
				t.Fatalf("Get gave revision %d and error %v, want revision %d", got.Rev, err, want)
			}
			time.Sleep(time.Nanosecond)
		}
	})
}

func TestListDoesBoundedWork(t *testing.T) {
	s := memory.New()
	for i := range 5000 {
		if _, err := s.Swap(t.Context(), store.Write{Record: store.Record{ID: store.NewID("", strconv.Itoa(i)), Rev: 1}}); err != nil {
			t.Fatal(err)
		}
	}
	page, next, err := s.List(t.Context(), store.Filter{State: "rare", Limit: 1}, "")
	if len(page) != 0 || next == "" || err != nil {
		t.Fatalf("List = %v, %q, %v; want an empty page and a cursor", page, next, err)
	}
}

func BenchmarkClaimAndFinish(b *testing.B) {
	storetest.Bench(b, memory.New())
}
