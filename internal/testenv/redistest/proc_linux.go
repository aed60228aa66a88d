package redistest

import "syscall"

// dieWithParent has the kernel end a server whose test process died before its cleanup.
func dieWithParent() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
}
