package redis

import (
	"context"
	"errors"
	"os"
	"sync"

	"github.com/redis/rueidis"
)

// sendPooled sends a batch on a connection that rueidis picks.
func (sh *shard) sendPooled(ctx context.Context, batch []*request, large bool) {
	client, replicas := sh.store.client, int(sh.replicas.Load())
	c := sh.swapCall(batch, replicas, large)
	var conn rueidis.CoreClient = client
	switch {
	case client.Mode() != rueidis.ClientModeCluster:
	case replicas > 0:
		// The cluster client would redirect the script and leave WAIT on the wrong node.
		dedicated, release := client.Dedicate()
		defer release()
		conn = dedicated
	default:
		c.apart = large // the shards of a node share one pipeline for small batches
	}
	_ = c.deliver(ctx, conn, replicas, batch)
}

// direct is a single node's connection for a caller that has the store to
// itself. Handing its op to a sender and back would take as long as Redis does.
type direct struct {
	mu sync.Mutex
	// conn is nil until it has been dialled, which happens off the caller's path.
	conn rueidis.DedicatedClient
}

// sendDirect runs a request on the calling goroutine, and reports whether that settled it.
func (sh *shard) sendDirect(r *request) bool {
	d, s := &sh.direct, sh.store
	if s.client.Mode() != rueidis.ClientModeStandalone || sh.replicas.Load() > 0 || !d.mu.TryLock() {
		return false
	}
	if d.conn == nil {
		go func() {
			defer d.mu.Unlock()
			d.conn, _ = s.client.Dedicate()
		}()
		return false
	}
	defer d.mu.Unlock()

	// A caller that gives up closes the connection, which ends its wait at once.
	stop := context.AfterFunc(r.Ctx, d.conn.Close)
	batch := []*request{r}
	c := sh.swapCall(batch, 0, false)
	err := c.deliver(s.deadlines.Next(), d.conn, 0, batch)
	if !stop() || r.Out.err != nil {
		go d.conn.Close()
		d.conn = nil
	}
	// The connection may have died long ago, and repeating an op is safe.
	return err == nil || errors.Is(err, context.DeadlineExceeded) || errors.Is(err, os.ErrDeadlineExceeded)
}

func (d *direct) close() {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.conn != nil {
		d.conn.Close()
	}
}
