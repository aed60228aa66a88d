// Package redis keeps records in Redis or Valkey: a single node, Sentinel or
// Cluster. Concurrent calls share one run of a script, and with replicas a call
// returns only once one of them has what it wrote or saw.
package redis

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/rueidis"
	"golang.org/x/sync/semaphore"

	"github.com/onceward/onceward/internal/deadline"
	"github.com/onceward/onceward/store"
)

// Config holds the settings that are not part of the URL.
type Config struct {
	// AcceptLoss allows a server that may evict keys or has no append-only file.
	// An operation whose record it forgets runs again when retried.
	AcceptLoss bool
}

// Store is a [store.Store] on Redis.
type Store struct {
	client  rueidis.Client
	prefix  string
	timeout time.Duration
	// deadlines gives batches their timeouts.
	deadlines deadline.Shared
	shards    []*shard
	large     *semaphore.Weighted
	// sweeps turns the shard that Sweep starts from.
	sweeps atomic.Uint32

	closed  atomic.Bool
	stop    context.CancelFunc
	workers sync.WaitGroup
}

var (
	_ store.Store   = (*Store)(nil)
	_ store.Skimmer = (*Store)(nil)
)

// Open connects to redis://[USER]:[PASSWORD]@HOST[:PORT][/DB], or rediss:// for
// TLS, and checks that the server will not forget records. It recognises a
// cluster by itself. The URL's parameters are:
//
//	addr                 another node or Sentinel; may be repeated
//	master_set           the name under which the Sentinels know the primary
//	sentinel_username, sentinel_password
//	ca_file              the PEM certificates of a private authority
//	cert_file, key_file  a client certificate
//	prefix               the start of every key; the default is onceward
//	replicas             how many must acknowledge a write; by default one, if there are any
//	timeout              how long a server may stay silent; the default is 4s
func Open(ctx context.Context, url string, cfg Config) (*Store, error) {
	target, err := parseURL(url)
	if err != nil {
		return nil, failure(err)
	}
	client, err := connect(ctx, target.client)
	if err != nil {
		return nil, fmt.Errorf("redis: cannot connect to %s: %w", target.client.InitAddress[0], explain(err))
	}
	background, stop := context.WithCancel(context.Background())
	s := &Store{client: client, prefix: target.prefix, timeout: target.timeout, deadlines: deadline.Shared{Timeout: target.timeout}, large: semaphore.NewWeighted(largeBudget), stop: stop}
	if err := s.prepare(ctx, cfg, target.replicas); err != nil {
		_ = s.Close()
		return nil, err
	}
	for _, sh := range s.shards {
		sh.start(background, &s.workers)
		if target.replicas == autoReplicas {
			s.workers.Go(func() { sh.watchReplicas(background) })
		}
	}
	return s, nil
}

// connect is rueidis.NewClient, ended early by ctx.
func connect(ctx context.Context, option rueidis.ClientOption) (rueidis.Client, error) {
	type result struct {
		client rueidis.Client
		err    error
	}
	done := make(chan result)
	go func() {
		client, err := rueidis.NewClient(option)
		select {
		case done <- result{client, err}:
		case <-ctx.Done():
			if err == nil {
				client.Close()
			}
		}
	}()
	select {
	case r := <-done:
		return r.client, r.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// Close ends the connections. Calls that are under way may fail.
func (s *Store) Close() error {
	if !s.closed.Swap(true) {
		s.stop()
		s.client.Close()
		s.workers.Wait()
		for _, sh := range s.shards {
			sh.direct.close()
		}
	}
	return nil
}

// detach runs f with a timeout of its own, and stops waiting for it when ctx
// ends. Given the caller's context, rueidis would overrun it while connecting,
// and would break a shared connection when it ends.
func detach[T any](ctx context.Context, timeout time.Duration, f func(context.Context) (T, error)) (T, error) {
	var result, zero T
	done := make(chan error, 1)
	go func() {
		ctx, cancel := context.WithTimeout(context.Background(), timeout)
		defer cancel()
		var err error
		result, err = f(ctx)
		done <- err
	}()
	select {
	case err := <-done:
		return result, err
	case <-ctx.Done():
		return zero, ctx.Err()
	}
}

func failure(err error) error { return fmt.Errorf("redis: %w", err) }
