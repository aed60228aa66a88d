package main

import (
	"net/http"

	"github.com/gin-gonic/gin"
	"github.com/klauspost/compress/gzhttp"
	"github.com/rs/cors"

	"github.com/onceward/onceward"
	oncewardgin "github.com/onceward/onceward/adapter/gin"
)

func withGin(a app, g *onceward.Guard) http.Handler {
	authenticate := func(c *gin.Context) {
		if !a.signedIn(c.Request) {
			c.AbortWithStatus(http.StatusUnauthorized)
		}
	}
	r := gin.New()
	r.Use(gin.Recovery())
	r.POST("/orders", authenticate, oncewardgin.Middleware(g), func(c *gin.Context) {
		item := c.PostForm("item")
		if item == "" {
			c.String(http.StatusBadRequest, "name an item")
			return
		}
		c.JSON(http.StatusCreated, a.place(item))
	})
	return cors.New(corsOptions).Handler(gzhttp.GzipHandler(r))
}
