package store

import "time"

// Record is what a store keeps for one ID. Times are on the store's clock and
// are kept to the millisecond or better.
type Record struct {
	ID ID
	// Rev is a positive number that the writer picks anew for each write. It is
	// 0 when the record is absent.
	Rev int64

	// Scope, Key, State and Status are there for operators to read and filter
	// by. The strings are valid UTF-8 without NUL, of at most 1,024 bytes.
	Scope  string
	Key    string
	State  string
	Status int

	// Meta and Body are opaque. Body may be tens of megabytes, and Meta is small.
	// A store need not tell an empty slice from nil.
	Meta []byte
	Body []byte

	// Queue is where the record waits for DueAt. With no queue, DueAt is zero.
	Queue Queue
	DueAt time.Time

	CreatedAt time.Time
	// ExpiresAt is zero for a record that does not expire.
	ExpiresAt time.Time
}

// Expired reports whether the record's retention has ended.
func (r *Record) Expired(now time.Time) bool {
	return !r.ExpiresAt.IsZero() && !now.Before(r.ExpiresAt)
}

// Queue names an index of records by DueAt. A record is in one at most.
type Queue string

// The queues. Every new operation passes through Leases, usually within
// milliseconds; the others are quieter, but may hold millions of records.
const (
	Leases      Queue = "leases"
	Unknowns    Queue = "unknowns"
	Jobs        Queue = "jobs"
	Retries     Queue = "retries"
	Endings     Queue = "endings"
	Webhooks    Queue = "webhooks"
	Undelivered Queue = "undelivered"
)

// Queues lists every queue.
var Queues = [...]Queue{Leases, Unknowns, Jobs, Retries, Endings, Webhooks, Undelivered}

// Snapshot is a record as it was when the store's clock read Now. Of an absent
// record, only ID and Now are set.
type Snapshot struct {
	Record
	Now time.Time
}

// Write replaces one record. A Write with Rev 0 deletes it.
type Write struct {
	// Record is the new content. The store sets CreatedAt to its clock if it is
	// zero, DueAt from DueIn if it is zero and there is a queue, and ExpiresAt
	// always, from TTL. A given DueAt is any time from 1971 to 2200.
	Record
	// Expect is the revision that the record must have; 0 means absent.
	Expect int64
	DueIn  time.Duration
	// TTL is how long the record is kept from now; 0 means for ever.
	TTL time.Duration
	// KeepBody leaves the stored body in place, so that a small change to a large
	// record stays small. Body is then nil, here and in the returned snapshot.
	KeepBody bool
}

// At returns the snapshot that results from applying w at the given time.
func (w *Write) At(now time.Time) Snapshot {
	if w.Rev == 0 {
		return Absent(w.ID, now)
	}
	s := Snapshot{Record: w.Record, Now: now}
	if s.CreatedAt.IsZero() {
		s.CreatedAt = now
	}
	if s.Queue == "" {
		s.DueAt = time.Time{}
	} else if s.DueAt.IsZero() {
		s.DueAt = now.Add(w.DueIn)
	}
	s.ExpiresAt = time.Time{}
	if w.TTL != 0 {
		s.ExpiresAt = now.Add(w.TTL)
	}
	return s
}

// Absent returns the snapshot of a record that is not there.
func Absent(id ID, now time.Time) Snapshot {
	return Snapshot{Record: Record{ID: id}, Now: now}
}
