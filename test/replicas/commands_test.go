package replicas_test

import (
	"encoding/base64"
	"fmt"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/onceward/onceward/internal/testenv/pgtest"
	"github.com/onceward/onceward/internal/testenv/proxytest"
	"github.com/onceward/onceward/internal/testenv/redistest"
	"github.com/onceward/onceward/test/replicas/rig"
)

func startOn(t *testing.T, storeURL string) rig.Exit {
	return rig.Onceward(t, "proxy", "--listen", "127.0.0.1:0", "--upstream", rig.NewUpstream(t, nil).URL, "--store", storeURL)
}

// hangsUp returns the address of a server that is no store.
func hangsUp(t *testing.T) string {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	rig.Must(t, err)
	t.Cleanup(func() { l.Close() })
	go func() {
		for conn, err := l.Accept(); err == nil; conn, err = l.Accept() {
			conn.Close()
		}
	}()
	return l.Addr().String()
}

func TestWrongStoreIsOneLineWithoutThePassword(t *testing.T) {
	t.Parallel()
	pg, other := pgtest.Shared(t).Addr(), hangsUp(t)
	redis := redistest.Start(t, redistest.Options{Password: "right"}).Addr
	for name, c := range map[string]struct{ url, word string }{
		"postgres password":          {"postgres://onceward:hunter2@" + pg + "/postgres", "password"},
		"postgres password in query": {"postgres://onceward@" + pg + "/postgres?password=hunter2", "password"},
		"postgres database":          {"postgres://onceward:" + pgtest.Password + "@" + pg + "/nosuch", "nosuch"},
		"postgres server":            {"postgres://onceward:hunter2@" + other + "/postgres", other},
		"postgres port":              {"postgres://onceward:hunter2@127.0.0.1:port/postgres", "URL"},
		"postgres unescaped":         {"postgres://onceward:hunter2%zz@" + pg + "/postgres", "URL"},
		"postgres setting":           {"postgres://onceward:hunter2@" + pg + "/postgres?sslmode=maybe", "parameter"},
		"redis password":             {"redis://:hunter2@" + redis, "password"},
		"redis without password":     {"redis://" + redis, "password"},
		"redis server":               {"redis://:hunter2@" + other, other},
		"redis port":                 {"redis://:hunter2@127.0.0.1:port", "URL"},
		"redis unescaped":            {"redis://:hunter2%zz@" + redis, "URL"},
		"redis setting":              {"redis://:hunter2@" + redis + "?colour=red", "unknown parameter"},
		"scheme":                     {"mysql://root:hunter2@" + other, "postgres://"},
		"no scheme":                  {"root:hunter2@" + other, "postgres://"},
	} {
		t.Run(name, func(t *testing.T) {
			for _, exit := range []rig.Exit{startOn(t, c.url), rig.Onceward(t, "sweep", "--store", c.url)} {
				if line := exit.Refusal(t, c.word); strings.Contains(line, "hunter2") || strings.Contains(line, pgtest.Password) {
					t.Errorf("the password is in %q", line)
				}
			}
		})
	}
}

func TestForgetfulRedisNeedsConsent(t *testing.T) {
	t.Parallel()
	for setting, config := range map[string][]string{
		"appendonly":       {"appendonly no"},
		"maxmemory-policy": {"maxmemory 100mb", "maxmemory-policy volatile-lru"},
	} {
		t.Run(setting, func(t *testing.T) {
			url := redistest.Start(t, redistest.Options{Config: config}).URL()
			startOn(t, url).Refusal(t, setting, "--redis-accept-loss")
			guards(t, "--store", url, "--redis-accept-loss")
		})
	}
}

// guards requires that a proxy with these flags runs a request and replays it.
func guards(t *testing.T, args ...string) {
	t.Helper()
	p := proxytest.Start(t, append(args, "--upstream", rig.NewUpstream(t, nil).URL)...)
	first := rig.Post(p.URL, "key")
	rig.Must(t, first.Is(http.StatusCreated))
	rig.Must(t, rig.Post(p.URL, "key").Repeats(first))
}

func TestMigrate(t *testing.T) {
	t.Parallel()
	for name, migrate := range map[string]func(t *testing.T, url string){
		"twice": func(t *testing.T, url string) {
			rig.Onceward(t, "migrate", "--store", url).Output(t)
			rig.Onceward(t, "migrate", "--store", url).Output(t)
		},
		"by the printed SQL": func(t *testing.T, url string) {
			sql := rig.Onceward(t, "migrate", "--print", "--store", url).Output(t)
			if pgtest.Value[bool](t, url, `SELECT to_regnamespace('onceward') IS NOT NULL`) {
				t.Error("--print changed the database")
			}
			pgtest.Exec(t, url, sql)
		},
	} {
		t.Run(name, func(t *testing.T) {
			url := pgtest.Database(t)
			migrate(t, url)
			// This role cannot migrate, so the proxy starts only if nothing is left to do.
			role := pgtest.Value[string](t, url, `SELECT 'app_' || current_database()`)
			pgtest.Exec(t, url, fmt.Sprintf(`CREATE ROLE %[1]s LOGIN PASSWORD '%[2]s';
				GRANT USAGE ON SCHEMA onceward TO %[1]s;
				GRANT SELECT ON onceward.onceward_migrations TO %[1]s;
				GRANT SELECT, INSERT, UPDATE, DELETE ON onceward.records TO %[1]s`, role, pgtest.Password))
			guards(t, "--store", strings.Replace(url, "//"+pgtest.User, "//"+role, 1))
		})
	}
	rig.Onceward(t, "migrate", "--store", "file:data").Refusal(t, "PostgreSQL")
}

func TestSweepRemovesExpiredRecordsOnly(t *testing.T) {
	t.Parallel()
	rig.OnEach(t, proxytest.Stores, func(t *testing.T, storeURL string) {
		const brief, ttl = 20, 3 * time.Second
		upstream := rig.NewUpstream(t, nil)
		p := proxytest.Start(t, "--upstream", upstream.URL, "--store", storeURL)
		kept := rig.Post(p.URL, "kept")
		rig.Must(t, kept.Is(http.StatusCreated))
		p.Kill()
		// With a scope, Redis has something to sweep too: its index of keys.
		p = p.Restart(t, "--ttl", ttl.String(), "--scope-header", "X-Tenant")
		start := time.Now()
		rig.Must(t, rig.Each(brief, brief, func(i int) error { return rig.Post(p.URL, fmt.Sprint(i), "X-Tenant: a").Is(http.StatusCreated) }))
		p.Kill()
		sweptNone := time.Since(start) < ttl // or the proxy may have been first
		time.Sleep(ttl)

		sweep := func() (n int) {
			_, err := fmt.Sscanf(rig.Onceward(t, "sweep", "--store", storeURL).Output(t), "Swept %d", &n)
			rig.Must(t, err)
			return n
		}
		if first, second := sweep(), sweep(); first > brief || first < brief && sweptNone || second != 0 {
			t.Errorf("swept %d and then %d, want %d and then none", first, second, brief)
		}
		rig.Must(t, rig.Post(proxytest.Start(t, "--upstream", upstream.URL, "--store", storeURL).URL, "kept").Repeats(kept))
	})
}

func TestKeygen(t *testing.T) {
	t.Parallel()
	line := rig.NewKey(t)
	if key, err := base64.StdEncoding.DecodeString(line); err != nil || len(key) != 32 || line == rig.NewKey(t) {
		t.Errorf("%q is not a new key of 32 bytes", line)
	}
	guards(t, "--encryption-key-file", proxytest.File(t, "keys", line))
}
