package redis

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/onceward/onceward/internal/testenv"
	"github.com/onceward/onceward/internal/testenv/redistest"
	"github.com/onceward/onceward/store"
)

func keys(server *redistest.Server) []string {
	reply := server.Do("KEYS", "*")
	names, _ := reply.AsStrSlice()
	slices.Sort(names)
	return names
}

func number(server *redistest.Server, args ...string) int64 {
	reply := server.Do(args...)
	n, _ := reply.AsInt64()
	return n
}

// calls counts the runs of a command.
func calls(server *redistest.Server, command string) (n int) {
	_, _ = fmt.Sscanf(server.Info("cmdstat_"+command), "calls=%d", &n)
	return n
}

func TestDamageIsNeverAbsence(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t, redistest.Options{})
	s := open(t, server.URL())
	w := write("", "key")
	w.Queue = store.Jobs
	apply(t, s, w)
	key := s.shards[0].recordKey(w.ID)
	reply := server.Do("GET", key)
	value, _ := reply.ToString()

	damaged := func() {
		t.Helper()
		_, err := s.Get(t.Context(), w.ID)
		wantError(t, err, "damaged")
		_, err = s.Swap(t.Context(), w)
		if !errors.Is(err, store.ErrDamaged) {
			t.Fatalf("Swap gave %v, want ErrDamaged", err)
		}
	}
	for i := range len(value) {
		flipped := []byte(value)
		flipped[i] ^= 0x81
		for _, v := range []string{value[:i], string(flipped)} {
			server.Do("SET", key, v)
			damaged()
		}
	}
	server.Do("SET", key, strings.Repeat("\x00", len(value)))
	damaged()
	server.Do("DEL", key)
	server.Do("HSET", key, "another", "type")
	damaged()
	_, _, err := s.List(t.Context(), store.Filter{Queue: store.Jobs, Limit: 10}, "")
	wantError(t, err, key)

	behind := write("", "behind")
	behind.Queue, behind.Body = store.Jobs, make([]byte, maxInline+1)
	apply(t, s, behind)
	if due, err := s.Due(t.Context(), store.Jobs, 1); err != nil || len(due) != 1 || due[0].ID != behind.ID {
		t.Fatalf("a damaged record blocks its queue: %v, %v", due, err)
	}
	server.Do("DEL", s.shards[0].base+"b:"+behind.ID.String())
	_, err = s.Get(t.Context(), behind.ID)
	wantError(t, err, "damaged")
}

func TestNothingLeaksAndNothingExpiresUnasked(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t, redistest.Options{})
	s := open(t, server.URL())
	var writes []store.Write
	for _, scope := range []string{"", "scope"} {
		for _, queue := range []store.Queue{"", store.Unknowns} {
			for _, size := range []int{0, maxInline, maxInline + 1} {
				w := write(scope, fmt.Sprint(queue, size))
				w.Queue, w.Body, w.TTL = queue, make([]byte, size), time.Hour
				apply(t, s, w)
				writes = append(writes, w)
			}
		}
	}
	rewrite := func(ttl time.Duration) {
		for i := range writes {
			w := &writes[i]
			w.Expect, w.Rev, w.TTL, w.KeepBody, w.Body = w.Rev, serial.Add(1), ttl, true, nil
			apply(t, s, *w)
		}
	}
	rewrite(0)
	for _, key := range keys(server) {
		if number(server, "PTTL", key) != -1 || strings.HasSuffix(key, expiryIndex) {
			t.Errorf("%s is still about to expire", key)
		}
	}
	rewrite(time.Millisecond)
	// One comes back in another queue before the sweep, and is then deleted.
	again := write("scope", writes[len(writes)-1].Key)
	again.Queue = store.Jobs
	recovers(t, s, again)
	apply(t, s, store.Write{Record: store.Record{ID: again.ID}, Expect: again.Rev})
	testenv.Await(t, "only the layout is left", func() bool {
		_, err := s.Sweep(t.Context(), 5)
		return err == nil && slices.Equal(keys(server), []string{"onceward:layout"})
	})
}

func TestLargeWriteIsWholeOrNothing(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t, redistest.Options{})
	s := open(t, server.URL())
	w := write("", "key")
	w.Body = bytes.Repeat([]byte("a"), maxInline+1)
	apply(t, s, w)
	before := keys(server)

	loser := write("", "key")
	loser.Body = bytes.Repeat([]byte("b"), maxInline+1)
	if got, err := s.Swap(t.Context(), loser); err != nil || !bytes.Equal(got.Body, w.Body) {
		t.Errorf("a losing write gave the body %.10q and the error %v", got.Body, err)
	}
	server.Do("ACL", "SETUSER", "default", "resetkeys", "~*:[^u]:*", "~*}:", "~*:q:*", "%R~*")
	loser.Expect = w.Rev
	if _, err := s.Swap(t.Context(), loser); err == nil {
		t.Error("a write whose body was refused gave no error")
	}
	server.Do("ACL", "SETUSER", "default", "resetkeys", "allkeys")
	holds(t, s, w.ID, w.Rev)
	if after := keys(server); !slices.Equal(after, before) {
		t.Errorf("the keys changed from %s to %s", before, after)
	}
}

// PEXPIREAT drops a key at once in the very millisecond in which SET leaves it.
func TestBodyOutlastsItsRecord(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t, redistest.Options{})
	s := open(t, server.URL())
	w := write("", "key")
	w.Body, w.TTL = make([]byte, maxInline+1), time.Hour
	apply(t, s, w)
	record, body := number(server, "PEXPIRETIME", s.shards[0].recordKey(w.ID)), number(server, "PEXPIRETIME", s.shards[0].base+"b:"+w.ID.String())
	if record <= 0 || body <= record {
		t.Errorf("the record expires at %d and its body at %d", record, body)
	}
}

func TestFinishedRecordIsOneKeyAndSwapIsOneCommand(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t, redistest.Options{})
	s := open(t, with(server.URL(), "replicas=0"))
	w := write("", "key")
	w.Queue = store.Leases
	apply(t, s, w)
	server.Do("CONFIG", "RESETSTAT")
	finish := w
	finish.Expect, finish.Rev, finish.Queue, finish.TTL = w.Rev, serial.Add(1), "", time.Hour
	apply(t, s, finish)
	if got, err := s.Swap(t.Context(), w); err != nil || got.Rev != finish.Rev {
		t.Fatal(got, err)
	}
	if n := calls(server, "evalsha") + calls(server, "eval"); n != 2 {
		t.Errorf("two swaps ran %d scripts", n)
	}
	if got, want := keys(server), []string{"onceward:layout", s.shards[0].recordKey(w.ID)}; !slices.Equal(got, want) {
		t.Errorf("the keys are %q, want %q", got, want)
	}
}

func TestIndexesVisitOnlyWhatTheyReturn(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t, redistest.Options{})
	server.Do("SET", "onceward:layout", fmt.Sprintf(layoutFormat, layoutVersion, clusterShards))
	s := open(t, server.URL())
	fill(t, s, 3000)
	server.Do("CONFIG", "RESETSTAT")
	for name, query := range queries(t.Context(), s) {
		if n, err := query.run(); err != nil || n != query.want {
			t.Errorf("%s gave %d records and error %v, want %d", name, n, err, query.want)
		}
	}
	if read, scans := calls(server, "getrange"), calls(server, "scan"); read > 110 || scans > 0 {
		t.Errorf("the queries read %d records and made %d scans", read, scans)
	}
}

// fill writes n records, half of them scoped, half due in Jobs and half waiting in Unknowns.
func fill(t testing.TB, s *Store, n int) {
	var wg sync.WaitGroup
	for first := range 500 {
		wg.Go(func() {
			for i := first; i < n; i += 500 {
				w := write([]string{"", "scope"}[i%2], strconv.Itoa(i/2))
				w.Queue, w.DueIn = []store.Queue{store.Jobs, store.Unknowns}[i%2], time.Duration(i%2)*time.Hour
				if _, err := s.Swap(t.Context(), w); err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	wg.Wait()
}

type query struct {
	want int
	run  func() (int, error)
}

func queries(ctx context.Context, s *Store) map[string]query {
	due := func(queue store.Queue) func() (int, error) {
		return func() (int, error) {
			records, err := s.Due(ctx, queue, 50)
			return len(records), err
		}
	}
	list := func(f store.Filter) func() (int, error) {
		return func() (int, error) {
			records, _, err := s.List(ctx, f, "")
			return len(records), err
		}
	}
	return map[string]query{
		"Due":       {50, due(store.Jobs)},
		"DueIdle":   {0, due(store.Unknowns)},
		"ListQueue": {50, list(store.Filter{Queue: store.Unknowns, Limit: 50})},
		"ListKey":   {2, list(store.Filter{Key: "77", Limit: 50})},
		"Count":     {0, func() (int, error) { return s.Count(ctx, store.Leases) }},
	}
}

func BenchmarkMillionRecordsOnCluster(b *testing.B) {
	s := open(b, redistest.StartCluster(b, redistest.Options{Config: []string{"auto-aof-rewrite-percentage 0"}}).URL())
	fill(b, s, 1_000_000)
	for name, query := range queries(b.Context(), s) {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if n, err := query.run(); err != nil || n != query.want {
					b.Fatal(n, err)
				}
			}
		})
	}
}

func TestOversizedRecordIsRefused(t *testing.T) {
	t.Parallel()
	w := write("", "key")
	w.Body = make([]byte, maxRecord)
	if _, err := new(Store).Swap(t.Context(), w); !errors.Is(err, store.ErrRefused) {
		t.Fatalf("got %v, want ErrRefused", err)
	}
}

func TestSmallRecordsPassLargeOnes(t *testing.T) {
	t.Parallel()
	s := open(t, redistest.Start(t, redistest.Options{}).URL())
	large := write("", "large")
	large.Body = bytes.Repeat([]byte("x"), maxInline+1)
	apply(t, s, large)

	// Large records take all of their budget.
	if err := s.large.Acquire(t.Context(), largeBudget); err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if _, err := s.Get(ctx, large.ID); !errors.Is(err, context.DeadlineExceeded) {
		t.Fatalf("a large read did not wait its turn: %v", err)
	}
	apply(t, s, write("", "small"))
	large.Expect, large.Rev, large.KeepBody, large.Body = large.Rev, serial.Add(1), true, nil
	apply(t, s, large)
}

func TestBatchWritesARecordOnce(t *testing.T) {
	t.Parallel()
	put := func(key string, expect, rev int64) *request {
		return &request{In: op{kind: kindPut, key: key, expect: expect, rev: rev}}
	}
	if n := together([]*request{put("a", 0, 1), put("a", 0, 3), put("b", 1, 2), put("a", 1, 2)}); n != 3 {
		t.Fatalf("the batch has %d requests", n)
	}
}
