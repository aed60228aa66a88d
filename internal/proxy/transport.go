package proxy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// DefaultIdle is under the shortest idle timeout in common use, gunicorn's two
// seconds. A request sent just as the upstream closes the connection cannot be
// told from one that it acted on.
const DefaultIdle = time.Second

// transport sends each write once at most, and says when one was surely not sent.
type transport struct {
	*http.Transport
	http2 bool
}

func newTransport(cfg Config) transport {
	var protocols http.Protocols
	protocols.SetHTTP1(!cfg.UpstreamHTTP2)
	protocols.SetHTTP2(cfg.UpstreamHTTP2)
	protocols.SetUnencryptedHTTP2(cfg.UpstreamHTTP2)
	return transport{http2: cfg.UpstreamHTTP2, Transport: &http.Transport{
		Protocols:              &protocols,
		DialContext:            dial,
		TLSClientConfig:        cfg.UpstreamTLS,
		TLSHandshakeTimeout:    10 * time.Second,
		IdleConnTimeout:        cmp.Or(cfg.UpstreamIdle, DefaultIdle),
		MaxIdleConnsPerHost:    4096,
		MaxResponseHeaderBytes: 256 << 10,
		DisableCompression:     true,
	}}
}

func dial(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := (&net.Dialer{Timeout: 5 * time.Second}).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	return &patientConn{Conn: conn, closed: make(chan struct{})}, nil
}

// patientConn reports a failed write late. A server may refuse a request and
// close before it has read the body, and its answer must win over that failure.
type patientConn struct {
	net.Conn
	closing sync.Once
	closed  chan struct{}
}

func (c *patientConn) Write(p []byte) (int, error) {
	n, err := c.Conn.Write(p)
	if err != nil {
		select {
		case <-c.closed:
		case <-time.After(time.Second):
		}
	}
	return n, err
}

func (c *patientConn) Close() error {
	c.closing.Do(func() { close(c.closed) })
	return c.Conn.Close()
}

// CloseWrite passes on a client's half-close of an upgraded connection.
func (c *patientConn) CloseWrite() error { return c.Conn.(*net.TCPConn).CloseWrite() }

// notSent is an error from before the upstream could have seen the request.
type notSent struct{ error }

func (e notSent) Unwrap() error { return e.error }

// RoundTrip may change r, which is ReverseProxy's own copy.
func (t transport) RoundTrip(r *http.Request) (*http.Response, error) {
	var connected atomic.Bool
	r = r.WithContext(httptrace.WithClientTrace(r.Context(), &httptrace.ClientTrace{
		GetConn: func(string) { connected.Store(false) }, // it tries again only after sending nothing
		GotConn: func(httptrace.GotConnInfo) { connected.Store(true) },
	}))
	if r.Method != http.MethodGet && r.Method != http.MethodHead && r.Method != http.MethodOptions {
		t.forbidResend(r)
	}
	res, err := t.Transport.RoundTrip(r)
	if err != nil && (!connected.Load() || unprocessed(err)) {
		return nil, notSent{err}
	} else if errors.Is(err, io.EOF) {
		return nil, fmt.Errorf("the upstream closed the connection without answering (%w)", err)
	}
	return res, err
}

// forbidResend stops net/http from sending a request again when its connection
// fails. It does that if the body can be rewound or there is none.
func (t transport) forbidResend(r *http.Request) {
	r.GetBody = nil
	switch {
	case r.Body != nil:
	case t.http2:
		r.Body = io.NopCloser(strings.NewReader(""))
	default:
		// Over HTTP/1.1, an empty body would cost the request its Content-Length: 0.
		// There the resend also needs one of these headers, spelt just so.
		for _, name := range [...]string{"Idempotency-Key", "X-Idempotency-Key"} {
			if values, ok := r.Header[name]; ok {
				delete(r.Header, name)
				r.Header[strings.ToLower(name)] = values
			}
		}
	}
}

// unprocessed recognises the failures after which the protocol promises that
// the upstream did nothing. net/http exports no values for them; should their
// wording change, they count as unknown, and the tests say so.
func unprocessed(err error) bool {
	return slices.ContainsFunc([]string{
		"http: server closed idle connection",
		"cannot retry err [http2: Transport received Server's graceful shutdown GOAWAY]",
		"; REFUSED_STREAM; received from peer]",
	}, func(mark string) bool {
		text := err.Error()
		return text == mark || strings.HasPrefix(text, "http2: Transport: cannot retry err [") && strings.Contains(text, mark)
	})
}
