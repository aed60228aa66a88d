// This is one small API, written for net/http, chi, Echo and Gin. Each has its
// middleware in the order that docs/frameworks.md explains.
//
//	go run ./examples/frameworks -with chi
//	curl -i 127.0.0.1:3000/orders -H 'Authorization: Bearer demo' -H 'Idempotency-Key: order-1' -d item=tea
package main

import (
	"encoding/json"
	"errors"
	"flag"
	"log"
	"net/http"
	"sync/atomic"

	"github.com/rs/cors"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/examples/internal/serve"
	"github.com/onceward/onceward/store/embedded"
)

// app is what the four have in common.
type app struct {
	signedIn func(*http.Request) bool
	place    func(item string) order
}

type order struct {
	ID   int64  `json:"id"`
	Item string `json:"item"`
}

// A page on another origin must be allowed to send the key, and to read what came of it.
var corsOptions = cors.Options{
	AllowedOrigins: []string{"https://shop.example"},
	AllowedHeaders: []string{"Authorization", "Content-Type", "Idempotency-Key"},
	ExposedHeaders: []string{"Idempotent-Replayed", "Retry-After", "X-Should-Retry"},
}

func (a app) authenticate(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !a.signedIn(r) {
			http.Error(w, "sign in first", http.StatusUnauthorized)
			return
		}
		next.ServeHTTP(w, r)
	})
}

func (a app) createOrder(w http.ResponseWriter, r *http.Request) {
	item := r.FormValue("item")
	if item == "" {
		http.Error(w, "name an item", http.StatusBadRequest)
		return
	}
	placed := a.place(item)
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(http.StatusCreated)
	_ = json.NewEncoder(w).Encode(placed)
}

var frameworks = map[string]func(app, *onceward.Guard) http.Handler{
	"nethttp": withNetHTTP, "chi": withChi, "echo": withEcho, "gin": withGin,
}

func run(routes func(app, *onceward.Guard) http.Handler) error {
	if routes == nil {
		return errors.New("-with takes nethttp, chi, echo or gin")
	}
	st, err := embedded.Open("onceward-data", nil)
	if err != nil {
		return err
	}
	defer st.Close()
	g, err := onceward.New(onceward.Config{Store: st})
	if err != nil {
		return err
	}
	var orders atomic.Int64
	standIn := app{
		signedIn: func(r *http.Request) bool { return r.Header.Get("Authorization") == "Bearer demo" },
		place:    func(item string) order { return order{orders.Add(1), item} },
	}
	return serve.UntilStopped("127.0.0.1:3000", routes(standIn, g), g)
}

func main() {
	with := flag.String("with", "nethttp", "nethttp, chi, echo or gin")
	flag.Parse()
	if err := run(frameworks[*with]); err != nil {
		log.Fatal(err)
	}
}
