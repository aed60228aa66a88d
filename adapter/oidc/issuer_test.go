package oidc_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"time"

	"github.com/coreos/go-oidc/v3/oidc/oidctest"
)

// issuer publishes one key at a time. It is a handler, and a transport to itself.
type issuer struct {
	url   string
	key   atomic.Pointer[key]
	down  atomic.Bool
	calls atomic.Int64
}

type key struct {
	id      string
	private *ecdsa.PrivateKey
}

func newKey() *key {
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		panic(err)
	}
	return &key{rand.Text(), private}
}

func newIssuer() *issuer {
	i := &issuer{url: "https://login.example"}
	i.rotate()
	return i
}

func (i *issuer) rotate() { i.key.Store(newKey()) }

func (i *issuer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if i.calls.Add(1); i.down.Load() {
		http.Error(w, "down", http.StatusBadGateway)
		return
	}
	k := i.key.Load()
	s := &oidctest.Server{PublicKeys: []oidctest.PublicKey{{PublicKey: k.private.Public(), KeyID: k.id, Algorithm: "ES256"}}}
	s.SetIssuer(i.url)
	s.ServeHTTP(w, r)
}

func (i *issuer) RoundTrip(r *http.Request) (*http.Response, error) {
	w := httptest.NewRecorder()
	i.ServeHTTP(w, r)
	return w.Result(), nil
}

type claims = map[string]any

// token returns a new, good token for alice, but for the changes.
func (i *issuer) token(changes claims) string { return i.signed(i.key.Load(), changes) }

func (i *issuer) signed(k *key, changes claims) string {
	all := claims{"iss": i.url, "aud": "orders", "sub": "alice", "jti": rand.Text(), "exp": time.Now().Add(time.Hour).Unix()}
	maps.Copy(all, changes)
	maps.DeleteFunc(all, func(_ string, v any) bool { return v == nil })
	text, err := json.Marshal(all)
	if err != nil {
		panic(err)
	}
	return oidctest.SignIDToken(k.private, k.id, "ES256", string(text))
}
