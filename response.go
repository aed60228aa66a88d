package onceward

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/onceward/onceward/internal/codec"
	"github.com/onceward/onceward/internal/engine"
)

// response is an answer as a handler gave it.
type response struct {
	status   int
	headers  []field
	trailers []field
	body     []byte
	// negotiated means that the body has an encoding which the first request asked for.
	negotiated bool
	// tooLarge means that the body was not kept.
	tooLarge bool
}

// field is a change that a handler made to the header map.
type field struct {
	name   string
	values []string
	// appended values follow those that outer middleware sets, rather than replace them.
	appended bool
}

// fields is the stored layout of a response's head, under the record's format version.
func (res *response) fields(c *codec.Coder) {
	c.Bool(&res.negotiated)
	c.Bool(&res.tooLarge)
	codeFields(c, &res.headers)
	codeFields(c, &res.trailers)
}

func codeFields(c *codec.Coder, fields *[]field) {
	codec.Length(c, fields)
	for i := range *fields {
		f := &(*fields)[i]
		c.String(&f.name)
		c.Strings(&f.values)
		c.Bool(&f.appended)
	}
}

// payload returns what retries get.
func (res response) payload(keepCookies bool) engine.Payload {
	connection := res.values("Connection")
	transient := func(f field) bool {
		return isTransient(f.name, keepCookies) || httpguts.HeaderValuesContainsToken(connection, f.name)
	}
	if slices.ContainsFunc(res.headers, transient) {
		res.headers = slices.DeleteFunc(slices.Clone(res.headers), transient)
	}
	c := codec.Writer(make([]byte, 0, 96))
	res.fields(&c)
	return engine.Payload{Status: res.status, Head: c.Output(), Body: res.body, Leads: res.resends()}
}

// isTransient reports whether a header describes one transfer rather than the answer.
func isTransient(name string, keepCookies bool) bool {
	switch name = http.CanonicalHeaderKey(name); name {
	case "Connection", "Keep-Alive", "Proxy-Authenticate", "Proxy-Connection", "Te", "Transfer-Encoding", "Upgrade", "Date":
		return true
	case "Set-Cookie":
		return !keepCookies
	}
	name = strings.TrimPrefix(name, "X-")
	return strings.HasPrefix(name, "Ratelimit") || strings.HasPrefix(name, "Rate-Limit")
}

// answerIn returns the answer that a record holds, or the error that stands for it.
func answerIn(r *engine.Record) (response, error) {
	switch {
	case r.Unreadable != nil:
		return response{}, ErrRecordUnreadable.Because(r.Unreadable)
	case r.Pending():
		return response{}, ErrInProgress
	case r.State == engine.Interrupted:
		return response{}, ErrInterrupted
	case r.State != engine.Done:
		return response{}, ErrOutcomeUnknown
	}
	res := response{status: r.Status, body: r.Body}
	c := codec.Reader(r.Head)
	if res.fields(&c); !c.Complete() {
		return response{}, ErrRecordUnreadable.Because(fmt.Errorf("record %s holds no response", r.ID))
	}
	if res.tooLarge {
		e := *ErrResponseTooLarge
		e.OriginalStatus, e.Location = res.status, res.get("Location")
		return res, &e
	}
	return res, nil
}

func (res *response) hasBody() bool {
	return res.status != http.StatusNoContent && res.status != http.StatusNotModified
}

func (res *response) values(name string) []string {
	for _, f := range res.headers {
		if strings.EqualFold(f.name, name) {
			return f.values
		}
	}
	return nil
}

func (res *response) get(name string) string { return strings.Join(res.values(name), ", ") }

func (res *response) retryAfter() time.Duration {
	seconds, _ := strconv.ParseUint(res.get("Retry-After"), 10, 16) // a date or nothing leaves it to the backoff
	return min(time.Duration(seconds)*time.Second, time.Hour)
}

// apply makes the handler's changes to the header map of a real response.
func (res *response) apply(h http.Header) {
	for _, f := range res.headers {
		if f.appended {
			h[f.name] = slices.Concat(h[f.name], f.values)
		} else {
			h[f.name] = f.values
		}
	}
	if len(res.trailers) > 0 {
		delete(h, "Content-Length") // only a chunked body has trailers
		res.applyTrailers(h)
	}
}

func (res *response) applyTrailers(h http.Header) {
	for _, f := range res.trailers {
		h[http.TrailerPrefix+f.name] = f.values
	}
}

func fieldsOf(h http.Header) []field {
	fields := make([]field, 0, len(h))
	for name, values := range h {
		fields = append(fields, field{name: name, values: values})
	}
	return fields
}

func headerOf(fields []field) http.Header {
	h := make(http.Header, len(fields))
	for _, f := range fields {
		if len(f.values) > 0 {
			h[f.name] = f.values
		}
	}
	return h
}
