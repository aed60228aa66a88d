// Package app is the application behind every server that is measured. Its
// answers can be checked, and it counts its executions.
package app

import (
	"bytes"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"time"
)

const (
	// KeyHeader carries the key.
	KeyHeader = "Idempotency-Key"
	// CountPath gives the number of executions so far, to a GET.
	CountPath = "/executions"
	// AnswerSize is the size of an answer, unless the query is "answer=N".
	AnswerSize = 420
	// LargestAnswer bounds N.
	LargestAnswer = 1 << 20

	opening = `{"at":`
)

var filler = strings.Repeat("Thank you for your order. ", LargestAnswer/16)

// App takes orders. The zero value is ready to use.
type App struct{ Executions atomic.Int64 }

func (a *App) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method == http.MethodGet {
		_, _ = io.WriteString(w, strconv.FormatInt(a.Executions.Load(), 10))
		return
	}
	read, _ := io.Copy(io.Discard, r.Body) // a short count makes the answer wrong
	size := AnswerSize
	if n, ok := strings.CutPrefix(r.URL.RawQuery, "answer="); ok {
		size, _ = strconv.Atoi(n)
	}
	Write(w, a.Execute(r.Header.Get(KeyHeader), int(read), min(max(size, AnswerSize), LargestAnswer)))
}

// Execute takes one order and returns its answer.
func (a *App) Execute(key string, read, size int) []byte {
	a.Executions.Add(1)
	return AppendAnswer(make([]byte, 0, size), time.Now(), key, read, size)
}

// Write sends an answer.
func Write(w http.ResponseWriter, answer []byte) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(http.StatusCreated)
	_, _ = w.Write(answer)
}

// AppendAnswer fills the empty b with the answer to a request whose body had
// read bytes. The time tells one execution from another.
func AppendAnswer(b []byte, at time.Time, key string, read, size int) []byte {
	b = strconv.AppendInt(append(b, opening...), at.UnixNano(), 10)
	b = append(append(b, `,"key":"`...), key...)
	b = strconv.AppendInt(append(b, `","read":`...), int64(read), 10)
	b = append(b, `,"note":"`...)
	return append(append(b, filler[:max(0, size-len(b)-2)]...), `"}`...)
}

// ExecutedAt returns the time in an answer.
func ExecutedAt(answer []byte) time.Time {
	digits, _, _ := bytes.Cut(bytes.TrimPrefix(answer, []byte(opening)), []byte(","))
	nanos, _ := strconv.ParseInt(string(digits), 10, 64) // a bad time makes the answer wrong
	return time.Unix(0, nanos)
}
