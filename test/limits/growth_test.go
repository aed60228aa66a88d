package limits_test

import (
	"fmt"
	"io"
	"testing"

	"github.com/onceward/onceward/internal/testenv/pgtest"
	"github.com/onceward/onceward/internal/testenv/redistest"
	"github.com/onceward/onceward/store"
	"github.com/onceward/onceward/store/embedded"
	"github.com/onceward/onceward/store/postgres"
	"github.com/onceward/onceward/store/redis"
	"github.com/onceward/onceward/store/storetest"
)

// BenchmarkGrowth keeps adding to one store of each kind. With -benchtime
// 500000x, the first step starts empty and the last with 5,000,000 live keys.
func BenchmarkGrowth(b *testing.B) {
	b.Run("embedded", func(b *testing.B) {
		st, err := embedded.Open(b.TempDir(), nil)
		grow(b, st, err)
	})
	b.Run("postgres", func(b *testing.B) {
		st, err := postgres.Open(b.Context(), pgtest.New(b).Database(b), postgres.Config{})
		grow(b, st, err)
	})
	b.Run("redis", func(b *testing.B) {
		st, err := redis.Open(b.Context(), redistest.Start(b, redistest.Options{}).URL(), redis.Config{})
		grow(b, st, err)
	})
}

func grow(b *testing.B, st interface {
	store.Store
	io.Closer
}, err error) {
	if err != nil {
		b.Fatal(err)
	}
	defer st.Close()
	for step := range 11 {
		b.Run(fmt.Sprint("step=", step), func(b *testing.B) { storetest.Bench(b, st) })
	}
}
