package proxy_test

import (
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"golang.org/x/net/http2"

	"github.com/onceward/onceward/internal/testenv/proxytest"
	"github.com/onceward/onceward/test/doors"
)

func onlyHTTP2() *http.Protocols {
	var p http.Protocols
	p.SetHTTP2(true)
	p.SetUnencryptedHTTP2(true)
	return &p
}

func tellProtocol(w http.ResponseWriter, r *http.Request) {
	doors.Status(201, "X-Protocol", r.Proto, "Trailer", "X-Sum")(w, r)
	w.Header().Set("X-Sum", "7")
}

func TestClientsMaySpeakEitherProtocol(t *testing.T) {
	t.Parallel()
	cert := doors.NewCertificate(t, "proxy")
	secure := doors.Binary(t, "--tls-cert", proxytest.File(t, "cert.pem", cert.CertPEM), "--tls-key", proxytest.File(t, "key.pem", cert.KeyPEM))
	secure.URL = "https://" + secure.Proxy.Addr
	for name, d := range map[string]*doors.Door{"plain": doors.Binary(t), "TLS": secure} {
		t.Run(name, func(t *testing.T) {
			speak := func(p *http.Protocols) {
				d.Transport = &http.Transport{Protocols: p, TLSClientConfig: &tls.Config{RootCAs: cert.Pool}}
			}
			for _, body := range []doors.Edit{doors.All(), doors.JSON(""), doors.All(doors.JSON(""), doors.Method("DELETE"))} {
				op := d.Op(t, tellProtocol)
				speak(onlyHTTP2())
				first := op.Once(201, body)
				doors.Equal(t, "the protocol", first.Proto, "HTTP/2.0")
				doors.Equal(t, "the trailer", first.Trailer.Get("X-Sum"), "7")
				speak(nil)
				doors.Equal(t, "the protocol", op.Send(body).Replays(first).Proto, "HTTP/1.1")
			}
			speak(onlyHTTP2())
			d.Op(t, func(w http.ResponseWriter, r *http.Request) {
				w.Header().Set("Content-Type", "text/event-stream")
				doors.Flush(w, "data: 1\n\n")
				doors.Abort(w, r)
			}).Send().Cut()
		})
	}
}

func TestUpstreamProtocols(t *testing.T) {
	t.Parallel()
	cert := doors.NewCertificate(t, "upstream")
	trust := "--upstream-ca=" + proxytest.File(t, "ca.pem", cert.CertPEM)
	https := func(s *httptest.Server) {
		s.TLS, s.EnableHTTP2 = &tls.Config{Certificates: cert.TLS, NextProtos: []string{"h2", "http/1.1"}}, true
		s.StartTLS()
	}
	h2c := func(s *httptest.Server) {
		s.Config.Protocols = onlyHTTP2()
		s.Start()
	}
	for name, c := range map[string]struct {
		serve    func(*httptest.Server)
		flags    []string
		protocol string
	}{
		"https":             {https, []string{trust}, "HTTP/1.1"},
		"HTTP/2 with TLS":   {https, []string{trust, "--upstream-http2"}, "HTTP/2.0"},
		"HTTP/2 without it": {h2c, []string{"--upstream-http2"}, "HTTP/2.0"},
	} {
		t.Run(name, func(t *testing.T) {
			app := &doors.App{}
			d := doors.Before(t, app, doors.Serve(t, app, c.serve).URL, c.flags...)
			for _, body := range []doors.Edit{doors.All(), doors.JSON("")} {
				d.Op(t, tellProtocol).Once(201, body).Has("X-Protocol", c.protocol)
				op := d.Op(t, doors.Abort, doors.Created)
				op.Send(body).Problem(502, "outcome_unknown")
				op.Unknown(body)
			}
		})
	}
	t.Run("a certificate that is not trusted", func(t *testing.T) {
		app := &doors.App{}
		d := doors.Before(t, app, doors.Serve(t, app, https).URL)
		op := d.Op(t, doors.Created)
		op.Send().Problem(502, "upstream_unreachable")
		op.Send().Problem(502, "upstream_unreachable")
		op.Ran(0)
		d.Logs(t, "certificate")
	})
}

// frames is an HTTP/2 server that meets each whole request with the next of its reactions.
type frames struct {
	reactions chan func(f *http2.Framer, stream uint32) error
	requests  atomic.Int32
}

func (s *frames) accept(l net.Listener) {
	for conn, err := l.Accept(); err == nil; conn, err = l.Accept() {
		go s.serve(conn)
	}
}

func (s *frames) serve(conn net.Conn) {
	defer conn.Close()
	_, err := io.CopyN(io.Discard, conn, int64(len(http2.ClientPreface)))
	f := http2.NewFramer(conn, conn)
	if err != nil || f.WriteSettings() != nil || f.WriteSettingsAck() != nil {
		return
	}
	for frame, err := f.ReadFrame(); err == nil; frame, err = f.ReadFrame() {
		if last, ok := frame.(interface{ StreamEnded() bool }); ok && last.StreamEnded() {
			s.requests.Add(1)
			react := answerOK
			select {
			case react = <-s.reactions:
			default:
			}
			if react(f, frame.Header().StreamID) != nil {
				return
			}
		}
	}
}

func answerOK(f *http2.Framer, stream uint32) error {
	const status200 = 0x88 // in HPACK's static table
	return f.WriteHeaders(http2.HeadersFrameParam{StreamID: stream, BlockFragment: []byte{status200}, EndHeaders: true, EndStream: true})
}

func reset(code http2.ErrCode) func(*http2.Framer, uint32) error {
	return func(f *http2.Framer, stream uint32) error { return f.WriteRSTStream(stream, code) }
}

func TestHTTP2UpstreamSaysWhetherItActed(t *testing.T) {
	t.Parallel()
	l, err := net.Listen("tcp", "127.0.0.1:0")
	doors.Must(t, err)
	defer l.Close()
	upstream := &frames{reactions: make(chan func(*http2.Framer, uint32) error, 1)}
	go upstream.accept(l)
	d := doors.Before(t, &doors.App{}, "http://"+l.Addr().String(), "--upstream-http2", "--upstream-idle=1m")

	for name, c := range map[string]struct {
		react func(*http2.Framer, uint32) error
		freed bool
	}{
		"a refused stream": {reset(http2.ErrCodeRefusedStream), true},
		"GOAWAY before it": {func(f *http2.Framer, stream uint32) error { return f.WriteGoAway(stream-2, http2.ErrCodeNo, nil) }, true},
		"GOAWAY after it, and no answer": {func(f *http2.Framer, stream uint32) error {
			_ = f.WriteGoAway(stream, http2.ErrCodeNo, []byte("; REFUSED_STREAM; received from peer]"))
			return io.EOF
		}, false},
		"a protocol error":  {reset(http2.ErrCodeProtocol), false},
		"an internal error": {reset(http2.ErrCodeInternal), false},
		"a cancel":          {reset(http2.ErrCodeCancel), false},
	} {
		for _, body := range []string{"{}", ""} {
			t.Run(strings.TrimSpace(name+" "+body), func(t *testing.T) {
				d.Op(t).Send().Fresh(200) // the connection is a reused one
				upstream.requests.Store(0)
				upstream.reactions <- c.react
				op := d.Op(t)
				if first := op.Send(doors.JSON(body)); c.freed {
					first.Problem(502, "upstream_unreachable")
					op.Once(200, doors.JSON(body))
					doors.Equal(t, "the number of requests", upstream.requests.Load(), 2)
				} else {
					first.Problem(502, "outcome_unknown")
					op.Send(doors.JSON(body)).Problem(500, "outcome_unknown")
					doors.Equal(t, "the number of requests", upstream.requests.Load(), 1)
				}
			})
		}
	}
}
