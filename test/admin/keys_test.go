package admin_test

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"unicode"

	"github.com/onceward/onceward/internal/adminhttp"
	"github.com/onceward/onceward/internal/testenv/proxytest"
)

// command runs onceward, and returns its exit status and all its output.
func command(t *testing.T, stdin string, env []string, args ...string) reply {
	t.Helper()
	cmd := exec.Command(proxytest.Binary(t), args...)
	cmd.Dir, cmd.Env, cmd.Stdin = t.TempDir(), append(os.Environ(), env...), strings.NewReader(stdin)
	out, err := cmd.CombinedOutput()
	if cmd.ProcessState == nil {
		t.Fatal(err)
	}
	return reply{status: cmd.ProcessState.ExitCode(), body: string(out)}
}

// answering runs `onceward keys` with something typed in.
func (r *rig) answering(stdin string, args ...string) reply {
	r.t.Helper()
	env := []string{"ONCEWARD_ADMIN_URL=" + r.AdminURL, "ONCEWARD_ADMIN_TOKEN_FILE=" + r.tokenFile, "ONCEWARD_FORCE=true", "ONCEWARD_YES=true"}
	return command(r.t, stdin, env, append([]string{"keys"}, args...)...)
}

func (r *rig) keys(args ...string) reply {
	r.t.Helper()
	return r.answering("", args...)
}

func TestKeysListAndShow(t *testing.T) {
	t.Parallel()
	r := start(t)
	r.keys("list").want(t, 0, "No records")
	fitsSchema(t, "Page", r.keys("list", "--json").want(t, 0, "[]").body)
	for i := range 5 {
		r.lose(fmt.Sprint("lost-", i))
	}
	r.post("shared", "for a", "Tenant", "a")
	r.post("shared", "for b", "Tenant", "b")

	if table := r.keys("list", "--state", "Unknown").want(t, 0, "POST /orders").body; strings.Count(table, "\n") != 6 || strings.Contains(table, "shared") {
		t.Errorf("the table is\n%s", table)
	}
	first := r.keys("list", "--limit", "4", "--json").want(t, 0, "").body
	fitsSchema(t, "Page", first)
	page := decode[adminhttp.Page](t, first)
	r.keys("list", "--limit", "4").want(t, 0, "--cursor "+page.Next)
	rest := decode[adminhttp.Page](t, r.keys("list", "--limit", "0", "--json", "--cursor", page.Next).body)
	if len(page.Records) != 4 || len(rest.Records) != 3 || rest.Next != "" {
		t.Errorf("the pages are %+v and %+v", page, rest)
	}
	r.keys("list", "--state", "lost").want(t, 1, "use one of")

	r.keys("show", "shared").want(t, 1, "--scope")
	r.keys("show", "shared", "--scope", "b").want(t, 0, "HTTP 201\n")
	r.keys("show", "absent").want(t, 1, "no record")
	b := decode[adminhttp.Record](t, r.keys("show", "shared", "--scope", "b", "--json").body)
	r.keys("show", b.ID).want(t, 0, "for b")

	// A caller may choose another record's id for a key.
	r.post(b.ID, "a decoy")
	r.keys("delete", b.ID, "--yes").want(t, 1, "several records")
	r.keys("show", "--id", b.ID).want(t, 0, "for b")
}

func TestKeysKeepTheTerminalSafe(t *testing.T) {
	t.Parallel()
	r := start(t)
	const body = "a\x1b[2J\rb\u009b31m\u202e\x7f\U000e0001 é\nnext"
	r.postTo("/x\u009b2J\u202e", "k", body)
	for _, args := range [][]string{{"list"}, {"list", "--json"}, {"show", "k"}, {"show", "k", "--json"}, {"delete", "k"}} {
		out := r.keys(args...).body
		if !strings.Contains(out, `/x\u009b2J\u202e`) || strings.ContainsFunc(out, func(c rune) bool { return c != '\n' && !unicode.IsPrint(c) }) {
			t.Errorf("%v printed %q", args, out)
		}
	}
	if got := decode[adminhttp.Record](t, r.keys("show", "k", "--json").body).Response.Text; got != body {
		t.Errorf("--json changed the body to %q", got)
	}
}

func TestKeysChange(t *testing.T) {
	t.Parallel()
	r := start(t)
	r.lose("paid")
	revision := regexp.MustCompile(`Revision +(\d+)`).FindStringSubmatch(r.keys("show", "paid").body)[1]
	resolve := []string{"resolve", "paid", "--status", "201", "-H", "Link: <a>, <b>", "--body-file", proxytest.File(t, "body", "\ufeff{\"id\":7}")}
	r.keys(resolve...).want(t, 1, "--revision "+revision)
	r.answering("n\n", resolve...).want(t, 1, "nothing was changed")
	r.keys(append(resolve, "--revision", "1")...).want(t, 1, "has changed")
	r.keys(append(resolve, "--revision", revision)...).want(t, 0, "Resolved paid")
	res := r.post("paid", "").want(t, http.StatusCreated, "")
	if res.body != `{"id":7}` || res.header.Get("Content-Type") != "application/json" || res.header.Get("Link") != "<a>, <b>" {
		t.Errorf("the replay is %+v", res)
	}
	r.keys("delete", "paid", "--revision", revision, "--force").want(t, 1, "has changed")
	r.keys("delete", "paid", "--yes", "--json").want(t, 0, `"action":"delete"`)
	r.post("paid", "anew").want(t, http.StatusCreated, "anew")

	lost := r.lose("not-paid")
	r.keys("release", lost.ID, "--yes").want(t, 1, "--force")
	r.answering("Y\r\n", "release", lost.ID, "--force").want(t, 0, "Released not-paid")
	r.post("not-paid", "again").want(t, http.StatusCreated, "again")

	webhook := r.failWebhook("export")
	r.keys("list", "--undelivered").want(t, 0, webhook.Key)
	r.receiverOpen.Store(true)
	r.keys("resend", webhook.Key, "-y").want(t, 0, "Queued")
	r.awaitDelivery(webhook.Key)
}

func TestKeysFindTheProxy(t *testing.T) {
	t.Parallel()
	r := start(t)
	_, port, _ := strings.Cut(r.AdminAddr, ":")
	config := proxytest.File(t, "onceward.yaml", fmt.Sprintf("admin-listen: ':%s'\nadmin-token-file: %s\nttl: 7d\n", port, r.tokenFile))
	command(t, "", nil, "keys", "list", "--config", config).want(t, 0, "No records")
	command(t, "", nil, "keys", "list").want(t, 1, "--admin-url")
	command(t, "", nil, "keys", "list", "--admin-url", r.AdminURL).want(t, 1, "--admin-token-file")
	r.keys("list", "--admin-token-file", proxytest.File(t, "wrong", "another-token-altogether")).want(t, 1, "missing or wrong")
	r.keys("list", "--admin-url", r.URL).want(t, 1, "--admin-listen")

	proxy := []string{"proxy", "--upstream", r.URL, "--listen", "127.0.0.1:0", "--admin-token-file"}
	command(t, "", nil, append(proxy, r.tokenFile)...).want(t, 1, "needs --admin-listen")
	for content, complaint := range map[string]string{"\n": "holds no secret", "short": "16 or more"} {
		command(t, "", nil, append(proxy, proxytest.File(t, "token", content), "--admin-listen", "127.0.0.1:0")...).want(t, 1, complaint)
	}
}
