package doors

import (
	"strings"
	"testing"

	"github.com/onceward/onceward"
)

func TestKeyForms(t *testing.T) {
	Both(t, defaults, func(t *testing.T, d *Door) {
		longest := strings.Repeat("k", 255)
		for name, c := range map[string]struct{ first, retry Edit }{
			"bare, then quoted":  {Key("order-1"), Key(`"order-1"`)},
			"escapes":            {Key(`"a\"b\\c"`), Key(`a"b\c`)},
			"parameters":         {Key(`"order-2";v=1`), Key("order-2")},
			"the same one twice": {Key("order-3", `"order-3"`), Key("order-3")},
			"spaces and commas":  {Key("order 4, again"), Key(`"order 4, again"`)},
			"255 bytes":          {Key(longest), Key(`"` + longest + `"`)},
			"like a path":        {Key("../../a/%00"), Key("../../a/%00")},
		} {
			t.Run(name, func(t *testing.T) {
				op := d.Op(t, Created)
				first := op.Send(c.first).Fresh(201)
				op.Send(c.retry).Replays(first)
			})
		}
		t.Run("letter case counts", func(t *testing.T) {
			op := d.Op(t, Created)
			op.Send(Key("abc")).Fresh(201)
			op.Send(Key("ABC")).Fresh(201)
		})
		for name, values := range map[string][]string{
			"empty": {""}, "empty in quotes": {`""`}, "null": {"null"}, "undefined": {"undefined"}, "null in quotes": {`"null"`},
			"256 bytes": {longest + "k"}, "not ASCII": {"clé"}, "a tab": {"a\tb"}, "an open quote": {`"abc`},
			"two": {"a", "b"}, "two in a list": {`"a", "b"`}, "one and an empty one": {"a", ""},
		} {
			t.Run("invalid: "+name, func(t *testing.T) {
				op := d.Op(t, Created)
				op.Send(Key(values...)).Problem(400, "key_invalid")
				op.Ran(0)
			})
		}
	})
}

func TestRequiredKeyInOtherHeaders(t *testing.T) {
	cfg := onceward.Config{KeyHeaders: []string{"X-Request-ID", "paypal-request-id"}, Policy: onceward.Policy{RequireKey: true}}
	Both(t, cfg, func(t *testing.T, d *Door) {
		op := d.Op(t, Created)
		if p := op.Send(Key()).Problem(400, "key_missing"); !strings.Contains(p.Detail, "X-Request-Id") {
			t.Errorf("%q does not name the header", p.Detail)
		}
		op.Send(Header("X-Request-ID", "a"), Header("PayPal-Request-Id", "b")).Problem(400, "key_invalid")
		op.Ran(0)
		first := op.Send(Key(), Header("X-Request-ID", "a")).Fresh(201)
		op.Send(Key(), Header("PayPal-Request-Id", "a")).Replays(first)
		op.Send(Key(), Method("GET")).Fresh(201)
	})
}
