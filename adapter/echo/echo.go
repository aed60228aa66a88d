// Package oncewardecho guards Echo v5 routes.
//
// Use it in place of echo.WrapMiddleware(g.Middleware). Echo renders a handler's
// error after all middleware has returned, by when the guard has kept an empty 200.
package oncewardecho

import (
	"github.com/labstack/echo/v5"

	"github.com/onceward/onceward"
)

// Middleware is [onceward.Guard.Middleware] around the rest of the chain. The
// answer to an error is rendered inside it, and kept like any other.
func Middleware(g *onceward.Guard) echo.MiddlewareFunc {
	return func(next echo.HandlerFunc) echo.HandlerFunc {
		return echo.WrapMiddleware(g.Middleware)(func(c *echo.Context) error {
			if err := next(c); err != nil {
				c.Echo().HTTPErrorHandler(c, err)
			}
			return nil
		})
	}
}
