package main

import (
	"fmt"
	"os"

	"github.com/prometheus/procfs"
)

// cpu is how the machine's cores were spent. Other is the store, the upstream
// of a proxy and the disk. It is all zero where there is no /proc.
type cpu struct{ server, generator, other, idle float64 }

// readCPU returns seconds so far.
func readCPU(server *process) cpu {
	fs, err := procfs.NewDefaultFS()
	if err != nil || server == nil {
		return cpu{}
	}
	of := func(pid int) float64 {
		proc, _ := fs.Proc(pid)
		stat, _ := proc.Stat()
		return stat.CPUTime()
	}
	stat, _ := fs.Stat()
	c, all := cpu{server: of(server.cmd.Process.Pid), generator: of(os.Getpid())}, stat.CPUTotal
	c.other = all.User + all.System + all.IRQ + all.SoftIRQ - c.server - c.generator
	c.idle = all.Idle + all.Iowait
	return c
}

// since returns microseconds for each of n requests.
func (c cpu) since(before cpu, n int) cpu {
	each := func(a, b float64) float64 { return max(a-b, 0) * 1e6 / float64(n) }
	return cpu{each(c.server, before.server), each(c.generator, before.generator), each(c.other, before.other), each(c.idle, before.idle)}
}

func (c cpu) String() string {
	return fmt.Sprintf("µs a request: server %.1f, generator %.1f, other %.1f, idle %.1f", c.server, c.generator, c.other, c.idle)
}
