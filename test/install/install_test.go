// Package install_test checks each way of installing Onceward, as far as it can without a container engine.
package install_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/onceward/onceward/internal/testenv"
	"github.com/onceward/onceward/internal/testenv/proxytest"
	"github.com/onceward/onceward/test/replicas/rig"
)

func TestMain(m *testing.M) { proxytest.Main(m) }

const root = "../.."

// shell runs commands in a folder, with some variables added.
type shell struct {
	dir string
	env []string
}

func (s shell) command(args ...string) *exec.Cmd {
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Dir = s.dir
	cmd.Env = append(cmd.Environ(), s.env...)
	return cmd
}

func (s shell) run(t *testing.T, args ...string) string {
	t.Helper()
	return strings.TrimSpace(rig.Run(t, s.command(args...)).Output(t))
}

func read(t *testing.T, path string) string {
	data, err := os.ReadFile(filepath.Join(root, path))
	rig.Must(t, err)
	return string(data)
}

func TestGoInstall(t *testing.T) {
	t.Parallel()
	bin := t.TempDir()
	sh := shell{root, []string{"GOBIN=" + bin, "CGO_ENABLED=0"}}
	sh.run(t, "go", "install", "./cmd/onceward")
	if version := sh.run(t, filepath.Join(bin, "onceward"), "version"); !strings.HasPrefix(version, "onceward ") {
		t.Errorf("version printed %q", version)
	}
}

func TestImportFromALocalGitURL(t *testing.T) {
	t.Parallel()
	const module = "github.com/onceward/onceward"
	git := testenv.Program(t, "git")
	repository := t.TempDir()
	checkout := shell{root, []string{"GIT_DIR=" + repository, "GIT_WORK_TREE=.", "GIT_CONFIG_GLOBAL=" + os.DevNull}}
	checkout.run(t, git, "init", "--initial-branch=main")
	checkout.run(t, git, "add", "--all")
	checkout.run(t, git, "-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "--message=Snapshot")

	// The shop has a module cache of its own, which it fills from ours: it needs no network and leaves no trace.
	ours := shell{dir: root}
	ours.run(t, "go", "mod", "graph") // fetches every go.mod
	shop := shell{t.TempDir(), []string{
		"GOPRIVATE=github.com/onceward", "GIT_ALLOW_PROTOCOL=file",
		"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=url.file://" + repository + ".insteadOf", "GIT_CONFIG_VALUE_0=https://" + module,
		"GOPROXY=file://" + ours.run(t, "go", "env", "GOMODCACHE") + "/cache/download", "GOSUMDB=off",
		"GOMODCACHE=" + t.TempDir(), "GOFLAGS=-modcacherw", "CGO_ENABLED=0",
	}}
	rig.Must(t, os.CopyFS(shop.dir, os.DirFS("testdata/shop")))
	shop.run(t, "go", "mod", "init", "example.com/shop")
	shop.run(t, "go", "get", module+"@main", module+"/store/memory@main")
	if got, want := shop.run(t, "go", "run", "."), "order 1\norder 1"; got != want {
		t.Errorf("the shop printed %q, want %q", got, want)
	}
	for _, heavy := range []string{"pebble", "pgx", "rueidis", "prometheus", "opentelemetry", "oidc"} {
		if strings.Contains(shop.run(t, "go", "list", "-deps"), heavy) {
			t.Errorf("importing the library brings in %s", heavy)
		}
	}
}
