package adminhttp

import (
	"context"
	"sync"
	"time"

	"github.com/onceward/onceward"
)

// Counts are the operations in one step of a [Series], by result.
type Counts struct {
	Executed int `json:"executed"`
	Replayed int `json:"replayed"`
	Refused  int `json:"refused"`
	Unknown  int `json:"unknown"`
	// Observed counts those among the others that were only forwarded, in observe mode.
	Observed int `json:"observed"`
}

// Series is this process's recent work, oldest first. Its last step is under way.
type Series struct {
	Start time.Time `json:"start"`
	Step  int64     `json:"step_seconds"`
	Steps []Counts  `json:"steps"`
}

// activity remembers enough for the page's chart, so that it needs no Prometheus.
type activity struct {
	mu    sync.Mutex
	rings []ring
}

type ring struct {
	step  int64 // seconds
	slots []slot
}

type slot struct {
	number int64 // steps since 1970
	Counts
}

func newActivity() *activity {
	return &activity{rings: []ring{{5, make([]slot, 60)}, {60, make([]slot, 60)}, {1800, make([]slot, 48)}}}
}

// at returns the counts of a step, which takes the place of an older one.
func (r ring) at(number int64) *Counts {
	s := &r.slots[uint64(number)%uint64(len(r.slots))]
	if s.number != number {
		*s = slot{number: number}
	}
	return &s.Counts
}

func (a *activity) count(_ context.Context, e onceward.Event) {
	now := time.Now().Unix()
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, r := range a.rings {
		c := r.at(now / r.step)
		switch e.Result {
		case onceward.ResultExecuted:
			c.Executed++
		case onceward.ResultReplayed:
			c.Replayed++
		case onceward.ResultRefused:
			c.Refused++
		case onceward.ResultUnknown:
			c.Unknown++
		case onceward.ResultQueued, onceward.ResultReleased: // each is counted if it runs later
		}
		if e.Observed {
			c.Observed++
		}
	}
}

func (a *activity) series() (all []Series) {
	a.mu.Lock()
	defer a.mu.Unlock()
	now := time.Now().Unix()
	for _, r := range a.rings {
		first := now/r.step - int64(len(r.slots)) + 1
		s := Series{Start: time.Unix(first*r.step, 0).UTC(), Step: r.step, Steps: make([]Counts, len(r.slots))}
		for i := range s.Steps {
			s.Steps[i] = *r.at(first + int64(i))
		}
		all = append(all, s)
	}
	return all
}
