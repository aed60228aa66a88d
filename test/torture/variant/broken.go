package main

import (
	"bytes"
	"context"
	"time"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/store"
)

// broken are the mistakes that the checker must catch.
var broken = map[string]func(store.Store) store.Store{
	"no-revision-check":    func(s store.Store) store.Store { return noRevisionCheck{s} },
	"answer-before-saving": func(s store.Store) store.Store { return answerBeforeSaving{s} },
	"rerun-after-lapse":    func(s store.Store) store.Store { return rerunAfterLapse{s} },
}

// noRevisionCheck looks before it claims, as a naive implementation does, and
// overwrites anything but a result.
type noRevisionCheck struct{ store.Store }

func (s noRevisionCheck) Swap(ctx context.Context, w store.Write) (store.Snapshot, error) {
	there, err := s.Get(ctx, w.ID)
	if err != nil {
		return there, err
	}
	if there.State != string(onceward.StateDone) {
		w.Expect = there.Rev
	}
	return s.Store.Swap(ctx, w)
}

// answerBeforeSaving says that a result is saved, and saves it a little later.
type answerBeforeSaving struct{ store.Store }

func (s answerBeforeSaving) Swap(ctx context.Context, w store.Write) (store.Snapshot, error) {
	if w.State != string(onceward.StateDone) {
		return s.Store.Swap(ctx, w)
	}
	time.AfterFunc(200*time.Millisecond, func() { _, _ = s.Store.Swap(context.Background(), w) })
	return w.At(time.Now()), nil
}

// rerunAfterLapse frees a key whose lease has lapsed, as a lock with a timeout does.
type rerunAfterLapse struct{ store.Store }

func (s rerunAfterLapse) Swap(ctx context.Context, w store.Write) (store.Snapshot, error) {
	if w.State == string(onceward.StateUnknown) && bytes.Contains(w.Meta, []byte("lease")) {
		w = store.Write{Record: store.Record{ID: w.ID}, Expect: w.Expect}
	}
	return s.Store.Swap(ctx, w)
}
