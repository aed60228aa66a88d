package redis

import (
	"context"
	"slices"
	"strconv"

	"github.com/redis/rueidis"

	"github.com/onceward/onceward/store"
)

const (
	// maxPage bounds the records that one script call visits.
	maxPage = 1000
	// maxSkipped bounds the expired or damaged records that Due looks past.
	maxSkipped = 10 * maxPage
)

// Due implements [store.Store]. It passes over a damaged record, which would
// otherwise block its queue; Get and List report it.
func (s *Store) Due(ctx context.Context, queue store.Queue, limit int) ([]store.Snapshot, error) {
	var due []store.Snapshot
	index := queueIndex(queue)
	for from, skipped := "-", 0; len(due) < limit && skipped < maxSkipped; {
		n := min(limit-len(due)+skipped, maxPage)
		members, err := s.members(ctx, s.shards, index, from, "", n)
		if err != nil {
			return nil, err
		}
		records, _, err := s.heads(ctx, index, members)
		if err != nil {
			return nil, err
		}
		due = append(due, records...)
		if len(members) < n {
			break
		}
		from, skipped = "("+members[n-1], skipped+n-len(records)
	}
	return due[:min(len(due), max(limit, 0))], nil
}

// Count implements [store.Store].
func (s *Store) Count(ctx context.Context, queue store.Queue) (int, error) {
	return detach(ctx, s.timeout, func(ctx context.Context) (total int, _ error) {
		commands := make([]rueidis.Completed, len(s.shards))
		for i, sh := range s.shards {
			commands[i] = s.client.B().Zcard().Key(sh.base + queueIndex(queue)).Build()
		}
		for _, result := range s.client.DoMulti(ctx, commands...) {
			n, err := result.AsInt64()
			if err != nil {
				return 0, failure(err)
			}
			total += int(n)
		}
		return total, nil
	})
}

// Sweep implements [store.Store]. Redis expires records by itself, so this
// removes and counts only the index entries that they leave behind.
func (s *Store) Sweep(ctx context.Context, limit int) (int, error) {
	pending, err := s.run(ctx, everywhere(s.shards, rangeScript, expiryIndex, "-", "", "1")...)
	swept, first := 0, int(s.sweeps.Add(1)%clusterShards)
	for i := range pending {
		i = (first + i) % len(pending)
		expired, _ := pending[i].ToArray()
		for more := len(expired) > 0; more && swept < limit; {
			want := min(limit-swept, maxPage)
			results, err := s.run(ctx, everywhere(s.shards[i:i+1], sweepScript, expiryIndex, strconv.Itoa(want))...)
			if err != nil {
				return swept, err
			}
			n, _ := results[0].AsInt64()
			swept, more = swept+int(n), int(n) == want
		}
	}
	return swept, err
}

// members returns the first members of an index across shards. The bounds are
// those of lua/range.lua.
func (s *Store) members(ctx context.Context, shards []*shard, index, from, to string, limit int) ([]string, error) {
	results, err := s.run(ctx, everywhere(shards, rangeScript, index, from, to, strconv.Itoa(limit))...)
	var all []string
	for _, result := range results {
		members, _ := result.AsStrSlice()
		all = append(all, members...)
	}
	slices.Sort(all)
	return all[:min(len(all), limit)], err
}

// heads returns the live records, without bodies and in order, that some members
// of an index stand for. With no index, the members are IDs. Damaged records are
// left out, and damage reports one of them.
func (s *Store) heads(ctx context.Context, index string, members []string) (records []store.Snapshot, damage, err error) {
	type place struct {
		id        store.ID
		call, arg int
	}
	var calls []call
	var places []place
	for _, member := range members {
		id, err := idOf(member)
		if err != nil {
			continue // not ours
		}
		sh := s.shardOf(id.Prefix())
		i := slices.IndexFunc(calls, func(c call) bool { return c.shard == sh })
		if i < 0 {
			i, calls = len(calls), append(calls, call{script: headsScript, shard: sh, keys: []string{sh.recordKey(id)}, args: []string{index}})
		}
		places = append(places, place{id, i, len(calls[i].args) - 1})
		calls[i].args = append(calls[i].args, member)
	}
	if len(calls) == 0 {
		return nil, nil, nil
	}
	results, err := s.run(ctx, calls...)
	if err != nil {
		return nil, nil, err
	}
	for _, p := range places {
		reply, _ := results[p.call].ToArray()
		out := outcomeOf(reply, p.arg)
		if record, _, ok := decodeHead(p.id, out.value, out.now); ok {
			records = append(records, record)
		} else if out.found {
			damage = calls[p.call].shard.damaged(p.id)
		}
	}
	return records, damage, nil
}
