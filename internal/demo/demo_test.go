package demo

import (
	"io"
	"log/slog"
	"net/url"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/onceward/onceward/internal/testenv"
	"github.com/onceward/onceward/internal/testenv/proxytest"
)

func TestMain(m *testing.M) { proxytest.Main(m) }

// command returns the demo, with a temporary folder that it must leave empty.
func command(t *testing.T, args ...string) *exec.Cmd {
	tmp := t.TempDir()
	cmd := exec.CommandContext(t.Context(), proxytest.Binary(t), append([]string{"demo"}, args...)...)
	cmd.Dir, cmd.Env = tmp, append(os.Environ(), "TMPDIR="+tmp)
	testenv.Tie(cmd)
	t.Cleanup(func() {
		if left, _ := os.ReadDir(tmp); len(left) > 0 {
			t.Errorf("the demo left %v behind", left)
		}
	})
	return cmd
}

func TestStory(t *testing.T) {
	t.Parallel()
	out, err := command(t).CombinedOutput()
	story := `(?s)has 300 apples.*Replayed: true.*has 100 pears.*49 were replays.*has 1 customer.*202 Accepted.*job.done.*made 1 report`
	if err != nil || !regexp.MustCompile(story).Match(out) || strings.Contains(string(out), "level=") {
		t.Fatalf("%v\n%s", err, out)
	}
}

func TestPrintedCurlLines(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "curl")
	cmd, log := command(t, "--serve"), &proxytest.Log{}
	cmd.Stdout, cmd.Stderr = log, log
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	log.Await(t, regexp.MustCompile("Ctrl-C"))

	lines := regexp.MustCompile(`(?m)^  curl .*`).FindAllString(log.String(), -1)
	wants := []string{
		`200 OK.*"count":100}`, `200 OK.*Idempotent-Replayed: true.*"count":100}`, `422.*key_reused`, `^{"count":100}`,
		`"state":"(queued|running)"`, `"state":"done"`,
	}
	if len(lines) != len(wants) {
		t.Fatalf("%d curl lines, want %d:\n%s", len(lines), len(wants), log)
	}
	for i, line := range lines {
		curl := exec.Command("sh", "-c", line)
		curl.Env = append(os.Environ(), "no_proxy=*")
		if out, err := curl.Output(); err != nil || !regexp.MustCompile("(?s)"+wants[i]).Match(out) {
			t.Errorf("%s: %v, want %s in\n%s", line, err, wants[i], out)
		}
	}
	log.Await(t, regexp.MustCompile(`job.done for the key "try-2"`))

	if err := cmd.Process.Signal(os.Interrupt); err != nil {
		t.Fatal(err)
	}
	if err := cmd.Wait(); err != nil {
		t.Fatalf("%v\n%s", err, log)
	}
}

func TestFailsWithoutTheProxy(t *testing.T) {
	t.Parallel()
	s, err := newStage(slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	defer s.close()
	shop, _ := url.Parse(s.shopURL)
	if err := s.connect(shop); err != nil {
		t.Fatal(err)
	}
	err = newStory(t.Context(), io.Discard, s).tell()
	if err == nil || !strings.Contains(err.Error(), "counts 300 at /stock/pears, and should count 100") {
		t.Fatalf("got %v", err)
	}
}
