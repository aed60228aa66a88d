package redis

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"

	"github.com/onceward/onceward/store"
)

// A page of a scan takes at most scanSteps steps of about scanStep keys.
const scanSteps, scanStep = 50, 100

// position is the content of a cursor.
type position struct {
	// After is the last member that was read from an index.
	After []byte `json:"a,omitempty"`

	// A scan visits each node through the first shard that it holds. Step is the
	// cursor of SCAN, which only the process with that run id understands.
	Shard int    `json:"s,omitempty"`
	RunID string `json:"r,omitempty"`
	Step  uint64 `json:"c,omitempty"`
	// Left holds IDs that SCAN found beyond the limit of the page.
	Left []string `json:"l,omitempty"`
}

// List implements [store.Store].
func (s *Store) List(ctx context.Context, f store.Filter, cursor string) ([]store.Snapshot, string, error) {
	var at position
	if cursor != "" {
		text, err := base64.RawURLEncoding.DecodeString(cursor)
		if err != nil || json.Unmarshal(text, &at) != nil || at.Shard < 0 || at.Shard > len(s.shards) || len(at.Left) > maxPage {
			return nil, "", failure(store.ErrCursor)
		}
	}
	f.Limit = min(max(f.Limit, 1), maxPage)
	list := s.scan
	if f.Key != "" || f.Queue != "" {
		list = s.listIndex
	}
	records, more, err := list(ctx, f, &at)
	if err != nil || !more {
		return records, "", err
	}
	text, err := json.Marshal(at)
	return records, base64.RawURLEncoding.EncodeToString(text), err
}

func (s *Store) listIndex(ctx context.Context, f store.Filter, at *position) (_ []store.Snapshot, more bool, err error) {
	var members []string
	index, after := "", string(at.After)
	if f.Key == "" {
		index = queueIndex(f.Queue)
		members, err = s.members(ctx, s.shards, index, "("+after, "+", f.Limit)
	} else {
		members, err = s.idsOfKey(ctx, f.Key, after, f.Limit)
	}
	if err != nil || len(members) == 0 {
		return nil, false, err
	}
	at.After = []byte(members[len(members)-1])
	records, err := s.matching(ctx, f, index, members)
	return records, len(members) == f.Limit, err
}

// idsOfKey returns the first IDs that a key may have.
func (s *Store) idsOfKey(ctx context.Context, key, after string, limit int) ([]string, error) {
	unscoped := store.NewID("", key)
	prefix := unscoped.Prefix()
	start := hex.EncodeToString(prefix[:])
	ids, err := s.members(ctx, []*shard{s.shardOf(prefix)}, keysIndex, "("+max(start, after), "("+start+"g", limit)
	if i, found := slices.BinarySearch(ids, unscoped.String()); !found && unscoped.String() > after {
		ids = slices.Insert(ids, i, unscoped.String())
	}
	return ids[:min(len(ids), limit)], err
}

func (s *Store) matching(ctx context.Context, f store.Filter, index string, members []string) ([]store.Snapshot, error) {
	records, damage, err := s.heads(ctx, index, members)
	if err := cmp.Or(err, damage); err != nil {
		return nil, err
	}
	return slices.DeleteFunc(records, func(r store.Snapshot) bool { return !f.Matches(&r.Record) }), nil
}

func (s *Store) scan(ctx context.Context, f store.Filter, at *position) (page []store.Snapshot, more bool, err error) {
	infos, err := s.infos(ctx, "server")
	if err != nil {
		return nil, false, err
	}
	runIDs := make([]string, len(infos))
	for i, info := range infos {
		runIDs[i] = info.field("run_id")
	}
	for step := 0; ; step++ {
		more = len(at.Left) > 0 || at.Shard < len(s.shards)
		room := f.Limit - len(page)
		if !more || room == 0 || step == scanSteps {
			return page, more, nil
		}
		if len(at.Left) == 0 {
			if err := s.scanOn(ctx, at, runIDs, min(room, scanStep)); err != nil {
				return nil, false, err
			}
		}
		n := min(room, len(at.Left))
		records, err := s.matching(ctx, f, "", at.Left[:n])
		if err != nil {
			return nil, false, err
		}
		page, at.Left = append(page, records...), at.Left[n:]
	}
}

// scanOn takes one step of a scan. It starts a node afresh if that has restarted or failed over.
func (s *Store) scanOn(ctx context.Context, at *position, runIDs []string, count int) error {
	if at.RunID != runIDs[at.Shard] {
		at.RunID, at.Step = runIDs[at.Shard], 0
	}
	results, err := s.run(ctx, everywhere(s.shards[at.Shard:][:1], scanScript, keysIndex,
		fmt.Sprint(at.Step), s.prefix+":{*}:r:*", strconv.Itoa(count))...)
	if err != nil {
		return err
	}
	found, err := results[0].AsScanEntry()
	if err != nil {
		return failure(err)
	}
	for _, key := range found.Elements {
		if id, err := idOf(key); err == nil {
			at.Left = append(at.Left, id.String())
		}
	}
	if at.Step = found.Cursor; at.Step == 0 {
		at.Shard++
		for at.Shard < len(runIDs) && slices.Contains(runIDs[:at.Shard], runIDs[at.Shard]) {
			at.Shard++
		}
	}
	return nil
}
