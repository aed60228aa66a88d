package onceward

import (
	"encoding/json"
	"net/http"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/onceward/onceward/internal/engine"
	"github.com/onceward/onceward/store"
)

// State is where an operation stands.
type State string

// The states.
const (
	StateQueued  = State(engine.Queued)
	StateRunning = State(engine.Running)
	StateDone    = State(engine.Done)
	StateUnknown = State(engine.Unknown)
	// StateInterrupted is unfinished work that a retry of the same request may enter again.
	StateInterrupted = State(engine.Interrupted)
)

// Kind is what a record stands for.
type Kind string

// The kinds.
const (
	KindRequest Kind = "request"
	KindCall    Kind = "call" // Do or Step
	KindJob     Kind = "job"
	KindWebhook Kind = "webhook"
)

var kinds = map[engine.Kind]Kind{engine.Request: KindRequest, engine.Call: KindCall, engine.Job: KindJob, engine.Delivery: KindWebhook}

// Record is an operation as an operator or a [Reconciler] sees it.
type Record struct {
	// ID is also what [Key] gave the operation, in hexadecimal.
	ID store.ID
	// Revision changes with every write. An operator's change names the one that they saw.
	Revision int64
	// Scope is the key space, in Onceward's own notation.
	Scope string
	// Tenant and Identity are what the application gave as the scope and the caller, if anything.
	Tenant, Identity string
	// Key is the caller's. A step has that of its operation.
	Key   string
	State State
	Kind  Kind
	// Operation is a request's method and path, or the name of a Do or a Step.
	Operation string
	// JobID is set for a job.
	JobID string
	// Status is the result's.
	Status   int
	Attempts int
	// Cause says why the last attempt gave no result.
	Cause string
	// Undelivered marks a webhook that was given up on.
	Undelivered bool
	// Credentials are the names of those that a retry must present.
	Credentials []string
	Sealed      bool

	CreatedAt time.Time
	// ExpiresAt is zero while the record does not expire.
	ExpiresAt time.Time
	// FreeAt is when the latest attempt is surely over. It is set while the outcome is unknown.
	FreeAt time.Time

	// Response is set by [Guard.Record] for a result that was kept.
	Response *Response
	// Unreadable says why this process cannot read the record, if so.
	Unreadable string
}

// Response is a result. For a Do or a Step, Body is the result in JSON, or with
// a Status of 400 or more, the text of its error.
type Response struct {
	Status int
	Header http.Header
	Body   []byte
}

func describe(in *engine.Record) Record {
	r := Record{
		ID: in.ID, Revision: in.Rev, Scope: in.Scope, Key: in.Key, State: State(in.State), Kind: kinds[in.Kind],
		Operation: in.Label, Status: in.Status, Attempts: in.Attempts, Cause: in.Cause, Sealed: in.Sealed,
		Undelivered: in.Queue == store.Undelivered, CreatedAt: in.CreatedAt, ExpiresAt: in.ExpiresAt,
	}
	r.Tenant, r.Identity = parseScope(in.Scope)
	for _, c := range in.Caller {
		r.Credentials = append(r.Credentials, c.Name)
	}
	if in.Kind == engine.Job {
		r.JobID = jobID(in)
	}
	if in.State == engine.Unknown {
		r.FreeAt = in.FreeAt()
	}
	if in.Unreadable != nil {
		r.Unreadable = in.Unreadable.Error()
	}
	return r
}

// resultFor checks a result that did not come from a handler.
func (s *shared) resultFor(r *engine.Record, res Response) (engine.Payload, error) {
	header := http.Header{}
	for name, values := range res.Header {
		for _, value := range values {
			if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
				return engine.Payload{}, ErrInvalidInput.saying("The header %q has a character that HTTP does not allow.", name)
			}
			header.Add(name, value)
		}
	}
	header.Del("Content-Length")
	header.Del(outcomeHeader)
	if header.Get("Content-Type") == "" && json.Valid(res.Body) {
		header.Set("Content-Type", "application/json")
	}
	result := response{status: res.Status, headers: fieldsOf(header), body: res.Body}
	var err error
	switch {
	case res.Status < 200 || res.Status > 599:
		err = ErrInvalidInput.saying("The status is %d; use one from 200 to 599.", res.Status)
	case len(res.Body) > 0 && !result.hasBody():
		err = ErrInvalidInput.saying("A %d response has no body; drop the body or use another status.", res.Status)
	case int64(len(res.Body)) > s.cfg.MaxResponse:
		err = ErrInvalidInput.saying("The body is over the limit of %d bytes.", s.cfg.MaxResponse)
	case r.Kind == engine.Call && res.Status < 400 && !json.Valid(res.Body):
		err = ErrInvalidInput.saying("The result of a Do or a Step must be JSON.")
	}
	return result.payload(false), err
}
