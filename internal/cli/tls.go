package cli

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
)

type tlsFlags struct {
	TLSCert     string `name:"tls-cert" placeholder:"FILE" help:"Serve HTTPS with this certificate chain, in PEM."`
	TLSKey      string `name:"tls-key" placeholder:"FILE" help:"The certificate's private key, in PEM."`
	TLSClientCA string `name:"tls-client-ca" placeholder:"FILE" help:"Require client certificates signed by these authorities."`
	UpstreamCA  string `name:"upstream-ca" placeholder:"FILE" help:"Trust these authorities for an https upstream. Default: the system's."`
}

// server returns nil for plain HTTP.
func (f tlsFlags) server() (*tls.Config, error) {
	if f.TLSCert == "" && f.TLSKey == "" && f.TLSClientCA == "" {
		return nil, nil
	}
	if f.TLSCert == "" || f.TLSKey == "" {
		return nil, errors.New("serving HTTPS needs both --tls-cert and --tls-key")
	}
	certificate, err := tls.LoadX509KeyPair(f.TLSCert, f.TLSKey)
	if err != nil {
		return nil, fmt.Errorf("--tls-cert and --tls-key: %w; give a PEM certificate and its key", err)
	}
	cfg := &tls.Config{Certificates: []tls.Certificate{certificate}}
	if f.TLSClientCA != "" {
		cfg.ClientAuth = tls.RequireAndVerifyClientCert
		cfg.ClientCAs, err = authorities("--tls-client-ca", f.TLSClientCA)
	}
	return cfg, err
}

func (f tlsFlags) upstream() (cfg *tls.Config, err error) {
	if cfg = new(tls.Config); f.UpstreamCA != "" {
		cfg.RootCAs, err = authorities("--upstream-ca", f.UpstreamCA)
	}
	return cfg, err
}

func authorities(flag, path string) (*x509.CertPool, error) {
	text, err := readText(flag, path)
	pool := x509.NewCertPool()
	if err == nil && !pool.AppendCertsFromPEM([]byte(text)) {
		err = fmt.Errorf("%s: %s holds no certificate; give a PEM file", flag, path)
	}
	return pool, err
}
