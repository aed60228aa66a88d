package main

import (
	"compress/gzip"
	"context"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/gin-gonic/gin"
	"github.com/go-chi/chi/v5/middleware"
	"github.com/labstack/echo/v5"
	"github.com/rs/cors"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/examples/internal/exampletest"
	"github.com/onceward/onceward/store/memory"
)

func init() { gin.SetMode(gin.TestMode) }

const origin = "https://shop.example"

type site struct {
	url     string
	orders  atomic.Int64
	revoked atomic.Bool
}

func start(t *testing.T, routes func(app, *onceward.Guard) http.Handler) *site {
	g, err := onceward.New(onceward.Config{Store: memory.New(), Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = g.Shutdown(context.Background()) })
	s := &site{}
	server := httptest.NewServer(routes(app{
		signedIn: func(*http.Request) bool { return !s.revoked.Load() },
		place: func(item string) order {
			id := s.orders.Add(1)
			if item == "trouble" {
				panic("half way")
			}
			return order{id, item}
		},
	}, g))
	t.Cleanup(server.Close)
	s.url = server.URL + "/orders"
	return s
}

func (s *site) post(item string, headers ...string) exampletest.Answer {
	return exampletest.Post(s.url, "k", "item="+item, append(headers, "Origin: "+origin)...)
}

const tea = `201 {"id":1,"item":"tea"}`

func compressionFollowsEachRetry(t *testing.T, s *site) {
	long := strings.Repeat("tea", 1000)
	for _, encoding := range []string{"gzip", "", "gzip"} {
		a := s.post(long, "Accept-Encoding: "+encoding)
		if got := a.Header.Get("Content-Encoding"); got != encoding {
			t.Fatalf("encoded as %q, want %q", got, encoding)
		} else if got == "gzip" {
			r, err := gzip.NewReader(strings.NewReader(a.Body))
			if err != nil {
				t.Fatal(err)
			}
			plain, _ := io.ReadAll(r)
			a.Body = string(plain)
		}
		a.Expect(t, `201 {"id":1,"item":"`+long+`"}`)
	}
}

func TestRecommendedOrder(t *testing.T) {
	promises := map[string]func(*testing.T, *site){
		"a retry is a replay": func(t *testing.T, s *site) {
			s.post("tea").Expect(t, tea)
			if a := s.post("tea").Expect(t, tea); a.Header.Get("Idempotent-Replayed") != "true" || s.orders.Load() != 1 {
				t.Errorf("%d orders, and the headers %v", s.orders.Load(), a.Header)
			}
		},
		"the handler's error is kept": func(t *testing.T, s *site) {
			s.post("").Expect(t, "400 .*name an item")
			s.post("").Expect(t, "400 .*name an item")
		},
		"a panic is unknown": func(t *testing.T, s *site) {
			s.post("trouble").Expect(t, `502 .*"outcome_unknown"`)
			s.post("trouble").Expect(t, `500 .*"outcome_unknown"`)
			if s.orders.Load() != 1 {
				t.Errorf("%d orders", s.orders.Load())
			}
		},
		"a page can read every answer": func(t *testing.T, s *site) {
			for _, a := range []exampletest.Answer{s.post("tea"), s.post("tea"), s.post("milk").Expect(t, "422")} {
				if got := a.Header.Values("Access-Control-Allow-Origin"); len(got) != 1 || got[0] != origin {
					t.Errorf("%s allows %q", a, got)
				}
			}
		},
		"a page may send the key": func(t *testing.T, s *site) {
			req, _ := http.NewRequest(http.MethodOptions, s.url, nil)
			req.Header = http.Header{"Origin": {origin}, "Access-Control-Request-Method": {"POST"}, "Access-Control-Request-Headers": {"idempotency-key"}}
			res, err := http.DefaultClient.Do(req)
			if err != nil {
				t.Fatal(err)
			}
			if res.Body.Close(); res.Header.Get("Access-Control-Allow-Headers") != "idempotency-key" {
				t.Errorf("got %s, %v", res.Status, res.Header)
			}
		},
		"a revoked caller gets no replay": func(t *testing.T, s *site) {
			s.post("tea").Expect(t, tea)
			s.revoked.Store(true)
			s.post("tea").Expect(t, "401")
		},
		"compression follows each retry": compressionFollowsEachRetry,
	}
	for framework, routes := range frameworks {
		for promise, check := range promises {
			t.Run(framework+"/"+promise, func(t *testing.T) { check(t, start(t, routes)) })
		}
	}
}

// TestOtherOrders holds the docs to what they say of middleware after the guard.
func TestOtherOrders(t *testing.T) {
	after := func(m func(http.Handler) http.Handler) *site {
		return start(t, func(a app, g *onceward.Guard) http.Handler { return g.Middleware(m(http.HandlerFunc(a.createOrder))) })
	}

	s := after(middleware.Recoverer)
	s.post("trouble").Expect(t, "500 $")
	s.post("trouble").Expect(t, "500 $")

	s = after(cors.New(corsOptions).Handler)
	s.post("tea")
	if got := s.post("milk").Expect(t, "422").Header.Get("Access-Control-Allow-Origin"); got != "" {
		t.Errorf("an error allows %q", got)
	}

	compressionFollowsEachRetry(t, after(middleware.Compress(5)))

	s = start(t, func(a app, g *onceward.Guard) http.Handler {
		return g.Middleware(a.authenticate(http.HandlerFunc(a.createOrder)))
	})
	s.post("tea")
	s.revoked.Store(true)
	s.post("tea").Expect(t, tea)
	s.post("tea", "Authorization: Bearer other").Expect(t, "422")
}

func TestEchoLosesErrorsWithoutTheAdapter(t *testing.T) {
	start(t, func(_ app, g *onceward.Guard) http.Handler {
		e := echo.New()
		e.POST("/orders", func(*echo.Context) error { return echo.ErrBadRequest }, echo.WrapMiddleware(g.Middleware))
		return e
	}).post("tea").Expect(t, "200 $")
}
