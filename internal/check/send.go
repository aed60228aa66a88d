package check

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strconv"
	"strings"
	"time"
)

// Answers are compared by their first maxAnswer bytes.
const maxAnswer = 4 << 20

type prober struct {
	Options
	client  *http.Client
	latency time.Duration // the shortest that the API took over a new key
	blind   string        // why equal answers prove nothing here, if so
	onePage string        // where every new key is redirected, if to one place
}

func newProber(opts Options) *prober {
	return &prober{Options: opts, client: &http.Client{
		// One HTTP/1 connection a request: the transport resends nothing, and a
		// hang-up is a real one.
		Transport:     &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Timeout:       opts.Timeout,
	}}
}

// An answer is a response, or the lack of one.
type answer struct {
	err      error
	status   int
	page     string // the Location, without its secrets
	body     []byte
	content  string // what is compared
	replayed bool
}

// send makes one request. trace may be nil.
func (p *prober) send(ctx context.Context, key string, body []byte, trace *httptrace.ClientTrace) answer {
	if trace != nil {
		ctx = httptrace.WithClientTrace(ctx, trace)
	}
	req, err := http.NewRequestWithContext(ctx, p.Method, p.URL, bytes.NewReader(body))
	if err != nil {
		return answer{err: err}
	}
	maps.Copy(req.Header, p.Header)
	req.Header.Set(p.KeyHeader, key)
	req.Header.Del("Accept-Encoding") // the transport asks for what it can decode
	req.Host = req.Header.Get("Host")
	resp, err := p.client.Do(req)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return answer{err: failure.Err}
	}
	defer resp.Body.Close()
	a, location := answer{status: resp.StatusCode}, resp.Header.Get("Location")
	if u, err := url.Parse(location); err == nil {
		a.page = bare(u)
	}
	a.body, a.err = io.ReadAll(io.LimitReader(resp.Body, maxAnswer))
	// An echo of the key would make any API seem to remember it.
	a.content = strings.ReplaceAll(fmt.Sprintln(a.status, location, canonical(a.body)), key, "")
	for _, name := range []string{"Idempotent-Replayed", "Idempotency-Replayed", "X-Idempotent-Replayed", "X-Idempotency-Replayed"} {
		a.replayed = a.replayed || strings.EqualFold(resp.Header.Get(name), "true")
	}
	return a
}

// settle sends a request again while the API says that it is busy.
func (p *prober) settle(ctx context.Context, key string, body []byte) answer {
	deadline := time.Now().Add(p.Timeout)
	for try := range settleTries - 1 {
		a := p.send(ctx, key, body, nil)
		if !a.busy() || time.Now().After(deadline) {
			return a
		}
		select {
		case <-time.After(p.Timeout >> (settleTries - 1 - try)): // doubles, and adds up to Timeout
		case <-ctx.Done():
		}
	}
	return p.send(ctx, key, body, nil)
}

// ok reports a success, which for a form may be a redirect to a page.
func (a answer) ok() bool {
	return a.err == nil && (a.status/100 == 2 || a.status == http.StatusSeeOther || a.status == http.StatusFound)
}

func (a answer) busy() bool {
	return a.err == nil && !a.replayed && (a.status == http.StatusConflict || a.status == http.StatusTooEarly || a.throttled())
}

func (a answer) throttled() bool {
	return a.status == http.StatusTooManyRequests || a.status == http.StatusServiceUnavailable
}

// String leaves out the body, which may echo a secret or hand out a new one.
func (a answer) String() string {
	switch {
	case a.err != nil:
		cause, _, _ := strings.Cut(a.err.Error(), `"`) // net/http quotes what it could not parse
		return fmt.Sprintf("no answer (%s)", excerpt(cause))
	case a.page != "":
		return fmt.Sprintf("%d to %s", a.status, excerpt(a.page))
	}
	return fmt.Sprintf("%d with %d bytes", a.status, len(a.body))
}

// bare returns a URL without its user, query and fragment, which may be secret.
func bare(u *url.URL) string {
	return (&url.URL{Scheme: u.Scheme, Host: u.Host, Path: u.Path, RawPath: u.RawPath}).String()
}

// excerpt shortens text and escapes what is not printable.
func excerpt(text string) string {
	const most = 160
	var more string
	if text = strings.TrimSpace(text); len(text) > most {
		text, more = text[:most], "..."
	}
	quoted := strconv.Quote(text)
	return quoted[1:len(quoted)-1] + more
}

// canonical drops JSON's member order and white space, which a replay from a
// database may not keep.
func canonical(body []byte) string {
	var value any
	dec := json.NewDecoder(bytes.NewReader(body))
	dec.UseNumber()
	if json.Valid(body) && dec.Decode(&value) == nil {
		body, _ = json.Marshal(value) // what was decoded can be encoded
	}
	return string(body)
}
