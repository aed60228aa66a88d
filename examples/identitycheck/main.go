// This identity check makes three calls to a provider. If it crashes between
// them, a retry goes on from where it stopped.
//
//	go run ./examples/identitycheck
//	curl 127.0.0.1:3000/checks -H 'Idempotency-Key: applicant-42' -d name=Ada
package main

import (
	"context"
	"encoding/json"
	"log"
	"net/http"
	"time"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/examples/internal/serve"
	"github.com/onceward/onceward/store/embedded"
)

// provider runs one kind of check on a person, and reports whether they passed.
type provider func(ctx context.Context, kind, name string) (bool, error)

type report struct {
	Document  bool `json:"document"`
	Liveness  bool `json:"liveness"`
	Sanctions bool `json:"sanctions"`
}

// check is entered again by each retry, so all of its effects are inside steps.
func (p provider) check(ctx context.Context, name string) (r report, err error) {
	ask := func(kind string) func(context.Context) (bool, error) {
		return func(ctx context.Context) (bool, error) { return p(ctx, kind, name) }
	}
	// These two are billed. One that is cut off half way is unknown, and not run again.
	if r.Document, err = onceward.Step(ctx, "document", ask("document")); err != nil {
		return r, err
	}
	if r.Liveness, err = onceward.Step(ctx, "liveness", ask("liveness")); err != nil {
		return r, err
	}
	// Screening only reads, so a retry may repeat it until it has finished once.
	r.Sanctions, err = onceward.RepeatableStep(ctx, "sanctions", ask("sanctions"))
	return r, err
}

func (p provider) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	result, err := p.check(r.Context(), r.FormValue("name"))
	if err != nil {
		onceward.Fail(w, r, err) // tells the client whether to retry
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(result)
}

func run(listen, dir string, cfg onceward.Config, p provider) error {
	st, err := embedded.Open(dir, nil)
	if err != nil {
		return err
	}
	defer st.Close()
	cfg.Store, cfg.Resumable = st, true
	g, err := onceward.New(cfg)
	if err != nil {
		return err
	}
	mux := http.NewServeMux()
	mux.Handle("POST /checks", g.Middleware(p))
	return serve.UntilStopped(listen, mux, g)
}

func main() {
	standIn := func(ctx context.Context, kind, name string) (bool, error) {
		log.Printf("%s check of %q, with the key %s", kind, name, onceward.Key(ctx))
		time.Sleep(time.Second)
		return true, nil
	}
	if err := run("127.0.0.1:3000", "onceward-data", onceward.Config{}, standIn); err != nil {
		log.Fatal(err)
	}
}
