package demo

import (
	"encoding/json"
	"net/http"
	"strconv"
	"sync"
	"time"
)

// shop is an ordinary API: it does whatever it is asked, as often as it is asked.
type shop struct {
	mu     sync.Mutex
	counts map[string]int // by the path that reads them
}

type tally struct {
	Count int `json:"count"`
}

func newShop() http.Handler {
	s := &shop{counts: map[string]int{}}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /stock/{item}", s.addStock)
	mux.HandleFunc("POST /customers", s.create(100*time.Millisecond))
	mux.HandleFunc("POST /reports", s.create(time.Second))
	for _, path := range []string{"/stock/{item}", "/customers", "/reports"} {
		mux.HandleFunc("GET "+path, func(w http.ResponseWriter, r *http.Request) {
			reply(w, http.StatusOK, tally{s.add(r, 0)})
		})
	}
	return mux
}

func (s *shop) add(r *http.Request, n int) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.counts[r.URL.Path] += n
	return s.counts[r.URL.Path]
}

func (s *shop) addStock(w http.ResponseWriter, r *http.Request) {
	n, err := strconv.ParseInt(r.FormValue("add"), 10, 32)
	if err != nil {
		http.Error(w, "say how many to add, as in add=100", http.StatusBadRequest)
		return
	}
	reply(w, http.StatusOK, tally{s.add(r, int(n))})
}

func (s *shop) create(takes time.Duration) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		time.Sleep(takes)
		reply(w, http.StatusCreated, map[string]int{"id": s.add(r, 1)})
	}
}

func reply[T any](w http.ResponseWriter, status int, body T) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // it fails only if the client has gone
}
