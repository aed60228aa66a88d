package redis

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"syscall"

	"github.com/redis/rueidis"
)

const layoutFormat = "version %d, shards %d"

// prepare learns the layout and checks the servers.
func (s *Store) prepare(ctx context.Context, cfg Config, replicas int) error {
	shards, err := detach(ctx, s.timeout, s.agreeLayout)
	if err != nil {
		return failure(err)
	}
	for _, base := range shardBases(s.prefix, shards) {
		s.shards = append(s.shards, &shard{store: s, base: base})
	}
	infos, err := s.infos(ctx)
	if err != nil {
		return err
	}
	for _, info := range infos {
		if err := info.check(cfg); err != nil {
			return fmt.Errorf("redis: the server on port %s %w", info.field("tcp_port"), err)
		}
	}
	if replicas == autoReplicas {
		return s.checkReplicas(ctx, s.shards...)
	}
	for _, sh := range s.shards {
		sh.replicas.Store(int32(replicas))
	}
	return nil
}

// agreeLayout returns the number of shards. The first process records it, so
// that data moved between a single node and a cluster is still found.
func (s *Store) agreeLayout(ctx context.Context) (int, error) {
	key, b := s.prefix+":layout", s.client.B()
	version, shards := layoutVersion, 1
	if s.client.Mode() == rueidis.ClientModeCluster {
		shards = clusterShards
	}
	// The write fails on a full server, which matters only if the key is not there.
	results := s.client.DoMulti(ctx,
		b.Set().Key(key).Value(fmt.Sprintf(layoutFormat, version, shards)).Nx().Build(),
		b.Get().Key(key).Build())
	layout, err := results[1].ToString()
	if rueidis.IsRedisNil(err) {
		err = results[0].Error()
	}
	if err != nil {
		return 0, explain(err)
	}
	if _, err := fmt.Sscanf(layout, layoutFormat, &version, &shards); err != nil || version != layoutVersion || shards < 1 || shards > 256 {
		return 0, fmt.Errorf("%s holds %.40q, but this release reads version %d; upgrade Onceward, or choose another prefix", key, layout, layoutVersion)
	}
	return shards, nil
}

// info is a reply to INFO, which managed services allow where they block CONFIG.
type info string

// infos asks the primary of each shard about itself.
func (s *Store) infos(ctx context.Context, sections ...string) ([]info, error) {
	results, err := s.run(ctx, everywhere(s.shards, infoScript, keysIndex, sections...)...)
	infos := make([]info, len(results))
	for i, result := range results {
		text, _ := result.ToString()
		infos[i] = info(text)
	}
	return infos, err
}

func (i info) field(name string) string {
	_, rest, _ := strings.Cut(string(i), "\n"+name+":")
	value, _, _ := strings.Cut(rest, "\r")
	return value
}

func (i info) check(cfg Config) error {
	const or = ", or accept that with --redis-accept-loss (Config.AcceptLoss)"
	switch policy := i.field("maxmemory_policy"); {
	case i.field("role") == "slave":
		return errors.New("is a replica; give the address of the primary, or of its Sentinels with master_set")
	case cfg.AcceptLoss:
		return nil
	case i.field("maxmemory") != "0" && policy != "noeviction":
		return fmt.Errorf("may evict records, so an operation could run twice: its maxmemory-policy is %q; set it to noeviction"+or, policy)
	case i.field("aof_enabled") != "1":
		return errors.New("forgets records when it restarts, so an operation could run twice; set appendonly yes" + or)
	}
	return nil
}

// explain adds the likely cure to an error of a first connection.
func explain(err error) error {
	var cure string
	switch text := err.Error(); {
	case strings.HasPrefix(text, "WRONGPASS"), strings.HasPrefix(text, "NOAUTH"):
		return errors.New("the user name or password is wrong or missing; a Sentinel takes its own from sentinel_password")
	case strings.Contains(text, "HELLO"), strings.Contains(text, "AUTH"):
		// Such a reply may quote the command, and so the password.
		return errors.New("the server refused the handshake; it must be Redis 7 or later, or Valkey")
	case strings.Contains(text, "cluster support disabled"):
		cure = "addr is for a cluster, or for Sentinels together with master_set"
	case strings.Contains(text, "unknown command"):
		cure = "if this is a Sentinel, add master_set to the URL, and otherwise leave it out"
	case errors.As(err, new(x509.UnknownAuthorityError)):
		cure = "give the authority's certificate with ca_file"
	case errors.Is(err, io.EOF), errors.Is(err, syscall.ECONNRESET), errors.Is(err, os.ErrDeadlineExceeded), errors.Is(err, context.DeadlineExceeded):
		cure = "check the address, and use rediss:// if and only if the server has TLS"
	default:
		return err
	}
	return fmt.Errorf("%w; %s", err, cure)
}
