package fingerprint

import (
	"bytes"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"
)

const (
	jsonType   = "application/json"
	formType   = "application/x-www-form-urlencoded"
	uploadType = "multipart/form-data; boundary=XX"
)

func post(contentType, body string) Request {
	return Request{Method: "POST", Host: "api.example.com", Path: "/orders", ContentType: contentType, Body: []byte(body)}
}

func meaning(r Request) Sum { return Meaning(r, Ignore{}) }

func part(name, value string) string {
	return `Content-Disposition: form-data; name="` + name + "\"\r\n\r\n" + value
}

func upload(parts ...string) string {
	return "--XX\r\n" + strings.Join(parts, "\r\n--XX\r\n") + "\r\n--XX--\r\n"
}

func mustIgnore(t *testing.T, pointers ...string) Ignore {
	t.Helper()
	ignore, err := ParseIgnore(pointers)
	if err != nil {
		t.Fatal(err)
	}
	return ignore
}

// checkClasses checks that the texts of one class match each other, and those of no other class.
func checkClasses(t *testing.T, sum func(string) Sum, classes [][]string) {
	t.Helper()
	seen := map[Sum]string{}
	for _, class := range classes {
		want := sum(class[0])
		if other, ok := seen[want]; ok {
			t.Errorf("%q matches %q", class[0], other)
		}
		seen[want] = class[0]
		for _, s := range class[1:] {
			if sum(s) != want {
				t.Errorf("%q does not match %q", s, class[0])
			}
		}
	}
}

// apart makes a class of each text.
func apart(texts ...string) [][]string { return slices.Collect(slices.Chunk(texts, 1)) }

func bodySum(contentType string, ignore Ignore) func(string) Sum {
	return func(body string) Sum { return Meaning(post(contentType, body), ignore) }
}

func TestJSON(t *testing.T) {
	checkClasses(t, bodySum(jsonType, Ignore{}), append([][]string{
		{`{"a":1,"b":[true,null]}`, "\uFEFF{ \"b\" : [ true,\r\n\tnull ], \"\\u0061\": 1 }\n"},
		{`"é/😀"`, `"\u00e9\/\ud83d\ude00"`, `"\u00E9/\uD83D\uDE00"`},
		{`{"a":1,"A":2,"b":3}`, `{"b":3, "a":1, "A":2}`},
		{`"\ufffd"`, "\"\uFFFD\""},
	}, apart(
		``, ` `, "\uFEFF", `null`, `"null"`, `""`, `{}`, `[]`, `[[]]`, `[{}]`, `{"":{}}`, `{"a":null}`,
		`1`, `"1"`, `1.0`, `1e0`, `1E0`, `0`, `-0`, `9007199254740992`, `9007199254740993`,
		`[1,2]`, `[2,1]`, `[12]`, `[[1],2]`, `[[1,2]]`, `["a","b"]`, `["ab"]`, `{"a":"b"}`, `{"ab":""}`,
		`{"a":{"b":1},"c":2}`, `{"a":{"b":1,"c":2}}`, `"é"`, `"e\u0301"`,
		`{"A":2,"a":1,"b":3}`, `{"s":1,"ſ":2}`, `{"ſ":2,"s":1}`,
		// These compare by their bytes.
		`{"a":2}`, `{"a":1,"a":2}`, `{"a":1, "a":2}`, `{"a":1,"\u0061":2}`, `{"a":1,"A":2,"a":3}`, `{"a":1,"A":2,"a":3} `,
		`"\ud800"`, `"\uD800"`, "\"\xff\"", "\"\xff\" ", `{} {}`, `{}{}`, `{}x`, `{},`, `{}]`, `[1,]`, `[1, ]`, `[1`, `[1 `,
		`{"a":1`, `{"a":1]`, `[1}`, `{"a"}`, `{1:2}`, `{"a":1,}`, `{"a":1, }`,
	)...))
}

func TestFormsAndQueries(t *testing.T) {
	classes := append([][]string{
		{"a=1&b=x+y", "b=x%20y&%61=%31"},
		{"a=1&a=2&b=3", "b=3&a=1&a=2", "a=1&b=3&a=2"},
		{"m[x]=1&m[y]=2", "m%5By%5D=2&m%5bx%5d=1"},
		{"i[0][p]=1&i[1][p]=2", "i[1][p]=2&i[0][p]=1"},
		{"m[x][]=1&m[y][]=2", "m[y][]=2&m[x][]=1"},
		{"user=1&user_id=2&users=3", "users=3&user_id=2&user=1"},
		{"u.a=1&u.b=2", "u.b=2&u.a=1"},
		{"i[][a]=1&i[][b]=2&z=1", "z=1&i[][a]=1&i[][b]=2"},
		{"a=1&b=2&", "b=2&a=1&"},
	}, apart(
		"", "&", "=", "a", "a=", "a=b", "ab=", "a%3Db", "a=b=", "a=1&b=2", "a=1%26b=2", "a=1&b=x%2By", "a=2&a=1&b=3",
		"i[][a]=1&i[][b]=2&i[][a]=3", "i[][a]=1&i[][a]=3&i[][b]=2",
		"a[]=1&a[0]=2", "a[0]=2&a[]=1", "a=1&a[b]=2", "a[b]=2&a=1", "a=1&A=2", "A=2&a=1",
		"a.b=1&a_b=2", "a_b=2&a.b=1", "a.b=1&a[b]=2", "a[b]=2&a.b=1", "[a]=1&a=2", "a=2&[a]=1",
		// These compare by their bytes.
		"a=1;b=2", "a=1%3Bb=2", "a=%zz&b=1", "b=1&a=%zz", "a=%25zz&b=1", "a=%ff", "a=%FF", "a=\xff",
		`{"a":"x y"}`, `{"a":"x+y"}`, "<a>x y</a>", "<a>x+y</a>",
	)...)
	checkClasses(t, bodySum(formType, Ignore{}), classes)
	checkClasses(t, func(q string) Sum { return meaning(Request{Query: q}) }, append(classes, apart("a=#&b=1", "b=1&a=#", "a=%23&b=1")...))
}

func TestMultipart(t *testing.T) {
	a, b := part("a", "1"), part("b", "2")
	file := func(header, data string) string {
		return upload(`Content-Disposition: form-data; name="f"` + header + "\r\n\r\n" + data)
	}
	whole, nameless := upload(a, b), "Content-Type: text/plain\r\n\r\n1"
	twoNames := "Content-Disposition: form-data; name=\"c\"; name*=utf-8''a\r\n\r\n3"
	twoHeaders := "Content-Disposition: form-data; name=a\r\n" + part("c", "3")
	unix := strings.NewReplacer("\r\n", "\n").Replace
	clean := append([][]string{
		{whole, upload(b, a), strings.TrimSuffix(whole, "\r\n")},
		{unix(whole), unix(upload(b, a))},
	}, apart(
		upload(a), upload(a, a), upload(a, part("a", "2")), upload(part("a", "2"), a), upload(part("a", "1\r\n")),
		upload(part("i[][a]", "1"), part("i[][b]", "2")), upload(part("i[][b]", "2"), part("i[][a]", "1")),
		upload(nameless, b), upload(b, nameless), upload(a, twoNames), upload(twoNames, a), upload(a, twoHeaders), upload(twoHeaders, a),
		file("", "A"), file("", "B"), file("", "=41"), file(`; filename=""`, "A"), file(`; filename="x"`, "A"), file(`; filename="d/x"`, "A"),
		file("\r\nContent-Type: text/csv", "A"), file("\r\nContent-Transfer-Encoding: quoted-printable", "=41"),
		"hello\r\n"+whole, whole+"bye", "--XX--\r\n",
	)...)
	broken := []string{
		whole[:len(whole)-4], whole[:len(whole)-8], "--XX\r\n", "--XX\r\n" + a + "\r\n--XX\r\nContent-", "x" + whole, whole + whole,
		upload(part("a", "1\n--XX\n"+b)), upload(part("a", "1\r\n--XXy")), strings.Replace(whole, "XX", "XX ", 1),
	}
	sum := bodySum(uploadType, Ignore{})
	checkClasses(t, sum, append(apart(broken...), clean...))

	otherBoundary := func(body string) Sum {
		return meaning(post(`Multipart/Form-Data; charset=utf-8; Boundary="y,y"`, strings.ReplaceAll(body, "XX", "y,y")))
	}
	for _, class := range clean {
		if sum(class[0]) != otherBoundary(class[0]) {
			t.Errorf("the boundary of %q counts", class[0])
		}
	}
	for _, body := range broken {
		if sum(body) == otherBoundary(body) || sum(body) == meaning(post("multipart/form-data; boundary=Z", body)) {
			t.Errorf("%q matches under another boundary", body)
		}
	}
	checkClasses(t, bodySum("multipart/mixed; boundary=XX", Ignore{}), apart(upload(a, b), upload(b, a)))
}

func TestContentType(t *testing.T) {
	checkClasses(t, func(contentType string) Sum { return meaning(post(contentType, `{}`)) }, append([][]string{
		{jsonType, "Application/JSON", "application/json ; charset=UTF-8"},
		{"text/plain", "TEXT/plain;charset=utf-8"},
	}, apart("", formType, "application/merge-patch+json", "text/plain; a=b, application/json")...))
	checkClasses(t, bodySum("application/vnd.api+json", Ignore{}), [][]string{{`{}`, `{ }`}})
	checkClasses(t, bodySum("text/plain", Ignore{}), apart(`{}`, `{ }`))
}

func TestContentEncoding(t *testing.T) {
	checkClasses(t, func(s string) Sum {
		encoding, body, _ := strings.Cut(s, ":")
		return meaning(Request{ContentType: jsonType, ContentEncoding: encoding, Body: []byte(body)})
	}, append(apart("gzip:{}", "gzip:{ }", "br:{}"), []string{":{}", "Identity:{ }"}))
}

func TestHostAndPath(t *testing.T) {
	checkClasses(t, func(host string) Sum { return meaning(Request{Host: host}) },
		append(apart("k.example:81", "\u212A.example", "\xff", "\xfe"), []string{"k.example", "K.Example"}))
	checkClasses(t, func(path string) Sum { return meaning(Request{Path: path}) }, apart("/a/b", "/a%2Fb", "/A/b", "/a/b/"))
}

func TestBytesCannotMoveBetweenFields(t *testing.T) {
	seen := map[Sum]bool{}
	for i := range 7 {
		for j := i; j < 7; j++ {
			var f [7]string
			f[i] += "a"
			f[j] += "b"
			r := Request{f[0], f[1], f[2], f[3], f[4], f[5], []byte(f[6])}
			for _, sum := range []Sum{Exact(r), meaning(r)} {
				if seen[sum] {
					t.Errorf("%q matches another request", f)
				}
				seen[sum] = true
			}
		}
	}
}

func TestIgnore(t *testing.T) {
	ignore := mustIgnore(t, "/ts/x", "/ts", "/ts/y", "/m/a~1b~0", "/l/1", "/l/02", "/l/-", "/r/0/id", "/i[][n]")
	checkClasses(t, bodySum(jsonType, ignore), append([][]string{
		{`{"a":1}`, `{"ts":1,"a":1}`, `{"a":1,"t\u0073":{"z":["` + strings.Repeat("x", 2000) + `"]}}`},
		{`{"m":{}}`, `{"m":{"a/b~":1}}`},
		{`{"l":[1,2,3]}`, `{"l":[1,{},3]}`},
		{`{"r":[{"id":1},{"id":2}]}`, `{"r":[{},{"id":2}]}`},
	}, apart(
		`{}`, `{"a":2,"ts":1}`, `{"l":[1,3]}`, `{"l":[1]}`, `{"l":[1,2,4]}`, `{"x":{"ts":1}}`, `{"x":{"ts":2}}`, `{"r":[{},{"id":3}]}`,
		`{"ts":1,"ts":2}`, `{"ts":{"a":1,"a":1}}`, `{"ts":tru}`,
	)...))
	checkClasses(t, bodySum(formType, ignore), append([][]string{
		{"a=1", "ts=1&a=1", "a=1&t%73=2&ts"}, {"", "ts=1"}, {"i[][n]=1&i[][a]=1", "i[][n]=2&i[][a]=1"},
	}, apart("a=2&ts=1", "m=1", "m=2", "i[][a]=1", "a=1&ts=1;a=2")...))
	a := part("a", "1")
	checkClasses(t, bodySum(uploadType, ignore), [][]string{{upload(a), upload(part("ts", "1"), a)}, {upload(part("ts", "1"))}})
	checkClasses(t, func(q string) Sum { return Meaning(Request{Query: q}, ignore) }, apart("ts=1", "ts=2"))
}

func TestParseIgnoreNamesTheCure(t *testing.T) {
	for pointer, want := range map[string]string{"": "whole body", "ts": `put "/"`, "$.ts": `put "/"`, "/a~": `"~0"`, "/a~2": `"~0"`, "/\xff": "UTF-8"} {
		if _, err := ParseIgnore([]string{"/ok", pointer}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("ParseIgnore(%q) = %v, want a mention of %s", pointer, err, want)
		}
	}
}

// The limits are stored format too, so they are spelled out here.
func TestLimits(t *testing.T) {
	members := func(n int) string {
		var b strings.Builder
		for i := range n {
			fmt.Fprintf(&b, `,"%x":0`, i)
		}
		return b.String()
	}
	respell := strings.NewReplacer("~", `%7E`, "XX", "YY", "\t", "").Replace
	for _, c := range []struct {
		name, contentType string
		limit             int
		body              func(n int) string
	}{
		{"depth", jsonType, 1000, func(n int) string { return strings.Repeat("[", n) + "\t" + strings.Repeat("]", n) }},
		{"members", jsonType, 250_000, func(n int) string { return "{\t\"x\":[{\"y\":0}]" + members(n-2) + "}" }},
		{"fields", formType, 10_000, func(n int) string { return strings.Repeat("a&", n-1) + "~" }},
		{"name", formType, 512, func(n int) string { return strings.Repeat("a", n) + "=~" }},
		{"parts", uploadType, 1000, func(n int) string { return upload(slices.Repeat([]string{part("a", "")}, n)...) }},
	} {
		for _, n := range []int{c.limit, c.limit + 1} {
			body := c.body(n)
			if match := meaning(post(c.contentType, body)) == meaning(post(respell(c.contentType), respell(body))); match != (n == c.limit) {
				t.Errorf("%s = %d: match = %v", c.name, n, match)
			}
		}
	}
}

func TestExactDoesNotAllocate(t *testing.T) {
	r := post(jsonType, "{}")
	r.Query = strings.Repeat("q", 5000)
	if n := testing.AllocsPerRun(100, func() { Exact(r) }); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func TestLargeBodiesTakeModestMemoryAndCountToTheEnd(t *testing.T) {
	const size = 1 << 20
	for _, shape := range shapes {
		r := post(shape.contentType, shape.body(size))
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		sum := meaning(r)
		runtime.ReadMemStats(&after)
		// Tiny members cost the most, until maxMembers stops them.
		if n := after.TotalAlloc - before.TotalAlloc; n > 16*size {
			t.Errorf("%s: allocated %d bytes", shape.name, n)
		}
		r.Body[bytes.LastIndexAny(r.Body, "0aextR")] = '7'
		if meaning(r) == sum {
			t.Errorf("%s: a change near the end does not count", shape.name)
		}
	}
}
