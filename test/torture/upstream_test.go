//go:build linux

package torture

import (
	"bytes"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"io"
	"net"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/onceward/onceward/test/torture/history"
)

const (
	madeForHeader = "Made-For"
	runHeader     = "Run"
	troubleHeader = "Trouble"
)

// upstream is an API with no idempotency of its own, and a ledger of its runs.
type upstream struct {
	clock
	mu     sync.Mutex
	ledger map[int][]history.Run
}

// response is one that no other run or operator gives.
type response struct {
	status int
	header http.Header
	body   []byte
}

func newResponse(o order, caller int, run string) response {
	line := fmt.Appendf(nil, "{\"order\":%d,\"run\":%q}\n", o.ID, run)
	return response{o.Status, http.Header{madeForHeader: {fmt.Sprint(o.ID, caller)}, runHeader: {run}}, bytes.Repeat(line, 1+o.Size/len(line))}
}

func (r response) answer() (a history.Answer) {
	if _, err := fmt.Sscan(r.header.Get(madeForHeader), &a.Operation, &a.Caller); err != nil {
		a.Operation = -1
	}
	a.Digest = crc32.Update(crc32.ChecksumIEEE(fmt.Append(nil, r.status, r.header[runHeader])), crc32.IEEETable, r.body)
	return a
}

// ServeHTTP learns which process is calling from the path of that one's --upstream.
func (u *upstream) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var o order
	var process, caller int
	body, err := io.ReadAll(r.Body)
	if err != nil {
		panic(http.ErrAbortHandler) // its sender died half way
	}
	_, err = fmt.Sscanf(r.URL.Path+" "+r.Header.Get("Authorization"), "/%d/orders Bearer caller-%d", &process, &caller)
	if err != nil || json.Unmarshal(body, &o) != nil {
		http.Error(w, "this is not what the client sent", http.StatusTeapot)
		return
	}
	n, res := u.arrive(&o, process, caller)
	defer u.leave(o.ID, n)
	time.Sleep(o.Work)

	w.Header().Set(troubleHeader, string(o.Trouble))
	switch o.Trouble {
	case refuse:
		w.Header().Set("Retry-After", "0")
		w.WriteHeader([]int{http.StatusTooManyRequests, http.StatusServiceUnavailable}[o.ID%2])
	case badGateway:
		w.WriteHeader(http.StatusBadGateway)
	case stall:
		<-r.Context().Done()
		panic(http.ErrAbortHandler)
	case resetBefore, resetAfter:
		if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
			reset(conn)
		}
	default:
		respond(w, o, res)
	}
}

// arrive enters a run in the ledger. Only an operation's first run has its trouble.
func (u *upstream) arrive(o *order, process, caller int) (int, response) {
	u.mu.Lock()
	defer u.mu.Unlock()
	n := len(u.ledger[o.ID])
	if n > 0 {
		o.Trouble = ""
	}
	res := newResponse(*o, caller, strconv.Itoa(n))
	run := history.Run{
		Span: history.Span{Start: u.now(), End: u.now()}, Process: process, Answer: res.answer(),
		Refused: o.Trouble == refuse, Effect: o.Trouble != refuse && o.Trouble != resetBefore,
	}
	if !run.Refused {
		run.Broken = string(o.Trouble)
	}
	u.ledger[o.ID] = append(u.ledger[o.ID], run)
	return n, res
}

func (u *upstream) leave(id, n int) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.ledger[id][n].End = u.now()
}

func (u *upstream) runs(id int) []history.Run {
	u.mu.Lock()
	defer u.mu.Unlock()
	return slices.Clone(u.ledger[id])
}

func respond(w http.ResponseWriter, o order, res response) {
	for name, values := range res.header {
		w.Header()[name] = values
	}
	if o.Stream {
		w.Header().Set("Content-Type", "application/x-ndjson")
	}
	w.WriteHeader(res.status)
	half := len(res.body) / 2
	_, _ = w.Write(res.body[:half])
	if o.Stream || o.Trouble == cutBody {
		_ = http.NewResponseController(w).Flush()
	}
	if o.Trouble == cutBody {
		panic(http.ErrAbortHandler)
	}
	_, _ = w.Write(res.body[half:])
}

func reset(conn net.Conn) {
	_ = conn.(*net.TCPConn).SetLinger(0)
	conn.Close()
}
