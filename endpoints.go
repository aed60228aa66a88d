package onceward

import (
	"errors"
	"net/http"
	"strings"

	"github.com/onceward/onceward/internal/engine"
	"github.com/onceward/onceward/store"
)

// Handler lets callers ask about their own operations. Mount it at
// "/_onceward/", behind the same authentication as the guarded routes:
//
//	GET /_onceward/keys/{key}         the state of a key
//	GET /_onceward/jobs/{id}          the state of a job
//	GET /_onceward/jobs/{id}/result   the application's response to it
//
// Each waits for the end if asked with "Prefer: wait=N". Anyone but the
// record's own caller gets 404.
func (g *Guard) Handler() http.Handler {
	mux := http.NewServeMux()
	handle := func(pattern string, serve func(*exchange) error) {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			x := g.newExchange(w, r, nil)
			defer x.finish()
			err := x.admit()
			if err == nil {
				err = serve(x)
			}
			if err != nil {
				g.cfg.ErrorHandler(w, r, translate(err))
			}
		})
	}
	handle("GET /_onceward/keys/{key...}", (*exchange).serveKey)
	handle("GET "+jobPath+"{id}", (*exchange).serveJob)
	handle("GET "+jobPath+"{id}/result", (*exchange).serveResult)
	handle("/", func(*exchange) error { return ErrNotFound.saying("There is no such endpoint.") })
	return mux
}

func (x *exchange) serveKey() error {
	key := x.r.PathValue("key")
	if err := checkKey(key); err != nil {
		return err
	}
	record, err := x.own(func(scope string) store.ID { return store.NewID(scope, key) }, func(*engine.Record) bool { return true })
	if err == nil {
		writeStatus(x.w, http.StatusOK, keyStatus(record))
	}
	return err
}

func (x *exchange) serveJob() error {
	job, err := x.ownJob()
	if err == nil {
		writeStatus(x.w, http.StatusOK, jobStatus(job))
	}
	return err
}

func (x *exchange) serveResult() error {
	job, err := x.ownJob()
	if err != nil {
		return err
	}
	// This is a GET, whose answer a shared cache might otherwise keep for everyone.
	x.w.Header().Set("Vary", "*")
	return x.replay(job, false)
}

func (x *exchange) ownJob() (*engine.Record, error) {
	given := x.r.PathValue("id")
	digits, _, _ := strings.Cut(given, "-")
	id, err := store.ParseID(digits)
	if err != nil {
		return nil, ErrNotFound
	}
	return x.own(func(string) store.ID { return id }, func(r *engine.Record) bool { return r.Kind == engine.Job && jobID(r) == given })
}

// own returns a record to its caller. To anyone else it looks absent, at once.
func (x *exchange) own(idIn func(scope string) store.ID, wanted func(*engine.Record) bool) (*engine.Record, error) {
	who, err := x.callerOf(x.r)
	if err != nil {
		return nil, err
	}
	id := idIn(who.scope)
	mine := func(r *engine.Record) bool { return firstScope(r) == who.scope && wanted(r) }
	record, err := x.engine.Lookup(x.r.Context(), id, who.proof(id), mine, x.preferences().Wait)
	if _, other := errors.AsType[*engine.CallerError](err); other {
		return nil, ErrNotFound
	}
	return record, err
}
