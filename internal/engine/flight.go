package engine

import (
	"sync"

	"github.com/onceward/onceward/store"
)

// flights lets one goroutine talk to the store about a record, while the others
// that want the record follow what that leader learns.
type flights [64]flightShard

type flightShard struct {
	mu   sync.Mutex
	open map[store.ID]*flight
}

type flight struct {
	shard *flightShard
	id    store.ID
	sighting
	news chan struct{} // made by the first follower, since most flights have none
}

// sighting is the latest that a leader knows.
type sighting struct {
	record *Record
	// err is the store's. Before the flight is over, it means that the result
	// exists and cannot be saved yet.
	err  error
	over bool
}

// join returns the flight for id, and whether the caller leads it and must end it.
func (fs *flights) join(id store.ID) (*flight, bool) {
	s := &fs[int(id[len(id)-1])%len(fs)]
	s.mu.Lock()
	defer s.mu.Unlock()
	if f := s.open[id]; f != nil {
		return f, false
	}
	if s.open == nil {
		s.open = map[store.ID]*flight{}
	}
	f := &flight{shard: s, id: id}
	s.open[id] = f
	return f, true
}

// tell passes a sighting to the followers. A nil or finished flight ignores it.
func (f *flight) tell(s sighting) {
	if f == nil {
		return
	}
	f.shard.mu.Lock()
	defer f.shard.mu.Unlock()
	if f.over {
		return
	}
	if f.sighting = s; s.over {
		delete(f.shard.open, f.id)
	}
	if f.news != nil {
		close(f.news)
		f.news = nil
	}
}

// look returns the latest sighting, and a channel that closes at the next.
func (f *flight) look() (sighting, <-chan struct{}) {
	f.shard.mu.Lock()
	defer f.shard.mu.Unlock()
	if f.news == nil && !f.over {
		f.news = make(chan struct{})
	}
	return f.sighting, f.news
}
