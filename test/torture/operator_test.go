//go:build linux

package torture

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/adminhttp"
	"github.com/onceward/onceward/test/torture/history"
)

const adminToken = "a-token-for-the-test-alone"

func (w *world) admin() adminhttp.Client {
	return adminhttp.Client{URL: w.fleet.any().adminURL, Token: adminToken}
}

// operateMeanwhile settles half of the unknown outcomes as soon as it can, and
// so races with owners that are only late. The rest show what stays unknown.
func (w *world) operateMeanwhile() {
	var work sync.WaitGroup
	defer work.Wait()
	var busy sync.Map
	query := adminhttp.Query{Filter: onceward.Filter{State: onceward.StateUnknown, Limit: adminhttp.MaxLimit}}
	for ; !w.calm.Load(); time.Sleep(lease / 3) {
		ctx, cancel := context.WithTimeout(w.patience, lease)
		page, _ := w.admin().List(ctx, query) // after a failure it starts again
		cancel()
		query.Cursor = page.Next
		for _, record := range page.Records {
			if op := w.operation(must(idOf(record.Scope, record.Key))); !op.early {
				continue
			} else if _, taken := busy.LoadOrStore(op, true); !taken {
				work.Go(func() {
					defer busy.Delete(op)
					if w.settle(op, record, true) {
						w.retry(op, w.fleet.any)
					}
				})
			}
		}
	}
}

// settleKey settles an operation when no process that could have run it is left.
func (w *world) settleKey(op *operation) {
	record, err := w.admin().Record(w.patience, recordID(op.ID))
	if err == nil && record.State == onceward.StateUnknown {
		w.settle(op, record, false)
	}
}

// settle does what a careful operator does: it looks in the application's
// ledger, and resolves what happened or releases what did not.
func (w *world) settle(op *operation, record adminhttp.Record, early bool) (acted bool) {
	// Only a ledger that was read after FreeAt justifies a release.
	over := !early || time.Now().After(record.FreeAt)
	a := history.Action{Early: early, Cause: record.Cause, Claimed: record.FreeAt.Sub(w.began) - timeout - grace}
	action, change := adminhttp.Resolve, adminhttp.Change{Revision: record.Revision}
	runs := w.upstream.runs(op.ID)
	if i := slices.IndexFunc(runs, func(r history.Run) bool { return r.Effect }); i >= 0 {
		res := newResponse(order{ID: op.ID, Status: http.StatusOK}, runs[i].Answer.Caller, fmt.Sprint("operator at ", w.now()))
		a.Answer, change.Response = res.answer(), adminhttp.NewResponse(res.status, res.header, res.body)
	} else if over {
		action, a.Release, change.Force = adminhttp.Release, true, !early
	} else {
		return false
	}

	a.Start = w.now()
	err := w.admin().Apply(w.patience, action, record.ID, change)
	a.End, a.Confirmed = w.now(), err == nil
	if refusal, ok := errors.AsType[*onceward.Error](err); ok && !refusal.Retryable {
		return false
	}
	op.mu.Lock()
	defer op.mu.Unlock()
	op.actions = append(op.actions, a)
	return true
}
