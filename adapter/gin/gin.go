// Package oncewardgin guards Gin routes.
//
// Use it in place of gin.WrapH, which does not stop Gin's chain: behind that, a
// retry gets its replay and runs the handler too.
package oncewardgin

import (
	"net/http"

	"github.com/gin-gonic/gin"

	"github.com/onceward/onceward"
)

// Middleware is [onceward.Guard.Middleware] around the rest of the chain.
//
// Middleware that turns c.Errors into a response belongs after it. A handler
// that reports an error and gives no answer has an unknown outcome.
func Middleware(g *onceward.Guard) gin.HandlerFunc {
	return func(c *gin.Context) {
		outer, request := c.Writer, c.Request
		var finished bool
		defer func() {
			c.Writer, c.Request = outer, request
			// After a replay, a refusal or a caught panic, Gin would go on down the chain.
			if !finished {
				c.Abort()
			}
		}()
		if request.Pattern == "" && c.FullPath() != "" {
			request.Pattern = request.Method + " " + c.FullPath() // the route's name in hooks and logs
		}
		g.Middleware(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if c.Request = r; w == http.ResponseWriter(outer) {
				c.Next()
			} else {
				record(c, w)
			}
			finished = true
		})).ServeHTTP(outer, request)
	}
}

// record runs the rest of the chain with its answer going to w.
func record(c *gin.Context, w http.ResponseWriter) {
	r, earlier := c.Request, len(c.Errors)
	inner := &writer{ResponseWriter: w, ctx: r.Context(), status: c.Writer.Status(), size: unwritten}
	c.Writer = inner
	c.Next()
	switch {
	case inner.Written():
	case inner.chosen || inner.status != http.StatusOK:
		inner.WriteHeaderNow()
	case len(c.Errors) > earlier:
		onceward.Fail(w, r, c.Errors.Last()) // or every retry would be told 200
	}
}
