package doors

import (
	"io"
	"math/rand/v2"
	"net/http"
	"strings"
	"testing"

	"github.com/onceward/onceward"
)

// noise is n arbitrary bytes, and always the same ones.
func noise(n int) string {
	block := make([]byte, 100_003) // a prime, so that a misplaced buffer shows
	_, _ = rand.NewChaCha8([32]byte{}).Read(block)
	return strings.Repeat(string(block), n/len(block)+1)[:n]
}

func echo(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	Emit(w, string(body))
}

func form(body string) Edit { return Body("application/x-www-form-urlencoded", body) }

func upload(boundary, file string) Edit {
	return Body("multipart/form-data; boundary="+boundary,
		"--"+boundary+"\r\nContent-Disposition: form-data; name=\"title\"\r\n\r\nPassport\r\n"+
			"--"+boundary+"\r\nContent-Disposition: form-data; name=\"scan\"; filename=\"a.png\"\r\n\r\n"+file+"\r\n"+
			"--"+boundary+"--\r\n")
}

func host(name string) Edit { return func(r *http.Request) { r.Host = name } }

func TestRetryThatMeansTheSameReplays(t *testing.T) {
	Both(t, policy(onceward.Policy{IgnoreFields: []string{"/meta/sent_at"}}), func(t *testing.T, d *Door) {
		file := noise(100_000)
		for name, c := range map[string]struct{ first, retry Edit }{
			"JSON order and space": {JSON(`{"a":1,"b":{"c":[1,2],"d":null}}`), JSON("{\r\n \"b\": {\"d\": null, \"c\": [1, 2]},\r\n \"a\": 1\r\n}\r\n")},
			"JSON escapes":         {JSON(`{"to":"é/<"}`), JSON(`{"to":"\u00e9\/\u003c"}`)},
			"broken JSON":          {JSON(`{"a":`), JSON(`{"a":`)},
			"an ignored field":     {JSON(`{"a":1,"meta":{"sent_at":1}}`), JSON(`{"a":1,"meta":{"sent_at":2}}`)},
			"media type spelling":  {JSON(`{}`), Body("Application/JSON; charset=utf-8", `{}`)},
			"form order":           {form("a=1&b=x+y"), form("b=x+y&a=1")},
			"multipart boundary":   {upload("one", file), upload("another", file)},
			"query order":          {Target("/orders?a=1&b=2"), Target("/orders?b=2&a=1")},
			"host case and port":   {host("shop.example:80"), host("SHOP.example:8080")},
			"chunked":              {All(), Chunked},
			"an SDK's retry count": {Header("X-Stainless-Retry-Count", "0"), Header("X-Stainless-Retry-Count", "1")},
		} {
			t.Run(name, func(t *testing.T) {
				op := d.Op(t, Created)
				first := op.Send(c.first).Fresh(201)
				op.Send(c.retry).Replays(first)
			})
		}
	})
}

func TestChangedRequestIsRefused(t *testing.T) {
	Both(t, defaults, func(t *testing.T, d *Door) {
		file := noise(100_000)
		for name, c := range map[string]struct{ first, retry Edit }{
			"amount":               {JSON(`{"amount":100}`), JSON(`{"amount":101}`)},
			"digits past a float":  {JSON(`{"id":9007199254740993}`), JSON(`{"id":9007199254740992}`)},
			"array order":          {JSON(`[1,2]`), JSON(`[2,1]`)},
			"repeated JSON member": {JSON(`{"a":1,"a":2}`), JSON(`{"a":2,"a":1}`)},
			"no body":              {All(), JSON("")},
			"form value":           {form("amount=100"), form("amount=101")},
			"last byte of a file":  {upload("b", file+"0"), upload("b", file+"1")},
			"media type":           {JSON(`{}`), Body("text/plain", `{}`)},
			"query":                {Target("/orders?n=1"), Target("/orders?n=2")},
			"repeated query field": {Target("/orders?n=1&n=2"), Target("/orders?n=2&n=1")},
			"path":                 {Target("/orders/1"), Target("/orders/2")},
			"escaped slash":        {Target("/orders/a/b"), Target("/orders/a%2Fb")},
			"method":               {Method("PUT"), Method("PATCH")},
			"host":                 {host("a.example"), host("b.example")},
		} {
			t.Run(name, func(t *testing.T) {
				op := d.Op(t, Created)
				first := op.Send(c.first).Fresh(201)
				op.Send(c.retry).Problem(422, "key_reused")
				op.Send(c.first).Replays(first)
				op.Ran(1)
			})
		}
	})
}

func TestApplicationSeesTheRequestAsSent(t *testing.T) {
	Both(t, defaults, func(t *testing.T, d *Door) {
		for _, target := range []string{
			"/a%2Fb/%7Ec/d%20e", "/a/../b/./c//d/", "/a|b{c}[d]", "/caf\xc3\xa9", "/a?z=1&a=2;b=%zz&&c", "/a?", "//a/b?c",
		} {
			for _, body := range []string{`{ "b":1, "a":2 }`, ""} {
				op := d.Op(t, func(w http.ResponseWriter, r *http.Request) {
					Equal(t, "the target", r.RequestURI, target)
					Equal(t, "Host", r.Host, "127.0.0.1")
					Equal(t, "the length", r.Header["Content-Length"], []string{itoa(len(body))})
					Equal(t, "repeated headers", r.Header["X-Tag"], []string{"b", "a"})
					Equal(t, "headers that were not sent", r.Header.Get("User-Agent")+r.Header.Get("Accept-Encoding"), "")
					w.Header().Set("X-Seen", r.Header.Get("Idempotency-Key"))
					echo(w, r)
				})
				conn := d.Dial(t)
				Emit(conn, op.Head(target)+"X-Tag: b\r\nX-Tag: a\r\nContent-Length: "+itoa(len(body))+"\r\n\r\n"+body)
				Equal(t, "the body", answerOn(t, conn).Fresh(200).Has("X-Seen", op.Key).Body, body)
			}
		}
	})
}

func TestRequestTrailersAndExpectContinue(t *testing.T) {
	Both(t, defaults, func(t *testing.T, d *Door) {
		op := d.Op(t, func(w http.ResponseWriter, r *http.Request) {
			echo(w, r)
			Emit(w, r.Trailer.Get("X-Sum"))
		})
		d.Transport.ExpectContinueTimeout = Patience
		first := op.Once(200, JSON("[1]"), Chunked, Header("Expect", "100-continue"), func(r *http.Request) { r.Trailer = http.Header{"X-Sum": {"7"}} })
		Equal(t, "the body", first.Body, "[1]7")
	})
}

func TestDeeplyNestedBodyComparesByItsBytes(t *testing.T) {
	Both(t, defaults, func(t *testing.T, d *Door) {
		nested := func(core string) Edit {
			return JSON(strings.Repeat(`{"a":[`, 100_000) + core + strings.Repeat("]}", 100_000))
		}
		op := d.Op(t, Created)
		op.Once(201, nested("1"))
		op.Send(nested("2")).Problem(422, "key_reused")
	})
}
