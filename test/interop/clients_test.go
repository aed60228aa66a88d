// Package interop_test points clients that we did not write at the proxy.
package interop_test

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"github.com/onceward/onceward/internal/testenv"
	"github.com/onceward/onceward/internal/testenv/proxytest"
)

func TestMain(m *testing.M) { proxytest.Main(m) }

// call creates a customer, or deletes one with no key.
type call struct {
	URL, Token, Key, Name string
	Retries               int
	Delete                bool
}

// client returns the customer's id, or "error STATUS CODE" if its user would see a failure.
type client func(call) string

// eachClient runs a test with a function that makes a call and checks how it ends.
func eachClient(t *testing.T, test func(t *testing.T, expect func(call, string))) {
	t.Parallel()
	for name, start := range map[string]func(*testing.T) client{"stripe": stripe, "curl": curl} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			send := start(t)
			test(t, func(c call, want string) {
				t.Helper()
				c.Token = cmp.Or(c.Token, "alice")
				if got := send(c); got != want {
					t.Errorf("got %q, want %q", got, want)
				}
			})
		})
	}
}

func node(t *testing.T, script string) *exec.Cmd {
	if _, err := os.Stat("node_modules"); err != nil {
		testenv.Missing(t, "test/interop/node_modules")
	}
	cmd := exec.CommandContext(t.Context(), testenv.Program(t, "node"), script)
	cmd.Stderr = t.Output()
	testenv.Tie(cmd)
	return cmd
}

func stripe(t *testing.T) client {
	cmd := node(t, "stripe.js")
	in, inErr := cmd.StdinPipe()
	out, outErr := cmd.StdoutPipe()
	if err := cmp.Or(inErr, outErr, cmd.Start()); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Wait() }) // the test's end has killed it
	lines := bufio.NewScanner(out)
	return func(c call) string {
		if err := json.NewEncoder(in).Encode(c); err != nil || !lines.Scan() {
			t.Fatalf("stripe.js has stopped: %v", err)
		}
		return lines.Text()
	}
}

func curl(t *testing.T) client {
	program := testenv.Program(t, "curl")
	return func(c call) string {
		// --retry alone retries neither a dropped connection nor a 409.
		args := []string{
			"-q", "--noproxy", "*", "-s", "--fail-with-body", "--retry", strconv.Itoa(c.Retries), "--retry-all-errors",
			"-H", "Authorization: Bearer " + c.Token, "-w", "\n%{http_code}", c.URL + "/v1/customers",
		}
		if c.Delete {
			args = append(args, "-X", "DELETE")
		} else {
			args = append(args, "-H", "Idempotency-Key: "+cmp.Or(c.Key, "from-curl"), "-d", "name="+c.Name)
		}
		out, err := exec.Command(program, args...).Output()
		// Each attempt's body is printed. The last one counts.
		lines := strings.FieldsFunc(string(out), func(r rune) bool { return r == '\n' })
		var body struct{ ID, Code string }
		if len(lines) < 2 || json.Unmarshal([]byte(lines[len(lines)-2]), &body) != nil {
			t.Fatalf("curl: %v\n%s", err, out)
		}
		if err != nil {
			return fmt.Sprintf("error %s %s", lines[len(lines)-1], body.Code)
		}
		return body.ID
	}
}
