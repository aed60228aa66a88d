package embedded

import (
	"log/slog"
	"testing"

	"github.com/onceward/onceward/store"
	"github.com/onceward/onceward/store/storetest"
)

func mustOpen(t testing.TB, dir string) *Store {
	t.Helper()
	s, err := Open(dir, slog.New(slog.NewTextHandler(t.Output(), nil)))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := s.Close(); err != nil {
			t.Error(err)
		}
	})
	return s
}

func TestContract(t *testing.T) {
	storetest.Run(t, func(t *testing.T) store.Store { return mustOpen(t, t.TempDir()) })
}

func BenchmarkClaimAndFinish(b *testing.B) {
	storetest.Bench(b, mustOpen(b, b.TempDir()))
}
