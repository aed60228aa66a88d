package main

import (
	"net/http"

	"github.com/go-chi/chi/v5"
	"github.com/go-chi/chi/v5/middleware"
	"github.com/rs/cors"

	"github.com/onceward/onceward"
)

func withChi(a app, g *onceward.Guard) http.Handler {
	r := chi.NewRouter()
	r.Use(middleware.Recoverer, cors.New(corsOptions).Handler, middleware.Compress(5))
	r.With(a.authenticate, g.Middleware).Post("/orders", a.createOrder)
	return r
}
