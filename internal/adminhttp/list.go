package adminhttp

import (
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/store"
)

// MaxLimit is the most records in a page.
const MaxLimit = 1000

var (
	states = []onceward.State{onceward.StateUnknown, onceward.StateRunning, onceward.StateQueued, onceward.StateDone, onceward.StateInterrupted}
	kinds  = []onceward.Kind{onceward.KindRequest, onceward.KindCall, onceward.KindJob, onceward.KindWebhook}
)

// Query selects a page of records.
type Query struct {
	onceward.Filter
	// Find is a key, a record's id or a job's id. Only Scope narrows it.
	Find   string
	Cursor string
}

func (q Query) encode() string {
	v := url.Values{}
	for name, value := range map[string]string{
		"find": q.Find, "key": q.Key, "scope": q.Scope, "state": string(q.State), "kind": string(q.Kind), "cursor": q.Cursor,
	} {
		if value != "" {
			v.Set(name, value)
		}
	}
	if q.Undelivered {
		v.Set("undelivered", "true")
	}
	if q.Limit != 0 {
		v.Set("limit", strconv.Itoa(q.Limit))
	}
	return v.Encode()
}

// parseQuery refuses what it does not know, since a filter that was dropped
// would show the wrong records.
func parseQuery(raw string) (q Query, err error) {
	values, err := url.ParseQuery(raw)
	if err != nil {
		return q, invalid("The query cannot be read: %s.", err)
	}
	for name, given := range values {
		if len(given) > 1 {
			return q, invalid("Give %.60q once.", name)
		}
		if err := q.set(name, given[0]); err != nil {
			return q, err
		}
	}
	if q.Find != "" && q.Filter != (onceward.Filter{Scope: q.Scope, Limit: q.Limit}) {
		return q, invalid("Only scope can narrow find; with other filters, use key.")
	}
	return q, nil
}

func (q *Query) set(name, value string) (err error) {
	switch name {
	case "find":
		q.Find = value
	case "key":
		q.Key = value
	case "scope":
		q.Scope = value
	case "cursor":
		q.Cursor = value
	case "state":
		q.State, err = oneOf(name, value, states)
	case "kind":
		q.Kind, err = oneOf(name, value, kinds)
	case "undelivered":
		value, err = oneOf(name, value, []string{"true", "false"})
		q.Undelivered = value == "true"
	case "limit":
		if q.Limit, err = strconv.Atoi(value); err != nil || q.Limit < 1 || q.Limit > MaxLimit {
			return invalid("The limit is %.60q; use 1 to %d.", value, MaxLimit)
		}
	default:
		return invalid("There is no parameter %.60q; use find, key, scope, state, kind, undelivered, limit or cursor.", name)
	}
	return err
}

func oneOf[T ~string](name, value string, allowed []T) (T, error) {
	if v := T(strings.ToLower(value)); v == "" || slices.Contains(allowed, v) {
		return v, nil
	}
	return "", invalid("The %s is %.60q; use one of %v.", name, value, allowed)
}

func (a *Admin) list(r *http.Request) (Page, error) {
	page := Page{Records: []Record{}}
	q, err := parseQuery(r.URL.RawQuery)
	if err != nil {
		return page, err
	}
	if q.Find != "" {
		q.Key = q.Find
	}
	records, next, err := a.guard.List(q.Filter, q.Cursor)
	if err == nil && q.Cursor == "" {
		var named []onceward.Record
		named, err = a.withID(q)
		records = append(named, records...)
	}
	if err == nil && len(records) == 0 && q.Key != "" {
		// A store may list past a damaged record, whose key would then look free.
		if _, damage := a.guard.Record(store.NewID(q.Scope, q.Key)); errors.Is(damage, onceward.ErrRecordUnreadable) {
			err = damage
		}
	}
	for _, record := range records {
		page.Records = append(page.Records, recordOf(record))
	}
	page.Next = next
	return page, err
}

// withID returns the record whose id or job id is q.Find, if there is one.
func (a *Admin) withID(q Query) ([]onceward.Record, error) {
	digits, _, isJob := strings.Cut(q.Find, "-")
	id, err := store.ParseID(digits)
	if err != nil {
		return nil, nil // so it can only be a key
	}
	r, err := a.guard.Record(id)
	if err != nil && !errors.Is(err, onceward.ErrNotFound) {
		return nil, err
	} else if err != nil || isJob && r.JobID != q.Find || q.Scope != "" && r.Scope != q.Scope {
		return nil, nil
	}
	r.Response = nil
	return []onceward.Record{r}, nil
}
