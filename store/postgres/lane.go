package postgres

import (
	"bytes"
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/onceward/onceward/internal/batch"
	"github.com/onceward/onceward/store"
)

const (
	// batchTimeout frees a worker from a silent server when a caller has no deadline.
	batchTimeout = time.Minute
	// patience is about what a batch costs the server, however small it is.
	patience = 300 * time.Microsecond
)

type (
	call = batch.Call[store.Write, outcome]
	lane = batch.Lane[store.Write, outcome]
)

// chooser picks the statement for a batch, which leaves out bodies longer than maxBody.
type chooser func(calls []*call, maxBody int) (statement, [][]byte)

func (s *Store) startLane(choose chooser, conns, maxCalls, maxBytes int) *lane {
	run := func(calls []*call) {
		ctx, cancel := s.whileWanted(calls)
		defer cancel()
		maxBody := maxBytes / len(calls)
		if !slices.ContainsFunc(calls, func(c *call) bool { return c.In.Expect != skimExpect }) {
			maxBody = skimBytes
		}
		if err := s.send(ctx, choose, calls, maxBody); err != nil {
			for _, c := range calls {
				c.Out = outcome{err: cmp.Or(failure(c.Ctx.Err()), err)}
			}
		}
	}
	return batch.Start(s.life, &s.workers, batch.Config[store.Write, outcome]{
		Send: run, SendLone: func(c *call) bool { run([]*call{c}); return true },
		Conns: conns, MaxCalls: maxCalls, MaxBytes: maxBytes, Patience: patience,
	})
}

// send gives each call its outcome, or fails them all. A batch is one statement and one commit.
func (s *Store) send(ctx context.Context, choose chooser, calls []*call, maxBody int) error {
	// Replicas that insert in the same order cannot deadlock.
	slices.SortFunc(calls, func(a, b *call) int { return bytes.Compare(a.In.ID[:], b.In.ID[:]) })
	return s.withConn(ctx, func(conn *pgconn.PgConn) error {
		session, err := sessionOf(ctx, conn)
		if err != nil {
			return err
		}
		if session.pooled {
			choose = s.statements.forAny
		}
		stmt, args := choose(calls, maxBody)
		rows, err := session.exec(ctx, stmt, args)
		if err != nil {
			return err
		}
		for rows.NextRow() {
			r := stmt.decode(rows.Values())
			r.settle(calls)
		}
		// This waits for the commit, and no caller sees its outcome before that.
		_, err = rows.Close()
		if c := calls[0]; max(size(&c.In), len(c.Out.snapshot.Body)) > hugeBytes {
			_ = conn.Close(ctx) // it would keep a buffer of that size; the pool opens another
		}
		return err
	})
}

// whileWanted returns a context that ends when all of the callers have given up.
func (s *Store) whileWanted(calls []*call) (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(s.life)
	timeout := time.AfterFunc(batchTimeout, func() { cancel(context.DeadlineExceeded) })
	callers := []context.Context{calls[0].Ctx}
	for _, c := range calls {
		if c.Ctx.Done() != callers[len(callers)-1].Done() { // most calls share one
			callers = append(callers, c.Ctx)
		}
	}
	stop := context.AfterFunc(callers[0], func() {
		for _, caller := range callers {
			select {
			case <-caller.Done():
			case <-ctx.Done():
			}
		}
		cancel(callers[0].Err())
	})
	return ctx, func() { stop(); timeout.Stop(); cancel(nil) }
}

func do(ctx context.Context, l *lane, w *store.Write) outcome {
	o, err := l.Do(ctx, w, size(w))
	if err != nil {
		o.err = failure(err)
	}
	return o
}
