//go:build linux

package torture

import (
	"math/rand/v2"
	"net"
	"sync"
	"testing"
	"time"
)

// weather is what a link does to its traffic.
type weather struct {
	// cut resets every connection, old and new.
	cut bool
	// delay holds each piece of traffic for up to this long.
	delay time.Duration
	// silent holds all traffic, and then delivers it even if its sender has given up.
	silent bool
	// dropsReplies resets a connection now and then in place of passing on a reply.
	dropsReplies bool
}

// link carries one replica's connections to the store.
type link struct {
	net.Listener
	target func() string

	mu      sync.Mutex
	weather weather
	changed chan struct{}
	conns   map[net.Conn]bool
}

func newLink(t *testing.T, target func() string) *link {
	l := &link{Listener: must(net.Listen("tcp", "127.0.0.1:0")), target: target, changed: make(chan struct{}), conns: map[net.Conn]bool{}}
	t.Cleanup(func() {
		l.Close()
		l.set(weather{cut: true})
	})
	go func() {
		for conn, err := l.Accept(); err == nil; conn, err = l.Accept() {
			go l.carry(conn)
		}
	}()
	return l
}

func (l *link) set(w weather) {
	l.mu.Lock()
	defer l.mu.Unlock()
	close(l.changed)
	l.weather, l.changed = w, make(chan struct{})
	for conn := range l.conns {
		if w.cut {
			reset(conn)
		}
	}
}

func (l *link) carry(client net.Conn) {
	l.mu.Lock()
	l.conns[client] = true
	cut := l.weather.cut
	l.mu.Unlock()
	defer func() {
		reset(client)
		l.mu.Lock()
		defer l.mu.Unlock()
		delete(l.conns, client)
	}()
	if cut {
		return
	}
	server, err := net.Dial("tcp", l.target())
	if err != nil {
		return
	}
	defer server.Close()
	go func() {
		l.pump(client, server, true)
		client.Close()
	}()
	l.pump(server, client, false)
}

func (l *link) pump(to, from net.Conn, replies bool) {
	buf := make([]byte, 64<<10)
	for {
		n, err := from.Read(buf)
		if err != nil {
			return
		}
		w, changed := l.awaitTraffic()
		if w.dropsReplies && replies && rand.N(4) == 0 {
			return
		} else if w.delay > 0 {
			select {
			case <-time.After(rand.N(w.delay)):
			case <-changed: // the checker takes a fault to be over when its link is mended
			}
		}
		if _, err := to.Write(buf[:n]); err != nil {
			return
		}
	}
}

func (l *link) awaitTraffic() (weather, <-chan struct{}) {
	for {
		l.mu.Lock()
		w, changed := l.weather, l.changed
		l.mu.Unlock()
		if !w.silent {
			return w, changed
		}
		<-changed
	}
}
