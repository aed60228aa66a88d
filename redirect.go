package onceward

import (
	"errors"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/onceward/onceward/internal/engine"
)

// A client follows a 307 or a 308 by sending its key to another path, which is
// no misuse. Freeing the key would be wrong too, since some applications act
// and then redirect. So each hop gets a record of its own.
const (
	hopMark = "#hop"
	maxHops = 5
)

// resends reports whether the answer has the client send its request elsewhere.
func (res *response) resends() bool {
	return res.status == http.StatusTemporaryRedirect || res.status == http.StatusPermanentRedirect
}

// followRedirects looks for the request's record along the redirects that its key has met.
func (x *exchange) followRedirects(who caller, record *engine.Record) (engine.Found, error) {
	permit := x.op.Permit
	for hop := 1; hop <= maxHops; hop++ {
		res, err := answerIn(record)
		if err != nil || !res.resends() {
			break
		}
		x.place(who, who.scope+hopMark+strconv.Itoa(hop))
		if x.op.Permit = permit; !leadsTo(record, res.get("Location"), x.r) {
			x.op.Permit = func() error { return ErrKeyReused } // it can only belong further on
		}
		found, err := x.engine.Begin(x.r.Context(), &x.op)
		if !errors.Is(err, engine.ErrKeyReused) {
			return found, err
		}
		record = found.Record
	}
	return engine.Found{}, ErrKeyReused
}

// leadsTo reports whether a record's redirect tells its caller to send r.
func leadsTo(record *engine.Record, redirect string, r *http.Request) bool {
	method, from, _ := strings.Cut(record.Label, " ")
	base, baseErr := url.ParseRequestURI(from)
	to, toErr := url.ParseRequestURI(target(r))
	if method != r.Method || baseErr != nil || toErr != nil {
		return false
	}
	// A redirect to the same place would let a changed body through under the old key.
	location, err := base.Parse(redirect)
	return err == nil && location.Path != base.Path && location.Path == to.Path && location.RawQuery == to.RawQuery
}

// firstScope is the scope in which a record's key was first used.
func firstScope(record *engine.Record) string {
	scope, _, _ := strings.Cut(record.Scope, hopMark)
	return scope
}
