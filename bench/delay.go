package main

import (
	"bytes"
	"io"
	"net"
	"net/url"
	"time"
)

const storeLatency = time.Millisecond

// delayed returns a URL for the same store, by way of a relay that adds
// storeLatency to each round trip without limiting how much is in flight.
func delayed(s *scope, storeURL string) string {
	u, err := url.Parse(storeURL)
	s.must(err)
	l, err := net.Listen("tcp", "127.0.0.1:0")
	s.must(err)
	s.Cleanup(func() { l.Close() })
	store := u.Host
	go func() {
		for client, err := l.Accept(); err == nil; client, err = l.Accept() {
			go relay(client, store)
		}
	}()
	u.Host = l.Addr().String()
	return u.String()
}

func relay(client net.Conn, address string) {
	defer client.Close()
	store, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	defer store.Close()
	go func() { _, _ = io.Copy(client, store); client.Close() }()

	type packet struct {
		data []byte
		due  time.Time
	}
	line := make(chan packet, 1024)
	go func() {
		defer close(line)
		buf := make([]byte, 64<<10)
		for n, err := client.Read(buf); err == nil; n, err = client.Read(buf) {
			line <- packet{bytes.Clone(buf[:n]), time.Now().Add(storeLatency)}
		}
	}()
	for p := range line {
		time.Sleep(time.Until(p.due))
		_, _ = store.Write(p.data) // the copy above sees a broken connection too
	}
}
