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
func (c *call) durably(ctx context.Context, conn rueidis.CoreClient, replicas int) ([]rueidis.RedisMessage, error) {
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
