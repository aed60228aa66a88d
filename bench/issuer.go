package main

import (
	"crypto/rand"
	"crypto/rsa"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"

	"github.com/onceward/onceward/bench/server"
)

// startIssuer runs an OpenID provider on loopback, and returns its URL and an RS256 token from it.
func startIssuer(s *scope) (issuer, token string) {
	private, err := rsa.GenerateKey(rand.Reader, 2048)
	s.must(err)
	key := jose.JSONWebKey{Key: private, KeyID: "1", Algorithm: string(jose.RS256), Use: "sig"}

	mux := http.NewServeMux()
	mux.HandleFunc("/.well-known/openid-configuration", func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `{"issuer":"http://%s","jwks_uri":"http://%[1]s/keys","id_token_signing_alg_values_supported":["RS256"]}`, r.Host)
	})
	mux.HandleFunc("/keys", func(w http.ResponseWriter, _ *http.Request) {
		_ = json.NewEncoder(w).Encode(jose.JSONWebKeySet{Keys: []jose.JSONWebKey{key.Public()}})
	})
	provider := httptest.NewServer(mux)
	s.Cleanup(provider.Close)

	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.RS256, Key: key}, nil)
	s.must(err)
	token, err = jwt.Signed(signer).Claims(jwt.Claims{
		Issuer: provider.URL, Subject: "customer-1", Audience: jwt.Audience{server.Audience},
		Expiry: jwt.NewNumericDate(time.Now().Add(time.Hour)),
	}).Serialize()
	s.must(err)
	return provider.URL, token
}
