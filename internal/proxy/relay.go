package proxy

import (
	"maps"
	"net/http"
	"strings"
)

// relay is the ResponseWriter that ReverseProxy writes to.
type relay struct {
	http.ResponseWriter
	guarded bool
	// outer is what was set before the upstream answered. ReverseProxy clears the
	// header map after an informational response.
	outer   http.Header
	cleared bool
}

func newRelay(w http.ResponseWriter, guarded bool) *relay {
	r := &relay{ResponseWriter: w, guarded: guarded}
	if len(w.Header()) > 0 {
		r.outer = w.Header().Clone()
	}
	return r
}

func (w *relay) Header() http.Header {
	h := w.ResponseWriter.Header()
	if w.cleared {
		w.cleared = false
		maps.Copy(h, w.outer)
	}
	return h
}

func (w *relay) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w *relay) WriteHeader(status int) {
	if _, typed := w.Header()["Content-Type"]; !typed && status >= 200 {
		w.Header()["Content-Type"] = nil // net/http would guess one
	}
	w.ResponseWriter.WriteHeader(status)
	w.cleared = status < 200
}

// FlushError lets only streams through early. ReverseProxy flushes any response
// of unknown length, and once a guarded one has begun, a failure can only cut it.
func (w *relay) FlushError() error {
	if w.guarded && !isStream(w.Header().Get("Content-Type")) {
		return nil
	}
	return http.NewResponseController(w.ResponseWriter).Flush()
}

func isStream(contentType string) bool {
	mediaType, _, _ := strings.Cut(contentType, ";")
	switch strings.ToLower(strings.TrimSpace(mediaType)) {
	case "text/event-stream", "application/x-ndjson", "application/ndjson", "application/jsonl",
		"application/x-jsonlines", "application/json-seq", "application/stream+json":
		return true
	}
	return false
}
