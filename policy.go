package onceward

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/onceward/onceward/internal/engine"
	"github.com/onceward/onceward/store"
)

// Policy is how one route, or one kind of operation, is guarded.
type Policy struct {
	// Name labels the route in hooks and logs. Default: the pattern that
	// [net/http.ServeMux] matched, if any.
	Name string

	// RequireKey refuses a write that has no key, which otherwise passes
	// unguarded. Transactional, Resumable and Async imply it.
	RequireKey bool

	// TTL is how long a result is kept, counted from when it was made. Default: 24h.
	TTL time.Duration
	// UnknownTTL is how long an unknown outcome blocks its key. It is never less
	// than TTL. Default: 7 days.
	UnknownTTL time.Duration
	// Timeout ends the handler's context. Default: 55s.
	Timeout time.Duration
	// Grace is how long after its timeout an attempt may still have an effect.
	// Until then, only a forced release frees an unknown key. Default: 30s.
	Grace time.Duration
	// Wait is how long a duplicate waits for the first request before it gets
	// 409. Negative means not at all. Default: 25s.
	Wait time.Duration

	// ReleaseStatus lists the statuses that mean "not started", and so free the
	// key. 503 with Retry-After always does. See [ParseStatuses].
	// Default, when nil: 401, 403, 408, 425 and 429.
	ReleaseStatus []int
	// IgnoreFields are JSON Pointers to parts of the body, such as a timestamp,
	// that may differ in a retry.
	IgnoreFields []string
	// ReplayCookies stores and replays Set-Cookie, which may hold a session.
	ReplayCookies bool
	// OnUnknown says what becomes of an unknown outcome. Default: [Hold].
	OnUnknown OnUnknown

	// Transactional gives the handler a transaction that commits together with its
	// result. The store must be a [store.Transactor].
	Transactional bool
	// Resumable lets a retry enter the handler again after a crash or a 5xx. All
	// of the handler's effects must be inside a [Step].
	Resumable bool
	// Async runs every request as a job, whether or not it asks. It needs Config.Jobs.
	Async bool
	// Observe forwards every request, and only reports what would have been
	// replayed or refused. It protects nothing.
	Observe bool
}

// OnUnknown is a way to deal with an operation that may or may not have run.
type OnUnknown string

const (
	// Hold refuses retries until the result arrives late or an operator settles it.
	Hold OnUnknown = "hold"
	// Ask holds, and asks Config.Reconciler until it knows.
	Ask OnUnknown = "ask"
	// Rerun lets a retry run the operation again, once Timeout and Grace have
	// passed. It is for operations that are safe to repeat.
	Rerun OnUnknown = "rerun"
)

var recoveries = map[OnUnknown]engine.Recovery{Hold: engine.Hold, Ask: engine.Ask, Rerun: engine.Rerun}

var defaultPolicy = Policy{
	TTL: 24 * time.Hour, UnknownTTL: 7 * 24 * time.Hour, Timeout: 55 * time.Second, Grace: 30 * time.Second,
	Wait: 25 * time.Second, ReleaseStatus: []int{401, 403, 408, 425, 429}, OnUnknown: Hold,
}

// over returns p with its zero fields taken from base.
func (p Policy) over(base Policy) Policy {
	p.Name = cmp.Or(p.Name, base.Name)
	p.TTL = cmp.Or(p.TTL, base.TTL)
	p.UnknownTTL = cmp.Or(p.UnknownTTL, base.UnknownTTL)
	p.Timeout = cmp.Or(p.Timeout, base.Timeout)
	p.Grace = cmp.Or(p.Grace, base.Grace)
	p.Wait = cmp.Or(p.Wait, base.Wait)
	p.OnUnknown = cmp.Or(p.OnUnknown, base.OnUnknown)
	if p.ReleaseStatus == nil {
		p.ReleaseStatus = base.ReleaseStatus
	}
	if p.IgnoreFields == nil {
		p.IgnoreFields = base.IgnoreFields
	}
	p.ReplayCookies = p.ReplayCookies || base.ReplayCookies
	p.Transactional = p.Transactional || base.Transactional
	p.Resumable = p.Resumable || base.Resumable
	p.Async = p.Async || base.Async
	p.Observe = p.Observe || base.Observe
	p.RequireKey = p.RequireKey || base.RequireKey || p.Transactional || p.Resumable || p.Async
	return p
}

// longest keeps every time that a store computes within the years that it can hold.
const longest = 20 * 365 * 24 * time.Hour

func (p Policy) check(cfg *Config) error {
	err := cmp.Or(notNegative("TTL", p.TTL), notNegative("UnknownTTL", p.UnknownTTL),
		notNegative("Timeout", p.Timeout), notNegative("Grace", p.Grace))
	_, transacts := cfg.Store.(store.Transactor)
	_, known := recoveries[p.OnUnknown]
	switch {
	case err != nil:
		return err
	case max(p.TTL, p.UnknownTTL, p.Timeout, p.Grace) > longest:
		return errors.New("TTL, UnknownTTL, Timeout and Grace can be 20 years at most")
	case slices.ContainsFunc(p.ReleaseStatus, func(status int) bool { return status < 300 || status > 599 }):
		return errors.New("ReleaseStatus takes statuses from 300 to 599: a success is always kept")
	case !known:
		return fmt.Errorf("OnUnknown is %q; use hold, ask or rerun", p.OnUnknown)
	case p.OnUnknown == Ask && cfg.Reconciler == nil:
		return errors.New("OnUnknown is ask, which needs a Reconciler")
	case p.Transactional && !transacts:
		return errors.New("Transactional needs a store in the application's own database; use the postgres package")
	case p.Transactional && p.Resumable:
		return errors.New("Transactional and Resumable do not mix: a rollback cannot undo a step; keep one")
	case p.Observe && (p.Transactional || p.Resumable):
		return errors.New("Observe cannot be Transactional or Resumable, since it runs handlers unguarded; keep one")
	case p.Async && cfg.Jobs == nil:
		return errors.New("Async needs Jobs")
	}
	return nil
}

func (p Policy) terms() engine.Terms {
	t := engine.Terms{
		Recovery: recoveries[p.OnUnknown], Timeout: p.Timeout, Grace: p.Grace, TTL: p.TTL,
		// An unknown record must also outlast the attempt that may still be running.
		UnknownTTL: max(p.UnknownTTL, p.TTL, p.Timeout+p.Grace),
	}
	if p.Transactional {
		t.Recovery = engine.Rollback
	} else if p.Resumable {
		t.Recovery = engine.Resume
	}
	return t
}

// ParseStatuses reads a list such as "401,429,5xx" for Policy.ReleaseStatus.
// "none" is the empty list.
func ParseStatuses(list string) ([]int, error) {
	statuses := []int{}
	for _, item := range strings.Fields(strings.ToLower(strings.ReplaceAll(list, ",", " "))) {
		digits, count := item, 1
		if class, ok := strings.CutSuffix(item, "xx"); ok {
			digits, count = class+"00", 100
		}
		first, err := strconv.Atoi(digits)
		if item == "none" {
			continue
		} else if err != nil || first < 300 || first > 599 {
			return nil, fmt.Errorf("%q is not a status from 300 to 599, a class such as 4xx, or none", item)
		}
		for i := range count {
			statuses = append(statuses, first+i)
		}
	}
	return statuses, nil
}
