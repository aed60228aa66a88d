package redis

import (
	"context"
	"crypto/sha1"
	"embed"
	"encoding/hex"
	"strconv"

	"github.com/redis/rueidis"
)

//go:embed lua
var sources embed.FS

var (
	swapScript     = loadScript("swap")
	rangeScript    = loadScript("range")
	headsScript    = loadScript("records", "heads")
	sweepScript    = loadScript("records", "sweep")
	scanScript     = loadScript("scan")
	infoScript     = loadScript("info")
	replicasScript = loadScript("replicas")
)

// script stands in for rueidis.Lua, which cannot share a pipeline with WAIT and
// needs every node of a cluster alive, replicas too, to run on several.
type script struct{ source, sha string }

func loadScript(files ...string) *script {
	var source []byte
	for _, file := range append([]string{"common"}, files...) {
		text, err := sources.ReadFile("lua/" + file + ".lua")
		if err != nil {
			panic(err)
		}
		source = append(source, text...)
	}
	sum := sha1.Sum(source)
	return &script{string(source), hex.EncodeToString(sum[:])}
}

// call is one run of a script on one shard.
type call struct {
	script *script
	shard  *shard
	keys   []string // those after the shard's base
	args   []string
	// apart asks for a connection that nothing else is using.
	apart bool
	// upload is set as the key uploadKey just before, on the same connection.
	uploadKey string
	upload    []byte
	uploadErr error
}

// command names the script by its hash, unless the server has forgotten it.
func (c *call) command(b rueidis.Builder, forgotten bool) rueidis.Completed {
	verb, body := "EVALSHA", c.script.sha
	if forgotten {
		verb, body = "EVAL", c.script.source
	}
	command := b.Arbitrary(verb, body, strconv.Itoa(1+len(c.keys))).Keys(c.shard.base).Args(c.keys...).Args(c.args...)
	if c.apart {
		return command.Blocking() // rueidis gives these a pooled connection, bound by the context alone
	}
	return command.Build()
}

func forgotten(result rueidis.RedisResult) bool {
	err, ok := rueidis.IsRedisErr(result.Error())
	return ok && err.IsNoScript()
}

// run makes calls in one round trip on the shared connections.
func (s *Store) run(ctx context.Context, calls ...call) ([]rueidis.RedisResult, error) {
	return detach(ctx, s.timeout, func(ctx context.Context) ([]rueidis.RedisResult, error) {
		commands := make([]rueidis.Completed, len(calls))
		for i, c := range calls {
			commands[i] = c.command(s.client.B(), false)
		}
		results := s.client.DoMulti(ctx, commands...)
		for i := range results {
			if forgotten(results[i]) {
				results[i] = s.client.Do(ctx, calls[i].command(s.client.B(), true))
			}
			if err := results[i].Error(); err != nil {
				return nil, failure(err)
			}
		}
		return results, nil
	})
}

// everywhere returns the same call for each of the shards.
func everywhere(shards []*shard, script *script, key string, args ...string) []call {
	calls := make([]call, len(shards))
	for i, sh := range shards {
		calls[i] = call{script: script, shard: sh, keys: []string{sh.base + key}, args: args}
	}
	return calls
}
