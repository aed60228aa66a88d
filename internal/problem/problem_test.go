package problem

import (
	"net/http/httptest"
	"strconv"
	"testing"
	"time"
)

func TestBody(t *testing.T) {
	w := httptest.NewRecorder()
	w.Header().Set("Content-Length", "1")
	Problem{Status: 422, Code: "key_reused", Detail: `<"b">`}.Write(w)
	const want = `{"type":"urn:onceward:problem:key_reused","title":"key reused","status":422,"code":"key_reused",` +
		`"detail":"\u003c\"b\"\u003e","retryable":false,` +
		`"error":{"type":"idempotency_error","code":"key_reused","message":"\u003c\"b\"\u003e"}}` + "\n"
	if got := w.Body.String(); w.Code != 422 || got != want {
		t.Errorf("got %d %s, want 422 %s", w.Code, got, want)
	}
	if h := w.Header(); h.Get("Content-Length") != strconv.Itoa(len(want)) || h.Get("Retry-After") != "" || h.Get("Cache-Control") != "no-store" {
		t.Errorf("the headers are %v", h)
	}
}

func TestRetryAfterIsRoundedUp(t *testing.T) {
	for after, want := range map[time.Duration]string{-time.Second: "1", 0: "1", time.Second: "1", time.Second + 1: "2", time.Hour: "3600"} {
		w := httptest.NewRecorder()
		Problem{Status: 429, Retryable: true, RetryAfter: after}.Write(w)
		if got := w.Header().Get("Retry-After"); got != want {
			t.Errorf("%s gives %q, want %q", after, got, want)
		}
	}
}
