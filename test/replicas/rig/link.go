package rig

import (
	"bytes"
	"io"
	"net"
	"net/url"
	"sync"
	"sync/atomic"
	"testing"
)

// Link relays connections to a store. It can go silent, and can record what the store is sent.
type Link struct {
	// URL is the store's, by way of the link.
	URL string
	// Received counts the bytes that came back from the store.
	Received Counter

	mu        sync.Mutex
	flowing   chan struct{} // closed while bytes pass
	recording *bytes.Buffer
}

// Counter counts the bytes that are written to it.
type Counter struct{ atomic.Int64 }

func (c *Counter) Write(p []byte) (int, error) {
	c.Add(int64(len(p)))
	return len(p), nil
}

// NewLink starts a link to the one server that a store URL names.
func NewLink(t testing.TB, storeURL string) *Link {
	u, err := url.Parse(storeURL)
	Must(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	Must(t, err)
	target := u.Host
	u.Host = listener.Addr().String()
	l := &Link{URL: u.String(), flowing: make(chan struct{})}
	close(l.flowing)
	t.Cleanup(func() { listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go l.relay(conn, target)
		}
	}()
	return l
}

func (l *Link) relay(from net.Conn, target string) {
	defer from.Close()
	to, err := net.Dial("tcp", target)
	if err != nil {
		return
	}
	defer to.Close()
	go func() {
		_, _ = io.Copy(from, io.TeeReader(to, &l.Received))
		from.Close()
	}()
	_, _ = io.Copy(to, io.TeeReader(from, l))
}

// Write sees each piece on its way to the store.
func (l *Link) Write(p []byte) (int, error) {
	l.mu.Lock()
	flowing := l.flowing
	if l.recording != nil {
		l.recording.Write(p)
	}
	l.mu.Unlock()
	<-flowing
	return len(p), nil
}

// Stall holds everything back, with no error, until resume is called. What was
// sent meanwhile then arrives late.
func (l *Link) Stall() (resume func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	flowing := make(chan struct{})
	l.flowing = flowing
	return sync.OnceFunc(func() { close(flowing) })
}

// Record keeps what the store is sent, until stop is called.
func (l *Link) Record() (stop func() []byte) {
	l.mu.Lock()
	defer l.mu.Unlock()
	recording := &bytes.Buffer{}
	l.recording = recording
	return func() []byte {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.recording = nil
		return recording.Bytes()
	}
}
