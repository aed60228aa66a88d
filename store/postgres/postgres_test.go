package postgres_test

import (
	"fmt"
	"sync/atomic"
	"testing"

	"github.com/onceward/onceward/internal/testenv/pgtest"
	"github.com/onceward/onceward/store"
	"github.com/onceward/onceward/store/postgres"
	"github.com/onceward/onceward/store/storetest"
)

func TestContract(t *testing.T) {
	t.Parallel()
	contract(t, pgtest.Database(t))
}

func TestContractBehindPgBouncer(t *testing.T) {
	t.Parallel()
	contract(t, bounced(t, pgtest.Database(t)))
}

func contract(t *testing.T, url string) {
	var schemas atomic.Int64
	storetest.Run(t, func(t *testing.T) store.Store {
		return open(t, url, postgres.Config{Schema: fmt.Sprint("s", schemas.Add(1))})
	})
}
