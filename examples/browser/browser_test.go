package browser_test

import (
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/onceward/onceward/internal/testenv/browsertest"
	"github.com/onceward/onceward/internal/testenv/lossy"
	"github.com/onceward/onceward/internal/testenv/proxytest"
)

func TestMain(m *testing.M) { proxytest.Main(m) }

func TestOneOrderForEachAction(t *testing.T) {
	// The API takes each order at once, and answers when the test lets it.
	var orders atomic.Int64
	answer := make(chan struct{}, 1)
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		id := orders.Add(1)
		select {
		case <-answer:
		case <-t.Context().Done():
		}
		fmt.Fprint(w, "order ", id)
	}))
	t.Cleanup(api.Close)

	files := http.NewServeMux()
	site := httptest.NewServer(files)
	t.Cleanup(site.Close)
	proxy := proxytest.Start(t, "--upstream", api.URL, "--cors-origin", site.URL, "--wait", "200ms")
	link := lossy.Start(t, proxy.URL)
	html, err := os.ReadFile("index.html")
	if err != nil {
		t.Fatal(err)
	}
	files.Handle("/once.js", http.FileServer(http.Dir(".")))
	files.HandleFunc("/{$}", func(w http.ResponseWriter, _ *http.Request) {
		_, _ = w.Write(bytes.ReplaceAll(html, []byte("http://127.0.0.1:8080"), []byte(link.URL)))
	})

	page := browsertest.Start(t)
	says := func(text string) {
		t.Helper()
		page.Await(fmt.Sprintf("document.querySelector('output')?.textContent.startsWith(%q)", text))
	}
	order, another := chromedp.Click(chromedp.CSS("#order")), chromedp.Click(chromedp.CSS("#another"))
	page.Do(chromedp.Navigate(site.URL))
	says("Ready")

	t.Log("a double click, and a click after the answer")
	page.Do(order, order)
	link.Await(t, http.StatusConflict)
	answer <- struct{}{}
	says("200 order 1")
	page.Do(order)
	says("200 order 1")

	t.Log("a reload while the order is on its way")
	page.Do(another, order, order)
	link.Await(t, http.StatusConflict)
	page.Do(chromedp.Navigate(site.URL))
	says("This order has been sent")
	page.Do(order)
	link.Await(t, http.StatusConflict)
	answer <- struct{}{}
	says("200 order 2")

	t.Log("lost replies")
	link.Lose(3)
	answer <- struct{}{}
	page.Do(another, order)
	says("200 order 3")

	t.Log("an error that the page can read")
	changed := fmt.Sprintf(`import("./once.js").then(m => m.action("checkout").fetch(%q, {method: "POST", body: "item=milk"}))
		.then(async r => r.headers.get("X-Should-Retry") + " " + (await r.json()).code)`, link.URL+"/orders")
	if got := browsertest.Eval[string](page, changed); got != "false key_reused" {
		t.Errorf("got %s", got)
	}
	if orders.Load() != 3 || link.Lost() != 3 {
		t.Errorf("%d orders and %d lost replies, want 3 of each", orders.Load(), link.Lost())
	}
}
