package adminhttp

import (
	"net/http"
	"time"
	"unicode/utf8"

	"github.com/onceward/onceward"
)

// Record is [onceward.Record] in JSON.
type Record struct {
	ID string `json:"id"`
	// Revision travels as a string, since a JavaScript number would round it.
	Revision    int64          `json:"revision,string"`
	Scope       string         `json:"scope"`
	Key         string         `json:"key"`
	State       onceward.State `json:"state"`
	Kind        onceward.Kind  `json:"kind"`
	Operation   string         `json:"operation"`
	JobID       string         `json:"job_id,omitempty"`
	Status      int            `json:"status,omitempty"`
	Attempts    int            `json:"attempts"`
	Cause       string         `json:"cause,omitempty"`
	Undelivered bool           `json:"undelivered,omitempty"`
	Credentials []string       `json:"credentials,omitempty"`
	Sealed      bool           `json:"sealed,omitempty"`
	CreatedAt   time.Time      `json:"created_at"`
	ExpiresAt   time.Time      `json:"expires_at,omitzero"`
	FreeAt      time.Time      `json:"free_at,omitzero"`
	Response    *Response      `json:"response,omitempty"`
	Unreadable  string         `json:"unreadable,omitempty"`
}

func recordOf(r onceward.Record) Record {
	out := Record{
		ID: r.ID.String(), Revision: r.Revision, Scope: r.Scope, Key: r.Key, State: r.State, Kind: r.Kind,
		Operation: r.Operation, JobID: r.JobID, Status: r.Status, Attempts: r.Attempts, Cause: r.Cause,
		Undelivered: r.Undelivered, Credentials: r.Credentials, Sealed: r.Sealed, Unreadable: r.Unreadable,
		CreatedAt: instant(r.CreatedAt), ExpiresAt: instant(r.ExpiresAt), FreeAt: instant(r.FreeAt),
	}
	if r.Response != nil {
		out.Response = NewResponse(r.Response.Status, r.Response.Header, r.Response.Body)
	}
	return out
}

func instant(t time.Time) time.Time { return t.UTC().Truncate(time.Millisecond) }

// Response is a result. Its body is in Text if that can hold it, and otherwise in Binary.
type Response struct {
	Status int         `json:"status"`
	Header http.Header `json:"headers,omitempty"`
	Text   string      `json:"body,omitempty"`
	Binary []byte      `json:"body_base64,omitempty"`
}

// NewResponse puts a body where it belongs.
func NewResponse(status int, header http.Header, body []byte) *Response {
	if utf8.Valid(body) {
		return &Response{Status: status, Header: header, Text: string(body)}
	}
	return &Response{Status: status, Header: header, Binary: body}
}

// Body returns the body, wherever it is.
func (r *Response) Body() []byte { return append([]byte(r.Text), r.Binary...) }

// Page is part of a list. Next is the cursor of the rest, or "" at the end.
type Page struct {
	Records []Record `json:"records"`
	Next    string   `json:"next,omitempty"`
}

// Action is a change that an operator can make.
type Action string

// The actions.
const (
	Resolve Action = "resolve"
	Release Action = "release"
	Delete  Action = "delete"
	Resend  Action = "resend"
)

// Change is the body of an [Action].
type Change struct {
	// Revision is the one that the operator saw.
	Revision int64 `json:"revision,string"`
	// Force is for Release and Delete.
	Force bool `json:"force,omitempty"`
	// Response is for Resolve.
	Response *Response `json:"response,omitempty"`
}

// Overview is the top of the operator's page.
type Overview struct {
	Version   string    `json:"version"`
	Now       time.Time `json:"now"`
	StartedAt time.Time `json:"started_at"`
	// Store is nil, and StoreError set, while the store fails.
	Store      *StoreStats  `json:"store,omitempty"`
	StoreError string       `json:"store_error,omitempty"`
	Process    ProcessStats `json:"process"`
	Activity   []Series     `json:"activity"`
}

// StoreStats are the same on every replica.
type StoreStats struct {
	Running         int     `json:"running"`
	Unknown         int     `json:"unknown"`
	OldestUnknown   float64 `json:"oldest_unknown_seconds"`
	QueuedJobs      int     `json:"queued_jobs"`
	PendingWebhooks int     `json:"pending_webhooks"`
	FailedWebhooks  int     `json:"failed_webhooks"`
}

// ProcessStats are this replica's.
type ProcessStats struct {
	InProgress    int     `json:"in_progress"`
	Waiting       int     `json:"waiting"`
	Unsaved       int     `json:"unsaved"`
	BufferedBytes int64   `json:"buffered_bytes"`
	SweepLag      float64 `json:"sweep_lag_seconds"`
}
