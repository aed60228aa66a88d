// Package problem writes errors as RFC 9457 problem details.
package problem

import (
	"encoding/json"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// Problem is one error response.
type Problem struct {
	Status    int    `json:"status"`
	Code      string `json:"code"`
	Detail    string `json:"detail"`
	Retryable bool   `json:"retryable"`
	// OriginalStatus and Location are what remains of an answer that was too large to keep.
	OriginalStatus int    `json:"original_status,omitempty"`
	Location       string `json:"location,omitempty"`
	// RetryAfter is rounded up to whole seconds, and is at least one.
	RetryAfter time.Duration `json:"-"`
}

// nested repeats the problem where SDKs look for it. Stripe's takes a body
// without it for a success, whatever the status.
type nested struct {
	Type    string `json:"type"`
	Code    string `json:"code"`
	Message string `json:"message"`
}

// Write sends the problem.
func (p Problem) Write(w http.ResponseWriter) {
	words := strings.ReplaceAll(p.Code, "_", " ")
	kind := "api_error"
	if strings.HasPrefix(p.Code, "key_") {
		kind = "idempotency_error"
	}
	body, _ := json.Marshal(struct { // strings and numbers always encode
		Type  string `json:"type"`
		Title string `json:"title"`
		Problem
		Error nested `json:"error"`
	}{"urn:onceward:problem:" + p.Code, words, p, nested{kind, p.Code, p.Detail}})
	body = append(body, '\n')

	h := w.Header()
	h.Set("Content-Type", "application/problem+json")
	h.Set("Cache-Control", "no-store")
	h.Set("X-Content-Type-Options", "nosniff")
	h.Set("Content-Length", strconv.Itoa(len(body)))
	ShouldRetry(h, p.Retryable)
	if p.Retryable {
		h.Set("Retry-After", strconv.Itoa(max(1, int((p.RetryAfter+time.Second-1)/time.Second))))
	}
	w.WriteHeader(p.Status)
	_, _ = w.Write(body) // it fails only if the client has gone
}

// ShouldRetry sets the headers with which SDKs let a server decide their retries.
func ShouldRetry(h http.Header, retry bool) {
	h.Set("X-Should-Retry", strconv.FormatBool(retry))
	h.Set("Stripe-Should-Retry", strconv.FormatBool(retry))
}
