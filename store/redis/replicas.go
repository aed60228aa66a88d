package redis

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/redis/rueidis"
)

const replicasInterval = time.Second

// durably makes a call and returns its reply once enough replicas have all that
// the call wrote or saw.
func (sh *shard) durably(ctx context.Context, c *call, replicas int) ([]rueidis.RedisMessage, error) {
	// The small batches of a cluster's shards share a pipeline to each node. WAIT
	// needs a connection of its own: it holds up what is behind it, and would
	// stay on the wrong node if the script were redirected.
	var conn rueidis.CoreClient = sh.store.client
	if replicas > 0 || c.large || len(sh.store.shards) == 1 {
		dedicated, release := sh.store.client.Dedicate()
		defer release()
		conn = dedicated
	}
	attempt := func(forgotten bool) []rueidis.RedisResult {
		script := c.command(conn.B(), forgotten)
		if replicas == 0 {
			return []rueidis.RedisResult{conn.Do(ctx, script)}
		}
		deadline, _ := ctx.Deadline()
		patience := max(1, time.Until(deadline).Milliseconds()/2)
		return conn.DoMulti(ctx, script, conn.B().Arbitrary("WAIT", strconv.Itoa(replicas), strconv.FormatInt(patience, 10)).Build())
	}
	results := attempt(false)
	if forgotten(results[0]) {
		results = attempt(true)
	}
	reply, err := results[0].ToArray()
	if err != nil || replicas == 0 {
		return reply, err
	}
	acknowledged, err := results[1].AsInt64()
	if err == nil && acknowledged < int64(replicas) {
		err = fmt.Errorf("%d of the %d replicas needed acknowledged in time; bring a replica back, or add replicas=0 to the URL to go on without", acknowledged, replicas)
	}
	return reply, err
}

// checkReplicas learns whether the shards' writes must wait for a replica.
func (s *Store) checkReplicas(ctx context.Context, shards ...*shard) error {
	results, err := s.run(ctx, everywhere(shards, replicasScript, replicatedKey)...)
	for i, result := range results {
		n, _ := result.AsInt64()
		shards[i].replicas.Store(int32(n))
	}
	return err
}

// watchReplicas runs for each shard, so that a dead node delays no other's news.
func (sh *shard) watchReplicas(ctx context.Context) {
	for tick := time.Tick(replicasInterval); ; {
		select {
		case <-tick:
			_ = sh.store.checkReplicas(ctx, sh) // the last answer stands, and writes report the outage
		case <-ctx.Done():
			return
		}
	}
}
