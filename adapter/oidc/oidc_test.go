package oidc_test

import (
	"encoding/json"
	"errors"
	"log/slog"
	"net/http"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/onceward/onceward/adapter/oidc"
)

func verifier(t testing.TB, i *issuer, names ...string) *oidc.Verifier {
	v, err := oidc.New(oidc.Config{Issuer: i.url, Audience: "orders", Claims: names, Transport: i, Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	return v
}

func bearing(headers ...string) *http.Request {
	return &http.Request{Header: http.Header{"Authorization": headers}}
}

// judge returns "accepted", "refused" or "unavailable".
func judge(v *oidc.Verifier, token string) string {
	switch identity, err := v.Identity(bearing("Bearer " + token)); {
	case errors.Is(err, oidc.ErrIssuerUnavailable):
		return "unavailable"
	case err != nil:
		return "refused"
	case identity == "":
		return "unidentified"
	}
	return "accepted"
}

func expect(t *testing.T, v *oidc.Verifier, token, want string) {
	t.Helper()
	if got := judge(v, token); got != want {
		t.Errorf("the token was %s, want %s", got, want)
	}
}

func TestIdentities(t *testing.T) {
	i := newIssuer()
	v := verifier(t, i, "sub", "org")
	for _, c := range []struct {
		claims claims
		want   string // "" for a refusal
	}{
		{claims{"org": "acme"}, "https://login.example;org=acme;sub=alice"},
		{claims{"org": "a;sub=b"}, "https://login.example;org=a%3Bsub%3Db;sub=alice"},
		{claims{"org": json.Number("9007199254740993")}, "https://login.example;org=9007199254740993;sub=alice"},
		{claims{}, ""},
		{claims{"ORG": "acme"}, ""},
		{claims{"org": ""}, ""},
		{claims{"org": json.RawMessage("null")}, ""},
		{claims{"org": true}, ""},
		{claims{"org": []string{}}, ""},
	} {
		got, err := v.Identity(bearing("bearer  " + i.token(c.claims)))
		if got != c.want || (err != nil) != (c.want == "") {
			t.Errorf("%v: got %q, %v; want %q", c.claims, got, err, c.want)
		}
	}
	good := "Bearer " + i.token(claims{"org": "acme"})
	if _, err := v.Identity(bearing(good, "Bearer other")); err == nil {
		t.Error("took one of two Authorization headers")
	}
	for _, r := range []*http.Request{bearing(), bearing("Basic YTpi")} {
		if got, err := v.Identity(r); got != "" || err != nil {
			t.Errorf("%v: got %q, %v; want an unidentified caller", r.Header, got, err)
		}
	}
}

func TestTokenIsRememberedUntilItExpires(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		i := newIssuer()
		v, token := verifier(t, i), i.token(claims{"exp": time.Now().Add(10 * time.Second).Unix()})
		expect(t, v, token, "accepted")
		// Once its key is gone, only the memory of the token can vouch for it.
		i.rotate()
		synctest.Wait()
		expect(t, v, i.token(nil), "accepted")
		time.Sleep(9 * time.Second)
		expect(t, v, token, "accepted")
		time.Sleep(time.Second)
		expect(t, v, token, "refused")
	})
}

func TestWithdrawnKeyIsForgotten(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		i := newIssuer()
		v, token := verifier(t, i), i.token(nil)
		expect(t, v, token, "accepted")
		i.rotate()
		time.Sleep(5 * time.Minute)
		judge(v, token) // starts the refresh
		time.Sleep(time.Minute)
		expect(t, v, token, "refused")
	})
}

func TestKnownKeysOutlastAnOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		i := newIssuer()
		v := verifier(t, i)
		expect(t, v, i.token(nil), "accepted")
		i.down.Store(true)
		for range 3 {
			time.Sleep(time.Hour)
			expect(t, v, i.token(nil), "accepted")
			expect(t, v, i.token(claims{"exp": 1}), "refused")
			expect(t, v, "not a token", "refused")
			expect(t, v, i.signed(newKey(), nil), "unavailable")
		}
		time.Sleep(time.Minute)
	})
}

func TestUnknownKeysDoNotHammerTheIssuer(t *testing.T) {
	for want, down := range map[string]bool{"refused": false, "unavailable": true} {
		synctest.Test(t, func(t *testing.T) {
			i := newIssuer()
			i.down.Store(down)
			v, stranger, start := verifier(t, i), newKey(), time.Now()
			var group sync.WaitGroup
			for range 20 {
				group.Go(func() {
					for range 10 {
						expect(t, v, i.signed(stranger, nil), want)
					}
				})
			}
			group.Wait()
			if calls, took := i.calls.Load(), time.Since(start); calls > 4+int64(took/time.Second) {
				t.Errorf("%d calls to the issuer in %s", calls, took)
			}
			// A new key works at its first use, although the allowance is spent.
			synctest.Wait()
			i.down.Store(false)
			i.rotate()
			expect(t, v, i.token(nil), "accepted")
		})
	}
}

func BenchmarkIdentity(b *testing.B) {
	i := newIssuer()
	v := verifier(b, i)
	identify := func(b *testing.B, r *http.Request) {
		if _, err := v.Identity(r); err != nil {
			b.Fatal(err)
		}
	}
	b.Run("new token", func(b *testing.B) {
		for b.Loop() {
			b.StopTimer()
			r := bearing("Bearer " + i.token(nil))
			b.StartTimer()
			identify(b, r)
		}
	})
	b.Run("same token", func(b *testing.B) {
		r := bearing("Bearer " + i.token(nil))
		for b.Loop() {
			identify(b, r)
		}
	})
}
