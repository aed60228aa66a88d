package client

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"strings"
	"sync/atomic"
	"time"
)

var errTimeout = fmt.Errorf("no whole answer within Config.AttemptTimeout or Config.Budget: %w", context.DeadlineExceeded)

// wire is one attempt's request, and watches the connections that the base transport takes for it.
type wire struct {
	req    http.Request
	trace  httptrace.ClientTrace
	sought atomic.Bool
	got    atomic.Int32
}

// exchange sends req once and reads the answer.
func (c *call) exchange(req *http.Request, deadline time.Time) (answer, error) {
	cfg := &c.t.cfg
	// Not WithTimeout: the clock must stop when a stream is handed over.
	ctx, cancel := context.WithCancelCause(c.Context)
	timer := time.AfterFunc(min(cfg.AttemptTimeout, time.Until(deadline)), func() { cancel(errTimeout) })
	defer timer.Stop()

	w := new(wire)
	w.trace.GetConn = func(string) { w.sought.Store(true) }
	w.trace.GotConn = func(httptrace.GotConnInfo) { w.got.Add(1) }
	w.req = *req.WithContext(httptrace.WithClientTrace(ctx, &w.trace))
	if mayStall(req.Body) {
		w.req.Body = &boundedBody{ctx: ctx, source: req.Body} // an http.Transport waits for a Read, cancelled or not
	}
	resp, err := cfg.Base.RoundTrip(&w.req)
	conns := int(w.got.Load())
	ans := answer{resends: max(conns-1, 0)}
	if err != nil {
		// An http.Transport that seeks no connection has found the request invalid.
		invalid := c.t.direct && conns == 0 && !w.sought.Load()
		ans.notStarted = invalid || conns == 0 && w.sought.Load()
		ans.again = !invalid && !hopeless(err)
	} else if err = ans.read(resp, cfg.MaxBuffer, cancel); err != nil {
		err = fmt.Errorf("reading the answer: %w", err)
		ans.again = true
	}
	switch {
	case err == nil:
	case c.Err() != nil:
		ans.again, err = false, interrupted(c.Err(), err)
	case ctx.Err() != nil:
		ans.again, err = true, errTimeout
	}
	if !ans.live {
		cancel(nil)
	}
	return ans, err
}

// read takes in resp, and holds its body unless that is a stream or too large.
// A live body calls release when it is closed.
func (a *answer) read(resp *http.Response, limit int64, release func(error)) error {
	var data []byte
	var whole bool
	if resp.Body == nil {
		resp.Body = http.NoBody // http.Client allows a RoundTripper this
	}
	buffer := buffers.Get().(*[]byte)
	failed := resp.StatusCode >= http.StatusBadRequest
	if failed || resp.ContentLength <= limit && !isStream(resp) {
		var err error
		if data, whole, err = readUpTo(*buffer, resp.Body, resp.ContentLength, limit); err != nil {
			resp.Body.Close()
			return err
		}
	}
	a.resp, a.body, a.live = resp, data, !whole
	if a.live {
		resp.Body = &liveBody{io.MultiReader(bytes.NewReader(data), resp.Body), resp.Body, release}
	} else {
		resp.Body.Close()
		*buffer = data
		resp.Body = &heldBody{rest: data, buffer: buffer}
	}
	if failed {
		a.judge()
	}
	return nil
}

func isStream(resp *http.Response) bool {
	if resp.ContentLength >= 0 {
		return false
	}
	mediaType, _, _ := strings.Cut(resp.Header.Get("Content-Type"), ";")
	switch strings.ToLower(strings.TrimSpace(mediaType)) {
	case "text/event-stream", "application/x-ndjson", "application/ndjson", "application/jsonl", "application/json-seq":
		return true
	}
	return false
}

// hopeless reports a mistake in the address or the certificates, which waiting will not mend.
func hopeless(err error) bool {
	if dns, ok := errors.AsType[*net.DNSError](err); ok {
		return dns.IsNotFound
	}
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	_, notTLS := errors.AsType[tls.RecordHeaderError](err)
	return untrusted || notTLS
}

// interrupted adds to the context's error the failure that came before it, if any.
func interrupted(stop, last error) error {
	if last == nil || errors.Is(last, stop) {
		return stop
	}
	return fmt.Errorf("%w, after: %w", stop, last)
}
