// Package budget bounds the bytes that a process buffers for its requests.
package budget

import (
	"sync"
	"time"
)

// Allowance is what each Hold gets without asking, so that large transfers
// cannot shut out ordinary requests. The limit on requests bounds the total.
const Allowance = 16 << 10

// Budget is a number of bytes that holds draw on.
type Budget struct {
	limit int64

	mu        sync.Mutex
	used      int64
	overdrawn *Hold
	shared    map[*byte]int
	freed     chan struct{}
	sending   map[*Hold]sending
}

// New returns a budget of limit bytes.
func New(limit int64) *Budget {
	return &Budget{limit: limit, shared: map[*byte]int{}, sending: map[*Hold]sending{}, freed: make(chan struct{})}
}

// Used returns the bytes that are drawn now.
func (b *Budget) Used() int64 {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.used
}

// Hold is one request's share. It is for one goroutine at a time.
type Hold struct {
	Budget *Budget

	free   int64
	drawn  int64
	shared []byte
}

func (h *Hold) allowed(n int64) bool {
	if h.free+n > Allowance {
		return false
	}
	h.free += n
	return true
}

// Try draws n bytes for work that can still be refused. It leaves a quarter of
// the budget to work that cannot.
func (h *Hold) Try(n int64) bool {
	b := h.Budget
	if h.within(n, b.limit-b.limit/4) {
		return true
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.dropSlowClients()
	return false
}

// Spare draws n bytes that may turn out not to be needed, from the first quarter of the budget.
func (h *Hold) Spare(n int64) bool { return h.within(n, h.Budget.limit/4) }

func (h *Hold) within(n, limit int64) bool {
	if h.allowed(n) {
		return true
	}
	b := h.Budget
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.used+n > limit {
		return false
	}
	b.used += n
	h.drawn += n
	return true
}

// Take draws n bytes for work that must not be lost, waiting for them until
// giveUp. One hold at a time may overdraw, so holds never wait on each other for ever.
func (h *Hold) Take(n int64, giveUp time.Time) {
	if h.allowed(n) {
		return
	}
	b := h.Budget
	b.mu.Lock()
	defer b.mu.Unlock()
	for b.used+n > b.limit && b.overdrawn != h && time.Now().Before(giveUp) {
		if b.overdrawn == nil {
			b.overdrawn = h
			break
		}
		b.dropSlowClients()
		freed := b.freed
		b.mu.Unlock()
		select {
		case <-freed:
		case <-time.After(min(time.Until(giveUp), time.Second)):
		}
		b.mu.Lock()
	}
	b.used += n
	h.drawn += n
}

// Share draws for a buffer that other holds may have too, and counts it once.
// A hold shares one buffer at most.
func (h *Hold) Share(buf []byte) bool {
	n := int64(len(buf))
	if n == 0 || h.allowed(n) {
		return true
	}
	b := h.Budget
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.shared[&buf[0]] == 0 {
		if b.used > 0 && b.used+n > b.limit {
			b.dropSlowClients()
			return false
		}
		b.used += n
	}
	b.shared[&buf[0]]++
	h.shared = buf
	return true
}

// sendTime is how long a client may keep memory that somebody else needs.
const sendTime = 5 * time.Second

type sending struct {
	since time.Time
	drop  func()
}

// Sending says that the hold now serves only to send an answer which a retry
// could get as well. If that is slow while memory is short, drop is called.
// The returned function ends this.
func (h *Hold) Sending(drop func()) (sent func()) {
	b := h.Budget
	b.mu.Lock()
	defer b.mu.Unlock()
	b.sending[h] = sending{time.Now(), drop}
	return func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		delete(b.sending, h)
	}
}

func (b *Budget) dropSlowClients() {
	for _, s := range b.sending {
		if time.Since(s.since) > sendTime {
			s.drop()
		}
	}
}

// Empty reports whether there is nothing to release.
func (h *Hold) Empty() bool { return h.drawn == 0 && h.shared == nil }

// Release gives everything back.
func (h *Hold) Release() {
	if h.Empty() {
		return
	}
	b := h.Budget
	b.mu.Lock()
	defer b.mu.Unlock()
	b.used -= h.drawn
	if h.shared != nil {
		first := &h.shared[0]
		if b.shared[first]--; b.shared[first] == 0 {
			delete(b.shared, first)
			b.used -= int64(len(h.shared))
		}
	}
	if b.overdrawn == h {
		b.overdrawn = nil
	}
	h.drawn, h.shared = 0, nil
	close(b.freed)
	b.freed = make(chan struct{})
}
