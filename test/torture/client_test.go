//go:build linux

package torture

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/onceward/onceward/test/torture/history"
)

// operation is a plan, and what its clients and the operator have seen.
type operation struct {
	plan
	mu       sync.Mutex
	requests []history.Request
	actions  []history.Action
	// jobs holds where each caller's latest job is.
	jobs map[int]string
}

func (op *operation) jobOf(caller int) string {
	op.mu.Lock()
	defer op.mu.Unlock()
	return op.jobs[caller]
}

func (op *operation) saw(replies ...history.Reply) bool {
	op.mu.Lock()
	defer op.mu.Unlock()
	return slices.ContainsFunc(op.requests, func(r history.Request) bool { return slices.Contains(replies, r.Reply) })
}

// perform sends an operation for the first time, from all of its callers at once.
func (w *world) perform(op *operation) {
	var clients sync.WaitGroup
	for i, caller := range op.callers {
		for n := range op.copies {
			clients.Go(func() {
				if time.Sleep(time.Duration(i) * rand.N(op.Work+time.Millisecond)); n == 0 && op.manner != polite {
					w.send(op, caller, w.fleet.any(), "", op.manner)
				}
				w.pursue(op, caller, w.fleet.any, "")
			})
		}
	}
	clients.Wait()
	if job := op.jobOf(op.callers[0]); job != "" && len(op.callers) > 1 {
		w.send(op, op.callers[1], w.fleet.any(), job, polite)
	}
}

// retry asks again as each caller, and reports whether one of them got the answer.
func (w *world) retry(op *operation, target func() *process) (answered bool) {
	for _, caller := range op.callers {
		answered = w.pursue(op, caller, target, op.jobOf(caller)) == history.Answered || answered
	}
	return answered
}

// pursue sends the operation, or asks for a job's result, until the reply is final.
func (w *world) pursue(op *operation, caller int, target func() *process, job string) history.Reply {
	for pause := 20 * time.Millisecond; w.patience.Err() == nil; {
		switch r := w.send(op, caller, target(), job, polite); r.Reply {
		case history.Accepted:
			job = r.Job
		case history.NotFound:
			job = ""
		case history.Silence, history.TryAgain:
			time.Sleep(pause/2 + rand.N(pause))
			pause = min(2*pause, 500*time.Millisecond)
		default:
			return r.Reply
		}
	}
	return history.Silence
}

// send makes one request, and records it if it reached a process.
func (w *world) send(op *operation, caller int, to *process, job string, m manner) history.Request {
	r := history.Request{Caller: caller, Process: to.id, Job: job, Reply: history.Silence}
	if to.gone() { // its port may be somebody else's by now
		return r
	}
	limit := 2 * timeout
	if m == hangsUp {
		limit = rand.N(op.Work + 2*time.Millisecond)
	} else if !w.calm.Load() && rand.N(2) == 0 {
		limit = lease // and so tries elsewhere while a frozen process holds the key
	}
	ctx, cancel := context.WithTimeout(w.patience, limit)
	defer cancel()

	r.Start = w.now()
	res, err := w.client.Do(op.request(ctx, caller, to.url, job))
	if errors.Is(err, syscall.ECONNREFUSED) {
		return r
	} else if err == nil {
		defer res.Body.Close()
		if m == stopsReading {
			time.Sleep(2 * lease)
		}
		var body []byte
		if body, err = io.ReadAll(res.Body); err == nil {
			w.interpret(&r, response{res.StatusCode, res.Header, body})
		}
	}
	r.End = w.now()

	w.requests.Add(1)
	op.mu.Lock()
	defer op.mu.Unlock()
	if op.requests = append(op.requests, r); r.Reply == history.Accepted {
		op.jobs[caller] = r.Job
	}
	return r
}

func (op *operation) request(ctx context.Context, caller int, url, job string) *http.Request {
	var r *http.Request
	if job != "" {
		r = must(http.NewRequestWithContext(ctx, http.MethodGet, url+job+"/result", nil))
		r.Header.Set("Prefer", "wait=1")
	} else {
		r = must(http.NewRequestWithContext(ctx, http.MethodPost, url+"/orders", bytes.NewReader(must(json.Marshal(op.order)))))
		r.GetBody = nil // net/http would resend it behind the history's back
		r.Header.Set("Content-Type", "application/json")
		r.Header.Set("Idempotency-Key", keyOf(op.ID))
		if op.job {
			r.Header.Set("Prefer", "respond-async")
		}
	}
	r.Header.Set("Tenant", tenantOf(op.ID))
	r.Header.Set("Authorization", fmt.Sprint("Bearer caller-", caller))
	return r
}

var replies = map[string]history.Reply{
	"in_progress": history.TryAgain, "store_unavailable": history.TryAgain, "overloaded": history.TryAgain,
	"upstream_unreachable": history.TryAgain, "interrupted": history.TryAgain, "request_incomplete": history.TryAgain,
	"outcome_unknown": history.Unknown, "key_owned_by_other_caller": history.OtherCaller, "not_found": history.NotFound,
}

func (w *world) interpret(r *history.Request, res response) {
	var problem struct{ Code string }
	switch trouble := trouble(res.header.Get(troubleHeader)); {
	case res.header.Get(madeForHeader) != "":
		r.Reply, r.Answer = history.Answered, res.answer()
	case trouble == refuse, trouble == badGateway && w.transactional:
		r.Reply, r.Detail = history.TryAgain, string(trouble)
	case trouble == badGateway:
		r.Reply, r.Detail = history.Unknown, string(trouble)
	case res.status == http.StatusAccepted:
		r.Reply, r.Job = history.Accepted, res.header.Get("Location")
	case json.Unmarshal(res.body, &problem) == nil && replies[problem.Code] != "":
		r.Reply, r.Detail = replies[problem.Code], problem.Code
	default:
		r.Reply, r.Detail = history.Unexpected, fmt.Sprintf("%d %.200q", res.status, res.body)
	}
}
