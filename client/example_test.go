package client_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/onceward/onceward/client"
)

func Example() {
	// This API loses its first reply, and replays it to the retry.
	srv := httptest.NewServer(script(drop, reply(http.StatusCreated, "{}", "Idempotent-Replayed", "true")))
	defer srv.Close()

	httpClient := client.New(client.Config{})
	resp, err := httpClient.Post(srv.URL+"/orders", "application/json", strings.NewReader(`{"item":"tea"}`))
	if err != nil {
		log.Fatal(err)
	}
	defer resp.Body.Close()

	info := client.InfoOf(resp, err)
	fmt.Println(resp.Status, "attempts:", info.Attempts, "replayed:", info.Replayed)
	// Output: 201 Created attempts: 2 replayed: true
}

// A write that failed may have had its effect. Its key makes a later try safe.
func ExampleInfoOf() {
	srv := httptest.NewServer(script(drop, drop, created))
	defer srv.Close()
	httpClient := client.New(client.Config{MaxAttempts: 2})

	info := client.InfoOf(httpClient.Post(srv.URL, "text/plain", strings.NewReader("tea")))
	fmt.Println("may have had an effect:", info.MayHaveEffect)

	req, _ := http.NewRequest(http.MethodPost, srv.URL, strings.NewReader("tea"))
	req.Header.Set("Content-Type", "text/plain")
	req.Header.Set("Idempotency-Key", info.Key)
	resp, err := httpClient.Do(req)
	if err != nil {
		log.Fatal(err)
	}
	defer resp.Body.Close()
	fmt.Println(resp.Status)
	// Output:
	// may have had an effect: true
	// 201 Created
}

func ExampleWatch() {
	srv := httptest.NewServer(created)
	defer srv.Close()

	ctx := client.Watch(context.Background(), func(info client.Info) {
		fmt.Println("has a key:", info.Key != "", "attempts:", info.Attempts)
	})
	req, _ := http.NewRequestWithContext(ctx, http.MethodPost, srv.URL, nil)
	resp, err := client.New(client.Config{}).Do(req)
	if err != nil {
		log.Fatal(err)
	}
	defer resp.Body.Close()
	// Output:
	// has a key: true attempts: 0
	// has a key: true attempts: 1
}

func ExampleConfig_followJobs() {
	// This API answers 202, and has the result at the job's address.
	srv := httptest.NewServer(script(queued, jobResult))
	defer srv.Close()

	req, _ := http.NewRequest(http.MethodPost, srv.URL+"/reports", nil)
	req.Header.Set("Prefer", "respond-async")
	resp, err := client.New(client.Config{FollowJobs: true}).Do(req)
	if err != nil {
		log.Fatal(err)
	}
	defer resp.Body.Close()
	fmt.Println(resp.Status, "from job", client.InfoOf(resp, err).Job)
	// Output: 201 Created from job j1
}
