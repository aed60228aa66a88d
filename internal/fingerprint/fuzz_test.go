package fingerprint

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"io"
	"mime/multipart"
	"net/textproto"
	"net/url"
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// fuzzAgainst checks that two different bodies match only if the standard library reads both, and reads the same.
func fuzzAgainst[T any](f *testing.F, contentType string, read func(string) (T, error), seeds ...[2]string) {
	for _, seed := range seeds {
		f.Add(seed[0], seed[1], uint16(0), "")
	}
	f.Fuzz(func(t *testing.T, a, b string, at uint16, insert string) {
		sum := func(body string) Sum {
			r := post(contentType, body)
			s := meaning(r)
			if string(r.Body) != body {
				t.Fatalf("%q was modified", body)
			}
			return s
		}
		// Unrelated bodies hardly ever match, so also try near misses.
		i := int(at) % (len(a) + 1)
		want := sum(a)
		for _, other := range []string{b, a[:i], a[:i] + insert + a[i:], a[:i] + insert + a[min(i+1, len(a)):], a[i:] + insert + a[:i]} {
			if other == a || sum(other) != want {
				continue
			}
			x, errX := read(a)
			y, errY := read(other)
			if errX != nil || errY != nil || !reflect.DeepEqual(x, y) {
				t.Fatalf("%q matches %q, but they read as %v (%v) and %v (%v)", a, other, x, errX, y, errY)
			}
		}
	})
}

func FuzzJSON(f *testing.F) {
	fuzzAgainst(f, jsonType, func(body string) (v any, err error) {
		var raw json.RawMessage
		if err := json.Unmarshal([]byte(strings.TrimPrefix(body, "\uFEFF")), &raw); err != nil {
			return nil, err
		}
		d := json.NewDecoder(bytes.NewReader(raw))
		d.UseNumber()
		err = d.Decode(&v)
		return v, err
	},
		[2]string{`{"a":[1.0,null,"é"],"b":{"c":true}}`, "\uFEFF" + `{"b":{"c":true}, "a":[1.0,null,"\u00e9"]}`},
		[2]string{`{"a":1,"a":2}`, `{"a":2,"a":1}`},
	)
}

// FuzzJSONSyntax checks that the scanner accepts what jsontext accepts, and reads the same values.
func FuzzJSONSyntax(f *testing.F) {
	for _, value := range []string{
		order, `0`, `-0.0e-0`, `12.50E+10`, `true`, `false`, `null`, `""`, `[]`, `{}`, " [\t1 ,\r\n{ \"a\" : [ ] } ] ",
		`"\"\\\/\b\f\n\r\t\u00e9\ud83d\ude00"`, "\"é\x7f\uFFFD\"", `{"a":1,"A":2,"ſ":3,"s":4}`,
		``, `-`, `+1`, `01`, `-01`, `1.`, `.5`, `1.e1`, `1e`, `1e+`, `1x`, `tru`, `truex`, `nul`, `False`, "\f1", "1\x00", "\uFEFF1",
		`"`, `"\`, `"\"`, `"\x"`, `"\u12"`, `"\u12g4"`, `"\ud800"`, `"\udc00\ud800"`, `"\ud800\u0041"`, "\"\t\"", "\"\\n\x1f\"", "\"\xc3\"", "\"\xed\xa0\x80\"",
		`[`, `[,]`, `[,1]`, `[1,]`, `[1 2]`, `[1}`, `{`, `{,}`, `{,"a":1}`, `{"a"}`, `{"a":}`, `{"a" 1}`, `{"a":1,}`, `{"a":1 "b":2}`, `{a:1}`, `{"a":1,"\u0061":2}`,
	} {
		f.Add(value)
	}
	f.Fuzz(func(t *testing.T, value string) {
		if strings.Count(value, "[")+strings.Count(value, "{") >= maxDepth {
			t.Skip("jsontext has another limit")
		}
		// Tokens near the end of a body take other paths.
		for _, body := range []string{value, value + strings.Repeat(" ", short), "[" + value + "]"} {
			text := jsontext.Value(strings.TrimPrefix(body, "\uFEFF"))
			e := &encoder{hash: sha256.New()}
			if parsed := e.json([]byte(body), Ignore{}); parsed != text.IsValid() {
				t.Fatalf("parsed = %v for %q", parsed, body)
			} else if !parsed {
				continue
			}
			// Format respells strings and white space, and leaves numbers as they are.
			if err := text.Format(jsontext.Multiline(true), jsontext.EscapeForHTML(true)); err != nil {
				t.Fatal(err)
			}
			if meaning(post(jsonType, body)) != meaning(post(jsonType, string(text))) {
				t.Fatalf("%q does not match %q", body, text)
			}
		}
	})
}

func FuzzUnescape(f *testing.F) {
	for _, raw := range []string{"", "a", "a+b%2B%2b", "%C3%A9é", "%C3", "%ff", "%", "%4", "a%4g", "%%41", "%00", strings.Repeat("+", 20<<10)} {
		f.Add(raw)
	}
	f.Fuzz(func(t *testing.T, raw string) {
		if !utf8.ValidString(raw) {
			t.Skip("form refuses it first")
		}
		want, err := url.QueryUnescape(raw)
		if got, ok := new(encoder).unescape(raw); ok != (err == nil && utf8.ValidString(want)) || ok && got != want {
			t.Fatalf("unescape(%q) = %q, %v, want %q (%v)", raw, got, ok, want, err)
		}
	})
}

func FuzzForm(f *testing.F) {
	fuzzAgainst(f, formType, url.ParseQuery,
		[2]string{"a=1&b[x]=x+y&a=2&c", "c&b%5Bx%5D=x%20y&a=1&a=2"},
		[2]string{"i[][a]=1&i[][b]=2", "a=1;b=%zz"},
	)
}

func FuzzMultipart(f *testing.F) {
	type content struct {
		header textproto.MIMEHeader
		data   string
	}
	a, b := part("a", "1"), part("b", "2\r\n")
	fuzzAgainst(f, uploadType, func(body string) (map[string][]content, error) {
		// The reader is stricter about headers than the sum, which counts their bytes unread.
		// So two bodies that it refuses may match; one that it refuses and one that it reads may not.
		parts := map[string][]content{}
		for r := multipart.NewReader(strings.NewReader(body), "XX"); ; {
			p, err := r.NextRawPart()
			if err == io.EOF { //nolint:errorlint // A wrapped EOF means a truncated body.
				return parts, nil
			}
			var data []byte
			if err == nil {
				data, err = io.ReadAll(p)
			}
			if err != nil {
				return nil, nil
			}
			parts[p.FormName()] = append(parts[p.FormName()], content{p.Header, string(data)})
		}
	},
		[2]string{upload(a, b, a), upload(b, a, a)},
		[2]string{"x\r\n" + upload(a) + "y", strings.ReplaceAll(upload(a, b), "\r", "")},
	)
}
