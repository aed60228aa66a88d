package client

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"
)

var errNoCaller = errors.New("cannot tell whose credentials Config.Base adds: set Config.Caller to use Config.MergeIdentical")

// A call is one write. It is also the context of the response's Request, which
// is how InfoOf finds it.
type call struct {
	context.Context
	t        *Transport
	req      http.Request // the caller's, with a header of its own
	body     []byte       // the request body, if it is held in memory
	unread   bool         // req.Body is still to be sent or closed
	emptyKey bool         // the caller meant to give a key
	deadline time.Time
	info     Info
	flight   *flight
}

func (t *Transport) newCall(req *http.Request) *call {
	c := &call{Context: req.Context(), t: t, deadline: time.Now().Add(t.cfg.Budget)}
	c.req = *req.WithContext(c)
	c.unread = req.Body != nil && req.Body != http.NoBody
	// After a redirect, this is the same write and keeps its key.
	before := InfoOf(req.Response, nil)
	c.info = Info{Key: before.Key, Attempts: before.Attempts, MayHaveEffect: before.MayHaveEffect}

	name := t.cfg.KeyHeader
	c.req.Header = make(http.Header, len(req.Header)+1)
	for k, values := range req.Header {
		if !strings.EqualFold(k, name) {
			c.req.Header[k] = slices.Clip(values)
		} else if len(values) > 0 {
			c.info.Key = values[0]
			c.emptyKey = c.emptyKey || strings.TrimSpace(values[0]) == ""
		}
	}
	return c
}

// run takes a write from its key to its answer.
func (c *call) run() (answer, error) {
	cfg := &c.t.cfg
	if c.emptyKey {
		return answer{}, ErrEmptyKey
	}
	ownKey := c.info.Key
	if ownKey == "" {
		c.info.Key = NewKey()
	}
	c.req.Header[cfg.KeyHeader] = []string{c.info.Key}
	canMerge := c.t.direct || cfg.Caller != nil
	if cfg.MergeIdentical && !canMerge {
		return answer{}, errNoCaller
	}
	merge := canMerge && (ownKey != "" || cfg.MergeIdentical) && !c.bodyStaysOutside() && len(c.req.Trailer) == 0
	if merge || c.req.GetBody == nil {
		if err := c.holdBody(); err != nil {
			return answer{}, err
		}
	}
	if merge {
		c.t.flights.join(c, ownKey)
		defer c.t.flights.leave(c)
		c.report()
		return c.share()
	}
	c.report()
	return c.retry()
}

// retry sends the write until an answer is final or a limit is reached.
func (c *call) retry() (answer, error) {
	cfg := &c.t.cfg
	pace := cfg.backoff()
	for {
		ans, err := c.attempt()
		if id := ans.job(); id != "" {
			c.info.Job = id
			if cfg.FollowJobs {
				if ans, err = c.follow(ans); err != nil {
					return ans, err
				}
			}
		}
		if !ans.again || cfg.MaxAttempts > 0 && c.info.Attempts >= cfg.MaxAttempts {
			return ans, err
		}
		pause := max(pace.NextBackOff(), ans.retryAfter())
		if time.Until(c.deadline) <= pause {
			return ans, err
		}
		if stop := c.sleep(pause); stop != nil {
			return answer{}, interrupted(stop, err)
		}
		if time.Until(c.deadline) <= 0 {
			return ans, err
		}
	}
}

// attempt sends the write once and notes what may have come of it.
func (c *call) attempt() (answer, error) {
	if err := c.Err(); err != nil {
		return answer{}, err
	}
	req := c.req
	if err := c.loadBody(&req); err != nil {
		return answer{}, err
	}
	c.info.Attempts++
	if c.flight != nil {
		c.flight.attempts.Store(int64(c.info.Attempts))
	}
	ans, err := c.exchange(&req, c.deadline)
	c.info.Attempts += ans.resends
	c.info.Replayed = ans.replayed()
	c.info.MayHaveEffect = c.info.MayHaveEffect || !ans.notStarted
	return ans, err
}

func (c *call) sleep(d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-c.Done():
		return c.Err()
	}
}

func (c *call) report() {
	if f, ok := c.Value(watchKey{}).(func(Info)); ok {
		f(c.info)
	}
}

// finish puts the outcome in the form that RoundTrip returns.
func (c *call) finish(ans answer, err error) (*http.Response, error) {
	if c.unread {
		c.req.Body.Close()
	}
	c.report()
	if err != nil {
		return nil, &Error{Info: c.info, Err: err}
	}
	ans.resp.Request = &c.req
	return ans.resp, nil
}
