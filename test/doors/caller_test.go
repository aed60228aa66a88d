package doors

import (
	"crypto/tls"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/testenv/proxytest"
)

func TestOtherCallerGetsNoReplay(t *testing.T) {
	Both(t, onceward.Config{Credentials: []string{"X-Shop"}}, func(t *testing.T, d *Door) {
		for _, c := range []struct{ header, prefix, logged string }{
			{"Authorization", "Bearer ", "authorization"}, {"X-API-Key", "", "x-api-key"}, {"apikey", "", "apikey"},
			{"Private-Token", "", "private-token"}, {"X-Forwarded-User", "", "x-forwarded-user"},
			{"Cookie", "theme=dark; sid=", "cookie:sid"}, {"X-Shop", "", "x-shop"},
		} {
			t.Run(c.header, func(t *testing.T) {
				gate := NewGate(t)
				op := d.Op(t, gate.Then(Created))
				owner := Header(c.header, c.prefix+"s3cret-a")
				refusesOthers := func() {
					op.Send(Header(c.header, c.prefix+"s3cret-b")).Problem(422, "key_owned_by_other_caller")
					// Nor may a stranger learn whether a guess at the request was right.
					op.Send(JSON(`{}`)).Problem(422, "key_owned_by_other_caller")
				}
				pending := op.Start(owner)
				gate.Reached()
				refusesOthers() // as a waiter
				gate.Open()
				first := Receive(t, pending).Fresh(201)
				refusesOthers() // from the store
				op.Send(owner).Replays(first)
				refusesOthers() // from the cache
				op.Ran(1)
				d.Logs(t, "other credentials.*"+op.Key+".*"+c.logged)
			})
		}
		if log := d.Log.String(); strings.Contains(log, "s3cret") {
			t.Errorf("a credential is in the log:\n%s", log)
		}
	})
}

func TestWhatIsNoCredentialMayChange(t *testing.T) {
	Both(t, onceward.Config{IgnoreCredentials: []string{"X-Trace-Token", "cookie:ab_*"}}, func(t *testing.T, d *Door) {
		attempt := func(n string) Edit {
			return All(Header("Cookie", "_ga="+n+"; sid=1; AWSALB="+n+"; ab_test="+n), Header("X-CSRF-Token", n), Header("X-Trace-Token", n))
		}
		op := d.Op(t, Created)
		first := op.Send(attempt("1")).Fresh(201)
		op.Send(attempt("2")).Replays(first)
	})
}

func TestExpiredTokenDoesNotUseUpTheKey(t *testing.T) {
	Both(t, defaults, func(t *testing.T, d *Door) {
		op := d.Op(t, Status(401), Created)
		op.Send(Header("Authorization", "Bearer expired")).Fresh(401)
		op.Once(201, Header("Authorization", "Bearer refreshed"))
		op.Ran(2)
	})
}

func TestEachScopeHasItsOwnKeys(t *testing.T) {
	Both(t, onceward.Config{ScopeHeader: "X-Shop"}, func(t *testing.T, d *Door) {
		op := d.Op(t, Created)
		long := strings.Repeat("x", 2000)
		scopes := []string{"", "a", "A", "a@b", "a%40b", "a:b", "\xff", long + "1", long + "2"}
		for _, scope := range scopes {
			op.Once(201, Header("X-Shop", scope))
		}
		op.Send(Header("X-Shop", "a"), Header("Authorization", "Bearer b")).Problem(422, "key_owned_by_other_caller")
		op.Once(201, Header("X-Shop", "ab"), Key("c"))
		op.Once(201, Header("X-Shop", "a"), Key("bc"))
		op.Ran(len(scopes) + 2)
	})
}

func TestClientCertificateIsACredential(t *testing.T) {
	t.Parallel()
	server, owner, other := NewCertificate(t, "server"), NewCertificate(t, "owner"), NewCertificate(t, "other")
	for name, d := range map[string]*Door{
		"middleware": Middleware(t, defaults, func(s *httptest.Server) {
			s.TLS = &tls.Config{Certificates: server.TLS, ClientAuth: tls.RequireAnyClientCert}
			s.StartTLS()
		}),
		"binary": Binary(t, "--tls-cert", proxytest.File(t, "cert.pem", server.CertPEM), "--tls-key", proxytest.File(t, "key.pem", server.KeyPEM),
			"--tls-client-ca", proxytest.File(t, "ca.pem", owner.CertPEM+other.CertPEM)),
	} {
		t.Run(name, func(t *testing.T) {
			d.URL = strings.Replace(d.URL, "http:", "https:", 1)
			op := d.Op(t, Created)
			as := func(c Certificate) *Op {
				d.Transport = newTransport()
				d.Transport.TLSClientConfig = &tls.Config{RootCAs: server.Pool, Certificates: c.TLS}
				return op
			}
			as(Certificate{}).Send().Cut()
			as(owner).Once(201)
			as(other).Send().Problem(422, "key_owned_by_other_caller")
			d.Logs(t, "other credentials.*certificate")
			op.Ran(1)
		})
	}
}
