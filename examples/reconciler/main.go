// This payments API settles the proxy's unknown outcomes. It saves each
// payment's idempotency key with it, and so can say whether one happened.
//
//	(umask 077; onceward keygen > secret)
//	WEBHOOK_SECRET=$(cat secret) go run ./examples/reconciler
//	onceward proxy --upstream http://127.0.0.1:3000 --on-unknown ask \
//	    --reconciler-url http://127.0.0.1:3000/reconcile --webhook-secret-file secret
//	curl 127.0.0.1:8080/payments -H 'Idempotency-Key: payment-1' -d amount=5
package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"strings"
	"sync"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
)

type payments struct {
	signatures *standardwebhooks.Webhook

	// These stand in for a table. A real one must be durable, and get the key in
	// the same transaction as the payment. With several tenants, save the tenant too.
	mu    sync.Mutex
	count int
	byKey map[string]string
}

func (p *payments) create(w http.ResponseWriter, r *http.Request) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.count++
	payment := fmt.Sprintf(`{"id":"pay_%d"}`, p.count)
	p.byKey[strings.Trim(r.Header.Get("Idempotency-Key"), `"`)] = payment // the proxy asks without quotes

	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(http.StatusCreated)
	fmt.Fprint(w, payment)
}

type verdict struct {
	Finding  string   `json:"finding"`
	Response response `json:"response,omitzero"`
}

type response struct {
	Status  int               `json:"status"`
	Headers map[string]string `json:"headers"`
	Body    string            `json:"body"`
}

func (p *payments) reconcile(w http.ResponseWriter, r *http.Request) {
	// The verdict holds a caller's answer, so only the proxy may ask.
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, 64<<10))
	if err != nil || p.signatures.Verify(body, r.Header) != nil {
		http.Error(w, "the signature is missing or wrong", http.StatusUnauthorized)
		return
	}
	var question struct {
		Data struct{ Operation, Key string }
	}
	if err := json.Unmarshal(body, &question); err != nil {
		http.Error(w, "this is not a question", http.StatusBadRequest)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(p.find(question.Data.Operation, question.Data.Key))
}

func (p *payments) find(operation, key string) verdict {
	if operation != "POST /payments" {
		return verdict{Finding: "cannot_tell"}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if payment, ok := p.byKey[key]; ok {
		return verdict{"happened", response{http.StatusCreated, map[string]string{"Content-Type": "application/json"}, payment}}
	}
	// The proxy acts on this only once the request's --timeout and --grace have passed.
	return verdict{Finding: "did_not_happen"}
}

func newAPI(secret string) (http.Handler, error) {
	signatures, err := standardwebhooks.NewWebhook(secret)
	if err != nil || secret == "" {
		return nil, errors.New("set WEBHOOK_SECRET to the secret in the proxy's --webhook-secret-file")
	}
	p := &payments{signatures: signatures, byKey: map[string]string{}}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /payments", p.create)
	mux.HandleFunc("POST /reconcile", p.reconcile)
	return mux, nil
}

func main() {
	api, err := newAPI(os.Getenv("WEBHOOK_SECRET"))
	if err != nil {
		log.Fatal(err)
	}
	log.Fatal(http.ListenAndServe("127.0.0.1:3000", api))
}
