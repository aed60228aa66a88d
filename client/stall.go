package client

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
)

var nopCloser = reflect.TypeOf(io.NopCloser(new(bytes.Reader)))

// mayStall is false for a body that is in memory, which net/http sends faster
// as long as it is not wrapped.
func mayStall(body io.ReadCloser) bool {
	if reflect.TypeOf(body) == nopCloser {
		switch reflect.ValueOf(body).Field(0).Interface().(type) {
		case *bytes.Reader, *bytes.Buffer, *strings.Reader:
			return false
		}
	}
	return body != nil && body != http.NoBody
}

// boundedBody is a request body whose Read gives up when a context ends.
type boundedBody struct {
	ctx     context.Context
	source  io.ReadCloser
	buffer  []byte // a Read that was given up on may still write to it
	reading atomic.Bool
}

func (b *boundedBody) Read(p []byte) (int, error) {
	if err := b.ctx.Err(); err != nil {
		return 0, err
	}
	size := min(len(p), 256<<10)
	b.buffer = slices.Grow(b.buffer[:0], size)[:size]
	var n int
	done := make(chan error, 1)
	b.reading.Store(true)
	go func() {
		var err error
		n, err = b.source.Read(b.buffer)
		b.reading.Store(false)
		done <- err
	}()
	select {
	case err := <-done:
		return copy(p, b.buffer[:n]), err
	case <-b.ctx.Done():
		return 0, b.ctx.Err()
	}
}

func (b *boundedBody) Close() error {
	if b.reading.Load() {
		go b.source.Close() // it may wait for the Read
		return nil
	}
	return b.source.Close()
}
