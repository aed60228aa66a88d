package browsertest_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/onceward/onceward/internal/testenv/browsertest"
)

func TestClickAndEval(t *testing.T) {
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `<html><button onclick="document.title = 'clicked'">Go</button>`)
	}))
	t.Cleanup(site.Close)
	page := browsertest.Start(t)
	page.Do(chromedp.Navigate(site.URL), chromedp.Click(chromedp.CSS("button")))
	page.Await(`document.title == "clicked"`)
	if status := browsertest.Eval[int](page, `fetch("/").then(r => r.status)`); status != http.StatusOK {
		t.Errorf("fetch got %d", status)
	}
}

func TestNothingIsLeftInTheTempFolder(t *testing.T) {
	temp, err := os.MkdirTemp("", "") // short, for the browser's socket
	if err != nil {
		t.Fatal(err)
	}
	defer os.RemoveAll(temp)
	t.Setenv("TMPDIR", temp)
	t.Run("browser", func(t *testing.T) { browsertest.Start(t) })
	if left, err := os.ReadDir(temp); err != nil || len(left) > 0 {
		t.Errorf("left behind: %v, %v", left, err)
	}
}
