package postgres

import (
	"slices"
	"testing"

	"github.com/onceward/onceward/store"
)

// SendBatch makes one attempt at the writes, in one batch for certain.
func (s *Store) SendBatch(t *testing.T, writes ...store.Write) (snapshots []store.Snapshot, errs []error) {
	t.Helper()
	var batch []*call
	for _, w := range writes {
		batch = append(batch, &call{In: w})
	}
	if err := s.send(t.Context(), s.statements.forWrites, slices.Clone(batch), maxBatchBytes); err != nil {
		t.Fatal(err)
	}
	for _, c := range batch {
		snapshots, errs = append(snapshots, c.Out.snapshot), append(errs, c.Out.err)
	}
	return snapshots, errs
}

// Reconnect closes the store's connections, which makes them report their statistics.
func (s *Store) Reconnect() { s.pool.Reset() }
