// Package demo shows Onceward at work: a real proxy on a temporary store,
// between a network that loses replies and a shop that knows nothing of keys.
package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"strings"
)

// Run tells the story on out, and fails if the shop's numbers contradict it.
// With serve, it then leaves the proxy up until ctx ends.
func Run(ctx context.Context, out io.Writer, log *slog.Logger, serve bool) (err error) {
	s, err := newStage(log)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.close()) }()

	if err := newStory(ctx, out, s).tell(); ctx.Err() != nil {
		return errors.New("the demo was interrupted")
	} else if err != nil {
		return err
	}
	if !serve {
		fmt.Fprint(out, nextSteps)
		return nil
	}
	fmt.Fprint(out, strings.ReplaceAll(invitation, "$PROXY", s.proxyURL))
	for {
		select {
		case e := <-s.webhooks:
			fmt.Fprintf(out, "Webhook: %s for the key %q, signature verified\n", e.Type, e.Data.Key)
		case <-ctx.Done():
			return nil
		}
	}
}

const nextSteps = `
Try it yourself with curl:   onceward demo --serve
Guard your own API:          onceward proxy --upstream http://127.0.0.1:3000
`

const invitation = `
The proxy is still up, at $PROXY. In another terminal:

  # Add 100 bolts, twice. The second answer has Idempotent-Replayed: true.
  curl -i $PROXY/stock/bolts -H 'Idempotency-Key: try-1' -d add=100
  curl -i $PROXY/stock/bolts -H 'Idempotency-Key: try-1' -d add=100

  # The same key with another amount is refused.
  curl -i $PROXY/stock/bolts -H 'Idempotency-Key: try-1' -d add=999

  # The shop has 100.
  curl $PROXY/stock/bolts

  # Start a job, and wait for it. Its webhook shows up here.
  curl -X POST $PROXY/reports -H 'Idempotency-Key: try-2' -H 'Prefer: respond-async'
  curl $PROXY/_onceward/keys/try-2 -H 'Prefer: wait=10'

Ctrl-C stops it and removes its data.
`
