package redistest

import (
	"net"
	"net/url"
	"slices"
	"strconv"
	"testing"

	"github.com/onceward/onceward/internal/testenv"
)

const masterSet = "onceward"

// Sentinel is a primary and its replicas, watched by three Sentinels.
type Sentinel struct {
	// Nodes hold the data. The first is the primary until a failover.
	Nodes     []*Server
	Sentinels []*Server
	t         testing.TB
}

// StartSentinel launches a deployment and waits until it could fail over.
func StartSentinel(t testing.TB, o Options) *Sentinel {
	t.Helper()
	cert := newCertificate(t, o)
	primary := launch(t, o, cert, nil)
	d := &Sentinel{t: t, Nodes: []*Server{primary}}
	for range max(o.Replicas, 1) {
		d.Nodes = append(d.Nodes, launch(t, o, cert, func() []string { return []string{"replicaof 127.0.0.1 " + primary.port()} }))
	}
	primary.AwaitReplicas(len(d.Nodes) - 1)
	config := []string{
		"sentinel monitor " + masterSet + " 127.0.0.1 " + primary.port() + " 2",
		"sentinel down-after-milliseconds " + masterSet + " 2000",
		"sentinel failover-timeout " + masterSet + " 4000",
	}
	if o.Password != "" {
		config = append(config, "sentinel auth-pass "+masterSet+" "+strconv.Quote(o.Password))
	}
	for range 3 {
		d.Sentinels = append(d.Sentinels, launch(t, Options{Password: o.Password, Config: config}, cert, nil, "--sentinel"))
	}
	for _, s := range d.Sentinels {
		testenv.Await(t, "the Sentinels to find every server", func() bool {
			reply := s.Do("SENTINEL", "MASTER", masterSet)
			m, _ := reply.AsStrMap()
			return m["num-other-sentinels"] == "2" && m["num-slaves"] == strconv.Itoa(len(d.Nodes)-1)
		})
	}
	return d
}

// URL is the store URL, which names every Sentinel.
func (d *Sentinel) URL() string {
	query := url.Values{"master_set": {masterSet}}
	if password := d.Sentinels[0].password; password != "" {
		query.Set("sentinel_password", password)
	}
	return storeURL(d.Sentinels, query)
}

// Primary waits until the Sentinels name a running node, and returns it.
func (d *Sentinel) Primary() *Server {
	d.t.Helper()
	var i int
	testenv.Await(d.t, "the Sentinels to name a live primary", func() bool {
		sentinel := d.Sentinels[slices.IndexFunc(d.Sentinels, (*Server).Running)]
		reply := sentinel.Do("SENTINEL", "GET-MASTER-ADDR-BY-NAME", masterSet)
		addr, err := reply.AsStrSlice()
		must(d.t, err)
		i = slices.IndexFunc(d.Nodes, func(s *Server) bool { return s.Running() && s.Addr == net.JoinHostPort(addr[0], addr[1]) })
		return i >= 0
	})
	return d.Nodes[i]
}

// Failover kills the primary, waits until a replica has taken over, and returns
// the dead server. Started again, that becomes a replica after some seconds.
func (d *Sentinel) Failover() *Server {
	d.t.Helper()
	old := d.Primary()
	old.Kill()
	d.Primary()
	return old
}

// AwaitReplicas waits until n replicas acknowledge what this primary sends them.
func (s *Server) AwaitReplicas(n int) {
	s.t.Helper()
	testenv.Await(s.t, "replicas of "+s.Addr, func() bool {
		reply, _ := s.try("WAIT", strconv.Itoa(n), "100")
		acknowledged, _ := reply.AsInt64()
		return acknowledged >= int64(n)
	})
}
