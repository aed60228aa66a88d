package onceward

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"

	"github.com/onceward/onceward/internal/budget"
)

// limitReading bounds the time that a slow sender can take. That goes for a
// refused request too, whose body net/http reads before it answers.
func (x *exchange) limitReading() {
	if server := serverOf(x.r); server != nil && server.ReadTimeout == 0 && x.r.ContentLength != 0 && !x.policy.Observe {
		_ = http.NewResponseController(x.w).SetReadDeadline(x.began.Add(x.cfg.ReadTimeout)) // a wrapper may not support it
	}
}

// readBody buffers the request's body.
func (x *exchange) readBody() error {
	r := x.r
	if r.Body == nil || r.Body == http.NoBody {
		return nil
	}
	if r.ContentLength > x.cfg.MaxRequest {
		return tooLarge(x.cfg.MaxRequest)
	}
	body, err := readAll(r.Body, r.ContentLength, x.cfg.MaxRequest, &x.hold)
	if err != nil {
		if x.policy.Observe { // it is forwarded all the same
			x.r = x.request(r.Context())
			x.r.Body = io.NopCloser(io.MultiReader(bytes.NewReader(body), r.Body))
		}
		return err
	}
	if len(body) == 0 && (r.ContentLength > 0 || len(r.PostForm) > 0 || r.MultipartForm != nil) {
		// Outer middleware has read it. A plain form, as CSRF checks parse, is all there still.
		if len(r.PostForm) == 0 || r.MultipartForm != nil {
			return ErrBodyConsumed
		}
		body = []byte(r.PostForm.Encode())
	}
	x.body = body
	return nil
}

// request returns a copy of the request for the application, with its body to be read again.
func (x *exchange) request(ctx context.Context) *http.Request {
	r := x.r.WithContext(ctx)
	if x.body == nil {
		return r
	}
	r.Body, r.GetBody = io.NopCloser(bytes.NewReader(x.body)), nil
	if len(r.Trailer) == 0 {
		r.ContentLength, r.TransferEncoding = int64(len(x.body)), nil
	}
	return r
}

// readAll reads up to limit bytes. Unless memory is plentiful, it draws on the
// budget as they arrive, so that announcing a body shuts nobody out.
func readAll(body io.Reader, announced, limit int64, hold *budget.Hold) ([]byte, error) {
	var buf []byte
	for {
		if len(buf) == cap(buf) {
			size := min(max(4*int64(len(buf)), budget.Allowance/2), limit+1)
			have, whole := int64(len(buf)), announced+1 // the extra byte is where the end shows
			if whole > have {
				size = min(size, whole)
			}
			if whole > size && hold.Spare(whole-have) {
				size = whole
			} else if !hold.Try(size - have) {
				return buf, ErrOverloaded
			}
			buf = append(make([]byte, 0, size), buf...)
		}
		n, err := body.Read(buf[len(buf):cap(buf)])
		buf = buf[:len(buf)+n]
		switch {
		case int64(len(buf)) > limit:
			return buf, tooLarge(limit)
		case err == nil:
		case err == io.EOF:
			return buf, nil
		default:
			if outer, ok := errors.AsType[*http.MaxBytesError](err); ok {
				return buf, tooLarge(outer.Limit)
			}
			return buf, ErrRequestIncomplete.Because(err)
		}
	}
}

// answerEarly prepares to refuse a request whose body is still on its way, and
// reports whether to discard the rest afterwards. Left with a large one,
// net/http resets the connection, and a client that writes all before it reads
// never sees the answer.
func (x *exchange) answerEarly() bool {
	const discardedAnyway = 256 << 10
	if x.r.ProtoMajor != 1 || x.r.ContentLength >= 0 && x.r.ContentLength < discardedAnyway ||
		http.NewResponseController(x.w).EnableFullDuplex() != nil {
		return false
	}
	x.w.Header().Set("Connection", "close")
	return true
}

func discard(w http.ResponseWriter, body io.Reader, most int64) {
	if http.NewResponseController(w).Flush() == nil {
		_, _ = io.CopyN(io.Discard, body, most) // until the read deadline at most
	}
}

func tooLarge(limit int64) error {
	return ErrRequestTooLarge.saying("The request's body is over the limit of %d bytes, so nothing ran. Send less.", limit)
}

func serverOf(r *http.Request) *http.Server {
	server, _ := r.Context().Value(http.ServerContextKey).(*http.Server)
	return server
}
