package demo

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"slices"
	"sync/atomic"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/proxy"
	"github.com/onceward/onceward/store/embedded"
)

// stage is the demo's servers, each on a loopback port of its own.
type stage struct {
	shopURL, proxyURL, networkURL string
	// toLose is how many of the coming replies the network will lose.
	toLose atomic.Int32
	// webhooks has the events whose signatures were good.
	webhooks chan event

	closers []func() error
}

type event struct {
	Type string
	Data struct{ ID, Key string }
}

func newStage(log *slog.Logger) (*stage, error) {
	s := &stage{webhooks: make(chan event, 64)}
	if err := s.start(log); err != nil {
		return nil, errors.Join(err, s.close())
	}
	return s, nil
}

func (s *stage) start(log *slog.Logger) error {
	shop, err := s.serve(newShop())
	if err != nil {
		return err
	}
	webhooks, err := s.receiveWebhooks()
	if err != nil {
		return err
	}
	g, err := s.guard(webhooks, log)
	if err != nil {
		return err
	}
	handler, err := proxy.New(g, proxy.Config{Upstream: shop, Logger: log})
	if err != nil {
		return err
	}
	g.Work(handler)
	front, err := s.serve(handler)
	if err != nil {
		return err
	}
	s.shopURL, s.proxyURL = shop.String(), front.String()
	return s.connect(front)
}

func (s *stage) guard(webhooks onceward.Webhooks, log *slog.Logger) (*onceward.Guard, error) {
	dir, err := os.MkdirTemp("", "onceward-demo-")
	if err != nil {
		return nil, fmt.Errorf("%w; set TMPDIR to a folder that the demo can write in", err)
	}
	s.closers = append(s.closers, func() error { return os.RemoveAll(dir) })
	st, err := embedded.Open(dir, log)
	if err != nil {
		return nil, err
	}
	s.closers = append(s.closers, st.Close)
	keys, err := onceward.ParseEncryptionKeys(onceward.NewEncryptionKey())
	if err != nil {
		return nil, err
	}
	g, err := onceward.New(onceward.Config{Store: st, Logger: log, EncryptionKeys: keys, Jobs: &onceward.Jobs{Webhooks: webhooks}})
	if err != nil {
		return nil, err
	}
	s.closers = append(s.closers, func() error {
		ctx, cancel := context.WithTimeout(context.Background(), patience)
		defer cancel()
		return g.Shutdown(ctx)
	})
	return g, nil
}

func (s *stage) receiveWebhooks() (onceward.Webhooks, error) {
	secret := onceward.NewEncryptionKey()
	verifier, err := standardwebhooks.NewWebhook(secret)
	if err != nil {
		return onceward.Webhooks{}, err
	}
	at, err := s.serve(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var e event
		body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, 64<<10))
		if err != nil || verifier.Verify(body, r.Header) != nil || json.Unmarshal(body, &e) != nil {
			http.Error(w, "this is not a signed event", http.StatusBadRequest)
			return
		}
		select {
		case s.webhooks <- e:
		default:
			http.Error(w, "busy", http.StatusServiceUnavailable)
		}
	}))
	if err != nil {
		return onceward.Webhooks{}, err
	}
	return onceward.Webhooks{URLs: []string{at.String()}, Secrets: []string{secret}}, nil
}

// connect starts the bad network. It delivers every request, and loses a reply
// by cutting the connection.
func (s *stage) connect(to *url.URL) error {
	at, err := s.serve(&httputil.ReverseProxy{
		Rewrite:   func(r *httputil.ProxyRequest) { r.SetURL(to) },
		Transport: oneShot,
		ModifyResponse: func(*http.Response) error {
			if s.toLose.Add(-1) >= 0 {
				return errors.New("lost")
			}
			return nil
		},
		ErrorHandler: func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) },
	})
	if err == nil {
		s.networkURL = at.String()
	}
	return err
}

// oneShot never reuses a connection, so net/http makes no retries of its own.
var oneShot = &http.Transport{DisableKeepAlives: true}

func (s *stage) serve(h http.Handler) (*url.URL, error) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	server := &http.Server{Handler: h, ReadHeaderTimeout: 10 * time.Second}
	go func() { _ = server.Serve(l) }() // it ends at Close
	s.closers = append(s.closers, server.Close)
	return &url.URL{Scheme: "http", Host: l.Addr().String()}, nil
}

func (s *stage) close() (err error) {
	for _, end := range slices.Backward(s.closers) {
		err = errors.Join(err, end())
	}
	return err
}
