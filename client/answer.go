package client

import (
	"cmp"
	"encoding/json"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"
)

// An answer is what one attempt gave.
type answer struct {
	resp       *http.Response // nil if the attempt failed
	body       []byte         // valid until resp.Body is closed
	live       bool           // the body is still arriving, so it has one reader and no retry
	code       string         // of a problem document
	again      bool           // another attempt could do better
	notStarted bool           // the attempt is known to have had no effect
	resends    int            // further tries that the base transport made by itself
}

func (a *answer) header(name string) string {
	if a.resp == nil || len(a.resp.Header[name]) == 0 {
		return ""
	}
	return a.resp.Header[name][0]
}

func (a *answer) replayed() bool {
	return strings.EqualFold(a.header("Idempotent-Replayed"), "true")
}

// job returns the id of the job that the answer announces, if it does.
func (a *answer) job() string {
	if a.resp == nil || a.resp.StatusCode != http.StatusAccepted {
		return ""
	}
	return a.header("Onceward-Job")
}

// judge reads an answer with an error status.
func (a *answer) judge() {
	var problem struct {
		Code      string
		Retryable *bool
		Error     struct{ Code string }
	}
	_ = json.Unmarshal(a.body, &problem) // any other body leaves the status to decide
	a.code = cmp.Or(problem.Code, problem.Error.Code)
	status := a.resp.StatusCode

	switch advice := strings.ToLower(cmp.Or(a.header("X-Should-Retry"), a.header("Stripe-Should-Retry"))); {
	case a.live:
	case advice == "true" || advice == "false":
		a.again = advice == "true"
	case a.replayed():
	case problem.Retryable != nil:
		a.again = *problem.Retryable
	case a.code == "outcome_unknown":
	case status == http.StatusConflict:
		a.again = a.code == "in_progress" || a.code == "idempotency_key_in_use" || a.header("Retry-After") != ""
	default:
		a.again = status >= 500 || status == http.StatusRequestTimeout || status == http.StatusTooEarly || status == http.StatusTooManyRequests
	}

	switch status {
	case http.StatusUnauthorized, http.StatusForbidden, http.StatusRequestTimeout, http.StatusTooEarly, http.StatusTooManyRequests:
		a.notStarted = true
	}
	switch a.code {
	case "key_missing", "key_invalid", "request_too_large", "upstream_unreachable", "overloaded":
		a.notStarted = problem.Retryable != nil // Onceward's word, not a chance match
	}
	a.notStarted = a.notStarted && !a.replayed()
}

// retryAfter returns the pause that the server asked for, or zero.
func (a *answer) retryAfter() time.Duration {
	value := a.header("Retry-After")
	if seconds, err := strconv.ParseFloat(value, 64); err == nil && seconds > 0 {
		return time.Duration(min(seconds, 1e9) * float64(time.Second))
	}
	at, err := http.ParseTime(value)
	if err != nil {
		return 0
	}
	if now, err := http.ParseTime(a.header("Date")); err == nil {
		return at.Sub(now) // both by the server's clock
	}
	return time.Until(at)
}

func (cfg *Config) backoff() backoff.ExponentialBackOff {
	return backoff.ExponentialBackOff{
		InitialInterval:     cfg.MinBackoff,
		MaxInterval:         cfg.MaxBackoff,
		Multiplier:          2,
		RandomizationFactor: 0.5,
	}
}
