package cli

import (
	"strings"
	"testing"

	"github.com/onceward/onceward/store/embedded"
)

func TestMistakeInTheFileNamesItsLine(t *testing.T) {
	for name, c := range map[string]struct{ yaml, want string }{
		"a typo":                {"ttl: 1h\n\nrequire_kye: true", `line 3: .*"require_kye".*did you mean "require_key"`},
		"a typo in a route":     {"routes:\n  - match: /a\n    timeuot: 1s", `line 3: .*did you mean "timeout"`},
		"not for a route":       {"routes:\n  - match: /a\n    listen: :80", `line 3: unknown setting "listen"`},
		"a wrong duration":      {"# retention\nttl: 24", `line 2: ttl: .*like 500ms`},
		"beaten by a flag":      {"upstream: nowhere", `line 1: upstream: `},
		"a wrong truth value":   {"observe: maybe", `line 1: .*true or false`},
		"a list for one value":  {"ttl: [1h, 2h]", `line 1: ttl: expected a plain value`},
		"a setting twice":       {"ttl: 1h\nTTL: 2h", `line 2: .*line 1 too`},
		"a tab":                 {"routes:\n\t- match: /a", `not valid YAML: line 2.*spaces, not tabs`},
		"no settings":           {"ttl = 1h", `line 1: expected settings`},
		"two documents":         {"ttl: 1h\n---\nttl: 2h", `line 2: a second document`},
		"routes as a mapping":   {"routes:\n  match: /a", `line 2: routes must be a list`},
		"a route with no match": {"routes:\n  - ttl: 1h", `line 2: .*no match`},
		"a wrong pattern":       {"routes:\n  - match: POST orders", `line 2: .*a route looks like`},
		"a path with a star":    {"routes:\n  - match: POST /orders/*", `line 2: .*\{`},
		"a path with a colon":   {"routes:\n  - match: POST /orders/:id", `line 2: .*\{`},
		"two methods":           {"routes:\n  - match: POST,PUT /orders", `line 2: `},
		"a misspelt method":     {"routes:\n  - match: PSOT /orders", `line 2: `},
		"routes that conflict":  {"routes:\n  - match: /a/{x}\n  - match: /{y}/b", `line 3: .*conflicts`},
		"a wrong rule":          {"routes:\n  - match: /a\n    on_unknown: retry", `line [23]: .*hold, ask or rerun`},
		"a wrong general value": {"ttl: 1h\non_unknown: retry", `line 2: .*hold, ask or rerun`},
	} {
		t.Run(name, func(t *testing.T) {
			refuses(t, c.want, "--config", writeFile(t, "onceward.yaml", strings.ReplaceAll(c.yaml, "\n", "\r\n")))
		})
	}
}

func TestSweepReadsTheProxysFile(t *testing.T) {
	dir := t.TempDir()
	st, err := embedded.Open(dir, nil)
	must(t, err)
	must(t, st.Close())
	for _, yaml := range []string{"", "# nothing yet\n", "---\n", "ttl:\nroutes:\n", "upstream: http://127.0.0.1:1\nttl: 7d\n---\n"} {
		status, stdout, stderr := run(t, "sweep", "--store=file:"+dir, "--config", writeFile(t, "onceward.yaml", yaml))
		if status != 0 || stdout != "Swept 0 expired records.\n" {
			t.Errorf("%q gives status %d, %q and %q", yaml, status, stdout, stderr)
		}
	}
}
