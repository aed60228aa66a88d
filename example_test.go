package onceward_test

import (
	"context"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/store/memory"
)

func Example() {
	// The memory store forgets at a restart. In production, use embedded, postgres or redis.
	g, err := onceward.New(onceward.Config{Store: memory.New()})
	if err != nil {
		log.Fatal(err)
	}
	defer g.Shutdown(context.Background()) //nolint:errcheck // nothing is running by then

	customers := 0
	createCustomer := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		customers++
		w.WriteHeader(http.StatusCreated)
		fmt.Fprintf(w, `{"id":%d}`, customers)
	})
	mux := http.NewServeMux()
	mux.Handle("POST /customers", g.Middleware(createCustomer))
	server := httptest.NewServer(mux)
	defer server.Close()

	for range 2 {
		req, _ := http.NewRequest(http.MethodPost, server.URL+"/customers", strings.NewReader(`{"plan":"basic"}`))
		req.Header.Set("Idempotency-Key", "signup-1001")
		res, err := http.DefaultClient.Do(req)
		if err != nil {
			log.Fatal(err)
		}
		body, _ := io.ReadAll(res.Body)
		res.Body.Close()
		fmt.Printf("%d %s replayed=%q\n", res.StatusCode, body, res.Header.Get("Idempotent-Replayed"))
	}
	// Output:
	// 201 {"id":1} replayed=""
	// 201 {"id":1} replayed="true"
}
