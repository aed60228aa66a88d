package onceward

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/onceward/onceward/internal/engine"
)

const outcomeHeader = "Idempotency-Outcome"

// recorder is the ResponseWriter of a guarded handler. It keeps the answer, and
// lets none of it out unless the handler flushes or it outgrows MaxResponse.
//
// It has no Unwrap, because a hijacked connection would go around it.
type recorder struct {
	response
	x       *exchange
	attempt *attempt
	header  http.Header
	outcome Outcome

	length  int64 // as the handler declared it, or -1
	written int64
	flushed bool
	stream  *stream
}

func (x *exchange) newRecorder(a *attempt) *recorder {
	header := http.Header{}
	for name, values := range x.w.Header() {
		header[name] = slices.Clone(values)
	}
	return &recorder{x: x, attempt: a, header: header, length: -1}
}

func (rec *recorder) Header() http.Header { return rec.header }

func (rec *recorder) WriteHeader(status int) {
	if status < 100 || status > 999 {
		panic(fmt.Sprintf("invalid WriteHeader code %d", status))
	}
	if rec.status != 0 || status < 200 {
		return
	}
	rec.status = status
	outer := rec.x.w.Header()
	rec.headers = make([]field, 0, len(rec.header))
	for name, values := range rec.header {
		before, wasSet := outer[name]
		switch {
		case strings.EqualFold(name, outcomeHeader):
			rec.outcome = Outcome(strings.ToLower(strings.TrimSpace(strings.Join(values, ","))))
		case strings.HasPrefix(name, http.TrailerPrefix), wasSet && slices.Equal(values, before):
		case len(before) > 0 && len(values) > len(before) && slices.Equal(values[:len(before)], before):
			rec.headers = append(rec.headers, field{name, slices.Clone(values[len(before):]), true})
		default:
			rec.headers = append(rec.headers, field{name, slices.Clone(values), false})
		}
	}
	for name := range outer {
		if _, kept := rec.header[name]; !kept {
			rec.headers = append(rec.headers, field{name: name})
		}
	}
	if declared := rec.get("Content-Length"); !rec.hasBody() {
		rec.length = 0
	} else if declared != "" {
		if n, err := strconv.ParseUint(declared, 10, 63); err == nil {
			rec.length = int64(n)
		}
	}
	if encoding := rec.get("Content-Encoding"); encoding != "" {
		rec.negotiated = accepts(rec.x.r, encoding)
	}
}

func (rec *recorder) Write(p []byte) (int, error) {
	rec.WriteHeader(http.StatusOK)
	switch size := rec.written + int64(len(p)); {
	case len(p) == 0:
		return 0, nil
	case !rec.hasBody():
		return 0, http.ErrBodyNotAllowed
	case rec.length >= 0 && size > rec.length:
		return 0, http.ErrContentLength
	case size > rec.x.cfg.MaxResponse:
		rec.pass(p)
	default:
		rec.keep(p)
	}
	rec.written += int64(len(p))
	return len(p), nil
}

func (rec *recorder) keep(p []byte) {
	if need := int64(len(rec.body) + len(p)); need > int64(cap(rec.body)) {
		size := min(max(need, 2*int64(cap(rec.body)), rec.length), rec.x.cfg.MaxResponse)
		rec.reserve(size - int64(cap(rec.body)))
		rec.body = append(make([]byte, 0, size), rec.body...)
	}
	rec.body = append(rec.body, p...)
	if rec.stream != nil {
		rec.stream.extend(rec.body, len(p))
	}
}

// reserve waits for memory, but not so long that the handler would miss its timeout.
func (rec *recorder) reserve(n int64) {
	run := rec.attempt.run
	rec.x.hold.Take(n, run.Deadline.Add(-run.Claim.Timeout/2))
}

// pass hands on what is too large to keep, at the client's pace. A client that
// is too slow is dropped while the handler still has time to finish.
func (rec *recorder) pass(p []byte) {
	rec.startStream()
	rec.tooLarge, rec.body = true, nil
	run := rec.attempt.run
	rec.stream.follow(p, run.Deadline.Add(-run.Claim.Timeout/5))
}

// Flush sends what there is, and whatever is written from now on.
func (rec *recorder) Flush() {
	rec.WriteHeader(http.StatusOK)
	rec.flushed = true
	claim := rec.attempt.run.Claim
	// With no body, the head is the end. HTTP/1.0 cannot tell the end from a cut.
	canHoldEnd := rec.length > 0 || rec.length < 0 && rec.x.r.ProtoAtLeast(1, 1)
	if canHoldEnd && claim.Kind == engine.Request && claim.Recovery != engine.Rollback {
		rec.startStream()
	}
}

// SetReadDeadline has nothing to do, since the body has been read.
func (rec *recorder) SetReadDeadline(time.Time) error { return nil }

// EnableFullDuplex has nothing to do, since the body has been read.
func (rec *recorder) EnableFullDuplex() error { return nil }

// SetWriteDeadline lets a stream outlast the server's WriteTimeout.
func (rec *recorder) SetWriteDeadline(t time.Time) error {
	return http.NewResponseController(rec.x.w).SetWriteDeadline(t)
}

func (rec *recorder) startStream() {
	if rec.stream != nil {
		return
	}
	// A replay is sent in one piece, from which net/http would guess otherwise.
	if _, typed := rec.header["Content-Type"]; !typed {
		guess := field{name: "Content-Type"}
		if len(rec.body) > 0 && rec.get("Content-Encoding") == "" {
			guess.values = []string{http.DetectContentType(rec.body)}
		}
		rec.headers = append(rec.headers, guess)
	}
	rec.apply(rec.x.w.Header())
	rec.x.w.WriteHeader(rec.status)
	rec.stream = newStream(newSender(rec.x.w, rec.x.r), rec.body, rec.length)
}

// close takes what the handler left in the header map after its body.
func (rec *recorder) close() {
	rec.WriteHeader(http.StatusOK)
	for _, announced := range rec.values("Trailer") {
		for name := range strings.SplitSeq(announced, ",") {
			if name = http.CanonicalHeaderKey(strings.TrimSpace(name)); len(rec.header[name]) > 0 {
				rec.trailers = append(rec.trailers, field{name: name, values: rec.header[name]})
			}
		}
	}
	for name, values := range rec.header {
		if name, ok := strings.CutPrefix(name, http.TrailerPrefix); ok {
			rec.trailers = append(rec.trailers, field{name: name, values: values})
		}
	}
	if rec.stream != nil {
		rec.stream.close()
	}
}

func (rec *recorder) short() bool { return rec.written < rec.length }

// unbounded reports whether nothing but the handler's return marks the answer's end.
func (rec *recorder) unbounded() bool { return (rec.flushed || rec.stream != nil) && rec.length < 0 }

// send gives the client the answer, or the rest of it.
func (rec *recorder) send() {
	if x := rec.x; !rec.tooLarge && !x.hold.Empty() {
		defer x.hold.Sending(newSender(x.w, x.r).drop)()
	}
	if rec.stream != nil {
		rec.stream.end()
		rec.applyTrailers(rec.x.w.Header())
		return
	}
	rec.apply(rec.x.w.Header())
	rec.x.w.WriteHeader(rec.status)
	sendBody(rec.x.w, rec.x.r, rec.body)
}
