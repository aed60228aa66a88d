package cli

import (
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/onceward/onceward/store/embedded"
)

// run runs a command that must end by itself.
func run(t *testing.T, args ...string) (status int, stdout, stderr string) {
	t.Helper()
	var out, errs strings.Builder
	done := make(chan int, 1)
	go func() { done <- Main(args, &out, &errs) }()
	select {
	case status = <-done:
	case <-time.After(10 * time.Second):
		t.Fatalf("%q is still running", args)
	}
	return status, out.String(), errs.String()
}

// refuses checks that a proxy does not start, and says why in one line.
func refuses(t *testing.T, want string, flags ...string) {
	t.Helper()
	base := []string{"proxy", "--listen=127.0.0.1:0", "--upstream=http://127.0.0.1:1", "--store=file:" + t.TempDir()}
	status, stdout, stderr := run(t, append(base, flags...)...)
	if status == 0 || stdout != "" || !regexp.MustCompile(`^onceward: .*`+want+`.*\n$`).MatchString(stderr) {
		t.Errorf("got status %d, output %q and errors %q; want one line with %q", status, stdout, stderr, want)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func writeFile(t *testing.T, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	must(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func TestWrongFlagGivesTheCauseAndTheCure(t *testing.T) {
	for flags, want := range map[string]string{
		"--upstrem=x":                         `--upstrem.*did you mean.*--upstream`,
		"--upstream=localhost:3000":           `--upstream.*like http://`,
		"--upstream=ftp://127.0.0.1":          `--upstream.*like http://`,
		"--upstream=http://":                  `--upstream.*like http://`,
		"--upstream=http://127.0.0.1:99999":   `--upstream.*like http://`,
		"--upstream=http://u:pw@127.0.0.1":    `--upstream.*password.*leave them out`,
		"--upstream-host=https://api.example": `--upstream-host.*like`,
		"--listen=8080":                       `--listen.*like 127`,
		"--admin-listen=nowhere":              `--admin-listen.*like 127`,
		"--ttl=24":                            `--ttl.*"24".*like 500ms`,
		"--ttl=-1h":                           `--ttl.*like 500ms`,
		"--ttl=0":                             `--ttl.*cannot be 0`,
		"--ttl=9999d":                         `--ttl.*20 years`,
		"--lease=1ms":                         `--lease.*or more`,
		"--max-request=lots":                  `--max-request.*like 512KiB`,
		"--max-buffered=1MiB":                 `--max-buffered.*--max-request.*raise`,
		"--max-concurrent=-1":                 `--max-concurrent.*positive`,
		"--rate-limit=-1":                     `--rate-limit.*positive`,
		"--release-status=200":                `--release-status.*300 to 599`,
		"--ignore-field=sent_at":              `--ignore-field.*/`,
		"--on-unknown=retry":                  `--on-unknown.*hold, ask or rerun`,
		"--on-unknown=ask":                    `needs --reconciler-url`,
		"--key-header=Key:":                   `--key-header.*header's name`,
		"--scope-header=X-Shop:":              `--scope-header.*header's name`,
		"--credential=X-Shop:":                `--credential.*header's name`,
		"--identity-header=X-User":            `needs --trusted-proxy`,
		"--identity-header=X-User: --trusted-proxy=127.0.0.1": `--identity-header.*header's name`,
		"--trusted-proxy=nginx":                               `--trusted-proxy.*like 10`,
		"--cors-origin=shop.example":                          `--cors-origin.*like https://`,
		"--tls-cert=cert.pem":                                 `both --tls-cert and --tls-key`,
		"--tls-cert=none --tls-key=none":                      `--tls-cert.*give a PEM`,
		"--upstream-ca=none":                                  `--upstream-ca.*give the path`,
		"--config=none":                                       `--config.*give the path`,
		"--store=./data":                                      `--store must start with file:`,
		"--store=file:":                                       `--store.*like file:`,
		"--log-format=xml":                                    `--log-format.*text or json`,
		"--log-level=loud":                                    `--log-level.*debug`,
		"--async":                                             `--async needs --encryption-key-file`,
	} {
		t.Run(flags, func(t *testing.T) { refuses(t, want, strings.Fields(flags)...) })
	}
}

func TestUpstreamIsRequired(t *testing.T) {
	if status, _, stderr := run(t, "proxy"); status == 0 || !strings.Contains(stderr, "--upstream is required") {
		t.Errorf("got status %d and %q", status, stderr)
	}
}

func TestWrongVariableIsNamed(t *testing.T) {
	t.Setenv("ONCEWARD_TTL", "soon")
	refuses(t, `"soon".*like 500ms.*ONCEWARD_TTL`)
}

func TestBusyPort(t *testing.T) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer l.Close()
	refuses(t, `--listen.*in use.*another port`, "--listen="+l.Addr().String())
}

func TestDataFolderThatCannotBeUsed(t *testing.T) {
	locked := t.TempDir()
	holder, err := embedded.Open(locked, slog.New(slog.DiscardHandler))
	must(t, err)
	defer holder.Close()
	for dir, want := range map[string]string{
		locked: `in use.*stop that one`,
		filepath.Join(writeFile(t, "file", ""), "data"):                             `cannot write.*choose another folder`,
		filepath.Dir(writeFile(t, "ONCEWARD", "onceward file store, layout 999\n")): `newer.*upgrade`,
		filepath.Dir(writeFile(t, "notes.txt", "")):                                 `notes.txt.*empty folder`,
	} {
		refuses(t, want, "--store=file:"+dir)
	}
}

func TestErrorsRepeatNoPassword(t *testing.T) {
	for _, flag := range []string{"--upstream=http://u:s3cret@127.0.0.1", "--upstream=http://u:s3cret@[", "--store=mysql://u:s3cret@127.0.0.1"} {
		if status, _, stderr := run(t, "proxy", "--listen=127.0.0.1:0", "--upstream=http://127.0.0.1:1", flag); status == 0 || strings.Contains(stderr, "s3cret") {
			t.Errorf("%s gives status %d and %q", flag, status, stderr)
		}
	}
}

func TestHelpAndVersion(t *testing.T) {
	for args, want := range map[string]string{"": `(?s)proxy.*version`, "proxy --help": `--upstream=URL`, "version": `^onceward \S+ \(go`} {
		if status, stdout, stderr := run(t, strings.Fields(args)...); status != 0 || stderr != "" || !regexp.MustCompile(want).MatchString(stdout) {
			t.Errorf("%q gives status %d, %q and %q", args, status, stdout, stderr)
		}
	}
}

func TestEveryFlagHasAVariableOfItsName(t *testing.T) {
	_, help, _ := run(t, "proxy", "--help")
	for _, flag := range flagsOf(&proxyCommand{}) {
		if variable := "$ONCEWARD_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_")) + ")"; !strings.Contains(help, variable) {
			t.Errorf("the help has no %s", variable)
		}
	}
}

func TestErrorsRepeatNoPasswordFromAVariableOrAStrayArgument(t *testing.T) {
	for _, url := range []string{
		"postgres://alice:hunter2@127.0.0.1/db", "http://alice:a@b/hunter2@127.0.0.1", "http://alice:my hunter2@127.0.0.1",
		"http://hunter2@127.0.0.1", "alice:hunter2@127.0.0.1", "postgres://127.0.0.1/db?password=hunter2",
	} {
		t.Setenv("ONCEWARD_UPSTREAM", url)
		for _, args := range [][]string{{"proxy"}, {"sweep", url}} {
			if status, _, stderr := run(t, args...); status != 2 || strings.Contains(stderr, "hunter2") || strings.Contains(stderr, "alice") {
				t.Errorf("%q with %s gives status %d and %q", args, url, status, stderr)
			}
		}
	}
}

func TestHintsKeepTheirPlaceholders(t *testing.T) {
	for text, want := range map[string]string{
		"give postgres://USER@HOST/DATABASE":            "give postgres://USER@HOST/DATABASE",
		"give redis://user:password@host":               "give redis://user:password@host",
		`like http://127.0.0.1:3000 (X="http://u:p@a")`: `like http://127.0.0.1:3000 (X="http://xxxxx@a")`,
	} {
		if got := withoutPasswords(text); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestSweepCreatesNoStore(t *testing.T) {
	empty := t.TempDir()
	for _, dir := range []string{empty, filepath.Join(empty, "typo")} {
		status, stdout, stderr := run(t, "sweep", "--store=file:"+dir)
		if made, _ := os.ReadDir(empty); status != 1 || stdout != "" || !strings.Contains(stderr, "no store in") || len(made) > 0 {
			t.Errorf("got status %d, %q and %q, and it made %v", status, stdout, stderr, made)
		}
	}
}
