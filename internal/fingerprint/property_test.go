package fingerprint

import (
	"bytes"
	"cmp"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"mime/multipart"
	"net/url"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"

	"pgregory.net/rapid"
)

func TestMain(m *testing.M) {
	// A default only: -rapid.seed on the command line wins.
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

// texts are few enough to collide. They hold the encoder's own tags, and cross the size at which it takes digests.
var texts = rapid.Custom(func(t *rapid.T) string {
	padding := rapid.SampledFrom([]int{0, 0, 0, 0, 600, maxInline}).Draw(t, "padding")
	return strings.Repeat("x", padding) + rapid.StringOfN(rapid.RuneFrom([]rune("as.{\x01\"\\/ +&=%é😀\r\n")), 0, 3, -1).Draw(t, "text")
})

func drawJSON(t *rapid.T, depth int) any {
	switch kind := rapid.IntRange(0, 5).Draw(t, "kind"); {
	case kind < 2 && depth > 0:
		object := map[string]any{}
		for range rapid.IntRange(0, 4).Draw(t, "members") {
			object[texts.Draw(t, "name")] = drawJSON(t, depth-1)
		}
		return object
	case kind < 4 && depth > 0:
		array := make([]any, rapid.IntRange(0, 4).Draw(t, "elements"))
		for i := range array {
			array[i] = drawJSON(t, depth-1)
		}
		return array
	case kind%2 == 0:
		return texts.Draw(t, "string")
	}
	return rapid.SampledFrom([]any{nil, true, false, json.Number("1"), json.Number("1.0"),
		json.Number("9007199254740992"), json.Number("9007199254740993")}).Draw(t, "literal")
}

// edit returns a copy of v with one value in it drawn anew.
func edit(t *rapid.T, v any) any {
	if object, ok := v.(map[string]any); ok && len(object) > 0 {
		name := rapid.SampledFrom(slices.Sorted(maps.Keys(object))).Draw(t, "name")
		object = maps.Clone(object)
		object[name] = edit(t, object[name])
		return object
	}
	if array, ok := v.([]any); ok && len(array) > 0 {
		i := rapid.IntRange(0, len(array)-1).Draw(t, "index")
		array = slices.Clone(array)
		array[i] = edit(t, array[i])
		return array
	}
	return drawJSON(t, 1)
}

// spell writes v with any member order, escapes and white space.
func spell(t *rapid.T, v any) string {
	space := rapid.SampledFrom([]string{"", " ", "\r\n\t"}).Draw(t, "space")
	var items []string
	switch v := v.(type) {
	case map[string]any:
		for _, name := range rapid.Permutation(slices.Sorted(maps.Keys(v))).Draw(t, "order") {
			items = append(items, spell(t, name)+":"+spell(t, v[name]))
		}
		return "{" + space + strings.Join(items, ",") + "}"
	case []any:
		for _, element := range v {
			items = append(items, spell(t, element))
		}
		return "[" + strings.Join(items, ",") + space + "]"
	case string:
		if rapid.Bool().Draw(t, "escaped") {
			for _, unit := range utf16.Encode([]rune(v)) {
				items = append(items, fmt.Sprintf(`\u%04X`, unit))
			}
			return `"` + strings.Join(items, "") + `"` + space
		}
	}
	b, err := json.Marshal(v)
	if err != nil {
		t.Fatal(err)
	}
	return space + string(b)
}

func TestJSONMatchesExactlyWhenEqual(t *testing.T) {
	sum := bodySum(jsonType, Ignore{})
	rapid.Check(t, func(t *rapid.T) {
		a := drawJSON(t, 4)
		want := sum(spell(t, a))
		for _, b := range []any{a, edit(t, a), edit(t, a), drawJSON(t, 2)} {
			if match := sum(spell(t, b)) == want; match != reflect.DeepEqual(a, b) {
				t.Fatalf("match = %v for %v and %v", match, a, b)
			}
		}
	})
}

type pair struct{ name, value string }

func valuesOf(pairs []pair) url.Values {
	values := url.Values{}
	for _, p := range pairs {
		values.Add(p.name, p.value)
	}
	return values
}

func spellForm(t *rapid.T, pairs []pair) string {
	escape := func(s string) string {
		if rapid.Bool().Draw(t, "minimal") || s == "" {
			return url.QueryEscape(s)
		}
		return "%" + strings.ReplaceAll(fmt.Sprintf("% x", s), " ", "%")
	}
	var fields []string
	for _, p := range pairs {
		fields = append(fields, escape(p.name)+"="+escape(p.value))
	}
	return strings.Join(fields, "&")
}

func spellUpload(t *rapid.T, pairs []pair) Request {
	var body bytes.Buffer
	w := multipart.NewWriter(&body)
	if err := w.SetBoundary(rapid.StringMatching(`[-A-Z0-9:=]{1,70}`).Draw(t, "boundary")[1:] + "Z"); err != nil {
		t.Fatal(err)
	}
	for _, p := range pairs {
		if err := w.WriteField(p.name, p.value); err != nil {
			t.Fatal(err)
		}
	}
	w.Close()
	return post(w.FormDataContentType(), body.String())
}

func TestFieldsMatchExactlyWhenEqual(t *testing.T) {
	pairs := rapid.Custom(func(t *rapid.T) pair {
		return pair{rapid.SampledFrom([]string{"a", "ab", "a_b", "é", "m[x]", "m[y]", "l[]"}).Draw(t, "name"), texts.Draw(t, "value")}
	})
	for name, request := range map[string]func(*rapid.T, []pair) Request{
		"query":  func(t *rapid.T, p []pair) Request { return Request{Query: spellForm(t, p)} },
		"form":   func(t *rapid.T, p []pair) Request { return post(formType, spellForm(t, p)) },
		"upload": spellUpload,
	} {
		t.Run(name, rapid.MakeCheck(func(t *rapid.T) {
			a := rapid.SliceOfN(pairs, 1, 20).Draw(t, "fields")
			edited, grouped := slices.Clone(a), slices.Clone(a)
			edited[rapid.IntRange(0, len(a)-1).Draw(t, "index")] = pairs.Draw(t, "edit")
			slices.SortStableFunc(grouped, func(p, q pair) int { return strings.Compare(q.name, p.name) })
			want := meaning(request(t, a))
			for _, b := range [][]pair{grouped, edited, a[1:], rapid.Permutation(a).Draw(t, "shuffled")} {
				if match := meaning(request(t, b)) == want; match != reflect.DeepEqual(valuesOf(a), valuesOf(b)) {
					t.Fatalf("match = %v for %q and %q", match, a, b)
				}
			}
		}))
	}
}

func TestSortByRankIsAStableSort(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		// Ranks that differ in few bits, wherever those are, make deep levels and many ties.
		mask := rapid.Uint64().Draw(t, "mask") << rapid.IntRange(0, 63).Draw(t, "shift")
		random := rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0)
		got := make([]entry, rapid.SampledFrom([]int{0, 1, few, few + 1, 300, 5000}).Draw(t, "entries"))
		for i := range got {
			got[i] = entry{rank: random.Uint64() & mask >> (random.Uint64() % 3 * 20), at: uint32(i)}
		}
		want := slices.Clone(got)
		slices.SortStableFunc(want, func(a, b entry) int { return cmp.Compare(a.rank, b.rank) })
		if new(encoder).sortByRank(got); !slices.Equal(got, want) {
			t.Fatal("the order differs")
		}
	})
}
