package onceward

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/onceward/onceward/internal/engine"
	"github.com/onceward/onceward/internal/webhook"
	"github.com/onceward/onceward/store"
)

// Webhooks sets up the announcing of job.done, job.unknown and job.resolved,
// signed as Standard Webhooks. Each is delivered at least once, in any order.
type Webhooks struct {
	// URLs each get every event. A caller can never choose one.
	URLs []string
	// Secrets are in base64, with or without "whsec_". Each adds a signature, so
	// that receivers can move from one to the next.
	Secrets []string
	// Retries are the pauses after each failed attempt. When they run out, the
	// delivery is listed as failed. Default: twelve, from 1s to 24h, 76 hours in all.
	Retries []time.Duration
	// Transport sends the requests. Default: one like [net/http.DefaultTransport].
	Transport http.RoundTripper
}

var defaultRetries = []time.Duration{
	time.Second, 5 * time.Second, 15 * time.Second, time.Minute, 5 * time.Minute, 30 * time.Minute,
	2 * time.Hour, 5 * time.Hour, 10 * time.Hour, 14 * time.Hour, 20 * time.Hour, 24 * time.Hour,
}

// A delivery is a record like any other, which a worker runs under a lease.
// Sending one twice is harmless, so an interrupted attempt is simply queued again.
var deliveryTerms = engine.Terms{Recovery: engine.Rollback, Timeout: 15 * time.Second, TTL: time.Hour, UnknownTTL: 30 * 24 * time.Hour}

type webhooks struct {
	*webhook.Sender
	retries []time.Duration
	// receivers go by the digest of their URL, which may hold a secret and so is not stored.
	receivers map[string]*receiver
}

type receiver struct {
	url, origin string
	timedOutAt  atomic.Int64 // Unix nanoseconds
}

const (
	deliveryScope = "webhook:"
	// receiverRest keeps one receiver that hangs from holding every worker.
	receiverRest = time.Minute
)

func newWebhooks(cfg Webhooks) (*webhooks, error) {
	if len(cfg.URLs) == 0 {
		return nil, nil
	}
	sender, err := webhook.NewSender(cfg.Secrets, cfg.Transport)
	if err != nil {
		return nil, fmt.Errorf("Webhooks.Secrets: %w", err)
	}
	w := &webhooks{Sender: sender, retries: cfg.Retries, receivers: map[string]*receiver{}}
	if w.retries == nil {
		w.retries = defaultRetries
	}
	for i, url := range cfg.URLs {
		origin, err := webhook.Origin(url)
		if err != nil {
			return nil, fmt.Errorf("Webhooks.URLs: number %d: %w", i+1, err)
		}
		w.receivers[digest(url)] = &receiver{url: url, origin: origin}
	}
	return w, nil
}

// message is a webhook's body. It has no part of the job's response.
type message struct {
	Type      string    `json:"type"`
	Timestamp time.Time `json:"timestamp"`
	Data      struct {
		status
		Tenant   string `json:"tenant"`
		Identity string `json:"identity"`
	} `json:"data"`
}

// announce queues a delivery for each receiver. Their keys depend on the event
// alone, so announcing again after a crash makes no second one.
func (s *shared) announce(job *engine.Record, event string) error {
	if s.webhooks == nil {
		if job.Now.Sub(job.CreatedAt) > job.UnknownTTL {
			return nil // no process has had a receiver for days
		}
		return fmt.Errorf("%w here: job %s has a webhook due, and this process has no receiver", engine.ErrUnreadable, job.ID)
	}
	m := message{Type: event, Timestamp: job.Now.UTC().Truncate(time.Millisecond)}
	m.Data.status = jobStatus(job)
	m.Data.Tenant, m.Data.Identity = parseScope(job.Scope)
	body, err := json.Marshal(m)
	for name, to := range s.webhooks.receivers {
		if err != nil {
			break
		}
		scope := deliveryScope + name
		key := "msg_" + digest(fmt.Sprintf("%s %s %d %s", jobID(job), event, job.Attempts, name))
		_, err = s.engine.Begin(context.Background(), &engine.Op{
			ID: store.NewID(scope, key), Scope: scope, Key: key, Kind: engine.Delivery, Inner: true, Terms: deliveryTerms,
			Label: fmt.Sprintf("%s of %s to %s", event, job.Key, to.origin),
			Input: func() engine.Payload { return engine.Payload{Body: body} },
		})
	}
	return err
}

func (s *shared) startDelivering() {
	if s.webhooks != nil {
		s.engine.Serve(store.Webhooks, engine.NewPool(webhook.Parallel), jobPoll, s.deliver)
	}
}

var errGone = errors.New("the receiver answered 410")

func (s *shared) deliver(due *engine.Record) error {
	to := s.webhooks.receivers[strings.TrimPrefix(due.Scope, deliveryScope)]
	if to != nil && len(s.webhooks.receivers) > 1 && time.Since(time.Unix(0, to.timedOutAt.Load())) < receiverRest {
		return engine.Later(receiverRest)
	}
	run, err := s.engine.Take(due)
	if run == nil {
		return err
	}
	status, failure := s.webhooks.post(run, to)
	for _, h := range s.cfg.Hooks {
		if h.Webhook != nil {
			h.Webhook(failure)
		}
	}
	switch tries := run.Claim.Attempts; {
	case failure == nil:
		return run.Keep(response{status: status}.payload(false))
	case tries <= len(s.webhooks.retries) && !errors.Is(failure, errGone):
		pause := s.webhooks.retries[tries-1]
		return run.Release(failure.Error(), pause+rand.N(max(pause/10, 1)))
	}
	s.cfg.Logger.Error("gave up on a webhook", "id", due.ID.String(), "webhook", due.Label, "error", failure)
	return run.GiveUp(failure.Error())
}

func (w *webhooks) post(run *engine.Run, to *receiver) (int, error) {
	if to == nil {
		return 0, errors.New("its receiver is no longer configured")
	}
	ctx, cancel := context.WithDeadline(context.Background(), run.Deadline)
	defer cancel()
	res, err := w.Post(ctx, to.url, run.Claim.Key, run.Claim.Body)
	if err != nil {
		if ctx.Err() != nil {
			to.timedOutAt.Store(time.Now().UnixNano())
		}
		return 0, err
	}
	defer res.Body.Close()
	_, _ = io.CopyN(io.Discard, res.Body, 4<<10) // so that the connection can be used again
	switch {
	case res.StatusCode == http.StatusGone:
		return 0, errGone
	case res.StatusCode/100 != 2:
		return 0, fmt.Errorf("the receiver answered %d", res.StatusCode)
	}
	return res.StatusCode, nil
}
