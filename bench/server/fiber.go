package server

import (
	"net"
	"net/http"
	"strconv"
	"strings"

	"github.com/gofiber/fiber/v3"
	"github.com/gofiber/fiber/v3/middleware/idempotency"
	storage "github.com/gofiber/storage/redis/v3"

	"github.com/onceward/onceward/bench/app"
)

// runFiber serves the application on Fiber. Its middleware compares no bodies,
// and locks a key only within the process.
func runFiber(s Spec, l net.Listener, announce func()) error {
	cfg := idempotency.Config{KeyHeader: app.KeyHeader, Lifetime: retention}
	if strings.HasPrefix(s.Store, "redis") {
		client, err := openRedis(s.Store)
		if err != nil {
			return err
		}
		cfg.Storage = storage.NewFromConnection(client)
	}
	var a app.App
	f := fiber.New()
	f.Use(idempotency.New(cfg))
	f.Get(app.CountPath, func(c fiber.Ctx) error { return c.SendString(strconv.FormatInt(a.Executions.Load(), 10)) })
	f.Post("/orders", func(c fiber.Ctx) error {
		c.Set("Content-Type", "application/json")
		return c.Status(http.StatusCreated).Send(a.Execute(c.Get(app.KeyHeader), len(c.Body()), app.AnswerSize))
	})
	announce()
	return f.Listener(l, fiber.ListenConfig{DisableStartupMessage: true})
}
