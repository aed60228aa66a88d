// Package webhook sends requests that carry Standard Webhooks signatures.
package webhook

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
)

// Parallel is how many messages a process sends at once.
const Parallel = 16

// Sender signs and posts messages.
type Sender struct {
	signers []*standardwebhooks.Webhook
	client  http.Client
}

// NewSender returns a Sender that signs with every secret, so that a receiver
// can move from one to the next. A nil transport means the default.
func NewSender(secrets []string, transport http.RoundTripper) (*Sender, error) {
	if len(secrets) == 0 {
		return nil, errors.New("a signing secret is needed")
	}
	if transport == nil {
		transport = &http.Transport{Proxy: http.ProxyFromEnvironment, MaxIdleConnsPerHost: Parallel, IdleConnTimeout: time.Minute}
	}
	s := &Sender{client: http.Client{
		Transport:     transport,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
	for i, secret := range secrets {
		const shortest = 32 // base64 digits, for the 24 bytes that the specification asks for
		signer, err := standardwebhooks.NewWebhook(secret)
		if err != nil || len(strings.TrimPrefix(secret, "whsec_")) < shortest {
			return nil, fmt.Errorf("signing secret %d is not 24 or more bytes in base64, with or without whsec_ in front", i+1)
		}
		s.signers = append(s.signers, signer)
	}
	return s, nil
}

// Post sends one JSON message and follows no redirect. Its errors leave out the
// URL, which may hold a secret.
func (s *Sender) Post(ctx context.Context, to, id string, body []byte) (*http.Response, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, to, bytes.NewReader(body))
	if err != nil {
		return nil, withoutURL(err)
	}
	now := time.Now()
	signatures := make([]string, len(s.signers))
	for i, signer := range s.signers {
		if signatures[i], err = signer.Sign(id, now, body); err != nil {
			return nil, err
		}
	}
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("User-Agent", "onceward")
	req.Header.Set(standardwebhooks.HeaderWebhookID, id)
	req.Header.Set(standardwebhooks.HeaderWebhookTimestamp, strconv.FormatInt(now.Unix(), 10))
	req.Header.Set(standardwebhooks.HeaderWebhookSignature, strings.Join(signatures, " "))
	res, err := s.client.Do(req)
	return res, withoutURL(err)
}

func withoutURL(err error) error {
	if urlErr, ok := errors.AsType[*url.Error](err); ok {
		return urlErr.Err
	}
	return err
}

// Origin checks a receiver's URL and returns the part that is safe to show.
func Origin(receiver string) (string, error) {
	u, err := url.Parse(receiver)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" {
		return "", errors.New("it is not an http:// or https:// URL")
	}
	return u.Scheme + "://" + u.Host, nil
}
