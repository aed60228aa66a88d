package onceward

import (
	"cmp"
	"errors"
	"net/http"
	"net/url"
	"strings"

	"github.com/onceward/onceward/internal/budget"
	"github.com/onceward/onceward/internal/engine"
	"github.com/onceward/onceward/internal/fingerprint"
	"github.com/onceward/onceward/internal/prefer"
	"github.com/onceward/onceward/store"
)

// Middleware guards POST, PUT, PATCH and DELETE requests that carry a key. All
// others go straight to next.
//
// A guarded handler's context ends at Policy.Timeout, and not when the client
// hangs up. Its response is held until it is stored, unless it flushes. A panic
// is logged and makes the outcome unknown. Middleware never returns before next does.
func (g *Guard) Middleware(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !isWrite(r.Method) {
			next.ServeHTTP(w, r)
			return
		}
		key, err := g.keyOf(r)
		if outer := attemptIn(r.Context()); outer != nil && outer.covers(key) {
			g.within(outer, w, r, next)
			return
		}
		if key == "" && err == nil && g.policy.RequireKey {
			err = ErrKeyMissing.saying("%s The header is %s.", ErrKeyMissing.Detail, g.cfg.KeyHeaders[0])
		} else if key == "" && err == nil {
			next.ServeHTTP(w, r)
			return
		}

		if unread := g.newExchange(w, r, next).handle(key, err); unread {
			discard(w, r.Body, 2*g.cfg.MaxRequest)
		}
	})
}

// handle answers the request, and reports whether the client is still sending it.
func (x *exchange) handle(key string, err error) (unread bool) {
	x.begin()
	defer x.finish()
	x.limitReading()
	if x.Key = key; err == nil {
		err = x.serve()
	}
	if err == nil {
		return false
	}
	switch e := x.fail(err); {
	case e.Code == ErrRequestIncomplete.Code:
	case x.policy.Observe && x.run == nil:
		x.forward()
		return false
	case x.op.Key == "":
		unread = x.answerEarly()
	}
	x.cfg.ErrorHandler(x.w, x.request(x.r.Context()), x.Err)
	return unread
}

func isWrite(method string) bool {
	return method == http.MethodPost || method == http.MethodPut || method == http.MethodPatch || method == http.MethodDelete
}

// exchange is one guarded request on its way through.
type exchange struct {
	*Guard
	report
	w    http.ResponseWriter
	r    *http.Request
	next http.Handler

	body     []byte // nil unless it has been buffered
	hold     budget.Hold
	op       engine.Op
	run      *engine.Run
	admitted bool
}

func (g *Guard) newExchange(w http.ResponseWriter, r *http.Request, next http.Handler) *exchange {
	return &exchange{Guard: g, w: w, r: r, next: next, hold: budget.Hold{Budget: g.budget}}
}

// begin tells the hooks.
func (x *exchange) begin() {
	if ctx := x.startReport(x.r.Context(), &x.report, cmp.Or(x.policy.Name, x.r.Pattern)); x.copies {
		x.r = x.r.WithContext(ctx)
	}
}

// serve is the order of things: caller, fingerprint, claim, and then the
// handler or the record.
func (x *exchange) serve() error {
	if err := x.admit(); err != nil {
		return err
	}
	who, err := x.callerOf(x.r)
	if err != nil {
		return err
	}
	if err := x.readBody(); err != nil {
		return err
	}
	x.describe(who)
	preferred := x.offerJob(who)
	if x.limiter != nil {
		x.op.Permit = func() error { return x.limiter.spend(x.account(who, x.r)) }
	}

	found, err := x.engine.Begin(x.r.Context(), &x.op)
	if errors.Is(err, engine.ErrKeyReused) {
		found, err = x.followRedirects(who, found.Record)
	}
	switch {
	case err != nil:
		return err
	case found.Run != nil:
		return x.execute(found.Run, nil)
	case found.Record.Kind == engine.Job && !x.policy.Observe:
		return x.answerForJob(found, preferred)
	}
	return x.replay(found.Record, false)
}

func (x *exchange) admit() error {
	err := x.gate.enter()
	x.admitted = err == nil
	return err
}

// describe puts the request into the engine's terms.
func (x *exchange) describe(who caller) {
	const longestLabel = 256
	path, query, _ := strings.Cut(target(x.r), "?")
	x.op = engine.Op{
		Key: x.Key, Terms: x.terms, Wait: x.policy.Wait, Ignore: x.ignore,
		Label: x.r.Method + " " + path[:min(len(path), longestLabel)],
		Request: fingerprint.Request{
			// The port is left out: it may be all that differs between two replicas.
			Method: x.r.Method, Host: (&url.URL{Host: x.r.Host}).Hostname(), Path: path, Query: query, Body: x.body,
			ContentType:     strings.Join(x.r.Header["Content-Type"], ","),
			ContentEncoding: strings.Join(x.r.Header["Content-Encoding"], ","),
		},
	}
	if x.policy.Observe {
		x.op.Wait = 0
	}
	x.place(who, who.scope)
}

// place says which record the request is about.
func (x *exchange) place(who caller, scope string) {
	x.Scope, x.ID = scope, store.NewID(scope, x.Key)
	x.op.Scope, x.op.ID, x.op.Caller = x.Scope, x.ID, who.proof(x.ID)
}

// target is the path and query as the client sent them, before a router trimmed anything.
func target(r *http.Request) string {
	if strings.HasPrefix(r.RequestURI, "/") {
		return r.RequestURI
	}
	return r.URL.RequestURI()
}

func (x *exchange) preferences() prefer.Preferences {
	if headers := x.r.Header["Prefer"]; len(headers) > 0 {
		return prefer.Parse(headers)
	}
	return prefer.Preferences{}
}

// forward runs the handler unguarded, for Policy.Observe.
func (x *exchange) forward() {
	x.Observed = true
	x.callHandler(x.w, x.request(x.r.Context()))
}

func (x *exchange) finish() {
	if !x.began.IsZero() {
		x.finishReport(x.r.Context(), &x.report)
	}
	if x.run != nil && !x.hold.Empty() {
		x.run.AfterEnd(x.hold.Release)
	} else {
		x.hold.Release()
	}
	if x.admitted {
		x.gate.leave()
	}
}

// within serves a request that a guard further out has claimed already.
func (g *Guard) within(outer *attempt, w http.ResponseWriter, r *http.Request, next http.Handler) {
	switch {
	case outer.handover != nil:
		outer.handover.to(func() { g.runJob(outer.run, r, next, nil) })
	case g.policy.Transactional && outer.tx == nil, g.policy.Resumable && outer.run.Claim.Recovery != engine.Resume:
		panic("onceward: a Transactional or Resumable route is inside another Middleware; guard each route once")
	default:
		next.ServeHTTP(w, r)
	}
}
