package client

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
)

// bodyStaysOutside reports a body that can be rewound and may be too large to hold.
func (c *call) bodyStaysOutside() bool {
	size := c.req.ContentLength
	return c.unread && c.req.GetBody != nil && (size <= 0 || size > c.t.cfg.MaxBuffer)
}

// holdBody reads the request body into memory.
func (c *call) holdBody() error {
	if !c.unread {
		return nil
	}
	if mayStall(c.req.Body) {
		ctx, cancel := context.WithDeadline(c.Context, c.deadline)
		defer cancel()
		c.req.Body = &boundedBody{ctx: ctx, source: c.req.Body}
	}
	source, size, limit := c.req.Body, c.req.ContentLength, c.t.cfg.MaxBuffer
	if size > limit {
		return ErrBodyTooLarge
	}
	body, whole, err := readUpTo(nil, source, size, limit)
	switch {
	case err != nil:
		return fmt.Errorf("reading the request body: %w", err)
	case !whole:
		return ErrBodyTooLarge
	case size > 0 && size != int64(len(body)):
		return fmt.Errorf("the request body has %d bytes, but ContentLength is %d: was it read before?", len(body), size)
	}
	source.Close()
	c.body, c.unread = body, false
	c.req.Body, c.req.GetBody = nil, nil
	c.req.ContentLength = int64(len(body))
	if len(c.req.Trailer) > 0 {
		c.req.ContentLength = -1 // trailers need chunks
	}
	return nil
}

// loadBody gives req, a copy of the write, a body that starts at its first byte.
//
// It also keeps http.Transport from resending the request at once and past our
// limits, which it does when it finds a key and can rewind the body.
func (c *call) loadBody(req *http.Request) (err error) {
	req.GetBody = nil
	switch {
	case c.unread:
		c.unread = false
	case len(c.body) > 0:
		req.Body = io.NopCloser(bytes.NewReader(c.body))
	case req.Body != nil && req.Body != http.NoBody:
		if req.Body, err = c.req.GetBody(); err != nil {
			return fmt.Errorf("rewinding the request body: %w", err)
		}
	case c.t.direct:
		// A stand-in for the empty body would lose "Content-Length: 0", which some
		// servers demand. In lower case, the key is hidden from the transport alone.
		req.Header = maps.Clone(req.Header)
		for _, name := range []string{"Idempotency-Key", "X-Idempotency-Key"} {
			if values, ok := req.Header[name]; ok {
				delete(req.Header, name)
				req.Header[strings.ToLower(name)] = values
			}
		}
	}
	return nil
}

// readUpTo reads r until it ends (whole) or has given more than limit bytes.
// size is the length that was announced, if positive. It reuses buf if it can.
func readUpTo(buf []byte, r io.Reader, size, limit int64) (data []byte, whole bool, err error) {
	if size <= 0 {
		size = 511
	}
	data = slices.Grow(buf[:0], int(min(size, limit, 1<<20))+1) // one more, to see the end
	for {
		n, err := r.Read(data[len(data):cap(data)])
		data = data[:len(data)+n]
		switch {
		case err != nil && err != io.EOF:
			return nil, false, err
		case int64(len(data)) > limit:
			return data, false, nil
		case err == io.EOF:
			return data, true, nil
		case len(data) == cap(data):
			data = slices.Grow(data, int(room(int64(len(data)), size, limit)))
		}
	}
}

// room says how much to add to a buffer that is full at have bytes. An announced
// size spares the copies of doubling, but is trusted only so far ahead of its bytes.
func room(have, size, limit int64) int64 {
	more := have
	if size >= have {
		more = min(size-have+1, 32*have)
	}
	return min(more, limit-have+1)
}

// buffers recycles the memory of held answers.
var buffers = sync.Pool{New: func() any { return new([]byte) }}

// heldBody is a response body that has arrived whole.
type heldBody struct {
	mu     sync.Mutex // Close may be called during a Read
	rest   []byte
	buffer *[]byte // goes back to buffers, unless it is nil
	closed bool
}

func (b *heldBody) Read(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.closed {
		return 0, http.ErrBodyReadAfterClose
	}
	n := copy(p, b.rest)
	if b.rest = b.rest[n:]; len(b.rest) == 0 {
		return n, io.EOF
	}
	return n, nil
}

func (b *heldBody) Close() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.closed && b.buffer != nil && cap(*b.buffer) <= 2<<20 {
		buffers.Put(b.buffer)
	}
	b.closed = true
	return nil
}

// liveBody is a response body that is still arriving.
type liveBody struct {
	io.Reader
	source  io.Closer
	release func(error)
}

func (b *liveBody) Close() error {
	defer b.release(nil)
	return b.source.Close()
}
