package proxy

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestADroppedConnectionSaysWhatHappened(t *testing.T) {
	upstream := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	defer upstream.Close()
	r, err := http.NewRequest(http.MethodPost, upstream.URL, nil)
	if err != nil {
		t.Fatal(err)
	}
	res, err := newTransport(Config{}).RoundTrip(r)
	if err == nil {
		res.Body.Close()
	}
	if _, unsent := errors.AsType[notSent](err); err == nil || unsent || !strings.Contains(err.Error(), "closed the connection without answering") {
		t.Errorf("got the error %v, of type %[1]T", err)
	}
}
