package proxy_test

import (
	"encoding/json"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/onceward/onceward/internal/testenv"
	"github.com/onceward/onceward/internal/testenv/proxytest"
	"github.com/onceward/onceward/test/doors"
)

func withFile(t *testing.T, yaml string, flags ...string) *doors.Door {
	t.Helper()
	return doors.Binary(t, append(flags, "--store=memory:", "--config", proxytest.File(t, "onceward.yaml", yaml))...)
}

func TestFlagBeatsVariableBeatsFile(t *testing.T) {
	t.Setenv("ONCEWARD_KEY_HEADER", "X-Variable")
	t.Setenv("ONCEWARD_RELEASE_STATUS", "402,404")
	t.Setenv("ONCEWARD_REQUIRE_KEY", "false")
	t.Setenv("ONCEWARD_TTL", "") // as a template leaves it
	d := withFile(t, "key_header: X-File\nrelease_status: [400]\nrequire_key: true\nscope_header: X-Shop\n", "--key-header=Idempotency-Key")

	op := d.Op(t, doors.Status(404), doors.Status(400))
	op.Send(doors.Header("X-Variable", "a"), doors.Header("X-File", "b")).Fresh(404)
	op.Once(400)
	op.Once(400, doors.Header("X-Shop", "b"))
	op.Send(doors.Key()).Fresh(400)
}

func TestRouteRules(t *testing.T) {
	t.Parallel()
	d := withFile(t, `
require_key: true
ignore_field: [/nonce]
routes:
  - match: post /payments/{id}/capture
    release_status: [4xx]
    ignore_field: [/sent_at]
  - match: /optional/
    require_key: no
  - match: /search
    off: true
  - match: /brief
    ttl: 1ms
  - match: /slow
    timeout: 1s
  - match: /safe
    on_unknown: rerun
    timeout: 1s
    grace: 0s
`)
	for name, check := range map[string]func(*testing.T){
		"other paths and methods have the general settings": func(t *testing.T) {
			for _, edit := range []doors.Edit{doors.All(), doors.All(doors.Method("PUT"), doors.Target("/payments/7/capture"))} {
				op := d.Op(t, doors.Status(402))
				op.Send(edit, doors.Key()).Problem(400, "key_missing")
				first := op.Send(edit, doors.JSON(`{"nonce":1}`)).Fresh(402)
				op.Send(edit, doors.JSON(`{"nonce":2}`)).Replays(first)
			}
		},
		"a rule replaces what it names": func(t *testing.T) {
			op, at := d.Op(t, doors.Status(402), doors.Created), doors.Target("/payments/7/capture")
			op.Send(at, doors.Key()).Problem(400, "key_missing")
			op.Send(at).Fresh(402)
			first := op.Send(at, doors.JSON(`{"sent_at":1,"nonce":1}`)).Fresh(201)
			op.Send(at, doors.JSON(`{"sent_at":2,"nonce":1}`)).Replays(first)
			op.Send(at, doors.JSON(`{"sent_at":1,"nonce":2}`)).Problem(422, "key_reused")
		},
		"a rule turns a setting off": func(t *testing.T) {
			d.Op(t, doors.Created).Send(doors.Target("/optional/a"), doors.Key()).Fresh(201)
		},
		"rules redirect nothing": func(t *testing.T) {
			for _, target := range []string{"/optional", "/a/../optional/b"} {
				d.Op(t, mirror).Once(200, doors.Target(target)).Has("Seen-Target", target)
			}
		},
		"a rule does not reach beyond its pattern": func(t *testing.T) {
			d.Op(t, doors.Created).Send(doors.Target("/optional"), doors.Key()).Problem(400, "key_missing")
		},
		"an escaped slash is part of its segment": func(t *testing.T) {
			op, at := d.Op(t, doors.Status(402), doors.Created), doors.Target("/payments/https%3A%2F%2Fshop/capture")
			op.Send(at).Fresh(402)
			op.Once(201, at)
			d.Op(t, doors.Created).Once(201, doors.Target("/payments/..%2Fsearch"))
		},
		"off": func(t *testing.T) {
			op := d.Op(t, doors.Created)
			op.Send(doors.Target("/search")).Fresh(201)
			op.Send(doors.Target("/search")).Fresh(201)
		},
		"ttl": func(t *testing.T) {
			op := d.Op(t, doors.Created)
			op.Send(doors.Target("/brief")).Fresh(201)
			testenv.Await(t, "the key expires", func() bool { return !op.Send(doors.Target("/brief")).Replayed() })
			op.Ran(2)
		},
		"timeout": func(t *testing.T) {
			d.Op(t, doors.NewGate(t).Then(doors.Created)).Send(doors.Target("/slow")).Problem(504, "outcome_unknown")
		},
		"rerun": func(t *testing.T) {
			op := d.Op(t, doors.Abort, doors.Created)
			op.Send(doors.Target("/safe")).Has("X-Should-Retry", "true")
			testenv.Await(t, "it runs again", func() bool { return op.Send(doors.Target("/safe")).Status == 201 })
			op.Ran(2)
		},
	} {
		t.Run(name, check)
	}
}

func TestFileSavedOnWindows(t *testing.T) {
	t.Parallel()
	const yaml = "# Caf\u00e9\r\nScope-Header: X-Shop \r\nroutes:\r\n  - match: POST /orders\r\n    require_key: True\r\n\r\n"
	utf16 := func(order unicode.Endianness) string {
		text, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(yaml)
		doors.Must(t, err)
		return text
	}
	for name, text := range map[string]string{
		"CRLF": yaml, "a BOM": "\ufeff" + yaml, "Windows-1252": strings.Replace(yaml, "\u00e9", "\xe9", 1),
		"UTF-16": utf16(unicode.LittleEndian), "big-endian UTF-16": utf16(unicode.BigEndian),
	} {
		t.Run(name, func(t *testing.T) {
			op := withFile(t, text).Op(t, doors.Created)
			op.Send(doors.Key()).Problem(400, "key_missing")
			op.Once(201, doors.Header("X-Shop", "a"))
			op.Once(201, doors.Header("X-Shop", "b"))
		})
	}
}

func TestLogIsStructuredAndHoldsNoSecrets(t *testing.T) {
	t.Parallel()
	d := withFile(t, "log_format: json\nlog_level: debug\nscope_header: X-API-Key\n")
	secrets := doors.All(doors.Target("/orders?token=s3cret"), doors.Header("Authorization", "s3cret"), doors.Header("X-API-Key", "s3cret"), doors.JSON(`"s3cret"`))
	d.Op(t, doors.Created).Once(201, secrets, doors.Key(`a" level=ERROR`))
	d.Op(t, doors.Abort).Send(secrets).Problem(502, "outcome_unknown")
	d.Proxy.Terminate()

	var results []string
	for line := range strings.Lines(d.Log.String()) {
		var entry struct{ Result string }
		doors.Must(t, json.Unmarshal([]byte(line), &entry))
		if entry.Result != "" {
			results = append(results, entry.Result)
		}
		if strings.Contains(line, "s3cret") {
			t.Errorf("a secret is in %s", line)
		}
	}
	doors.Equal(t, "the logged results", results, []string{"executed", "replayed", "unknown"})
	d.Logs(t, "memory store forgets")
}
