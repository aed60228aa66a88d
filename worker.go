package onceward

import (
	"net/http"
	"sync"
	"time"

	"github.com/onceward/onceward/internal/budget"
	"github.com/onceward/onceward/internal/engine"
	"github.com/onceward/onceward/store"
)

// jobPoll is how soon an idle worker finds a job that another process queued.
const jobPoll = 200 * time.Millisecond

// Work starts this process's workers, which run until Drain or Shutdown. Give it
// the handler that the server has, with every route in place: each job goes
// through it as the request did, authentication included.
//
// It panics without Config.Jobs. Calls after the first do nothing.
func (g *Guard) Work(root http.Handler) {
	if g.cfg.Jobs == nil {
		panic("onceward: Work needs Config.Jobs")
	}
	g.working.Do(func() {
		pool := engine.NewPool(g.cfg.Jobs.Workers)
		work := func(due *engine.Record) error { return g.work(due, root) }
		g.engine.Serve(store.Jobs, pool, jobPoll, work)
		g.engine.Serve(store.Retries, pool, jobPoll, work)
	})
}

func (g *Guard) work(due *engine.Record, root http.Handler) error {
	hold := budget.Hold{Budget: g.budget}
	defer hold.Release()
	if !hold.Try(2*int64(due.Size)) && g.budget.Used() > 0 { // sealed and open
		return ErrOverloaded
	}
	run, err := g.engine.Take(due)
	if run == nil {
		return err
	}
	r, err := unpackRequest(run.Claim.Payload)
	if err != nil {
		g.cfg.Logger.Error("a job cannot be run", "id", due.ID.String(), "error", err)
		return run.Release(err.Error(), time.Hour)
	}
	g.runJob(run, r, root, &handover{})
	return nil
}

// runJob executes a job with nobody listening. It is called first around the
// whole server, and again by the route's own guard if the job gets that far.
func (g *Guard) runJob(run *engine.Run, r *http.Request, next http.Handler, h *handover) {
	defer func() {
		if v := recover(); v != nil && v != http.ErrAbortHandler { //nolint:errorlint // net/http compares it so; here there is no connection to cut
			panic(v)
		}
	}()
	x := g.newExchange(nobody{}, r, next)
	if h == nil {
		x.begin()
	}
	x.ID, x.Scope, x.Key = run.Claim.ID, run.Claim.Scope, run.Claim.Key
	defer x.finish()
	if err := x.execute(run, h); err != nil {
		_ = x.fail(err) // for the hooks only
	}
}

// handover lets the guard on a job's route take the run over from the worker,
// so that the route's policy applies and outer middleware stays out of the result.
type handover struct {
	mu    sync.Mutex
	taken bool
}

func (h *handover) to(execute func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if !h.taken {
		h.taken = true
		execute()
	}
}

// reclaim reports whether the worker must end the run itself, because the job
// was answered before it reached a guard.
func (h *handover) reclaim() (reclaimed bool) {
	h.to(func() { reclaimed = true })
	return reclaimed
}

// endsJob reports whether a refusal is the job's result: waiting will not
// change it, or has not for as long as results are kept.
func endsJob(job *engine.Record, status int, failure *Error) bool {
	transient := status/100 != 4 || failure != nil && failure.Retryable ||
		status == http.StatusRequestTimeout || status == http.StatusTooEarly || status == http.StatusTooManyRequests
	return !transient || job.Attempts > 1 && job.Now.Sub(job.CreatedAt) > job.TTL
}

// nobody is a client that is not there.
type nobody http.Header

func (n nobody) Header() http.Header       { return http.Header(n) }
func (nobody) Write(p []byte) (int, error) { return len(p), nil }
func (nobody) WriteHeader(int)             {}
