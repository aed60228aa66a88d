// A program in another module, which sends one order twice.
package main

import (
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/store/memory"
)

func main() {
	g, err := onceward.New(onceward.Config{Store: memory.New()})
	if err != nil {
		log.Fatal(err)
	}
	var orders int
	handler := g.Middleware(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		orders++
		fmt.Fprint(w, "order ", orders)
	}))
	for range 2 {
		w, r := httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, "/orders", nil)
		r.Header.Set("Idempotency-Key", "first")
		handler.ServeHTTP(w, r)
		fmt.Println(w.Body)
	}
}
