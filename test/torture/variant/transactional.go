package main

import (
	"net/http"
	"net/http/httputil"
	"net/url"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/store/postgres"
)

// transactional is an application whose effect is a row in its own database. It
// lets the test's upstream say how long it takes, how it fails and what it answers.
func transactional(g *onceward.Guard, upstream *url.URL) (http.Handler, error) {
	route, err := g.With(onceward.Policy{Transactional: true})
	if err != nil {
		return nil, err
	}
	mux := http.NewServeMux()
	mux.Handle("/_onceward/", g.Handler())
	mux.Handle("POST /orders", route.Middleware(&httputil.ReverseProxy{
		Rewrite:      func(r *httputil.ProxyRequest) { r.SetURL(upstream) },
		ErrorHandler: onceward.Fail,
		ModifyResponse: func(res *http.Response) error {
			if res.Header.Get("Run") == "" {
				return nil
			}
			ctx := res.Request.Context()
			tx, _ := postgres.Tx(ctx)
			_, err := tx.Exec(ctx, "INSERT INTO effects VALUES ($1, $2)", res.Header.Get("Made-For"), res.Header.Get("Run"))
			return err
		},
	}))
	return mux, nil
}
