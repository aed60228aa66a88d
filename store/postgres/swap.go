package postgres

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/cenkalti/backoff/v5"

	"github.com/onceward/onceward/store"
)

const (
	maxBatchCalls = 128
	// maxBatchBytes caps what a batch sends, give or take a record, and the
	// bodies that it brings back.
	maxBatchBytes = 2 << 20
	// A write of more than largeBytes travels alone.
	largeBytes     = 128 << 10
	hugeBytes      = 4 << 20
	maxRecordBytes = 256 << 20

	// No record has these revisions. Expecting one is a read.
	readOnlyExpect = -1
	skimExpect     = -2
	// skimBytes is the largest body that a batch of skims brings back.
	skimBytes = 16 << 10
)

// outcome is what became of one attempt at a write.
type outcome struct {
	snapshot store.Snapshot
	// bodyOmitted says that the write lost to a record too large for its batch.
	bodyOmitted bool
	err         error
}

// Get implements [store.Store].
func (s *Store) Get(ctx context.Context, id store.ID) (store.Snapshot, error) {
	return s.swap(ctx, s.reads, &store.Write{Record: store.Record{ID: id}, Expect: readOnlyExpect})
}

// Skim implements [store.Skimmer].
func (s *Store) Skim(ctx context.Context, id store.ID) (store.Snapshot, error) {
	return s.swap(ctx, s.reads, &store.Write{Record: store.Record{ID: id}, Expect: skimExpect})
}

// Swap implements [store.Store]. If another transaction holds the record, it
// waits for that to end, without holding up other calls.
func (s *Store) Swap(ctx context.Context, w store.Write) (store.Snapshot, error) {
	if err := check(&w); err != nil {
		return store.Snapshot{}, err
	}
	if size(&w) > largeBytes {
		return s.swap(ctx, s.large, &w)
	}
	return s.swap(ctx, s.writes, &w)
}

func (s *Store) swap(ctx context.Context, l *lane, w *store.Write) (store.Snapshot, error) {
	return untilFree(ctx, func() outcome {
		o := do(ctx, l, w)
		if o.bodyOmitted && w.Expect != skimExpect {
			l = s.large
			o = do(ctx, l, w)
		}
		if l != s.large {
			l = s.contended
		}
		return o
	}, lockNotAvailable, deadlockDetected, serializationFailure)
}

// untilFree repeats an attempt for as long as it fails with one of the codes.
// Waiting here and not in the server leaves the connections to other calls.
func untilFree(ctx context.Context, attempt func() outcome, codes ...string) (store.Snapshot, error) {
	pause := backoff.ExponentialBackOff{
		InitialInterval: time.Millisecond, MaxInterval: 100 * time.Millisecond, Multiplier: 2, RandomizationFactor: 0.5,
	}
	for {
		o := attempt()
		if o.err == nil {
			return o.snapshot, nil
		}
		if !slices.Contains(codes, sqlState(o.err)) {
			return store.Snapshot{}, classify(o.err)
		}
		select {
		case <-time.After(pause.NextBackOff()):
		case <-ctx.Done():
			return store.Snapshot{}, fmt.Errorf("%w: %w", o.err, ctx.Err())
		}
	}
}

// classify marks the errors that a record's content causes: bad data, a broken
// constraint, or a limit of the server.
func classify(err error) error {
	if code := sqlState(err); strings.HasPrefix(code, "22") || strings.HasPrefix(code, "23") || code == "54000" {
		return fmt.Errorf("%w: %w", store.ErrRefused, err)
	}
	return err
}

// check refuses what would fail a whole batch before the server could tell
// which write is to blame.
func check(w *store.Write) error {
	switch {
	case size(w) > maxRecordBytes:
		return fmt.Errorf("postgres: %w: it has %d bytes, and the limit is %d", store.ErrRefused, size(w), maxRecordBytes)
	case !isText(w.Scope) || !isText(w.Key) || !isText(w.State) || !isText(string(w.Queue)):
		return fmt.Errorf("postgres: %w: its scope, key and state must be UTF-8 without NUL", store.ErrRefused)
	case w.Rev < 0 || w.Expect < 0:
		return fmt.Errorf("postgres: %w: a revision cannot be negative", store.ErrRefused)
	}
	return nil
}

func isText(s string) bool { return utf8.ValidString(s) && strings.IndexByte(s, 0) < 0 }

func size(w *store.Write) int {
	return len(w.Scope) + len(w.Key) + len(w.State) + len(w.Meta) + len(w.Body)
}
