package server

import (
	"bytes"
	"context"
	"crypto/sha256"
	"io"
	"net/http"
	"strings"

	"github.com/onceward/onceward/bench/app"
)

// baseline is the textbook middleware: one round trip to claim a key, and one to
// finish. It has no leases, callers or sweeping, all of which is to its advantage.
type baseline struct {
	ledger ledger
	next   http.Handler
}

type ledger interface {
	// claim returns nil if the key was free, and otherwise what it holds.
	claim(ctx context.Context, key string, fingerprint []byte) (*entry, error)
	// finish calls run, which fills e, and saves e.
	finish(r *http.Request, key string, e *entry, run func()) error
}

// entry is a claim, and once it has a status, a result.
type entry struct {
	fingerprint []byte
	status      int
	contentType string
	body        []byte
}

func newBaseline(ctx context.Context, s Spec, next http.Handler) (http.Handler, error) {
	if strings.HasPrefix(s.Store, "redis") {
		client, err := openRedis(s.Store)
		return baseline{redisLedger{client}, next}, err
	}
	ledger, err := newPostgresLedger(ctx, s)
	return baseline{ledger, next}, err
}

func (b baseline) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	key := r.Header.Get(app.KeyHeader)
	if key == "" {
		b.next.ServeHTTP(w, r)
		return
	}
	body, err := readBody(r)
	if err != nil {
		fail(w, err)
		return
	}
	hash := sha256.New()
	hash.Write([]byte(r.Method + " " + r.RequestURI + "\n"))
	hash.Write(body)
	fingerprint := hash.Sum(nil)

	e, err := b.ledger.claim(r.Context(), key, fingerprint)
	switch {
	case err != nil:
	case e == nil:
		e, r.Body = &entry{fingerprint: fingerprint}, io.NopCloser(bytes.NewReader(body))
		err = b.ledger.finish(r, key, e, func() { b.next.ServeHTTP(recorder{e, w.Header()}, r) })
	case !bytes.Equal(e.fingerprint, fingerprint):
		e = &entry{status: http.StatusUnprocessableEntity}
	case e.status == 0:
		e = &entry{status: http.StatusConflict}
	default:
		w.Header().Set("Idempotent-Replayed", "true")
	}
	if err != nil {
		fail(w, err)
		return
	}
	w.Header().Set("Content-Type", e.contentType)
	w.WriteHeader(e.status)
	_, _ = w.Write(e.body)
}

func readBody(r *http.Request) ([]byte, error) {
	body := bytes.NewBuffer(make([]byte, 0, min(r.ContentLength, 32<<20)+bytes.MinRead))
	_, err := body.ReadFrom(r.Body)
	return body.Bytes(), err
}

type recorder struct {
	*entry
	header http.Header
}

func (r recorder) Header() http.Header { return r.header }

func (r recorder) WriteHeader(status int) {
	r.status, r.contentType = status, r.header.Get("Content-Type")
}

func (r recorder) Write(p []byte) (int, error) {
	r.body = append(r.body, p...)
	return len(p), nil
}
