// Package lossy is a link that delivers every request, and loses replies on demand.
package lossy

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync/atomic"
	"testing"
	"time"
)

// Link is on loopback until the test ends. It reuses no connection, so that
// every retry is one that the client chose to make.
type Link struct {
	URL string

	toLose, lost atomic.Int64
	statuses     chan int
}

// Start puts a link before a server.
func Start(t testing.TB, to string) *Link {
	t.Helper()
	target, err := url.Parse(to)
	if err != nil {
		t.Fatal(err)
	}
	l := &Link{statuses: make(chan int)}
	server := httptest.NewUnstartedServer(&httputil.ReverseProxy{
		Rewrite:        func(r *httputil.ProxyRequest) { r.SetURL(target) },
		Transport:      &http.Transport{DisableKeepAlives: true},
		ModifyResponse: l.pass,
		ErrorHandler:   func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) },
	})
	server.Config.SetKeepAlivesEnabled(false)
	server.Start()
	t.Cleanup(server.Close)
	l.URL = server.URL
	return l
}

func (l *Link) pass(res *http.Response) error {
	if res.Request.Method == http.MethodPost && l.toLose.Add(-1) >= 0 {
		l.lost.Add(1)
		return errors.New("lost")
	}
	select {
	case l.statuses <- res.StatusCode:
	default:
	}
	return nil
}

// Lose makes the link lose its next n replies to a POST.
func (l *Link) Lose(n int64) { l.toLose.Store(n) }

// Lost counts the replies lost so far.
func (l *Link) Lost() int64 { return l.lost.Load() }

// Await waits for the next reply with a status.
func (l *Link) Await(t testing.TB, status int) {
	t.Helper()
	for patience := time.After(time.Minute); ; {
		select {
		case got := <-l.statuses:
			if got == status {
				return
			}
		case <-patience:
			t.Fatalf("no reply had the status %d", status)
		}
	}
}
