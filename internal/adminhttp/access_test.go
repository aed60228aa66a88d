package adminhttp

import (
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/onceward/onceward"
)

func TestWhoActedAndWhoWasRejectedAreWarnings(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const right, wrong = "the-right-s3cret-token", "the-wrong-s3cret-token"
		var log strings.Builder
		a, err := New(Config{Tokens: []string{right}}, &onceward.Config{
			Logger: slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelWarn})),
		})
		if err != nil {
			t.Fatal(err)
		}
		for _, token := range []string{right, wrong, wrong, wrong} { // at 0, 6, 12 and 18 s
			r := httptest.NewRequest(http.MethodPost, "/change", nil)
			r.Header.Set("Authorization", "Bearer "+token)
			a.protect(http.NotFoundHandler()).ServeHTTP(httptest.NewRecorder(), r)
			time.Sleep(6 * time.Second)
		}
		for text, want := range map[string]int{"path=/change from=192.0.2.1:1234 token=1": 1, `rejected" from=192.0.2.1:1234`: 2, "s3cret": 0} {
			if got := strings.Count(log.String(), text); got != want {
				t.Errorf("%q is logged %d times, want %d:\n%s", text, got, want, &log)
			}
		}
	})
}
