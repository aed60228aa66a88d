package fingerprint

import (
	"bytes"
	"encoding/json"
	"io"
	"mime/multipart"
	"net/textproto"
	"net/url"
	"reflect"
	"strings"
	"testing"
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
