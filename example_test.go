package onceward_test

import (
	"context"
	"errors"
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

func ExampleDo() {
	ctx := context.Background()
	g, err := onceward.New(onceward.Config{Store: memory.New()})
	if err != nil {
		log.Fatal(err)
	}
	defer g.Shutdown(ctx) //nolint:errcheck // nothing is running by then

	charge := func(_ context.Context, cents int) (string, error) {
		fmt.Println("charging", cents)
		return "receipt-1", nil
	}
	for range 2 { // the queue delivers the message twice
		receipt, err := onceward.Do(ctx, g, onceward.Op{Name: "charge", Key: "message-42"}, 1999, charge)
		fmt.Println(receipt, err)
	}
	// Output:
	// charging 1999
	// receipt-1 <nil>
	// receipt-1 <nil>
}

func ExampleStep() {
	ctx := context.Background()
	g, err := onceward.New(onceward.Config{Store: memory.New(), Policy: onceward.Policy{Resumable: true}})
	if err != nil {
		log.Fatal(err)
	}
	defer g.Shutdown(ctx) //nolint:errcheck // nothing is running by then

	carrierIsUp := false
	fulfil := func(ctx context.Context, order string) (string, error) {
		payment, err := onceward.Step(ctx, "charge", func(context.Context) (string, error) {
			fmt.Println("charging for", order)
			return "paid", nil
		})
		if err != nil {
			return "", err
		}
		return onceward.RepeatableStep(ctx, "ship", func(context.Context) (string, error) {
			if !carrierIsUp {
				return "", errors.New("the carrier is down")
			}
			return payment + " and shipped", nil
		})
	}
	for _, carrierIsUp = range []bool{false, true} {
		result, err := onceward.Do(ctx, g, onceward.Op{Name: "fulfil", Key: "order-7"}, "order 7", fulfil)
		fmt.Printf("%q %v\n", result, err)
	}
	// Output:
	// charging for order 7
	// "" the carrier is down
	// "paid and shipped" <nil>
}
