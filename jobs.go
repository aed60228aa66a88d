package onceward

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"time"

	"github.com/onceward/onceward/internal/engine"
	"github.com/onceward/onceward/internal/prefer"
)

// Jobs sets up long operations. A request with a key and "Prefer:
// respond-async" is then stored, answered with 202, and run by [Guard.Work] in
// any process. [Guard.Handler] serves its state and result.
type Jobs struct {
	// Workers is how many jobs this process runs at once. Default: 16.
	Workers int
	// Timeout is a job's Policy.Timeout. Default: 10m.
	Timeout time.Duration
	// MaxQueued bounds the jobs that wait in the store. Default: 100,000.
	MaxQueued int
	// Webhooks announce how jobs end.
	Webhooks Webhooks
}

func (j Jobs) withDefaults() (Jobs, error) {
	err := cmp.Or(notNegative("Jobs.Workers", j.Workers), notNegative("Jobs.Timeout", j.Timeout), notNegative("Jobs.MaxQueued", j.MaxQueued))
	j.Workers = cmp.Or(j.Workers, 16)
	j.Timeout = min(cmp.Or(j.Timeout, 10*time.Minute), longest)
	j.MaxQueued = cmp.Or(j.MaxQueued, 100_000)
	return j, err
}

const jobHeader = "Onceward-Job"

var errQueueFull = ErrOverloaded.saying("The job queue is full, so nothing was queued. Retry later with the same key.").after(5 * time.Second)

// offerJob turns the operation into a job if the request or the route asks for one.
func (x *exchange) offerJob(who caller) prefer.Preferences {
	if x.cfg.Jobs == nil || x.policy.Observe {
		return prefer.Preferences{}
	}
	preferred := x.preferences()
	if preferred.Async = preferred.Async || x.policy.Async; preferred.Async {
		policy := x.policy
		policy.Timeout = x.cfg.Jobs.Timeout
		x.op.Kind, x.op.Terms, x.op.Lane = engine.Job, policy.terms(), x.account(who, x.r)
		x.op.Terms.Announce = x.webhooks != nil
		x.op.Input = func() engine.Payload {
			x.hold.Take(int64(len(x.body)), x.began.Add(x.policy.Timeout/2)) // for the sealed copy
			return packRequest(x.r, x.body)
		}
	}
	return preferred
}

// answerForJob gives the job, or its plain result to a request that did not ask
// for a job or was willing to wait.
func (x *exchange) answerForJob(found engine.Found, preferred prefer.Preferences) error {
	job := found.Record
	if preferred.Wait > 0 && job.Pending() {
		// The job is safe whatever happens here, so a failure only ends the wait.
		same := func(r *engine.Record) bool { return r.Series == job.Series }
		if later, err := x.engine.Lookup(x.r.Context(), job.ID, x.op.Caller, same, preferred.Wait); err == nil {
			job = later
		}
	}
	h := x.w.Header()
	h.Set(jobHeader, jobID(job))
	var err error
	if !job.Pending() && (!preferred.Async || preferred.Wait > 0) {
		err = x.replay(job, found.Queued)
	} else {
		if x.preferences().Async {
			h.Set("Preference-Applied", "respond-async")
		}
		if !found.Queued {
			h.Set(replayedHeader, "true")
		}
		h.Set("Location", jobPath+jobID(job))
		x.Result, x.Status = ResultReplayed, http.StatusAccepted
		writeStatus(x.w, http.StatusAccepted, jobStatus(job))
	}
	if found.Queued {
		x.Result = ResultQueued
	}
	return err
}

const jobPath = "/_onceward/jobs/"

// jobID is the record's ID and a part that cannot be worked out from the key.
// Where callers have no credentials, that part is what keeps a result private.
func jobID(job *engine.Record) string {
	return fmt.Sprintf("%s-%016x", job.ID, job.Series)
}

// status is what a caller may know about their own job or key.
type status struct {
	ID        string       `json:"id,omitempty"`
	Key       string       `json:"key"`
	State     engine.State `json:"state"`
	Status    int          `json:"status,omitempty"`
	Attempts  int          `json:"attempts"`
	CreatedAt time.Time    `json:"created_at"`
	ExpiresAt time.Time    `json:"expires_at,omitzero"`
	Result    string       `json:"result,omitempty"`
}

func keyStatus(r *engine.Record) status {
	return status{
		Key: r.Key, State: r.State, Status: r.Status, Attempts: r.Attempts,
		CreatedAt: r.CreatedAt.UTC().Truncate(time.Millisecond), ExpiresAt: r.ExpiresAt.UTC().Truncate(time.Millisecond),
	}
}

func jobStatus(job *engine.Record) status {
	s := keyStatus(job)
	if s.ID = jobID(job); job.State == engine.Done {
		s.Result = jobPath + s.ID + "/result"
	}
	return s
}

func writeStatus(w http.ResponseWriter, code int, s status) {
	h := w.Header()
	h.Set("Content-Type", "application/json")
	h.Set("Cache-Control", "no-store")
	if code == http.StatusAccepted || s.State == engine.Queued || s.State == engine.Running {
		h.Set("Retry-After", "1")
	}
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(s) // it fails only if the client has gone
}
