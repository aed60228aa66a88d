package embedded

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"log/slog"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/onceward/onceward/store"
)

func TestDamageIsNeverAbsence(t *testing.T) {
	flip := func(t *testing.T, path string) {
		data, err := os.ReadFile(path)
		check(t, err)
		data[10] ^= 1
		check(t, os.WriteFile(path, data, 0o600))
	}
	for name, damage := range map[string]func(*testing.T, *Store, *record){
		"value":       func(t *testing.T, s *Store, r *record) { check(t, s.db.Set(r.appendKey(nil), []byte("rubbish"), nil)) },
		"lost record": func(t *testing.T, s *Store, r *record) { check(t, s.db.Delete(r.appendKey(nil), nil)) },
		"index":       func(t *testing.T, s *Store, r *record) { check(t, s.db.Set(indexKey(nil, r.ID), nil, nil)) },
		"body":        func(t *testing.T, s *Store, r *record) { flip(t, s.bodies.path(r.ID, r.file)) },
		"lost body":   func(t *testing.T, s *Store, r *record) { check(t, os.Remove(s.bodies.path(r.ID, r.file))) },
		"tables": func(t *testing.T, s *Store, _ *record) {
			check(t, s.db.Flush())
			tables, _ := filepath.Glob(filepath.Join(s.disk.dir, recordsDir, "*.sst"))
			for _, path := range tables {
				flip(t, path)
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			dir, w := t.TempDir(), newWrite("key", maxInline+1)
			s := mustOpen(t, dir)
			apply(t, s, w)
			r, err := s.find(w.ID)
			check(t, err)
			damage(t, s, r)
			check(t, s.Close())

			s = mustOpen(t, dir)
			_, err = s.Get(t.Context(), w.ID)
			failsWith(t, err, "cannot read record", "backup")
			_, err = s.Swap(t.Context(), w)
			failsWith(t, err, "cannot read record", "backup")
			if !errors.Is(err, store.ErrDamaged) {
				t.Errorf("%v is not ErrDamaged", err)
			}
		})
	}
}

func TestADamagedRecordHoldsUpNoOther(t *testing.T) {
	for _, queue := range []store.Queue{store.Jobs, store.Leases} {
		t.Run(string(queue), func(t *testing.T) {
			ctx, dir := t.Context(), t.TempDir()
			s := mustOpen(t, dir)
			live, expired, good := newWrite("live", 1), newWrite("expired", 1), newWrite("good", 1)
			live.TTL, expired.TTL, good.TTL = time.Hour, time.Millisecond, time.Hour
			for _, w := range []store.Write{live, expired, good} {
				w.Queue, w.DueIn = queue, 0
				apply(t, s, w)
			}
			for _, id := range []store.ID{live.ID, expired.ID} {
				r, err := s.take(ctx, id)
				check(t, err)
				s.release(id)
				check(t, s.db.Delete(r.appendKey(nil), nil))
				check(t, s.db.Set(r.appendKey(nil), []byte("rubbish"), nil))
			}
			check(t, s.Close())
			time.Sleep(expired.TTL)
			var log bytes.Buffer
			s, err := Open(dir, slog.New(slog.NewTextHandler(&log, nil)))
			check(t, err)
			defer s.Close()

			due, dueErr := s.Due(ctx, queue, 1)
			all, _, allErr := s.List(ctx, store.Filter{Limit: 9}, "")
			queued, _, queuedErr := s.List(ctx, store.Filter{Queue: queue, Limit: 9}, "")
			check(t, errors.Join(dueErr, allErr, queuedErr))
			for _, got := range [][]store.Snapshot{due, all, queued} {
				if len(got) != 1 || got[0].ID != good.ID {
					t.Errorf("got %v, want the sound record alone", got)
				}
			}
			if n := bytes.Count(log.Bytes(), []byte("skipping a damaged record")); n != 1 {
				t.Errorf("the damage is logged %d times, want once", n)
			}

			if _, err := s.Get(ctx, live.ID); !errors.Is(err, store.ErrDamaged) {
				t.Errorf("the damaged record that has not expired gives %v", err)
			}
			if queue == store.Leases {
				return // their expiry is in the damaged bytes
			}
			swept, sweepErr := s.Sweep(ctx, 9)
			left, countErr := s.Count(ctx, queue)
			snap, getErr := s.Get(ctx, expired.ID)
			check(t, errors.Join(sweepErr, countErr, getErr))
			if swept != 1 || left != 2 || snap.Rev != 0 {
				t.Errorf("swept %d, leaving %d queued and revision %d; want 1, 2 and 0", swept, left, snap.Rev)
			}
		})
	}
}

var sample = record{
	Record: store.Record{
		Rev: 7, Scope: "s", Key: "k", State: "done", Status: 201, Meta: []byte{1}, Body: []byte{2, 3},
		Queue: store.Jobs, DueAt: time.UnixMicro(4), CreatedAt: time.UnixMicro(5),
	},
	file: bodyFile{name: 8, sum: 9},
}

// A change to these bytes needs a new layout, and a way to read this one.
func TestLayout(t *testing.T) {
	const fields = "\x0e\x92\x03\x08\x0a\xfe\xff\xff\xff\xff\xff\xff\xff\xff\x01\x10\x12\x02s\x02k\x08done\x08jobs\x02\x01\x04\x02\x03"
	if got := sample.appendValue(nil); !bytes.Equal(got, withSum([]byte(fields))) {
		t.Errorf("the value is %q", got)
	}
	if got := sample.appendKey(nil); string(got) != "r\x7f\xff\xff\xff\xff\xff\xff\xff"+string(sample.ID[:]) {
		t.Errorf("the key is %q", got)
	}
}

func withSum(fields []byte) []byte {
	return append(binary.BigEndian.AppendUint32(nil, crc32.Checksum(fields, crc32.MakeTable(crc32.Castagnoli))), fields...)
}

func FuzzDecode(f *testing.F) {
	fields := sample.appendValue(nil)[4:]
	for n := range len(fields) + 1 {
		f.Add(fields[:n])
	}
	f.Fuzz(func(t *testing.T, fields []byte) {
		r, err := decode(store.ID{}, withSum(fields))
		if err != nil {
			return
		}
		again, err := decode(store.ID{}, r.appendValue(nil))
		if err != nil || r.Rev == 0 || again.Rev != r.Rev || !bytes.Equal(again.appendValue(nil), r.appendValue(nil)) {
			t.Fatalf("%+v came back as %+v, %v", r, again, err)
		}
	})
}
