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
	results := c.attempt(ctx, conn, replicas, false)
	if forgotten(results[0]) {
		results = c.attempt(ctx, conn, replicas, true)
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

// attempt returns the results of the script and of any WAIT.
func (c *call) attempt(ctx context.Context, conn rueidis.CoreClient, replicas int, forgotten bool) []rueidis.RedisResult {
	deadline, _ := ctx.Deadline()
	commands := make([]rueidis.Completed, 0, 3)
	if c.upload != nil { // it expires, in case the script never comes
		commands = append(commands, conn.B().Set().Key(c.uploadKey).Value(rueidis.BinaryString(c.upload)).Px(time.Until(deadline)+time.Second).Build())
	}
	commands = append(commands, c.command(conn.B(), forgotten))
	if replicas > 0 {
		patience := max(1, time.Until(deadline).Milliseconds()/2)
		commands = append(commands, conn.B().Arbitrary("WAIT", strconv.Itoa(replicas), strconv.FormatInt(patience, 10)).Build())
	}
	results := conn.DoMulti(ctx, commands...)
	if c.upload != nil {
		c.uploadErr, results = results[0].Error(), results[1:]
	}
	return results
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
