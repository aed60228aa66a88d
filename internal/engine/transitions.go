package engine

import (
	"math/rand/v2"
	"slices"
	"time"

	"github.com/onceward/onceward/store"
)

// This file is the state machine. Its functions are pure: each takes a record
// and returns the one that should replace it.

const (
	causeLapsed = "the process that ran it stopped renewing its lease"

	// never is how far ahead a record is due when nothing is to be done about it.
	never = 100 * 365 * 24 * time.Hour
)

// token returns a number that nobody else picks, for a revision or an attempt.
func token() int64 { return rand.Int64N(1<<63-1) + 1 }

// become returns a copy in a new state, whose retention starts afresh.
func (r Record) become(state State) *Record {
	r.State, r.Queue, r.DueAt, r.ExpiresAt = state, "", time.Time{}, time.Time{}
	return &r
}

// started begins an attempt on a record that is new, queued or interrupted.
func (r Record) started() *Record {
	next := r.become(Running)
	next.owner, next.startedAt, next.Cause = token(), r.Now, ""
	next.Attempts++
	return next
}

// renewed extends the lease. An owner that was only slow takes back its lapsed claim.
func (r *Record) renewed() *Record {
	if r.State != Running && (r.State != Unknown || r.Cause != causeLapsed) {
		return nil
	}
	next := r.become(Running)
	next.Cause, next.Events = "", nil
	return next
}

// finished records the result.
func (r *Record) finished(result content) *Record {
	next := r.become(Done)
	next.content, next.Cause = result, ""
	if result.Leads {
		next.TTL += r.UnknownTTL + r.Timeout
	}
	if r.State == Unknown {
		return next.announcing(EventResolved)
	}
	return next.announcing(EventDone)
}

// resolved records a result that somebody other than the attempt supplied.
func (r *Record) resolved(result content) *Record {
	next := r.finished(result)
	next.owner = 0 // so that the attempt, if it ends after all, does not take it for its own
	return next
}

// undelivered gives up on a webhook, and keeps it where an operator can resend it.
func (r *Record) undelivered(cause string) *Record {
	next := r.become(Done)
	next.Cause, next.Queue, next.DueAt = cause, store.Undelivered, r.Now
	return next
}

// released ends an attempt that had no effect.
func (r *Record) released(delay time.Duration) *Record {
	if r.Kind.byWorker() || r.Recovery == Resume && r.Attempts > 1 {
		return r.again(delay)
	}
	return r.become(Absent)
}

// restored undoes what a lapse did to a job, for an owner that knows it had no effect.
func (r Record) restored(claim *Record) *Record {
	if r.Size != claim.Size {
		r.content, r.unsaved = claim.content, true
	}
	r.Events = claim.Events
	return &r
}

// heldBy reports whether the given attempt may still say how the operation ended.
func (r *Record) heldBy(owner int64) bool {
	if r.Recovery == Rollback {
		return r.owner == owner && r.State == Running
	}
	return r.owner == owner && r.State != Done && r.State != Absent
}

// again lets the operation have another attempt.
func (r *Record) again(delay time.Duration) *Record {
	if !r.Kind.byWorker() {
		next := r.become(Interrupted)
		if r.Recovery == Resume {
			next.ExpiresAt = r.resumableUntil()
		}
		return next
	}
	next := r.become(Queued)
	next.Queue, next.DueAt = store.Retries, r.Now.Add(delay)
	if r.Kind == Delivery {
		next.Queue = store.Webhooks
	}
	return next
}

// resumableUntil is a fixed time, so that steps can be made to outlast it.
func (r *Record) resumableUntil() time.Time { return r.CreatedAt.Add(r.UnknownTTL) }

// lost ends an attempt that may have had an effect.
func (r *Record) lost(cause string) *Record {
	var next *Record
	switch {
	case r.Recovery == Rollback:
		next = r.released(r.backoff())
	case r.Recovery == Resume && r.Now.Before(r.resumableUntil()):
		next = r.again(r.backoff())
	case r.State == Unknown:
		next = r.become(Unknown)
	default:
		next = r.become(Unknown).announcing(EventUnknown)
		if r.Recovery != Ask && r.Recovery != Rerun {
			next.content = content{} // nothing will run it again, so its credentials go
		}
	}
	next.Cause = cause
	return next
}

// overdue returns what the passing of time has made of the record, or nil.
func (r *Record) overdue() *Record {
	switch {
	case r.State == Running && !r.Now.Before(r.DueAt):
		return r.lost(causeLapsed)
	case r.State == Unknown && r.Recovery == Rerun && len(r.Events) == 0 && !r.Now.Before(r.FreeAt()):
		return r.again(0)
	}
	return nil
}

func (r *Record) announcing(event string) *Record {
	if r.Announce {
		r.Events = append(slices.Clip(r.Events), event)
	}
	return r
}

// announced clears the events once their deliveries exist.
func (r *Record) announced() *Record {
	next := r.become(r.State)
	next.Events = nil
	return next
}

// asked puts off the next question to the reconciler, by more as the record ages.
func (r Record) asked() *Record {
	freeAt := r.FreeAt()
	age := r.Now.Sub(freeAt) + r.Timeout + r.Grace
	r.DueAt = r.Now.Add(min(max(age/2, time.Second), time.Hour))
	if r.Now.Before(freeAt) && r.DueAt.After(freeAt) {
		r.DueAt = freeAt
	}
	return &r
}

// backoff is how long a worker leaves the record alone after a failed attempt.
func (r *Record) backoff() time.Duration {
	delay := min(time.Second<<min(max(r.Attempts-1, 0), 9), 5*time.Minute)
	return delay/2 + rand.N(delay/2)
}

// schedule sets when the record is next due and when it expires.
func (r *Record) schedule(w *store.Write, lease time.Duration) {
	w.Queue, w.DueAt = r.Queue, r.DueAt
	switch r.State {
	case Running:
		w.Queue, w.DueIn = store.Leases, lease
	case Done:
		w.TTL = r.TTL
		if len(r.Events) > 0 {
			w.Queue, w.TTL = store.Endings, 0
		} else if r.Queue == store.Undelivered {
			w.TTL = r.UnknownTTL // like an unknown outcome, it waits for an operator
		}
	case Interrupted:
		w.TTL = r.UnknownTTL
	case Unknown:
		w.Queue, w.TTL = store.Unknowns, r.UnknownTTL
		switch {
		case len(r.Events) > 0:
			w.TTL = 0
		case r.Recovery == Rerun:
			w.DueAt = r.FreeAt()
		case r.Recovery != Ask:
			w.DueIn = never
		}
	}
	if !r.ExpiresAt.IsZero() {
		w.TTL = remaining(r.ExpiresAt, r.Now)
	}
}

// remaining is the TTL that keeps an expiry time. It is never 0, which means for ever.
func remaining(expiresAt, now time.Time) time.Duration {
	return max(expiresAt.Sub(now), time.Millisecond)
}
