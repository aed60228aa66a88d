package main

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"

	"github.com/prometheus/procfs"

	"github.com/onceward/onceward/internal/testenv"
)

// process is a server that the harness started.
type process struct {
	*scope
	cmd     *exec.Cmd
	address string
	orders  io.Writer
	replies *bufio.Reader
}

var listening = regexp.MustCompile(`listening .*address=(\S+)`)

// start runs a program and waits for it to log its address. The rest of its log is passed on.
func (s *scope) start(program string, args ...string) *process {
	p := &process{scope: s, cmd: exec.Command(program, args...)}
	testenv.Tie(p.cmd)
	stdin, err := p.cmd.StdinPipe()
	s.must(err)
	stdout, err := p.cmd.StdoutPipe()
	s.must(err)
	stderr, err := p.cmd.StderrPipe()
	s.must(err)
	s.must(p.cmd.Start())
	s.Cleanup(p.kill)
	p.orders, p.replies = stdin, bufio.NewReader(stdout)

	log, said := bufio.NewReader(stderr), ""
	for {
		line, err := log.ReadString('\n')
		if said += line; err != nil {
			s.Fatalf("the server did not start: %s", said)
		}
		if match := listening.FindStringSubmatch(line); match != nil {
			p.address = match[1]
			go func() { _, _ = io.Copy(os.Stderr, log) }()
			return p
		}
	}
}

func (p *process) kill() {
	_ = p.cmd.Process.Kill() // it may be dead already
	_ = p.cmd.Wait()
}

func (p *process) tell(order string) {
	fmt.Fprintln(p.orders, order)
	reply, err := p.replies.ReadString('\n')
	if p.must(err); reply != "\n" {
		p.Fatalf("%s: %s", order, reply)
	}
}

// peakMiB is the most memory that the process has had resident.
func (p *process) peakMiB() float64 {
	proc, err := procfs.NewProc(p.cmd.Process.Pid)
	p.must(err)
	status, err := proc.NewStatus()
	p.must(err)
	return float64(status.VmHWM) / (1 << 20)
}
