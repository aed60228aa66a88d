package redistest

import (
	"net/url"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/onceward/onceward/internal/testenv"
)

const primaries, slots = 3, 16384

// Cluster is a Redis Cluster of three primaries and their replicas.
type Cluster struct {
	// Nodes starts with the three that are primaries until a failover.
	Nodes []*Server
	t     testing.TB
}

// StartCluster launches a cluster and waits until every node is ready.
func StartCluster(t testing.TB, o Options) *Cluster {
	t.Helper()
	cert := newCertificate(t, o)
	c := &Cluster{t: t}
	var buses []string
	for i := range primaries * (1 + o.Replicas) {
		var bus string
		s := launch(t, o, cert, func() []string {
			bus = strconv.Itoa(testenv.FreePort(t))
			return []string{
				"cluster-enabled yes", "cluster-port " + bus, "cluster-node-timeout 3000",
				"cluster-replica-validity-factor 0", "cluster-allow-replica-migration no", "repl-ping-replica-period 1",
			}
		})
		if i < primaries {
			s.Do("CLUSTER", "SET-CONFIG-EPOCH", strconv.Itoa(i+1))
			s.Do("CLUSTER", "ADDSLOTSRANGE", strconv.Itoa(i*slots/primaries), strconv.Itoa((i+1)*slots/primaries-1))
		}
		for j, other := range c.Nodes {
			s.Do("CLUSTER", "MEET", "127.0.0.1", other.port(), buses[j])
		}
		c.Nodes, buses = append(c.Nodes, s), append(buses, bus)
	}
	for i, s := range c.Nodes[primaries:] {
		testenv.Await(t, "a replica to learn of its primary", func() bool {
			return s.text("CLUSTER", "REPLICATE", c.Nodes[i%primaries].text("CLUSTER", "MYID")) == "OK"
		})
	}
	for _, s := range c.Nodes[:primaries] {
		s.AwaitReplicas(o.Replicas)
	}
	for _, s := range c.Nodes {
		testenv.Await(t, "every node to learn of the replicas", func() bool {
			return strings.Count(s.text("CLUSTER", "NODES"), "slave") == primaries*o.Replicas
		})
	}
	c.awaitHealth()
	return c
}

// URL is the store URL, which names every node.
func (c *Cluster) URL() string { return storeURL(c.Nodes, url.Values{}) }

// Primaries returns the running nodes that are primaries now.
func (c *Cluster) Primaries() []*Server {
	return slices.DeleteFunc(slices.Clone(c.Nodes), func(s *Server) bool { return !s.Running() || s.Info("role") != "master" })
}

// Failover kills a primary and waits until one of its replicas has taken over.
// Started again, the dead server becomes a replica.
func (c *Cluster) Failover(primary *Server) {
	c.t.Helper()
	primary.Kill()
	testenv.Await(c.t, "a replica to take over", func() bool { return len(c.Primaries()) == primaries })
	c.awaitHealth()
}

func (c *Cluster) awaitHealth() {
	c.t.Helper()
	for _, s := range c.Nodes {
		testenv.Await(c.t, "the cluster to serve every slot", func() bool {
			return !s.Running() || strings.Contains(s.text("CLUSTER", "INFO"), "cluster_state:ok")
		})
	}
}
