//go:build !linux

package testenv

import "os/exec"

// Tie does nothing here: only Linux can make a command die with its parent.
func Tie(*exec.Cmd) {}
