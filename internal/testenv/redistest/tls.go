package redistest

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"time"
)

// certificate is self-signed, so it is its own authority. The file also holds its key.
type certificate struct {
	file string
	pool *x509.CertPool
}

// newCertificate returns nil unless the options ask for TLS.
func newCertificate(t testing.TB, o Options) *certificate {
	if !o.TLS {
		return nil
	}
	public, private, err := ed25519.GenerateKey(nil)
	must(t, err)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "redistest"}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(24 * time.Hour),
		IsCA: true, BasicConstraintsValid: true,
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	must(t, err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	must(t, err)
	text := append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...)
	c := &certificate{file: filepath.Join(t.TempDir(), "redis.pem"), pool: x509.NewCertPool()}
	c.pool.AppendCertsFromPEM(text)
	must(t, os.WriteFile(c.file, text, 0o600))
	return c
}

// config returns the lines that make a server listen on a port.
func (c *certificate) config(port string) []string {
	if c == nil {
		return []string{"port " + port}
	}
	file := strconv.Quote(c.file)
	return []string{
		"port 0", "tls-port " + port, "tls-cert-file " + file, "tls-key-file " + file, "tls-ca-cert-file " + file,
		"tls-auth-clients no", "tls-replication yes", "tls-cluster yes",
	}
}
