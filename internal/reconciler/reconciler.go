// Package reconciler asks an application over HTTP what became of an operation.
package reconciler

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/webhook"
)

type question struct {
	Type      string    `json:"type"`
	Timestamp time.Time `json:"timestamp"`
	Data      subject   `json:"data"`
}

type subject struct {
	ID        string    `json:"id"`
	Tenant    string    `json:"tenant"`
	Identity  string    `json:"identity"`
	Key       string    `json:"key"`
	Operation string    `json:"operation"`
	CreatedAt time.Time `json:"created_at"`
	FreeAt    time.Time `json:"free_at"`
}

type answer struct {
	Finding  onceward.Finding `json:"finding"`
	Response struct {
		Status     int               `json:"status"`
		Headers    map[string]string `json:"headers"`
		Body       string            `json:"body"`
		BodyBase64 []byte            `json:"body_base64"`
	} `json:"response"`
}

// New returns a Reconciler that posts a signed question to url, and takes an
// answer with a response of up to maxResponse bytes.
func New(url string, secrets []string, maxResponse int64) (onceward.Reconciler, error) {
	_, urlErr := webhook.Origin(url)
	sender, err := webhook.NewSender(secrets, nil)
	if err = cmp.Or(urlErr, err); err != nil {
		return nil, err
	}
	return func(ctx context.Context, r onceward.Record) (onceward.Verdict, error) {
		body, err := json.Marshal(question{"operation.reconcile", time.Now().UTC(), subject{
			r.ID.String(), r.Tenant, r.Identity, r.Key, r.Operation, r.CreatedAt.UTC(), r.FreeAt.UTC(),
		}})
		if err != nil {
			return onceward.Verdict{}, err
		}
		res, err := sender.Post(ctx, url, "ask_"+rand.Text(), body)
		if err != nil {
			return onceward.Verdict{}, err
		}
		defer res.Body.Close()
		if res.StatusCode != http.StatusOK {
			return onceward.Verdict{}, fmt.Errorf("it answered %d, and only 200 carries a finding", res.StatusCode)
		}
		return read(io.LimitReader(res.Body, 2*maxResponse+64<<10)) // room for escaping and headers
	}, nil
}

func read(body io.Reader) (onceward.Verdict, error) {
	var a answer
	if err := json.NewDecoder(body).Decode(&a); err != nil {
		return onceward.Verdict{}, fmt.Errorf("its answer is not the JSON that the protocol asks for: %w", err)
	}
	if a.Finding == "" {
		return onceward.Verdict{}, errors.New(`its answer has no "finding"`)
	}
	res := onceward.Response{Status: a.Response.Status, Header: http.Header{}, Body: a.Response.BodyBase64}
	if a.Response.Body != "" {
		res.Body = []byte(a.Response.Body)
	}
	for name, value := range a.Response.Headers {
		res.Header.Set(name, value)
	}
	return onceward.Verdict{Finding: a.Finding, Response: res}, nil
}
