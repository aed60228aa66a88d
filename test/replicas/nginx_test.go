package replicas_test

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/onceward/onceward/internal/testenv"
	"github.com/onceward/onceward/internal/testenv/proxytest"
	"github.com/onceward/onceward/test/replicas/rig"
)

// startNginx runs deploy/nginx.conf, with only its addresses changed, and returns its URL.
func startNginx(t *testing.T, replicas []*proxytest.Proxy) string {
	program := testenv.Program(t, "nginx", "/usr/sbin")
	site, err := os.ReadFile("../../deploy/nginx.conf")
	rig.Must(t, err)
	free, err := net.Listen("tcp", "127.0.0.1:0")
	rig.Must(t, err)

	changes := []string{"listen 80;", "listen " + free.Addr().String() + ";"}
	for i, p := range replicas {
		changes = append(changes, fmt.Sprint("127.0.0.1:", 8081+i), p.Addr)
	}
	for i := 0; i < len(changes); i += 2 {
		if !strings.Contains(string(site), changes[i]) {
			t.Fatalf("deploy/nginx.conf has no %q", changes[i])
		}
	}
	config := proxytest.File(t, "nginx.conf", `daemon off; master_process off; pid nginx.pid; error_log stderr;
		events { worker_connections 2048; }
		http {
			access_log off;
			client_body_temp_path tmp; proxy_temp_path tmp; fastcgi_temp_path tmp; uwsgi_temp_path tmp; scgi_temp_path tmp;
		`+strings.NewReplacer(changes...).Replace(string(site))+"}")

	var log proxytest.Log
	cmd := exec.Command(program, "-e", "stderr", "-p", filepath.Dir(config), "-c", config)
	cmd.Stderr = &log
	testenv.Tie(cmd)
	free.Close()
	rig.Must(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
		if t.Failed() {
			t.Logf("nginx: %.2000s", &log)
		}
	})
	testenv.Await(t, "nginx to listen", func() bool {
		_, err := os.Stat(filepath.Join(filepath.Dir(config), "nginx.pid"))
		return err == nil
	})
	return "http://" + free.Addr().String()
}

func TestRollingRestartBehindNginx(t *testing.T) {
	t.Parallel()
	rig.OnEach(t, rig.Shared, func(t *testing.T, storeURL string) {
		clients, rolls := rig.Size(24, 128), rig.Size(1, 10)
		upstream := rig.NewUpstream(t, func(*http.Request) string {
			time.Sleep(50 * time.Millisecond)
			return ""
		})
		replicas := rig.Replicas(t, 3, "--upstream", upstream.URL, "--store", storeURL)
		front := startNginx(t, replicas)

		// These clients tolerate no error at all. Each sends a key, and then asks for its replay.
		var keys atomic.Int64
		var stop atomic.Bool
		defer stop.Store(true)
		load := rig.Background(t, func() error {
			return rig.Each(clients, clients, func(int) error {
				defer stop.Store(true)
				for !stop.Load() {
					key := fmt.Sprint("key-", keys.Add(1))
					first := rig.Post(front, key)
					if err := first.Is(http.StatusCreated); err != nil {
						return err
					}
					if err := rig.Post(front, key).Repeats(first); err != nil {
						return err
					}
				}
				return nil
			})
		})
		awaitTraffic := func() {
			from := upstream.Total()
			testenv.Await(t, "traffic", func() bool { return upstream.Total() > from+3*clients || stop.Load() })
		}
		for n := range rolls * len(replicas) {
			awaitTraffic()
			p := replicas[n%len(replicas)]
			if status := p.Terminate(); status != 0 {
				t.Errorf("exit status %d:\n%s", status, p.Log())
			}
			replicas[n%len(replicas)] = p.Restart(t)
		}
		awaitTraffic()
		stop.Store(true)
		load()
		t.Logf("%d keys through %d restarts", keys.Load(), rolls*len(replicas))
		upstream.RanOnceEach(t, int(keys.Load()))
	})
}

func TestNginxNeverRepeatsAWriteWhenAReplicaDies(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		method  string
		headers []string
		status  int
	}{
		"with a key, the next replica knows of it": {http.MethodPost, []string{"Idempotency-Key: key"}, http.StatusConflict},
		"without one, it is not sent on":           {http.MethodPost, nil, http.StatusBadGateway},
		"nor is a PUT":                             {http.MethodPut, nil, http.StatusBadGateway},
		"nor is a DELETE":                          {http.MethodDelete, nil, http.StatusBadGateway},
	} {
		t.Run(name, func(t *testing.T) {
			upstream := rig.NewUpstream(t, make(rig.Gate).Hold)
			replicas := rig.Replicas(t, 3, "--upstream", upstream.URL, "--store", rig.Shared[0].URL(t), "--wait", "0s", "--lease", "1m")
			front := startNginx(t, replicas)
			answered := rig.Background(t, func() error { return rig.Send(c.method, front, "tea", c.headers...).Is(c.status) })
			testenv.Await(t, "the write to run", func() bool { return upstream.Total() == 1 })
			replicas[0].Kill() // nginx starts with the first
			answered()
			upstream.RanOnceEach(t, 1)
		})
	}
}
