package main

import (
	"net/http"

	"github.com/labstack/echo/v5"
	"github.com/labstack/echo/v5/middleware"
	"github.com/rs/cors"

	"github.com/onceward/onceward"
)

// guardEcho renders a handler's error inside the guard. Left to Echo, that
// happens after the guard has kept and sent an empty 200.
func guardEcho(g *onceward.Guard) echo.MiddlewareFunc {
	return func(next echo.HandlerFunc) echo.HandlerFunc {
		return echo.WrapMiddleware(g.Middleware)(func(c *echo.Context) error {
			if err := next(c); err != nil {
				c.Echo().HTTPErrorHandler(c, err)
			}
			return nil
		})
	}
}

func withEcho(a app, g *onceward.Guard) http.Handler {
	e := echo.New()
	e.Use(middleware.Recover(), echo.WrapMiddleware(cors.New(corsOptions).Handler), middleware.Gzip())
	e.POST("/orders", func(c *echo.Context) error {
		item := c.FormValue("item")
		if item == "" {
			return echo.NewHTTPError(http.StatusBadRequest, "name an item")
		}
		return c.JSON(http.StatusCreated, a.place(item))
	}, echo.WrapMiddleware(a.authenticate), guardEcho(g))
	return e
}
