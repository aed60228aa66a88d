//go:build !unix

package pgtest

import (
	"syscall"
	"testing"

	"github.com/onceward/onceward/internal/testenv"
)

type account struct{}

func serverAccount(t testing.TB) account {
	testenv.Missing(t, "a Unix shell")
	return account{}
}

func (account) own(string) error { return nil }

func (account) attributes() *syscall.SysProcAttr { return nil }
