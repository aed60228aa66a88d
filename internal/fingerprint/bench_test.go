package fingerprint

import (
	"fmt"
	"strings"
	"testing"
)

// fill repeats item, with a counter if it has a verb, until the body has about size bytes.
func fill(size int, open, item, separator, end string) string {
	var b strings.Builder
	b.WriteString(open)
	for i := 0; i == 0 || b.Len()+len(end) < size; i++ {
		if i > 0 {
			b.WriteString(separator)
		}
		if strings.Contains(item, "%d") {
			fmt.Fprintf(&b, item, i)
		} else {
			b.WriteString(item)
		}
	}
	return b.String() + end
}

const order = `{"customer":"cus_9s6XKzkNRiz8i3","amount":12999,"currency":"eur","description":"Two tickets for the evening show",` +
	`"items":[{"sku":"tkt-0042","quantity":2,"price":6499.5}],"metadata":{"order":"ord-2027-000123","channel":"web-shop"},"capture":true}`

var shapes = []struct {
	name, contentType string
	body              func(size int) string
}{
	{"flat", jsonType, func(n int) string { return fill(n, "{", `"field_%d":"some ordinary text"`, ",", "}") }},
	{"wide", jsonType, func(n int) string { return fill(n, "{", `"field_%d":"`+strings.Repeat("x", 120)+`"`, ",", "}") }},
	{"maps", jsonType, func(n int) string { return fill(n, "[", fill(min(n, 2<<20), "{", `"%d":0`, ",", "}"), ",", "]") }},
	{"nested", jsonType, func(n int) string {
		depth := min(n/12, maxDepth-1)
		return fill(n, "[", strings.Repeat(`{"b":1,"a":`, depth)+"0"+strings.Repeat("}", depth), ",", "]")
	}},
	{"records", jsonType, func(n int) string {
		return fill(n, "[", `{"id":%d,"name":"Zo\u00eb","tags":["a","b"],"price":{"amount":12.5,"currency":"EUR"}}`, ",", "]")
	}},
	{"groups", jsonType, func(n int) string {
		return fill(n, "{", `"group_%d":{"owner":{"name":"Zoë","address":{"zip":"10115","geo":{"lon":13.38,"lat":52}}},"active":true}`, ",", "}")
	}},
	{"pretty", jsonType, func(n int) string {
		return fill(n, "[\n", "  {\n    \"id\": %d,\n    \"tags\": [\n      \"a\"\n    ],\n    \"gift\": \"text\"\n  }", ",\n", "\n]\n")
	}},
	{"unicode", jsonType, func(n int) string {
		return fill(n, "[", `{"名前":"東京都千代田区","город":"Москва %d a"}`, ",", "]")
	}},
	{"numbers", jsonType, func(n int) string { return fill(n, "[", "-%d.250", ",", "]") }},
	{"base64", jsonType, func(n int) string { return fill(n, `{"file":"`, "c29tZSB0ZXh0", "", `"}`) }},
	{"digits", jsonType, func(n int) string { return fill(n, "[", "0", ",", "]") }},
	{"string", jsonType, func(n int) string { return fill(n, `{"file":"`, `a line of some text\n`, "", `"}`) }},
	{"form", formType, func(n int) string { return fill(n, "", "item[%d]=some+ordinary+text", "&", "") }},
	{"formvalue", formType, func(n int) string { return fill(n, "text=", "some+text%2C", "", "") }},
	{"upload", uploadType, func(n int) string { return upload(part("a", "1"), part("file", strings.Repeat("data-\r\n", n/7))) }},
	{"parts", uploadType, func(n int) string {
		return fill(n, "", "--XX\r\n"+part("f%d", strings.Repeat("x", n/900))+"\r\n", "", "--XX--\r\n")
	}},
}

var sizes = []struct {
	name  string
	bytes int
}{{"250B", 250}, {"4KiB", 4 << 10}, {"1MiB", 1 << 20}, {"30MiB", 30 << 20}}

func benchmark(b *testing.B, r Request, sum func(Request) Sum) {
	b.SetBytes(int64(len(r.Body)))
	b.ReportAllocs()
	for b.Loop() {
		sum(r)
	}
}

func BenchmarkExact(b *testing.B) {
	b.Run("0B", func(b *testing.B) { benchmark(b, post("", ""), Exact) })
	for _, size := range sizes {
		b.Run(size.name, func(b *testing.B) { benchmark(b, post(jsonType, strings.Repeat("x", size.bytes)), Exact) })
	}
}

func BenchmarkMeaning(b *testing.B) {
	b.Run("0B", func(b *testing.B) { benchmark(b, post("", ""), meaning) })
	b.Run("order", func(b *testing.B) { benchmark(b, post(jsonType, order), meaning) })
	for _, shape := range shapes {
		for _, size := range sizes {
			b.Run(shape.name+"/"+size.name, func(b *testing.B) {
				benchmark(b, post(shape.contentType, shape.body(size.bytes)), meaning)
			})
		}
	}
}
