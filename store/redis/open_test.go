package redis

import (
	"net/url"
	"strings"
	"testing"

	"github.com/onceward/onceward/internal/testenv/redistest"
)

// refused checks that Open fails with one line that has the given part and no password.
func refused(t *testing.T, url, part string) {
	t.Helper()
	_, err := Open(t.Context(), url, Config{})
	wantError(t, err, part)
	if text := err.Error(); strings.Contains(text, "\n") || strings.Contains(text, "secret") {
		t.Fatalf("the error is not one line without the password: %q", text)
	}
}

func TestBadURLs(t *testing.T) {
	t.Parallel()
	for url, part := range map[string]string{
		"":                                "must look like",
		"localhost:6379":                  "must look like",
		"http://:secret@host":             "must look like",
		"redis://:secret@host:port":       "must look like",
		"redis://:secret@host/zero":       "must look like",
		"redis://:secret%zz@host":         "percent-encoded",
		"redis://user:1/secret@host":      "percent-encoded",
		"redis://user:1?secret@host":      "percent-encoded",
		"redis://user:1#secret@host":      "percent-encoded",
		"redis://user:secret":             "must look like",
		"redis://host?password=secret":    "unknown parameter",
		"redis://host?prefix={a}":         "prefix must",
		"redis://host?replicas=-1":        "replicas must",
		"redis://host?timeout=4":          "timeout must",
		"redis://host?ca_file=ca.pem":     "need a rediss://",
		"rediss://host?ca_file=absent":    "ca_file",
		"rediss://host?ca_file=url.go":    "no PEM certificate",
		"rediss://host?cert_file=absent2": "cert_file",
	} {
		_, err := parseURL(url)
		if wantError(t, err, part); strings.Contains(err.Error(), "secret") {
			t.Errorf("the error for %q shows the password: %v", url, err)
		}
	}
}

func TestPasswordAndTLS(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t, redistest.Options{Password: "secret@/?# &", TLS: true})
	apply(t, open(t, server.URL()+"\r\n"), write("", "key"))

	changed := func(change func(*url.URL)) string {
		u, _ := url.Parse(server.URL())
		change(u)
		return u.String()
	}
	refused(t, changed(func(u *url.URL) { u.User = url.UserPassword("", "other secret") }), "password is wrong")
	refused(t, changed(func(u *url.URL) { u.User = nil }), "password is wrong or missing")
	refused(t, changed(func(u *url.URL) { u.RawQuery = "" }), "ca_file")
	refused(t, changed(func(u *url.URL) { u.Scheme, u.RawQuery = "redis", "" }), "rediss://")
	refused(t, with(server.URL(), "master_set=x&sentinel_password="+url.QueryEscape("secret@/?# &")), "master_set")

	// The user that the documentation describes.
	server.Do("ACL", "SETUSER", "app", "on", ">secret", "~onceward:*", "+@all", "-@dangerous", "+info", "+role")
	apply(t, open(t, changed(func(u *url.URL) { u.User = url.UserPassword("app", "secret") })), write("a", "key"))

	server.Do("CONFIG", "SET", "tls-auth-clients", "yes")
	refused(t, server.URL(), "cannot connect")
	apply(t, open(t, changed(func(u *url.URL) { u.RawQuery += "&cert_file=" + u.Query().Get("ca_file") })), write("b", "key"))

	server.Kill()
	refused(t, server.URL(), "cannot connect to "+server.Addr)
}

func TestRefusesForgetfulServer(t *testing.T) {
	t.Parallel()
	for setting, config := range map[string][]string{
		"appendonly yes":                     {"appendonly no"},
		`maxmemory-policy is "volatile-lru"`: {"maxmemory 1gb", "maxmemory-policy volatile-lru"},
	} {
		server := redistest.Start(t, redistest.Options{Config: append(config, `rename-command CONFIG ""`)})
		refused(t, server.URL(), setting)
		s, err := Open(t.Context(), server.URL(), Config{AcceptLoss: true})
		if err != nil {
			t.Fatal(err)
		}
		apply(t, s, write("", "key"))
		_ = s.Close()
	}
	// With no limit on memory, the policy never applies.
	open(t, redistest.Start(t, redistest.Options{Config: []string{"maxmemory-policy allkeys-lru"}}).URL())
}

func TestRefusesAnyForgetfulPrimary(t *testing.T) {
	t.Parallel()
	cluster := redistest.StartCluster(t, redistest.Options{
		Password: "secret", TLS: true, Config: []string{"maxmemory 1gb", "cluster-node-timeout 60000"},
	})
	apply(t, open(t, cluster.Nodes[0].URL()), write("", "key"))
	for _, node := range cluster.Nodes {
		node.Do("CONFIG", "SET", "maxmemory-policy", "allkeys-lfu")
		refused(t, cluster.Nodes[0].URL(), "allkeys-lfu")
		node.Do("CONFIG", "SET", "maxmemory-policy", "noeviction")
	}
}

func TestRefusesLaterLayout(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t, redistest.Options{})
	server.Do("SET", "onceward:layout", "version 2, shards 1")
	refused(t, server.URL(), "upgrade Onceward")
}
