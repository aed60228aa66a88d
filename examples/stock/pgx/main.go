// This stock service commits each write together with its answer, through pgx.
// However it crashes and is retried, the stock changes exactly once for each key.
//
//	DATABASE_URL=postgres://... go run ./examples/stock/pgx
//	curl 127.0.0.1:3000/stock/apples -H 'Idempotency-Key: delivery-7' -d add=100
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"net/http"
	"os"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/examples/internal/serve"
	"github.com/onceward/onceward/store/postgres"
)

func addStock(w http.ResponseWriter, r *http.Request) {
	add, err := strconv.Atoi(r.FormValue("add"))
	if err != nil {
		http.Error(w, "say how many to add, as in add=100", http.StatusBadRequest)
		return
	}
	tx, _ := postgres.Tx(r.Context()) // Onceward commits it, with the answer
	var quantity int64
	err = tx.QueryRow(r.Context(), `INSERT INTO stock VALUES ($1, $2)
		ON CONFLICT (item) DO UPDATE SET quantity = stock.quantity + $2 RETURNING quantity`,
		r.PathValue("item"), add).Scan(&quantity)
	if err != nil {
		onceward.Fail(w, r, err) // rolls back, and tells the client to retry
		return
	}
	fmt.Fprintln(w, quantity)
}

func run(ctx context.Context, url, listen string, lease time.Duration) error {
	db, err := pgxpool.New(ctx, url)
	if err != nil {
		return err
	}
	defer db.Close()
	if _, err := db.Exec(ctx, `CREATE TABLE IF NOT EXISTS public.stock (item text PRIMARY KEY, quantity bigint NOT NULL)`); err != nil {
		return err
	}
	st, err := postgres.New(ctx, db, postgres.Config{})
	if err != nil {
		return err
	}
	defer st.Close()
	g, err := onceward.New(onceward.Config{Store: st, Lease: lease, Policy: onceward.Policy{Transactional: true}})
	if err != nil {
		return err
	}
	mux := http.NewServeMux()
	mux.Handle("POST /stock/{item}", g.Middleware(http.HandlerFunc(addStock)))
	return serve.UntilStopped(listen, mux, g)
}

func main() {
	listen := flag.String("listen", "127.0.0.1:3000", "where to take requests")
	lease := flag.Duration("lease", 15*time.Second, "how soon after a crash a retry can run")
	flag.Parse()
	if err := run(context.Background(), os.Getenv("DATABASE_URL"), *listen, *lease); err != nil {
		log.Fatal(err)
	}
}
