package client

import (
	"fmt"
	"net/http"
	"strings"
	"time"
)

// follow polls the job that accepted announces, until it has a result. The time
// that the job takes is not charged to the budget.
func (c *call) follow(accepted answer) (answer, error) {
	accepted.resp.Body.Close()
	poll, err := c.pollFor(accepted.header("Location"))
	if err != nil {
		return answer{}, err
	}
	cfg := &c.t.cfg
	defer func(start time.Time) { c.deadline = c.deadline.Add(time.Since(start)) }(time.Now())
	pace, deadline := cfg.backoff(), time.Now().Add(cfg.Budget)
	for {
		asked := time.Now()
		ans, err := c.exchange(poll, deadline)
		if ans.replayed() || ans.code == "outcome_unknown" || ans.code == "response_too_large" {
			return ans, nil
		}
		if err == nil {
			ans.resp.Body.Close()
			err = fmt.Errorf("the server answered %d %s", ans.resp.StatusCode, http.StatusText(ans.resp.StatusCode))
		}
		err = fmt.Errorf("waiting for job %q: %w", c.info.Job, err)
		pause := max(pace.NextBackOff(), ans.retryAfter())
		if ans.code == "in_progress" {
			pause -= time.Since(asked) // a long poll has done the waiting
			deadline = time.Now().Add(max(pause, 0) + cfg.Budget)
			pace.Reset()
		} else if !ans.again || time.Until(deadline) <= pause {
			return answer{}, err
		}
		if stop := c.sleep(pause); stop != nil {
			return answer{}, interrupted(stop, err)
		}
	}
}

// pollFor builds the request for a job's result, with the write's credentials.
func (c *call) pollFor(location string) (*http.Request, error) {
	cfg, origin := &c.t.cfg, c.req.URL
	job, err := origin.Parse(location)
	if err != nil || location == "" || job.Scheme != origin.Scheme || !strings.EqualFold(job.Host, origin.Host) {
		return nil, fmt.Errorf("not following job %q: its Location %q is not on the request's origin, the only one that may see the credentials", c.info.Job, location)
	}
	header := make(http.Header, len(c.req.Header))
	for name, values := range c.req.Header {
		if !aboutTheWrite(http.CanonicalHeaderKey(name)) && name != cfg.KeyHeader {
			header[name] = values
		}
	}
	wait := min(cfg.AttemptTimeout/2, cfg.Budget/2, 20*time.Second)
	header.Set("Prefer", fmt.Sprintf("wait=%d", wait/time.Second))
	return &http.Request{Method: http.MethodGet, URL: job.JoinPath("result"), Host: c.req.Host, Header: header}, nil
}

func aboutTheWrite(header string) bool {
	return strings.HasPrefix(header, "Content-") || strings.HasPrefix(header, "If-") || header == "Expect" || header == "Prefer"
}
