package client

import (
	"bytes"
	"hash/maphash"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// A flight is a write that identical, concurrent calls share. They take turns:
// each finds the final answer there or else sends the write itself, under its
// own context. So when one gives up, the next carries on with the same key.
type flight struct {
	slot     slot
	write    write
	key      string
	members  int  // guarded by flights.mu
	landed   bool // likewise
	attempts atomic.Int64

	turn   chan struct{} // full while a member has its turn; guards the rest
	info   Info
	answer answer
}

// A slot holds the flights that are worth comparing with a call.
type slot struct {
	key  string // the caller's own, or else
	hash uint64 // of the path and body
}

type flights struct {
	mu     sync.Mutex
	bySlot map[slot][]*flight
}

var seed = maphash.MakeSeed()

// join puts c in the flight of an identical call, or in a new one.
func (fs *flights) join(c *call, ownKey string) {
	at := slot{key: ownKey}
	if ownKey == "" {
		at.hash = maphash.Bytes(seed, c.body) ^ maphash.String(seed, c.req.URL.RequestURI())
	}
	w := write{
		target: target{method: c.req.Method, host: c.req.Host, url: *c.req.URL},
		header: c.req.Header, body: c.body,
	}
	w.url.User, w.user = nil, c.req.URL.User.String()
	if name := c.t.cfg.Caller; name != nil {
		w.caller = name(&c.req)
	}

	fs.mu.Lock()
	defer fs.mu.Unlock()
	for _, f := range fs.bySlot[at] {
		if f.write.equal(&w, c.t.cfg.KeyHeader) {
			f.members++
			c.flight, c.info.Key, c.info.Merged = f, f.key, true
			c.req.Header[c.t.cfg.KeyHeader] = []string{f.key}
			return
		}
	}
	c.flight = &flight{slot: at, write: w, key: c.info.Key, members: 1, turn: make(chan struct{}, 1), info: c.info}
	if fs.bySlot == nil {
		fs.bySlot = map[slot][]*flight{}
	}
	fs.bySlot[at] = append(fs.bySlot[at], c.flight)
}

func (fs *flights) leave(c *call) {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	if c.flight.members--; c.flight.members == 0 {
		fs.close(c.flight)
	} else if !c.flight.landed {
		c.info.MayHaveEffect = true // the others carry on
	}
}

// close admits no more calls to f. The caller holds mu.
func (fs *flights) close(f *flight) {
	rest := slices.DeleteFunc(fs.bySlot[f.slot], func(g *flight) bool { return g == f })
	if len(rest) == 0 {
		delete(fs.bySlot, f.slot)
	} else {
		fs.bySlot[f.slot] = rest
	}
}

// land closes f, whose answer has come, and reports whether others wait for it.
func (fs *flights) land(f *flight) bool {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	fs.close(f)
	f.landed = true
	return f.members > 1
}

// share waits for the call's turn in its flight, and takes it.
func (c *call) share() (answer, error) {
	f := c.flight
	if err := c.awaitTurn(); err != nil {
		c.info.Attempts, c.info.MayHaveEffect = int(f.attempts.Load()), true
		return answer{}, err
	}
	defer func() { <-f.turn }()

	f.info.Merged = c.info.Merged
	f.info.MayHaveEffect = f.info.MayHaveEffect || c.info.MayHaveEffect
	c.info = f.info
	if f.answer.resp != nil {
		return f.answer.clone(), nil
	}
	ans, err := c.retry()
	f.info = c.info
	if err == nil && !ans.again && c.t.flights.land(f) && !ans.live {
		f.answer = ans.clone()
		f.answer.body = bytes.Clone(ans.body) // closing ans recycles its memory
	}
	return ans, err
}

func (c *call) awaitTurn() error {
	select {
	case c.flight.turn <- struct{}{}:
		return nil
	default:
	}
	// A job may outlast the budget. Each turn still ends when its own runs out.
	var spent <-chan time.Time
	if !c.t.cfg.FollowJobs {
		spent = time.After(time.Until(c.deadline))
	}
	select {
	case c.flight.turn <- struct{}{}:
		if c.t.cfg.FollowJobs {
			c.deadline = time.Now().Add(c.t.cfg.Budget)
		}
		return nil
	case <-spent:
		return errTimeout
	case <-c.Done():
		return c.Err()
	}
}

func (a answer) clone() answer {
	resp := *a.resp
	resp.Header, resp.Trailer, resp.Body = resp.Header.Clone(), resp.Trailer.Clone(), &heldBody{rest: a.body}
	a.resp = &resp
	return a
}

// A write is what two calls must have in common to share a flight.
type write struct {
	target
	header http.Header
	body   []byte
}

type target struct {
	method, host, user, caller string
	url                        url.URL
}

// equal compares every header but the key and the trace context, since any of
// them could be a credential.
func (w *write) equal(v *write, keyHeader string) bool {
	return w.target == v.target && within(w.header, v.header, keyHeader) &&
		within(v.header, w.header, keyHeader) && bytes.Equal(w.body, v.body)
}

func within(part, whole http.Header, keyHeader string) bool {
	for name, values := range part {
		if name != keyHeader && name != "Traceparent" && name != "Tracestate" && !slices.Equal(values, whole[name]) {
			return false
		}
	}
	return true
}
