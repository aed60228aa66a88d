//go:build !linux

package redistest

import "syscall"

// dieWithParent has no equivalent here, so only the test's cleanup ends a server.
func dieWithParent() *syscall.SysProcAttr { return nil }
