package cli

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
)

func TestCheckCommand(t *testing.T) {
	var ids atomic.Int64
	var first atomic.Pointer[string]
	unprotected := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		first.CompareAndSwap(nil, new(fmt.Sprintf("%s %s %s %d %s", r.Method, r.Header.Get("Accept"), r.Header.Get("Content-Type"), len(r.Header.Get("X-Key")), body)))
		fmt.Fprint(w, ids.Add(1))
	}))
	defer unprotected.Close()
	file := filepath.Join(t.TempDir(), "body")
	if err := os.WriteFile(file, []byte("\uFEFFitem=tea\r\n"), 0o600); err != nil {
		t.Fatal(err)
	}

	for _, tc := range []struct {
		args           []string
		status         int
		stdout, stderr string
	}{
		{[]string{"-X", "put", "-H", "accept: a/b, c/d", "-d", "@" + file, "-d", "n=1,2", "--key-header", "X-Key", "--json"}, 1, `"verdict": "fail"`, "real writes"},
		{nil, 1, "FAIL", "real writes"},
		{[]string{"-H", "Bearer secret"}, 2, "", "Name: value"},
		{[]string{"-d", "@" + file + ".missing"}, 2, "", "--data"},
	} {
		var stdout, stderr strings.Builder
		status := Main(append([]string{"check", unprotected.URL}, tc.args...), &stdout, &stderr)
		if status != tc.status || !strings.Contains(stdout.String(), tc.stdout) || !strings.Contains(stderr.String(), tc.stderr) {
			t.Errorf("%q: status %d, with:\n%s%s", tc.args, status, &stderr, &stdout)
		}
	}
	if got, want := *first.Load(), "PUT a/b, c/d application/x-www-form-urlencoded 36 item=tea&n=1,2"; got != want {
		t.Errorf("the API got %q, want %q", got, want)
	}
}
