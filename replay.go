package onceward

import (
	"bytes"
	"io"
	"net/http"
	"strconv"
	"strings"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"

	"github.com/onceward/onceward/internal/engine"
	"github.com/onceward/onceward/internal/problem"
)

const replayedHeader = "Idempotent-Replayed"

// replay answers from a record. It is the first answer to a request that
// queued a job and waited for it.
func (x *exchange) replay(record *engine.Record, first bool) error {
	res, err := answerIn(record)
	if err != nil {
		return err
	}
	if !x.hold.Share(res.body) {
		return ErrOverloaded
	}
	x.Result, x.Status = ResultReplayed, res.status
	if x.policy.Observe && isWrite(x.r.Method) {
		x.forward()
		return nil
	}
	if !x.hold.Empty() {
		defer x.hold.Sending(newSender(x.w, x.r).drop)()
	}
	h := x.w.Header()
	res.apply(h)
	if !first {
		h[replayedHeader] = []string{"true"}
	}
	if res.status >= 400 {
		problem.ShouldRetry(h, false)
	}
	if encoding := res.get("Content-Encoding"); res.negotiated && !accepts(x.r, encoding) {
		if decoded, err := decoder(encoding, res.body); err == nil {
			x.sendDecoded(res.status, decoded)
			return nil
		}
	}
	x.w.WriteHeader(res.status)
	sendBody(x.w, x.r, res.body)
	return nil
}

// sendDecoded streams, so that a small record cannot swell in memory.
func (x *exchange) sendDecoded(status int, body io.ReadCloser) {
	defer body.Close()
	h := x.w.Header()
	for _, ofEncodedBytes := range []string{"Content-Encoding", "Content-Length", "Content-Digest", "Repr-Digest", "Digest", "Content-Md5"} {
		h.Del(ofEncodedBytes)
	}
	if tag := h.Get("Etag"); strings.HasPrefix(tag, `"`) {
		h.Set("Etag", "W/"+tag)
	}
	x.w.WriteHeader(status)
	to := newSender(x.w, x.r)
	if _, err := io.Copy(to, body); err != nil {
		to.cut()
	}
}

func decoder(encoding string, body []byte) (io.ReadCloser, error) {
	encoded := bytes.NewReader(body)
	switch strings.ToLower(encoding) {
	case "gzip", "x-gzip":
		return gzip.NewReader(encoded)
	case "deflate":
		return zlib.NewReader(encoded)
	case "br":
		return io.NopCloser(brotli.NewReader(encoded)), nil
	case "zstd":
		d, err := zstd.NewReader(encoded, zstd.WithDecoderConcurrency(1))
		if err != nil {
			return nil, err
		}
		return d.IOReadCloser(), nil
	}
	return nil, http.ErrNotSupported
}

// accepts reports whether a request asks for an encoding. With no
// Accept-Encoding it does not: such clients decode nothing.
func accepts(r *http.Request, encoding string) (accepted bool) {
	for item := range strings.SplitSeq(strings.Join(r.Header["Accept-Encoding"], ","), ",") {
		name, weight, _ := strings.Cut(item, ";")
		_, weight, _ = strings.Cut(weight, "=")
		q, err := strconv.ParseFloat(strings.TrimSpace(weight), 64)
		if name = strings.TrimSpace(name); strings.EqualFold(name, encoding) {
			return err != nil || q > 0
		} else if name == "*" {
			accepted = err != nil || q > 0
		}
	}
	return accepted
}
