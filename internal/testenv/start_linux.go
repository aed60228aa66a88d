package testenv

import (
	"os/exec"
	"syscall"
)

// Tie makes a command die with the test process, however that ends.
func Tie(cmd *exec.Cmd) { cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }
