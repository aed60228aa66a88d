package proxy_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/onceward/onceward/test/doors"
)

// mirror answers with the request's headers, each under Seen-NAME.
func mirror(w http.ResponseWriter, r *http.Request) {
	for name, values := range r.Header {
		w.Header()["Seen-"+name] = values
	}
	doors.Status(200, "Seen-Host", r.Host, "Seen-Target", r.RequestURI)(w, r)
}

func TestForwardedHeadersCountFromATrustedProxyOnly(t *testing.T) {
	t.Parallel()
	claims := doors.All(
		doors.Header("X-Forwarded-For", "192.0.2.1"), doors.Header("X-Forwarded-Proto", "https"), doors.Header("X-Forwarded-Host", "shop.example"),
		doors.Header("X-Forwarded-User", "admin"), doors.Header("Forwarded", "for=192.0.2.1"),
	)
	trusting, wary := doors.Binary(t), doors.Binary(t, "--trusted-proxy=none")
	trusting.Op(t, mirror).Send(claims).
		Has("Seen-X-Forwarded-For", "192.0.2.1, 127.0.0.1").Has("Seen-X-Forwarded-Proto", "https").Has("Seen-X-Forwarded-Host", "shop.example").
		Has("Seen-X-Forwarded-User", "admin").Has("Seen-Forwarded", "for=192.0.2.1")
	for d, sent := range map[*doors.Door]doors.Edit{trusting: doors.All(), wary: claims} {
		d.Op(t, mirror).Send(sent).
			Has("Seen-X-Forwarded-For", "127.0.0.1").Has("Seen-X-Forwarded-Proto", "http").Has("Seen-X-Forwarded-Host", d.Proxy.Addr).
			Has("Seen-X-Forwarded-User").Has("Seen-Forwarded")
	}
}

func TestUpstreamPathAndHost(t *testing.T) {
	t.Parallel()
	app := &doors.App{}
	d := doors.Before(t, app, doors.Serve(t, app, nil).URL+"/api%20v2/", "--upstream-host=api.internal")
	d.Op(t, mirror).Once(200, doors.Target("/a%2Fb?c=d;e")).Has("Seen-Target", "/api%20v2/a%2Fb?c=d;e").Has("Seen-Host", "api.internal")
	d.Op(t, doors.Status(200, "Idempotency-Outcome", "keep")).Send(doors.Key()).Has("Idempotency-Outcome")
}

func TestIdentityHeader(t *testing.T) {
	t.Parallel()
	as := func(user, token string) doors.Edit {
		return doors.All(doors.Header("X-Caller", user), doors.Header("Authorization", token))
	}
	t.Run("from a trusted proxy", func(t *testing.T) {
		op := doors.Binary(t, "--identity-header=x-caller", "--trusted-proxy=127.0.0.1").Op(t, doors.Created)
		first := op.Send(as("a", "old")).Fresh(201)
		op.Send(as("a", "refreshed")).Replays(first)
		op.Once(201, as("b", "old"))
		op.Once(201, as("", "old"))
		op.Send(as("", "other")).Problem(422, "key_owned_by_other_caller")
		op.Ran(3)
	})
	t.Run("from anyone else", func(t *testing.T) {
		op := doors.Binary(t, "--identity-header=x-caller", "--trusted-proxy=192.0.2.0/24").Op(t, doors.Created)
		op.Once(201, as("a", "old"))
		op.Send(as("a", "other"), doors.Header("X-Forwarded-For", "192.0.2.1")).Problem(422, "key_owned_by_other_caller")
		op.Send(as("b", "old")).Problem(422, "key_owned_by_other_caller")
		op.Ran(1)
	})
	t.Run("a stranger's X-Forwarded-User is no credential", func(t *testing.T) {
		d := doors.Binary(t, "--trusted-proxy=none")
		op := d.Op(t, doors.Created)
		// Were it one, it would also get the replay of whoever a gateway had named so.
		first := op.Once(201, doors.Header("X-Forwarded-User", "a"))
		op.Send().Replays(first)
	})
}

func TestCORS(t *testing.T) {
	t.Parallel()
	const shop, admin, allowed = "https://shop.example", "https://admin.example", "Access-Control-Allow-Origin"
	d := doors.Binary(t, "--cors-origin="+shop+"/", "--cors-origin="+admin)
	from := func(origin string) doors.Edit { return doors.Header("Origin", origin) }

	op := d.Op(t, doors.Status(201, allowed, "*"))
	op.Send(from(shop), doors.Method("OPTIONS"), doors.JSON(""), doors.Header("Access-Control-Request-Method", "POST"),
		doors.Header("Access-Control-Request-Headers", "content-type,idempotency-key")).
		Fresh(204).Has(allowed, shop).Has("Access-Control-Allow-Headers", "content-type,idempotency-key")
	first := op.Send(from(shop)).Fresh(201).Has(allowed, shop)
	op.Send(from(admin)).Replays(first, allowed).Has(allowed, admin)
	op.Send(from("https://other.example")).Has(allowed)
	refusal := op.Send(from(shop), doors.JSON("{}")).Has(allowed, shop)
	refusal.Problem(422, "key_reused")
	for _, name := range []string{"Idempotent-Replayed", "Retry-After", "X-Should-Retry"} {
		doors.Equal(t, "exposing "+name, strings.Contains(refusal.Header.Get("Access-Control-Expose-Headers"), name), true)
	}
	op.Ran(1)

	d.Op(t, doors.Abort).Send(from(shop)).Has(allowed, shop).Problem(502, "outcome_unknown")

	t.Run("after early hints", func(t *testing.T) {
		op := d.Op(t, func(w http.ResponseWriter, r *http.Request) {
			w.WriteHeader(http.StatusEarlyHints)
			doors.Created(w, r)
		})
		op.Once(201, from(shop)).Has(allowed, shop)
		op.Send(from(shop), doors.Key()).Has(allowed, shop)
	})
}
