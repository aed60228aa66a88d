package onceward

import (
	"bytes"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"sync"
	"time"

	"github.com/onceward/onceward/internal/budget"
	"github.com/onceward/onceward/internal/codec"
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
		if v := recover(); v != nil && v != http.ErrAbortHandler { // there is no connection to cut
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
		x.fail(err)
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
func endsJob(job *engine.Record, status int) bool {
	switch status {
	case http.StatusRequestTimeout, http.StatusTooEarly, http.StatusTooManyRequests:
	default:
		if status/100 == 4 {
			return true
		}
	}
	return job.Attempts > 1 && job.Now.Sub(job.CreatedAt) > job.TTL
}

// nobody is a client that is not there.
type nobody http.Header

func (n nobody) Header() http.Header       { return http.Header(n) }
func (nobody) Write(p []byte) (int, error) { return len(p), nil }
func (nobody) WriteHeader(int)             {}

// queuedRequest is the stored head of a job's request.
type queuedRequest struct {
	method, target, host, remote string
	secure                       bool
	headers                      []field
}

func (q *queuedRequest) fields(c *codec.Coder) {
	c.String(&q.method)
	c.String(&q.target)
	c.String(&q.host)
	c.String(&q.remote)
	c.Bool(&q.secure)
	codeFields(c, &q.headers)
}

func packRequest(r *http.Request, body []byte) engine.Payload {
	q := queuedRequest{r.Method, target(r), r.Host, r.RemoteAddr, r.TLS != nil, fieldsOf(r.Header)}
	c := codec.Writer(make([]byte, 0, 512))
	q.fields(&c)
	return engine.Payload{Head: c.Output(), Body: body}
}

// jobContext looks like a server's. Without that, httputil.ReverseProxy passes
// off a body that was cut short as complete.
var jobContext = context.WithValue(context.Background(), http.ServerContextKey, &http.Server{})

func unpackRequest(p engine.Payload) (*http.Request, error) {
	var q queuedRequest
	c := codec.Reader(p.Head)
	q.fields(&c)
	u, err := url.ParseRequestURI(q.target)
	if !c.Complete() || err != nil {
		return nil, fmt.Errorf("%w: its request is malformed", engine.ErrUnreadable)
	}
	r := &http.Request{
		Method: q.method, URL: u, RequestURI: q.target, Host: q.host, RemoteAddr: q.remote, Header: headerOf(q.headers),
		Proto: "HTTP/1.1", ProtoMajor: 1, ProtoMinor: 1,
		Body: io.NopCloser(bytes.NewReader(p.Body)), ContentLength: int64(len(p.Body)),
	}
	if q.secure {
		r.TLS = &tls.ConnectionState{HandshakeComplete: true}
	}
	return r.WithContext(jobContext), nil
}
