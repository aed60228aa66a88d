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
		batch = append(batch, &call{write: w})
	}
	if err := s.writes.send(t.Context(), slices.Clone(batch), maxBatchBytes); err != nil {
		t.Fatal(err)
	}
	for _, c := range batch {
		snapshots, errs = append(snapshots, c.snapshot), append(errs, c.err)
	}
	return snapshots, errs
}

// Reconnect closes the store's connections, which makes them report their statistics.
func (s *Store) Reconnect() { s.pool.Reset() }
