package doors

import (
	"compress/gzip"
	"compress/zlib"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/zstd"

	"github.com/onceward/onceward"
)

var itoa = strconv.Itoa

type answer struct {
	status          int
	header, trailer http.Header
	body            string
}

func (a answer) serve(w http.ResponseWriter, _ *http.Request) {
	for name, values := range a.header {
		w.Header()[name] = values
	}
	for name := range a.trailer {
		w.Header().Add("Trailer", name)
	}
	w.WriteHeader(a.status)
	Emit(w, a.body)
	for name, values := range a.trailer {
		w.Header()[name] = values
	}
}

func TestAnswersReplayWhole(t *testing.T) {
	Both(t, defaults, func(t *testing.T, d *Door) {
		for name, a := range map[string]answer{
			"204":              {status: 204, header: http.Header{"Etag": {`"7"`}}},
			"empty":            {status: 200},
			"303":              {status: 303, header: http.Header{"Location": {"/orders/7"}}},
			"307":              {status: 307, header: http.Header{"Location": {"/v2/orders"}}, body: "moved"},
			"repeated headers": {status: 201, header: http.Header{"Link": {"<b>", "<a>, <c>", "<b>"}, "X-Empty": {""}, "X-Name": {"Zo\xeb"}}},
			"no media type":    {status: 200, header: http.Header{"Content-Type": nil}, body: "<html>"},
			"binary":           {status: 200, header: http.Header{"Content-Type": {"image/png"}}, body: noise(70_000)},
			"trailers":         {status: 200, trailer: http.Header{"X-Sum": {"b", "a"}}, body: "sum"},
			"trailers alone":   {status: 200, trailer: http.Header{"X-Sum": {"0"}}},
			"20 MiB":           {status: 200, body: noise(20 << 20)},
		} {
			t.Run(name, func(t *testing.T) {
				op := d.Op(t, a.serve)
				first := op.Once(a.status)
				for name, values := range a.header {
					first.Has(name, values...)
				}
				Equal(t, "the body", first.Body, a.body)
				Equal(t, "the trailer", first.Trailer, a.trailer)
				op.Ran(1)
			})
		}
		t.Run("a trailer that was not announced", func(t *testing.T) {
			first := d.Op(t, func(w http.ResponseWriter, _ *http.Request) {
				Flush(w, "sum")
				w.Header().Set(http.TrailerPrefix+"X-Sum", "7")
			}).Once(200)
			Equal(t, "the trailer", first.Trailer, http.Header{"X-Sum": {"7"}})
		})
		t.Run("after early hints", func(t *testing.T) {
			d.Op(t, func(w http.ResponseWriter, r *http.Request) {
				w.WriteHeader(http.StatusEarlyHints)
				Created(w, r)
			}).Once(201)
		})
	})
}

func TestHeadersOfOneTransferAreNotReplayed(t *testing.T) {
	const date = "Mon, 01 Jan 2001 00:00:00 GMT"
	Both(t, defaults, func(t *testing.T, d *Door) {
		op := d.Op(t, Status(201, "Set-Cookie", "sid=1", "RateLimit", "r=5", "X-RateLimit-Remaining", "5", "X-Rate-Limit-Reset", "9", "Date", date, "Keep-Alive", "timeout=5"))
		transient := []string{"Set-Cookie", "RateLimit", "X-RateLimit-Remaining", "X-Rate-Limit-Reset", "Keep-Alive"}
		first := op.Send().Fresh(201).Has("Set-Cookie", "sid=1").Has("X-RateLimit-Remaining", "5").Has("Date", date)
		replay := op.Send().Replays(first, transient...)
		for _, name := range transient {
			replay.Has(name)
		}
		if got := replay.Header.Get("Date"); got == date || got == "" {
			t.Errorf("the replay's Date is %q", got)
		}
	})
}

func TestReplayCookies(t *testing.T) {
	Both(t, policy(onceward.Policy{ReplayCookies: true}), func(t *testing.T, d *Door) {
		d.Op(t, Status(201, "Set-Cookie", "b=1", "Set-Cookie", "a=2")).Once(201).Has("Set-Cookie", "b=1", "a=2")
	})
}

func TestOuterMiddlewareKeepsItsOwnHeaders(t *testing.T) {
	t.Parallel()
	var requests atomic.Int32
	d := Middleware(t, defaults, func(s *httptest.Server) {
		guarded := s.Config.Handler
		s.Config.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			n := itoa(int(requests.Add(1)))
			for _, name := range []string{"X-Request-Id", "Vary", "Cache-Control", "X-Frame-Options"} {
				w.Header().Set(name, n)
			}
			guarded.ServeHTTP(w, r)
		})
		s.Start()
	})
	op := d.Op(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Add("Vary", "Accept")
		w.Header().Set("Cache-Control", "private")
		w.Header().Del("X-Frame-Options")
	})
	for _, n := range []string{"1", "2"} {
		op.Send().Has("X-Request-Id", n).Has("Vary", n, "Accept").Has("Cache-Control", "private").Has("X-Frame-Options")
	}
	op.Send(JSON(`{}`)).Has("X-Request-Id", "3").Problem(422, "key_reused")
	op.Ran(1)
}

func TestCompressedResultIsDecodedForARetryThatCannot(t *testing.T) {
	text := strings.Repeat("a line of the receipt\n", 5000)
	Both(t, defaults, func(t *testing.T, d *Door) {
		for encoding, encoder := range map[string]func(io.Writer) io.WriteCloser{
			"gzip":    func(w io.Writer) io.WriteCloser { return gzip.NewWriter(w) },
			"deflate": func(w io.Writer) io.WriteCloser { return zlib.NewWriter(w) },
			"br":      func(w io.Writer) io.WriteCloser { return brotli.NewWriterLevel(w, 1) },
			"zstd": func(w io.Writer) io.WriteCloser {
				encoder, _ := zstd.NewWriter(w, zstd.WithEncoderConcurrency(1))
				return encoder
			},
		} {
			t.Run(encoding, func(t *testing.T) {
				var packed strings.Builder
				w := encoder(&packed)
				Emit(w, text)
				Must(t, w.Close())
				op := d.Op(t, answer{status: 201, body: packed.String(), header: http.Header{
					"Content-Encoding": {encoding}, "Content-Type": {"text/plain"}, "Content-Length": {itoa(packed.Len())}, "Etag": {`"7"`},
				}}.serve)
				first := op.Once(201, Header("Accept-Encoding", "gzip, deflate, br, zstd"))
				Equal(t, "the first body", first.Body, packed.String())
				op.Send(Header("Accept-Encoding", "*")).Replays(first)

				first.Body = text
				for _, accepted := range [][]string{nil, {"identity"}, {"*, " + encoding + ";q=0"}} {
					op.Send(Header("Accept-Encoding", accepted...)).Replays(first, "Content-Encoding", "Etag").Has("Content-Encoding").Has("Etag", `W/"7"`)
				}
			})
		}
	})
}
