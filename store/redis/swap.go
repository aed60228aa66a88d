package redis

import (
	"context"
	"crypto/rand"
	"fmt"
	"strings"
	"time"

	"github.com/redis/rueidis"

	"github.com/onceward/onceward/store"
)

const (
	// maxRecord keeps a write within Redis's default buffer for a replica.
	maxRecord = 200 << 20
	// Large records travel one to a connection, largeBudget bytes at a time, so
	// that neither the network nor the server has much queued before a small one.
	largeBudget    = 32 << 20
	largeMinWeight = 1 << 20
	// largeTimePerMiB extends the timeout.
	largeTimePerMiB = 250 * time.Millisecond
)

// The kinds of op, as lua/swap.lua numbers them.
const (
	kindGet byte = iota
	kindPut
	kindKeep
	kindDelete
)

// op is one record's part in a run of lua/swap.lua.
type op struct {
	kind   byte
	expect int64
	rev    int64
	key    string
	value  []byte
	body   []byte // set only if it is too large to be part of value
	skim   bool   // such a body is not to be read
}

// outcome is what the script said of an op.
type outcome struct {
	now     time.Time
	applied bool
	found   bool
	value   []byte
	body    []byte
	err     error
}

// Get implements [store.Store].
func (s *Store) Get(ctx context.Context, id store.ID) (store.Snapshot, error) {
	return s.perform(ctx, &store.Write{Record: store.Record{ID: id}}, op{kind: kindGet})
}

// Skim implements [store.Skimmer].
func (s *Store) Skim(ctx context.Context, id store.ID) (store.Snapshot, error) {
	return s.perform(ctx, &store.Write{Record: store.Record{ID: id}}, op{kind: kindGet, skim: true})
}

// Swap implements [store.Store].
func (s *Store) Swap(ctx context.Context, w store.Write) (store.Snapshot, error) {
	o := op{kind: kindPut, expect: w.Expect, rev: w.Rev}
	switch size := len(w.Meta) + len(w.Body); {
	case w.Rev == 0:
		o.kind = kindDelete
		return s.perform(ctx, &w, o)
	case size > maxRecord:
		return store.Snapshot{}, fmt.Errorf("redis: %w: it has %d bytes, and the limit is %d MiB", store.ErrRefused, size, maxRecord>>20)
	case w.KeepBody:
		o.kind, w.Body = kindKeep, nil
	case len(w.Body) > maxInline:
		o.body = w.Body
	}
	o.value = encode(&w)
	return s.perform(ctx, &w, o)
}

func (s *Store) perform(ctx context.Context, w *store.Write, o op) (store.Snapshot, error) {
	sh := s.shardOf(w.ID.Prefix())
	o.key = sh.recordKey(w.ID)
	size := len(o.value) + len(o.body)
	for large := o.body != nil || size > maxBatchBytes; ; large = true {
		var out outcome
		var err error
		if large {
			out, err = sh.alone(ctx, o, size)
		} else {
			out, err = sh.lane.Do(ctx, &o, size)
		}
		switch {
		case err != nil:
			return store.Snapshot{}, failure(err)
		case out.found && out.err != nil && strings.Contains(out.err.Error(), "WRONGTYPE"):
			return store.Snapshot{}, sh.damaged(w.ID)
		case out.err != nil:
			return store.Snapshot{}, failure(out.err)
		case out.applied:
			return w.At(out.now), nil
		case !out.found:
			return store.Absent(w.ID, out.now), nil
		}

		got, rest, headOK := decodeHead(w.ID, out.value, out.now)
		ref, refOK := decodeBodyRef(rest)
		got.Body = ref.inline
		if ref.separate() {
			if o.skim && refOK {
				return got, nil
			} else if !large {
				size = ref.size
				continue
			}
			got.Body = out.body
		}
		if !headOK || !refOK || !ref.matches(got.Body) {
			return store.Snapshot{}, sh.damaged(w.ID)
		}
		return got, nil
	}
}

// alone runs an op that writes or reads a large record.
func (sh *shard) alone(ctx context.Context, o op, size int) (outcome, error) {
	weight := int64(min(max(size, largeMinWeight), largeBudget))
	if err := sh.store.large.Acquire(ctx, weight); err != nil {
		return outcome{}, err
	}
	return detach(ctx, sh.store.timeout+time.Duration(size>>20)*largeTimePerMiB, func(ctx context.Context) (outcome, error) {
		defer sh.store.large.Release(weight)
		r := request{In: o}
		sh.sendPooled(ctx, []*request{&r}, true)
		return r.Out, nil
	})
}

// swapCall packs a batch for lua/swap.lua.
func (sh *shard) swapCall(batch []*request, replicas int, large bool) call {
	control := make([]byte, 2, 2+9*len(batch))
	if replicas > 0 {
		control[0] = 1
	}
	if large {
		control[1] = 1
	}
	c := call{script: swapScript, shard: sh, keys: make([]string, 0, len(batch)), args: make([]string, 1, 2+len(batch)), apart: true}
	for _, r := range batch {
		control = be.AppendUint64(append(control, r.In.kind), uint64(r.In.expect))
		c.keys, c.args = append(c.keys, r.In.key), append(c.args, rueidis.BinaryString(r.In.value))
		if r.In.body != nil {
			c.uploadKey, c.upload = sh.base+"u:"+rand.Text(), r.In.body
			c.args = append(c.args, c.uploadKey)
		}
	}
	c.args[0] = rueidis.BinaryString(control)
	return c
}

// deliver makes a batch's call and gives each request its outcome.
func (c *call) deliver(ctx context.Context, conn rueidis.CoreClient, replicas int, batch []*request) error {
	reply, err := c.durably(ctx, conn, replicas)
	for i, r := range batch {
		if r.Out.err = err; err == nil {
			r.Out = outcomeOf(reply, i)
		}
		if r.Out.err != nil && c.uploadErr != nil { // the script knows only that the body is missing
			r.Out.err = c.uploadErr
		}
	}
	if len(reply) > 1+len(batch) {
		batch[0].Out.body, _ = reply[2].AsBytes() // an error here shows as damage
	}
	return err
}

// outcomeOf reads a script's reply that holds the time and then each record's result.
func outcomeOf(reply []rueidis.RedisMessage, i int) (out outcome) {
	now, _ := reply[0].AsInt64()
	out.now = time.UnixMilli(now)
	if result := &reply[i+1]; result.IsInt64() {
		n, _ := result.AsInt64()
		out.applied = n == 1
	} else {
		out.found = true
		out.value, out.err = result.AsBytes()
	}
	return out
}
