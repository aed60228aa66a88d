package onceward

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/onceward/onceward/internal/engine"
	"github.com/onceward/onceward/store"
)

// Filter selects records. Every field that is set must match. Key, Undelivered,
// a Kind of job or webhook with a State of queued, and any State but done or
// interrupted are found through an index; other filters scan.
type Filter struct {
	Key   string
	Scope string
	State State
	Kind  Kind
	// Undelivered selects the webhooks that were given up on.
	Undelivered bool
	// Limit is the most records in a page. Default: 50. At most 1,000.
	Limit int
}

// queues returns the indexes that together hold every match. "" is the whole store.
func (f Filter) queues() []store.Queue {
	switch {
	case f.Key != "":
	case f.Undelivered:
		return []store.Queue{store.Undelivered}
	case f.State == StateUnknown:
		return []store.Queue{store.Unknowns}
	case f.State == StateRunning:
		return []store.Queue{store.Leases}
	case f.State == StateQueued && f.Kind == KindWebhook:
		return []store.Queue{store.Webhooks}
	case f.State == StateQueued && f.Kind == KindJob:
		return []store.Queue{store.Retries, store.Jobs}
	case f.State == StateQueued:
		return []store.Queue{store.Retries, store.Jobs, store.Webhooks}
	}
	return []store.Queue{""}
}

// List returns a page of records and the cursor of the next. The first cursor
// and the last are "". Each call does bounded work, so a scan's page may be
// short or empty before the end.
func (g *Guard) List(f Filter, cursor string) ([]Record, string, error) {
	if text := f.Key + " " + f.Scope + " " + string(f.State); !utf8.ValidString(text) || strings.Contains(text, "\x00") {
		return nil, "", ErrInvalidInput.saying("A filter must be UTF-8 without NUL.")
	}
	queues, at := f.queues(), 0
	if cursor != "" { // a cursor is the number of a queue and the store's own cursor
		if at, cursor = int(cursor[0]-'0'), cursor[1:]; at >= len(queues) {
			return nil, "", translate(store.ErrCursor)
		}
	}
	const mostCalls = 8
	limit := min(cmp.Or(max(f.Limit, 0), 50), 1000)
	var records []Record
	for calls := 0; calls < mostCalls && len(records) < limit; calls++ {
		filter := store.Filter{Queue: queues[at], Key: f.Key, Scope: f.Scope, State: string(f.State), Limit: limit - len(records)}
		page, next, err := g.engine.List(filter, cursor)
		if err != nil {
			return nil, "", translate(err)
		}
		for _, in := range page {
			if r := describe(in); (f.Kind == "" || f.Kind == r.Kind) && (r.Undelivered || !f.Undelivered) {
				records = append(records, r)
			}
		}
		if cursor = next; cursor == "" {
			if at++; at == len(queues) {
				return records, "", nil
			}
		}
	}
	return records, string(rune('0'+at)) + cursor, nil
}

// Record returns one record with its response, or [ErrNotFound].
func (g *Guard) Record(id store.ID) (Record, error) {
	in, err := g.engine.Inspect(id)
	if err != nil {
		return Record{}, translate(err)
	}
	r := describe(in)
	if in.State == engine.Done && !r.Undelivered {
		if res, err := answerIn(in); err == nil {
			r.Response = &Response{Status: res.status, Header: headerOf(res.headers), Body: res.body}
		} else if errors.Is(err, ErrRecordUnreadable) {
			r.Unreadable = err.Error()
		}
	}
	return r, nil
}

// Resolve says that an unknown operation happened, and gives the answer that
// retries get. Like the other changes, it is logged, and fails with [ErrStale]
// unless the record is still at the given revision.
func (g *Guard) Resolve(id store.ID, revision int64, res Response) error {
	err := g.engine.Resolve(id, revision, func(r *engine.Record) (engine.Payload, error) { return g.resultFor(r, res) })
	return exported(err)
}

// Release says that an unknown operation did not happen, and frees its key.
// Before Record.FreeAt it fails with [ErrMaybeRunning], unless forced.
func (g *Guard) Release(id store.ID, revision int64, force bool) error {
	return exported(g.engine.Release(id, revision, force))
}

// Delete removes a record in any state, after which a retry runs the operation
// again. One that may be running needs force. Other processes may go on
// replaying a deleted result for five seconds.
func (g *Guard) Delete(id store.ID, revision int64, force bool) error {
	return exported(g.engine.Delete(id, revision, force))
}

// Resend queues a webhook that was given up on, under the same webhook-id.
func (g *Guard) Resend(id store.ID, revision int64) error {
	return exported(g.engine.Resend(id, revision))
}

// Sweep reclaims the space of expired records now, and returns how many there
// were. A Guard does this by itself every second.
func (g *Guard) Sweep(ctx context.Context) (int, error) {
	n, err := g.engine.Sweep(ctx)
	if ctx.Err() != nil {
		return n, ctx.Err()
	}
	return n, exported(err)
}

// Stats describe the store, which all processes share, and this process's load.
type Stats struct {
	Running, Unknown, QueuedJobs    int
	PendingWebhooks, FailedWebhooks int
	// OldestUnknown is the age of the oldest among the first thousand unknown outcomes.
	OldestUnknown time.Duration

	// InProgress counts the operations in this process, and Waiting the duplicates among them.
	InProgress, Waiting int
	// Unsaved counts the endings that this process holds until the store takes them.
	Unsaved       int
	BufferedBytes int64
	// SweepLag is the time since the sweep last caught up.
	SweepLag time.Duration
}

// Stats returns the current figures. If the store fails, those of this process are still set.
func (g *Guard) Stats() (Stats, error) {
	load := g.engine.Load()
	s := Stats{
		InProgress: int(g.gate.inside.Load()), Waiting: load.Waiters, Unsaved: load.Unsaved,
		BufferedBytes: g.budget.Used(), SweepLag: load.SweepLag,
	}
	var err error
	count := func(n *int, queues ...store.Queue) {
		if err == nil {
			*n, err = g.engine.Count(queues...)
		}
	}
	count(&s.Running, store.Leases)
	count(&s.Unknown, store.Unknowns)
	count(&s.QueuedJobs, store.Jobs, store.Retries)
	count(&s.PendingWebhooks, store.Endings, store.Webhooks)
	count(&s.FailedWebhooks, store.Undelivered)
	if err == nil && s.Unknown > 0 {
		var unknowns []*engine.Record
		unknowns, _, err = g.engine.List(store.Filter{Queue: store.Unknowns, Limit: 1000}, "")
		for _, r := range unknowns {
			s.OldestUnknown = max(s.OldestUnknown, r.Now.Sub(r.CreatedAt))
		}
	}
	return s, exported(err)
}
