package oncewardgin_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/gin-gonic/gin"

	"github.com/onceward/onceward"
	oncewardgin "github.com/onceward/onceward/adapter/gin"
	"github.com/onceward/onceward/store/memory"
)

func init() { gin.SetMode(gin.TestMode) }

// serve guards a chain, and returns a function that posts to it and expects a match of "STATUS BODY".
func serve(t *testing.T, cfg onceward.Config, chain ...gin.HandlerFunc) func(key, prefer, want string) {
	cfg.Store, cfg.Logger = memory.New(), slog.New(slog.DiscardHandler)
	g, err := onceward.New(cfg)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = g.Shutdown(context.Background()) })
	router := gin.New()
	router.Use(oncewardgin.Middleware(g))
	router.POST("/orders/:id", chain...)
	if cfg.Jobs != nil {
		g.Work(router)
	}
	server := httptest.NewServer(router)
	t.Cleanup(server.Close)
	return func(key, prefer, want string) {
		t.Helper()
		req, _ := http.NewRequest(http.MethodPost, server.URL+"/orders/7", strings.NewReader("tea"))
		if req.Header.Set("Prefer", prefer); key != "" {
			req.Header.Set("Idempotency-Key", key)
		}
		res, err := server.Client().Do(req)
		if err != nil {
			t.Fatal(err)
		}
		defer res.Body.Close()
		body, err := io.ReadAll(res.Body)
		if got := fmt.Sprintf("%d %s", res.StatusCode, body); err != nil || !regexp.MustCompile("^"+want).MatchString(got) {
			t.Errorf("got %s, %v; want %s", got, err, want)
		}
	}
}

func echo(c *gin.Context) {
	body, _ := c.GetRawData()
	c.String(http.StatusCreated, "%s %s %t", c.Param("id"), body, onceward.Guarded(c.Request.Context()))
}

func TestHandlersRunOnce(t *testing.T) {
	const unknown = `50[02] .*"outcome_unknown"`
	for name, c := range map[string]struct {
		handler gin.HandlerFunc
		want    string
	}{
		"body":           {echo, "201 7 tea true$"},
		"silence":        {func(*gin.Context) {}, "200 $"},
		"status alone":   {func(c *gin.Context) { c.Status(204) }, "204 $"},
		"changed status": {func(c *gin.Context) { c.Status(200); c.JSON(409, "taken") }, `409 "taken"`},
		"abort":          {func(c *gin.Context) { _ = c.AbortWithError(400, errors.New("no")) }, "400 $"},
		"error alone":    {func(c *gin.Context) { _ = c.Error(errors.New("no")) }, unknown},
		"panic":          {func(*gin.Context) { panic("no") }, unknown},
		"stream": {func(c *gin.Context) {
			c.Stream(func(w io.Writer) bool { fmt.Fprint(w, "ab"); return c.Writer.Size() < 6 })
		}, "200 ababab$"},
	} {
		t.Run(name, func(t *testing.T) {
			var runs atomic.Int32
			post := serve(t, onceward.Config{}, func(ctx *gin.Context) { runs.Add(1); c.handler(ctx) })
			post("k", "", c.want)
			post("k", "", c.want)
			post("null", "", `400 .*"key_invalid"`)
			if runs.Load() != 1 {
				t.Errorf("%d runs", runs.Load())
			}
		})
	}
}

func TestPanicEndsTheChain(t *testing.T) {
	post := serve(t, onceward.Config{}, func(*gin.Context) { panic("no") }, func(*gin.Context) { t.Error("the chain went on") })
	post("k", "", "502")
}

func TestRequestWithoutKeyPassesThrough(t *testing.T) {
	serve(t, onceward.Config{}, echo)("", "", "201 7 tea false$")
}

func TestJobRunsThroughTheRouter(t *testing.T) {
	var runs atomic.Int32
	routes := make(chan string, 8)
	post := serve(t, onceward.Config{
		Jobs: &onceward.Jobs{}, EncryptionKeys: []onceward.EncryptionKey{{1}},
		Hooks: []onceward.Hooks{{Finish: func(_ context.Context, e onceward.Event) { routes <- e.Route }}},
	}, func(*gin.Context) { runs.Add(1) }, echo)
	post("k", "respond-async", "202")
	post("k", "respond-async, wait=20", "201 7 tea true$")
	if route := <-routes; route != "POST /orders/:id" || runs.Load() != 1 {
		t.Errorf("route %q, %d runs", route, runs.Load())
	}
}
