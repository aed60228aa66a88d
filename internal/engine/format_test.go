package engine

import (
	"bytes"
	"encoding/binary"
	"errors"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/onceward/onceward/store"
)

func fullRecord(e *Engine) *Record {
	id := store.NewID("acme", "k")
	r := &Record{
		ID: id, Scope: "acme", Key: "k", State: Done, Kind: Job, Label: "POST /orders", Series: 7, Attempts: 2, Cause: "why",
		Fingerprint: Fingerprint{1, [32]byte{1}, [32]byte{2}}, Caller: Caller{NewCredential(id, "authorization", "secret")},
		Terms:  Terms{Ask, time.Minute, time.Second, time.Hour, 2 * time.Hour, true},
		Events: []string{EventUnknown, EventResolved}, owner: 9, startedAt: time.UnixMilli(1e12),
	}
	r.content = e.pack(r, result("the answer"))
	return r
}

func stored(r *Record) store.Snapshot {
	w := r.encode(lease)
	return w.At(time.UnixMilli(2e12))
}

func read(e *Engine, s store.Snapshot) (*Record, error) {
	r, err := decode(&s)
	if err == nil {
		err = e.open(r)
	}
	return r, err
}

func withKeys(keys ...SealingKey) *Engine { return &Engine{Config: Config{Keys: keys}} }

func TestRecordSurvivesStorage(t *testing.T) {
	for _, e := range []*Engine{withKeys(), withKeys(SealingKey{1})} {
		want := fullRecord(e)
		s := stored(want)
		got, err := read(e, s)
		want.stamp(&s)
		if want.unsaved = false; err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v, %v\nwant %+v", got, err, want)
		}
	}
}

func TestDamageIsAnError(t *testing.T) {
	e := withKeys()
	good := stored(fullRecord(e))
	damages := []func(*store.Snapshot){
		func(s *store.Snapshot) { s.State = "running" },
		func(s *store.Snapshot) { s.State = "" },
		func(s *store.Snapshot) { s.Status = 200 },
		func(s *store.Snapshot) { s.ID[0]++ },
		func(s *store.Snapshot) { s.Body = nil },
		func(s *store.Snapshot) { s.Body = bytes.ToUpper(s.Body) },
	}
	for i := range good.Meta {
		damages = append(damages,
			func(s *store.Snapshot) { s.Meta = s.Meta[:i] },
			func(s *store.Snapshot) { s.Meta = slices.Clone(s.Meta); s.Meta[i] ^= 1 })
	}
	for i, damage := range damages {
		s := good
		damage(&s)
		if _, err := read(e, s); !errors.Is(err, ErrUnreadable) {
			t.Errorf("damage %d gave %v", i, err)
		}
	}
}

// summed returns s with other fields and a checksum that fits them.
func summed(s store.Snapshot, fields []byte) store.Snapshot {
	fields = slices.Clip(fields)
	s.Meta = binary.BigEndian.AppendUint32(fields, metaSum(&s.Record, fields))
	return s
}

func TestNewerFormatSaysSo(t *testing.T) {
	_, err := read(withKeys(), summed(stored(fullRecord(withKeys())), []byte{FormatVersion + 1}))
	if !errors.Is(err, ErrUnreadable) || !strings.Contains(err.Error(), "upgrade") {
		t.Error(err)
	}
}

func TestSealing(t *testing.T) {
	old, current := SealingKey{1}, SealingKey{2}
	r := fullRecord(withKeys(old))
	s := stored(r)
	if all := slices.Concat(s.Meta, s.Body); bytes.Contains(all, []byte("answer")) || bytes.Contains(all, []byte("head")) {
		t.Errorf("the payload is in the clear: %q", all)
	}
	if got, err := read(withKeys(current, old), s); err != nil || string(got.Body) != "the answer" {
		t.Errorf("after a rotation: %v", err)
	}
	if _, err := read(withKeys(current), stored(fullRecord(withKeys()))); err != nil {
		t.Errorf("a record from before sealing: %v", err)
	}
	for _, e := range []*Engine{withKeys(), withKeys(current)} {
		_, err := read(e, s)
		wantErr(t, err, ErrUnreadable)
	}
	// Whoever can write to the store can also fix the checksums.
	for _, steal := range []func(*Record){
		func(r *Record) { r.ID[0]++ },
		func(r *Record) { r.Caller = nil },
		func(r *Record) { r.Fingerprint.Exact[0]++ },
	} {
		stolen := *r
		steal(&stolen)
		_, err := read(withKeys(old), stored(&stolen))
		wantErr(t, err, ErrUnreadable)
	}
}

func TestUnreadableRecordIsNeverRunAndBlocksNoQueue(t *testing.T) {
	pair(t, func(t *testing.T, a, _ *replica) {
		for i := range 100 { // more than a page of due leases
			op := newOp(strings.Repeat("k", i+1))
			w := store.Write{Record: store.Record{ID: op.ID, Rev: 1, Key: op.Key, State: "running", Meta: []byte("junk"), Queue: store.Leases}}
			_, err := a.Store.Swap(t.Context(), w)
			wantErr(t, err, nil)
		}
		run := a.claims(newOp("crashed"))
		run.stopRenewing()
		time.Sleep(2 * lease)
		a.refuses(newOp("k"), ErrUnreadable)
		if r, err := a.get(run.Claim.ID, 0); err != nil || r.State != Unknown {
			t.Errorf("the lapsed lease was not found: %+v, %v", r, err)
		}
		in, err := a.Inspect(newOp("k").ID)
		wantErr(t, errors.Join(err, a.Delete(in.ID, in.Rev, true)), nil)
		a.claims(newOp("k"))
	})
}

// FuzzRecord gets past the checksum, to the parser behind it.
func FuzzRecord(f *testing.F) {
	e := withKeys(SealingKey{1})
	good := stored(fullRecord(e))
	f.Add(good.Meta[:len(good.Meta)-4], good.Body)
	f.Fuzz(func(t *testing.T, fields, body []byte) {
		s := summed(good, fields)
		s.Body = body
		r, err := read(e, s)
		if err != nil {
			wantErr(t, err, ErrUnreadable)
			return
		}
		if r.State != Done || newOp("k").mayClaim(r) {
			t.Fatalf("a stored result read as %+v", r)
		}
		r.unsaved = true
		if again, err := read(e, stored(r)); err != nil || !bytes.Equal(again.Body, r.Body) || again.Terms != r.Terms {
			t.Fatalf("it does not survive being written again: %v", err)
		}
	})
}
