package rig

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/onceward/onceward/internal/testenv"
)

var client = &http.Client{Timeout: testenv.Patience, Transport: &http.Transport{MaxIdleConnsPerHost: 512, IdleConnTimeout: 5 * time.Second}}

// HangUp closes the connections that no request is using.
func HangUp() { client.CloseIdleConnections() }

// Answer is a response, or the failure to get one.
type Answer struct {
	Err    error
	Status int
	Header http.Header
	Body   string
	// Code is set if the answer is one of Onceward's errors.
	Code string
}

// Post sends a small write, once. Headers are written "Name: value".
func Post(url, key string, headers ...string) Answer {
	return Send(http.MethodPost, url+"/orders", `{"item":"tea"}`, append([]string{"Idempotency-Key: " + key}, headers...)...)
}

// Get sends a GET.
func Get(url string, headers ...string) Answer { return Send(http.MethodGet, url, "", headers...) }

// Send sends a request, once.
func Send(method, url, body string, headers ...string) Answer {
	req, err := http.NewRequest(method, url, strings.NewReader(body))
	if err != nil {
		return Answer{Err: err}
	}
	req.GetBody = nil // or net/http would hide a dropped connection by sending it again
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		req.Header.Add(name, value)
	}
	return Read(client.Do(req))
}

// Read reads a response to its end.
func Read(res *http.Response, err error) Answer {
	if err != nil {
		return Answer{Err: err}
	}
	defer res.Body.Close()
	body, err := io.ReadAll(res.Body)
	var problem struct{ Code string }
	if err == nil && res.Header.Get("Content-Type") == "application/problem+json" {
		err = json.Unmarshal(body, &problem)
	}
	return Answer{err, res.StatusCode, res.Header, string(body), problem.Code}
}

// Retry repeats a request while its connection fails or it is told to try again.
func Retry(send func() Answer) Answer {
	for deadline := time.Now().Add(testenv.Patience); ; time.Sleep(25 * time.Millisecond) {
		if a := send(); a.Err == nil && a.Header.Get("X-Should-Retry") != "true" || time.Now().After(deadline) {
			return a
		}
	}
}

// Is returns an error unless the answer has this status.
func (a Answer) Is(status int) error {
	if a.Err != nil || a.Status != status {
		return fmt.Errorf("got %v, want status %d", a, status)
	}
	return nil
}

// Sheds returns an error unless the answer is a 503 with this code, which asks for a retry.
func (a Answer) Sheds(code string) error {
	if a.Is(http.StatusServiceUnavailable) != nil || a.Code != code || a.Header.Get("Retry-After") == "" {
		return fmt.Errorf("got %v, want 503 %s with Retry-After", a, code)
	}
	return nil
}

// Repeats returns an error unless the answer is a replay of first.
func (a Answer) Repeats(first Answer) error {
	if a.Is(first.Status) != nil || a.Body != first.Body || !a.Replayed() {
		return fmt.Errorf("got %v, want a replay of %v", a, first)
	}
	return nil
}

// Replayed reports whether the answer is marked as a replay.
func (a Answer) Replayed() bool { return a.Header.Get("Idempotent-Replayed") == "true" }

func (a Answer) String() string {
	if a.Err != nil {
		return a.Err.Error()
	}
	return fmt.Sprintf("%d %.400q", a.Status, a.Body)
}

// Metric returns one series from an admin listener.
func Metric(t testing.TB, adminURL, series string) float64 {
	t.Helper()
	a := Get(adminURL + "/metrics")
	Must(t, a.Is(http.StatusOK))
	_, rest, _ := strings.Cut(a.Body, "\n"+series+" ")
	text, _, _ := strings.Cut(rest, "\n")
	value, err := strconv.ParseFloat(text, 64)
	if err != nil {
		t.Fatalf("/metrics has no %s", series)
	}
	return value
}
