package onceward

import (
	"net/http"
	"slices"
	"sync"
	"time"
)

const (
	// A client must take each sendChunk within sendTimeout, or it is dropped: the
	// memory of its answer is not its own to keep.
	sendChunk   = 256 << 10
	sendTimeout = 30 * time.Second
)

// sender writes to a client that may stop reading.
type sender struct {
	w     http.ResponseWriter
	timed bool // false if the server has a WriteTimeout of its own
}

func newSender(w http.ResponseWriter, r *http.Request) sender {
	server := serverOf(r)
	return sender{w, server != nil && server.WriteTimeout == 0}
}

func sendBody(w http.ResponseWriter, r *http.Request, body []byte) {
	if len(body) > sendChunk/16 {
		_, _ = newSender(w, r).Write(body)
	} else if len(body) > 0 {
		_, _ = w.Write(body) // a client that has gone will retry
	}
}

func (s sender) Write(p []byte) (int, error) {
	for chunk := range slices.Chunk(p, sendChunk) {
		if err := s.send(chunk, false); err != nil {
			return 0, err
		}
	}
	return len(p), nil
}

func (s sender) send(chunk []byte, flush bool) (err error) {
	control := http.NewResponseController(s.w)
	if s.timed && control.SetWriteDeadline(time.Now().Add(sendTimeout)) == nil {
		defer control.SetWriteDeadline(time.Time{}) //nolint:errcheck // it has just worked
	}
	if len(chunk) > 0 {
		_, err = s.w.Write(chunk)
	}
	if flush && err == nil {
		_ = control.Flush() // without it the bytes arrive later; a lost client fails the next write
	}
	return err
}

// drop fails the write that is under way, and all after it.
func (s sender) drop() {
	_ = http.NewResponseController(s.w).SetWriteDeadline(time.Unix(1, 0)) // a wrapper may not support it
}

// cut breaks the connection, so that the client cannot take a part for the whole.
func (s sender) cut() {
	s.drop() // in case outer middleware swallows the panic
	panic(http.ErrAbortHandler)
}

// stream sends an answer while it is being written, from a goroutine of its own
// so that a slow client does not slow the handler. It holds back the end.
type stream struct {
	sender
	length int64 // as declared, or -1
	sent   int64
	last   []byte

	mu      sync.Mutex
	unsent  []byte
	dropped bool

	more, idle, done chan struct{}
}

func newStream(to sender, body []byte, length int64) *stream {
	s := &stream{
		sender: to, length: length, unsent: body,
		more: make(chan struct{}, 1), idle: make(chan struct{}, 1), done: make(chan struct{}),
	}
	signal(s.more)
	go s.pump()
	return s
}

func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

func (s *stream) pump() {
	defer close(s.done)
	defer func() {
		if recover() != nil { // net/http would survive a panic in outer middleware, and so must this
			s.abandon()
		}
	}()
	for range s.more {
		for s.sendNext() {
		}
		signal(s.idle)
	}
}

// sendNext sends one chunk, and reports whether more is waiting.
func (s *stream) sendNext() bool {
	s.mu.Lock()
	chunk, dropped := s.unsent[:min(len(s.unsent), sendChunk)], s.dropped
	s.mu.Unlock()
	if dropped {
		return false
	}
	n := len(chunk)
	if s.sent += int64(n); n > 0 && s.sent == s.length {
		chunk, s.last = chunk[:n-1], chunk[n-1:]
	}
	if s.send(chunk, true) != nil {
		s.abandon()
		return false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.unsent = s.unsent[n:]
	return len(s.unsent) > 0
}

func (s *stream) abandon() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.dropped = true
}

// extend says that body, whose earlier bytes never change, has grown by n.
func (s *stream) extend(body []byte, n int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.unsent = body[len(body)-len(s.unsent)-n:]
	signal(s.more)
}

// follow sends p after everything before it, unless that takes until giveUp.
func (s *stream) follow(p []byte, giveUp time.Time) {
	for {
		s.mu.Lock()
		backlog, dropped := len(s.unsent), s.dropped
		s.mu.Unlock()
		if dropped {
			return
		} else if backlog == 0 {
			s.extend(slices.Clone(p), len(p))
			return
		}
		select {
		case <-s.idle:
		case <-s.done:
		case <-time.After(max(time.Until(giveUp), time.Second)):
			s.abandon()
		}
	}
}

// close says that nothing more will be written.
func (s *stream) close() { close(s.more) }

// end lets the client see the end.
func (s *stream) end() {
	if <-s.done; s.dropped || s.send(s.last, false) != nil {
		s.sender.cut()
	}
}

// cut ends the stream as a failure.
func (s *stream) cut() {
	<-s.done
	s.sender.cut()
}
