package postgres

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/cenkalti/backoff/v5"
	"github.com/jackc/pgx/v5/pgconn"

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

	// readOnlyExpect is a revision that no record has. Expecting it is a read.
	readOnlyExpect = -1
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
		o := l.do(ctx, w)
		if o.bodyOmitted {
			l = s.large
			o = l.do(ctx, w)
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

// sender returns a lane's sender. A batch is one statement and one commit.
//
// The shortcut for a lone write is not for every lane: its insert waits for a
// transaction that has changed the row, where the function would read past it.
func (s *Store) sender(shortcut bool) sender {
	return func(ctx context.Context, batch []*call, maxBody int) error {
		// Replicas that insert in the same order cannot deadlock.
		slices.SortFunc(batch, func(a, b *call) int { return bytes.Compare(a.write.ID[:], b.write.ID[:]) })
		return s.withConn(ctx, func(conn *pgconn.PgConn) error {
			session, err := sessionOf(ctx, conn)
			if err != nil {
				return err
			}
			stmt, decode := s.statements.one, decodeRow
			switch w := &batch[0].write; {
			case len(batch) > 1:
				stmt = s.statements.batch
			case !shortcut || session.pooled || w.Rev == 0:
			case w.Expect == 0:
				stmt, decode = s.statements.insert, decodeShortcutRow
			default:
				stmt, decode = s.statements.update, decodeShortcutRow
			}
			rows, err := session.exec(ctx, stmt, encodeArguments(batch, maxBody))
			if err != nil {
				return err
			}
			for rows.NextRow() {
				r := decode(rows.Values())
				r.settle(batch)
			}
			// This waits for the commit, and no caller sees its outcome before that.
			_, err = rows.Close()
			if c := batch[0]; max(size(&c.write), len(c.snapshot.Body)) > hugeBytes {
				_ = conn.Close(ctx) // it would keep a buffer of that size; the pool opens another
			}
			return err
		})
	}
}
