package redis

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/redis/rueidis"
)

const autoReplicas = -1

var (
	parameters = []string{
		"addr", "master_set", "sentinel_username", "sentinel_password", "ca_file", "cert_file", "key_file", "prefix", "replicas", "timeout",
	}
	// A prefix may hold neither a hash tag nor a glob pattern.
	validPrefix = regexp.MustCompile(`^[\w.:-]{1,100}$`)

	errURL = errors.New("the URL must look like redis://[USER]:[PASSWORD]@HOST[:PORT][/DB] or rediss://..., " +
		"with any of @ / ? # % & ; in a password percent-encoded")
)

// target is what a URL asks for.
type target struct {
	client   rueidis.ClientOption
	prefix   string
	replicas int
	timeout  time.Duration
}

// parseURL quotes nothing from a malformed URL, since a password with a stray
// character in it can end up in any part.
func parseURL(raw string) (target, error) {
	raw = strings.TrimSpace(raw)
	u, err := url.Parse(raw)
	if err != nil || u.Hostname() == "" || u.Scheme == "unix" || strings.Contains(raw, "#") || strings.Contains(u.Path+u.RawQuery, "@") {
		return target{}, errURL
	}
	query, err := url.ParseQuery(u.RawQuery)
	if err != nil {
		return target{}, errURL
	}
	for name := range query {
		if !slices.Contains(parameters, name) {
			return target{}, fmt.Errorf("the URL has an unknown parameter; the known ones are %s", strings.Join(parameters, ", "))
		}
	}

	t := target{prefix: cmp.Or(query.Get("prefix"), "onceward"), replicas: autoReplicas}
	if t.client, err = rueidis.ParseURL(raw); err != nil {
		return target{}, errURL
	}
	if !validPrefix.MatchString(t.prefix) {
		return target{}, errors.New("prefix must be at most 100 letters, digits and any of _ . : -")
	}
	if t.timeout, err = time.ParseDuration(cmp.Or(query.Get("timeout"), "4s")); err != nil || t.timeout <= 0 {
		return target{}, errors.New("timeout must be a positive duration, such as 4s")
	}
	if query.Has("replicas") {
		n, err := strconv.ParseUint(query.Get("replicas"), 10, 8)
		if err != nil {
			return target{}, errors.New("replicas must be a number from 0 to 255")
		}
		t.replicas = int(n)
	}
	o := &t.client
	if err := loadCertificates(o.TLSConfig, query); err != nil {
		return target{}, err
	}

	o.DisableCache, o.DisableRetry = true, true // retrying is the caller's decision
	o.Dialer.Timeout, o.ConnWriteTimeout = t.timeout, t.timeout
	o.PipelineMultiplex, o.RingScaleEachConn = -1, 8
	o.ReadBufferEachConn, o.WriteBufferEachConn = 64<<10, 64<<10
	o.BlockingPoolCleanup, o.BlockingPoolMinSize = time.Minute, senders
	o.ClusterOption.MaxMovedRedirections = 8
	o.ClusterOption.ShardsRefreshInterval = 5 * time.Second
	o.Sentinel.Username, o.Sentinel.Password = query.Get("sentinel_username"), query.Get("sentinel_password")
	o.Sentinel.Dialer, o.Sentinel.TLSConfig = o.Dialer, o.TLSConfig
	o.Sentinel.TopologyRefreshInterval = 5 * time.Second
	return t, nil
}

func loadCertificates(config *tls.Config, query url.Values) error {
	ca, cert, key := query.Get("ca_file"), query.Get("cert_file"), query.Get("key_file")
	if config == nil && ca+cert+key != "" {
		return errors.New("ca_file, cert_file and key_file need a rediss:// URL")
	}
	if ca != "" {
		text, err := os.ReadFile(ca)
		if err != nil {
			return fmt.Errorf("ca_file: %w", err)
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(text) {
			return fmt.Errorf("ca_file: %q holds no PEM certificate", ca)
		}
	}
	if cert+key != "" {
		pair, err := tls.LoadX509KeyPair(cert, cmp.Or(key, cert))
		if err != nil {
			return fmt.Errorf("cert_file and key_file: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return nil
}
