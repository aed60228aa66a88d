package main

import (
	"net/http"

	"github.com/labstack/echo/v5"
	"github.com/labstack/echo/v5/middleware"
	"github.com/rs/cors"

	"github.com/onceward/onceward"
	oncewardecho "github.com/onceward/onceward/adapter/echo"
)

func withEcho(a app, g *onceward.Guard) http.Handler {
	e := echo.New()
	e.Use(middleware.Recover(), echo.WrapMiddleware(cors.New(corsOptions).Handler), middleware.Gzip())
	e.POST("/orders", func(c *echo.Context) error {
		item := c.FormValue("item")
		if item == "" {
			return echo.NewHTTPError(http.StatusBadRequest, "name an item")
		}
		return c.JSON(http.StatusCreated, a.place(item))
	}, echo.WrapMiddleware(a.authenticate), oncewardecho.Middleware(g))
	return e
}
