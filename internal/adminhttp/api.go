package adminhttp

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	strictjson "github.com/go-json-experiment/json"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/store"
)

const recordsPath = "/api/v1/records"

func (a *Admin) api() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /api/v1/overview", answer(a.overview))
	mux.Handle("GET "+recordsPath, answer(a.list))
	mux.Handle("GET "+recordsPath+"/{id}", answer(a.record))
	for action, apply := range map[Action]func(store.ID, Change) error{
		Resolve: a.resolve,
		Release: func(id store.ID, c Change) error { return a.guard.Release(id, c.Revision, c.Force) },
		Delete:  func(id store.ID, c Change) error { return a.guard.Delete(id, c.Revision, c.Force) },
		Resend:  func(id store.ID, c Change) error { return a.guard.Resend(id, c.Revision) },
	} {
		mux.Handle("POST "+recordsPath+"/{id}/"+string(action), a.change(apply))
	}
	mux.Handle("/", endpoint(func(http.ResponseWriter, *http.Request) error {
		return saying(onceward.ErrNotFound, "There is no such endpoint.")
	}))
	return mux
}

func (a *Admin) overview(*http.Request) (Overview, error) {
	s, err := a.metrics.Stats()
	o := Overview{
		Version: a.version, Now: instant(time.Now()), StartedAt: instant(a.started), Activity: a.activity.series(),
		Process: ProcessStats{InProgress: s.InProgress, Waiting: s.Waiting, Unsaved: s.Unsaved, BufferedBytes: s.BufferedBytes, SweepLag: s.SweepLag.Seconds()},
	}
	if err != nil {
		o.StoreError = forOperator(err).Detail
		return o, nil
	}
	o.Store = &StoreStats{
		Running: s.Running, Unknown: s.Unknown, OldestUnknown: s.OldestUnknown.Seconds(),
		QueuedJobs: s.QueuedJobs, PendingWebhooks: s.PendingWebhooks, FailedWebhooks: s.FailedWebhooks,
	}
	return o, nil
}

func (a *Admin) record(r *http.Request) (Record, error) {
	id, err := idIn(r)
	if err != nil {
		return Record{}, err
	}
	record, err := a.guard.Record(id)
	return recordOf(record), err
}

func idIn(r *http.Request) (store.ID, error) {
	id, err := store.ParseID(r.PathValue("id"))
	if err != nil {
		return id, invalid("%s.", err)
	}
	return id, nil
}

func (a *Admin) change(apply func(store.ID, Change) error) endpoint {
	return func(w http.ResponseWriter, r *http.Request) error {
		id, err := idIn(r)
		if err != nil {
			return err
		}
		const escaping, rest = 6, 1 << 20 // JSON may spend six bytes on one
		var c Change
		err = strictjson.UnmarshalRead(http.MaxBytesReader(w, r.Body, escaping*a.maxResponse+rest), &c, strictjson.RejectUnknownMembers(true))
		if _, over := errors.AsType[*http.MaxBytesError](err); over {
			return saying(onceward.ErrRequestTooLarge, "The response is over the limit of %d bytes.", a.maxResponse)
		} else if err != nil {
			return invalid(`The body must be JSON like {"revision": "123"}: %.300s.`, err)
		} else if c.Revision <= 0 {
			return invalid("Give the revision that you saw, as a string.")
		}
		if err = apply(id, c); err == nil {
			w.WriteHeader(http.StatusNoContent)
		}
		return err
	}
}

func (a *Admin) resolve(id store.ID, c Change) error {
	res := c.Response
	if res == nil {
		return invalid("Give the response that retries should get.")
	} else if res.Text != "" && len(res.Binary) > 0 {
		return invalid("Give body or body_base64, not both.")
	}
	return a.guard.Resolve(id, c.Revision, onceward.Response{Status: res.Status, Header: res.Header, Body: res.Body()})
}

// endpoint is a handler that leaves it to ServeHTTP to send its error.
type endpoint func(http.ResponseWriter, *http.Request) error

func (e endpoint) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if err := e(w, r); err != nil {
		onceward.WriteError(w, r, forOperator(err))
	}
}

func answer[T any](read func(*http.Request) (T, error)) endpoint {
	return func(w http.ResponseWriter, r *http.Request) error {
		v, err := read(r)
		if err == nil {
			w.Header().Set("Content-Type", "application/json")
			_ = json.NewEncoder(w).Encode(v) // it fails only if the client has gone
		}
		return err
	}
}

// forOperator rewords errors that were written for the application's callers,
// and adds the cause, which is kept from them.
func forOperator(err error) *onceward.Error {
	e, ok := errors.AsType[*onceward.Error](err)
	if !ok {
		e = onceward.ErrStoreUnavailable.Because(err)
	}
	switch {
	case e.Cause == nil:
	case errors.Is(e, onceward.ErrNotFound):
		return saying(e, "There is no such record. It may have expired, or been released or deleted.")
	case errors.Is(e, onceward.ErrStoreUnavailable), errors.Is(e, onceward.ErrRecordUnreadable):
		return saying(e, "%s", e.Cause)
	}
	return e
}

func saying(e *onceward.Error, format string, args ...any) *onceward.Error {
	return &onceward.Error{Status: e.Status, Code: e.Code, Retryable: e.Retryable, Detail: fmt.Sprintf(format, args...)}
}

func invalid(format string, args ...any) *onceward.Error {
	return saying(onceward.ErrInvalidInput, format, args...)
}
