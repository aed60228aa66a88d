// Package serve is how the examples start and stop. Copy it with them.
package serve

import (
	"context"
	"errors"
	"log"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/onceward/onceward"
)

// UntilStopped serves until SIGINT or SIGTERM. It then lets running handlers
// finish and save their results, so that a deploy interrupts nothing.
func UntilStopped(address string, handler http.Handler, g *onceward.Guard) error {
	stopped, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return errors.Join(err, g.Shutdown(stopped))
	}
	log.Println("listening on", listener.Addr())
	server := &http.Server{Handler: handler, ReadHeaderTimeout: 10 * time.Second}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err = <-failed:
	case <-stopped.Done():
	}

	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	g.Drain()
	return errors.Join(err, server.Shutdown(ctx), g.Shutdown(ctx))
}
