package main

import (
	"bufio"
	"bytes"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/onceward/onceward/bench/app"
	"github.com/onceward/onceward/client"
)

// patience bounds the wait for an answer, or for the queue.
const patience = 30 * time.Second

// request is what every request of a trial has in common.
type request struct {
	url    *url.URL
	header http.Header
	body   []byte
}

// answer is valid until its sender's next call.
type answer struct {
	key    string
	status int
	body   []byte
}

// sender posts the request, with the key unless that is empty.
type sender func(key string) (answer, error)

// rawSender has a connection of its own, and spends far less than net/http
// would of the cores that it shares with the server.
func rawSender(s *scope, r *request) sender {
	conn, err := net.Dial("tcp", r.url.Host)
	s.must(err)
	s.Cleanup(func() { conn.Close() })
	var head bytes.Buffer
	fmt.Fprintf(&head, "POST %s HTTP/1.1\r\nHost: %s\r\n", r.url.RequestURI(), r.url.Host)
	s.must(r.header.Write(&head))

	in, out := bufio.NewReader(conn), bufio.NewWriterSize(conn, 8<<10)
	var response fasthttp.Response
	var renewed time.Time
	return func(key string) (answer, error) {
		if time.Since(renewed) > patience/2 {
			renewed = time.Now()
			_ = conn.SetDeadline(renewed.Add(patience)) // the write fails too
		}
		b := append(out.AvailableBuffer(), head.Bytes()...)
		if key != "" {
			b = append(append(append(b, app.KeyHeader+": "...), key...), "\r\n"...)
		}
		_, _ = out.Write(append(fasthttp.AppendUint(append(b, "Content-Length: "...), len(r.body)), "\r\n\r\n"...))
		_, _ = out.Write(r.body)
		if err := out.Flush(); err != nil {
			return answer{}, err
		}
		err := response.Read(in)
		return answer{key, response.StatusCode(), response.Body()}, err
	}
}

// clientSender goes through net/http, and with retrying through Onceward's
// client, which makes its own keys.
func clientSender(s *scope, r *request, retrying bool) sender {
	transport := &http.Transport{ResponseHeaderTimeout: patience}
	s.Cleanup(transport.CloseIdleConnections)
	c := &http.Client{Transport: transport}
	if retrying {
		c = client.New(client.Config{Base: transport})
	}
	var body bytes.Buffer
	target := r.url.String()
	return func(key string) (answer, error) {
		req, err := http.NewRequest(http.MethodPost, target, bytes.NewReader(r.body))
		if err != nil {
			return answer{}, err
		}
		if maps.Copy(req.Header, r.header); !retrying {
			req.Header.Set(app.KeyHeader, key)
		}
		resp, err := c.Do(req)
		if err != nil {
			return answer{}, err
		}
		defer resp.Body.Close()
		if retrying {
			key = client.InfoOf(resp, nil).Key
		}
		body.Reset()
		_, err = body.ReadFrom(resp.Body)
		return answer{key, resp.StatusCode, body.Bytes()}, err
	}
}
