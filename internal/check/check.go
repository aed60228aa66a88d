// Package check tests an API for idempotency from outside, by making real
// writes and comparing the answers.
package check

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	"golang.org/x/net/http/httpguts"
)

// Options gives the sample request and says how to report.
type Options struct {
	URL    string
	Method string // default POST
	Header http.Header
	Body   []byte

	// ChangedBody is a second valid body. The default is Body with one value altered.
	ChangedBody []byte
	// KeyHeader carries the keys, in place of any in Header. The default is Idempotency-Key.
	KeyHeader string
	// Timeout bounds a request, and the wait for a key that is busy. The default is 30 s.
	Timeout time.Duration
	// JSON selects a JSON report in place of text.
	JSON bool
}

// Run warns on stderr, probes the API and writes the report to stdout. An error
// means that nothing could be tested.
func Run(ctx context.Context, opts Options, stdout, stderr io.Writer) (Report, error) {
	target, err := opts.complete()
	if err != nil {
		return Report{}, err
	}
	report := Report{Method: opts.Method, URL: bare(target)}
	fmt.Fprintf(stderr, "This makes real writes: %d or so of %s %s if the API is idempotent, and up to %d if not.\n",
		writesIfSafe, report.Method, report.URL, writesAtMost)
	if len(opts.ChangedBody) > 0 {
		fmt.Fprintln(stderr, "Two requests have a changed body: that of --changed-data, or else the sample's with one character altered.")
	}

	p := newProber(opts)
	if err := p.calibrate(ctx); err != nil {
		return Report{}, err
	}
	for _, probe := range probes {
		f := probe.run(p, ctx)
		if err := ctx.Err(); err != nil {
			return Report{}, err
		}
		if f.Verdict == Fail && p.onePage != "" {
			f = found(CannotTell, "each new key is redirected to %s, which may be a refusal such as a sign-in page; check the credentials", excerpt(p.onePage))
		}
		f.Name = probe.name
		report.add(f, probe.decisive)
	}
	if opts.JSON {
		return report, report.writeJSON(stdout)
	}
	return report, report.writeText(stdout)
}

// complete fills in the defaults and refuses what cannot be sent.
func (o *Options) complete() (*url.URL, error) {
	o.Method = cmp.Or(o.Method, http.MethodPost)
	o.KeyHeader = cmp.Or(o.KeyHeader, "Idempotency-Key")
	o.Timeout = cmp.Or(o.Timeout, 30*time.Second)
	if len(o.ChangedBody) == 0 {
		o.ChangedBody = change(o.Body)
	}
	target, err := url.Parse(o.URL)
	switch {
	case err != nil || target.Host == "" || target.Scheme != "http" && target.Scheme != "https":
		return nil, errors.New("the URL must be a whole http or https one, such as http://localhost:8080/orders")
	case !httpguts.ValidHeaderFieldName(o.Method):
		return nil, fmt.Errorf("%q is not an HTTP method", o.Method)
	case o.Method == http.MethodGet || o.Method == http.MethodHead:
		return nil, fmt.Errorf("%s is not a write: use POST, PUT, PATCH or DELETE", o.Method)
	case !httpguts.ValidHeaderFieldName(o.KeyHeader):
		return nil, fmt.Errorf("%q is not a header name", o.KeyHeader)
	case o.Timeout < 0:
		return nil, errors.New("the timeout must be positive")
	case len(o.ChangedBody) > 0 && canonical(o.ChangedBody) == canonical(o.Body):
		return nil, errors.New("the changed body must differ from the sample's")
	}
	return target, nil
}
