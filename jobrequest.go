package onceward

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/onceward/onceward/internal/codec"
	"github.com/onceward/onceward/internal/engine"
)

// queuedRequest is the stored head of a job's request.
type queuedRequest struct {
	method, target, host, remote string
	secure, verified             bool
	certificates                 []string // the client's, in DER
	headers                      []field
}

func (q *queuedRequest) fields(c *codec.Coder) {
	c.String(&q.method)
	c.String(&q.target)
	c.String(&q.host)
	c.String(&q.remote)
	c.Bool(&q.secure)
	c.Bool(&q.verified)
	c.Strings(&q.certificates)
	codeFields(c, &q.headers)
}

func packRequest(r *http.Request, body []byte) engine.Payload {
	q := queuedRequest{method: r.Method, target: target(r), host: r.Host, remote: r.RemoteAddr, headers: fieldsOf(r.Header)}
	if q.secure = r.TLS != nil; q.secure {
		q.verified = len(r.TLS.VerifiedChains) > 0
		for _, certificate := range r.TLS.PeerCertificates {
			q.certificates = append(q.certificates, string(certificate.Raw))
		}
	}
	c := codec.Writer(make([]byte, 0, 512))
	q.fields(&c)
	return engine.Payload{Head: c.Output(), Body: body}
}

// jobContext looks like a server's. Without that, httputil.ReverseProxy passes
// off a body that was cut short as complete.
var jobContext = context.WithValue(context.Background(), http.ServerContextKey, &http.Server{})

func unpackRequest(p engine.Payload) (*http.Request, error) {
	var q queuedRequest
	c := codec.Reader(p.Head)
	q.fields(&c)
	u, err := url.ParseRequestURI(q.target)
	if !c.Complete() || err != nil {
		return nil, fmt.Errorf("%w: its request is malformed", engine.ErrUnreadable)
	}
	r := &http.Request{
		Method: q.method, URL: u, RequestURI: q.target, Host: q.host, RemoteAddr: q.remote, Header: headerOf(q.headers),
		Proto: "HTTP/1.1", ProtoMajor: 1, ProtoMinor: 1,
		Body: io.NopCloser(bytes.NewReader(p.Body)), ContentLength: int64(len(p.Body)),
	}
	if q.secure {
		r.TLS = &tls.ConnectionState{HandshakeComplete: true}
		if r.TLS.PeerCertificates, err = x509.ParseCertificates([]byte(strings.Join(q.certificates, ""))); q.verified {
			r.TLS.VerifiedChains = [][]*x509.Certificate{r.TLS.PeerCertificates}
		}
	}
	return r.WithContext(jobContext), err
}
