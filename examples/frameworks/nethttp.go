package main

import (
	"net/http"

	"github.com/klauspost/compress/gzhttp"
	"github.com/rs/cors"

	"github.com/onceward/onceward"
)

func withNetHTTP(a app, g *onceward.Guard) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("POST /orders", a.authenticate(g.Middleware(http.HandlerFunc(a.createOrder))))
	return cors.New(corsOptions).Handler(gzhttp.GzipHandler(mux))
}
