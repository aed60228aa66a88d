//go:build linux

package install_test

import (
	"debug/elf"
	"encoding/json"
	"net/http"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/onceward/onceward/internal/testenv"
	"github.com/onceward/onceward/internal/testenv/pgtest"
	"github.com/onceward/onceward/internal/testenv/proxytest"
	"github.com/onceward/onceward/test/replicas/rig"
)

// lines returns the rest of each line that starts with a pattern.
func lines(t *testing.T, text, start string) (rests []string) {
	t.Helper()
	for _, match := range regexp.MustCompile(`(?m)^`+start+`(.*)$`).FindAllStringSubmatch(text, -1) {
		rests = append(rests, match[1])
	}
	if rests == nil {
		t.Fatalf("no line starts with %q", start)
	}
	return rests
}

// onLoopback keeps a deployment's settings from opening ports to the network.
var onLoopback = []string{"--listen=127.0.0.1:0", "--admin-listen=127.0.0.1:0"}

// serve starts a proxy's command line, and requires that it guards a request.
func serve(t *testing.T, sh shell, args ...string) (cmd *exec.Cmd, url, adminURL string) {
	var log proxytest.Log
	cmd = sh.command(slices.Concat(args, onLoopback, []string{"--upstream=" + rig.NewUpstream(t, nil).URL})...)
	cmd.Stderr = &log
	testenv.Tie(cmd)
	rig.Must(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	addresses := log.Await(t, regexp.MustCompile(`listening.*address\W+([\d.:]+)\W+admin\W+([\d.:]+)`))
	url, adminURL = "http://"+addresses[1], "http://"+addresses[2]
	first := rig.Post(url, "key")
	rig.Must(t, first.Is(http.StatusCreated))
	rig.Must(t, rig.Post(url, "key").Repeats(first))
	return cmd, url, adminURL
}

func TestDockerfile(t *testing.T) {
	t.Parallel()
	dockerfile, out := read(t, "Dockerfile"), t.TempDir()
	build := "CGO_ENABLED" + lines(t, dockerfile, "RUN CGO_ENABLED")[0]
	shell{root, []string{"OUT=" + out}}.run(t, "sh", "-c", strings.ReplaceAll(build, "/out/", `"$OUT"/`))
	binary := filepath.Join(out, "onceward")

	file, err := elf.Open(binary)
	rig.Must(t, err)
	defer file.Close()
	if slices.ContainsFunc(file.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP }) {
		t.Error("the binary is not static")
	}
	if user := lines(t, dockerfile, "USER ")[0]; !regexp.MustCompile(`^[1-9]\d*:`).MatchString(user) {
		t.Errorf("USER is %s; runAsNonRoot needs a number other than 0", user)
	}
	image, _, _ := strings.Cut(lines(t, dockerfile, "FROM golang:")[0], " ")
	if needed := lines(t, read(t, "go.mod"), "go ")[0]; !strings.HasPrefix(needed, image) {
		t.Errorf("the image has Go %s, and go.mod asks for %s", image, needed)
	}

	container := shell{dir: t.TempDir()}
	for _, variable := range lines(t, dockerfile, "ENV ") {
		container.env = append(container.env, strings.ReplaceAll(variable, `"`, ""))
	}
	var args []string
	rig.Must(t, json.Unmarshal([]byte(lines(t, dockerfile, "CMD ")[0]), &args))
	args = append([]string{binary}, args...)
	noStore := container.command(slices.Concat(args, onLoopback, []string{"--upstream=" + rig.NewUpstream(t, nil).URL})...)
	rig.Run(t, noStore).Refusal(t, "ONCEWARD_STORE", "postgres://")
	container.env = append(container.env, "ONCEWARD_STORE=file:data")
	serve(t, container, args...)
}

type probe struct {
	HTTPGet struct{ Path, Port string } `yaml:"httpGet"`
}

type pod struct {
	Seconds    int `yaml:"terminationGracePeriodSeconds"`
	Containers []struct {
		Args  []string
		Env   []struct{ Name, Value string }
		Ports []struct {
			Name   string
			Number string `yaml:"containerPort"`
		}
		Startup   probe `yaml:"startupProbe"`
		Liveness  probe `yaml:"livenessProbe"`
		Readiness probe `yaml:"readinessProbe"`
	}
}

func TestKubernetesManifest(t *testing.T) {
	t.Parallel()
	var deployment struct {
		Spec struct{ Template struct{ Spec pod } }
	}
	rig.Must(t, yaml.Unmarshal([]byte(read(t, "deploy/kubernetes.yaml")), &deployment))
	pod := deployment.Spec.Template.Spec
	c := pod.Containers[0]
	flag := func(name string) string { return lines(t, strings.Join(c.Args, "\n"), "--"+name+"=")[0] }
	duration := func(name string) time.Duration {
		d, err := time.ParseDuration(flag(name))
		rig.Must(t, err)
		return d
	}
	if grace := time.Duration(pod.Seconds) * time.Second; duration("drain-timeout") <= duration("timeout") ||
		grace <= duration("drain-delay")+duration("drain-timeout") {
		t.Errorf("a grace period of %v does not let requests finish under %v", grace, c.Args)
	}
	ports := map[string]string{}
	for _, port := range c.Ports {
		ports[port.Name] = ":" + port.Number
	}
	for _, p := range []probe{c.Startup, c.Liveness, c.Readiness} {
		if ports[p.HTTPGet.Port] != flag("admin-listen") || ports["http"] != flag("listen") {
			t.Errorf("ports %v and probe %v do not match %v", ports, p, c.Args)
		}
	}

	sh := shell{dir: t.TempDir()}
	for _, variable := range c.Env {
		if variable.Name == "ONCEWARD_STORE" { // from the secret
			variable.Value = pgtest.Database(t)
		}
		sh.env = append(sh.env, variable.Name+"="+variable.Value)
	}
	cmd, url, adminURL := serve(t, sh, append([]string{proxytest.Binary(t)}, c.Args...)...)
	ask := func(p probe) rig.Answer { return rig.Get(adminURL + p.HTTPGet.Path) }
	rig.Must(t, ask(c.Startup).Is(http.StatusOK))
	rig.Must(t, ask(c.Readiness).Is(http.StatusOK))

	// For the drain delay, the pod is alive and serves, but is not ready.
	rig.Must(t, cmd.Process.Signal(syscall.SIGTERM))
	testenv.Await(t, "readiness to fail", func() bool { return ask(c.Readiness).Status == http.StatusServiceUnavailable })
	rig.Must(t, ask(c.Liveness).Is(http.StatusOK))
	rig.Must(t, rig.Post(url, "late").Is(http.StatusCreated))
}

func TestSystemdUnit(t *testing.T) {
	t.Parallel()
	unit := strings.ReplaceAll(read(t, "deploy/onceward.service"), "/usr/local/bin/onceward", proxytest.Binary(t))
	cmd, _, _ := serve(t, shell{t.TempDir(), lines(t, unit, "Environment=")}, strings.Fields(lines(t, unit, "ExecStart=")[0])...)
	rig.Must(t, cmd.Process.Signal(syscall.SIGTERM))
	rig.Must(t, cmd.Wait())

	t.Run("systemd-analyze", func(t *testing.T) {
		analyze, path := testenv.Program(t, "systemd-analyze"), proxytest.File(t, "onceward.service", unit)
		// It only warns of a setting that it does not know.
		if exit := rig.Run(t, exec.Command(analyze, "verify", path)); exit.Status != 0 || strings.Contains(exit.Stderr, "onceward.service") {
			t.Errorf("verify: %+v", exit)
		}
		report := shell{}.run(t, analyze, "security", "--offline=true", "--threshold=20", path)
		t.Log(report[strings.LastIndex(report, "\n")+1:])
	})
}
