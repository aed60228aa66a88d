//go:build linux

package torture

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/onceward/onceward/internal/testenv"
	"github.com/onceward/onceward/internal/testenv/proxytest"
)

// process is one life of a replica.
type process struct {
	id            int
	url, adminURL string
	cmd           *exec.Cmd
	log           proxytest.Log
	exited        chan struct{}
	// out takes the process out of the load balancer.
	out atomic.Bool
}

func (p *process) gone() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

func (p *process) signal(sig os.Signal) { _ = p.cmd.Process.Signal(sig) }

// fleet supervises the replicas. Unlike proxytest.Start it runs any program, and
// expects that one may fail to start while its store is down.
type fleet struct {
	t       *testing.T
	command func(slot, id int) []string
	slots   []atomic.Pointer[process]

	mu  sync.Mutex
	all []*process
}

var startedOrNot = regexp.MustCompile(`listening.*address\W+([\d.:]+)\W+admin\W+([\d.:]+)|(?m:^exited)`)

// start fills a slot with a new process, on new ports.
func (f *fleet) start(slot int) {
	for deadline := time.Now().Add(testenv.Patience); ; time.Sleep(200 * time.Millisecond) {
		p := f.launch(slot)
		if match := p.log.Await(f.t, startedOrNot); match[1] != "" {
			p.url, p.adminURL = "http://"+match[1], "http://"+match[2]
			f.slots[slot].Store(p)
			return
		} else if time.Now().After(deadline) {
			f.t.Fatalf("a replica does not start:\n%s", &p.log)
		}
	}
}

func (f *fleet) launch(slot int) *process {
	f.mu.Lock()
	defer f.mu.Unlock()
	p := &process{id: len(f.all), exited: make(chan struct{})}
	args := f.command(slot, p.id)
	p.cmd = exec.Command(args[0], args[1:]...)
	p.cmd.Stdout, p.cmd.Stderr = &p.log, &p.log
	testenv.Tie(p.cmd)
	if err := p.cmd.Start(); err != nil {
		f.t.Fatal(err)
	}
	go func() {
		fmt.Fprintln(&p.log, "\nexited:", p.cmd.Wait())
		close(p.exited)
	}()
	f.all = append(f.all, p)
	return p
}

// stop signals a process and waits for its end. It must have been alive, and
// after anything but a kill it must have finished its work.
func (f *fleet) stop(p *process, sig os.Signal) {
	died := p.gone()
	p.signal(sig)
	<-p.exited
	if log := p.log.String(); died || sig != os.Kill && !p.cmd.ProcessState.Success() {
		f.t.Errorf("process %d ended badly:\n%s", p.id, log[max(0, len(log)-4000):])
	}
}

// any picks a process as a load balancer does.
func (f *fleet) any() (p *process) {
	first := rand.N(len(f.slots))
	for i := range f.slots {
		if p = f.slots[(first+i)%len(f.slots)].Load(); !p.out.Load() && !p.gone() {
			break
		}
	}
	return p
}

func (f *fleet) processes() []*process {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.all)
}

func (f *fleet) close() {
	for _, p := range f.processes() {
		p.signal(os.Kill)
		<-p.exited
	}
}

// mentions returns what the processes logged about an operation.
func (f *fleet) mentions(id int) string {
	var found strings.Builder
	record := recordID(id)
	for _, p := range f.processes() {
		for line := range strings.Lines(p.log.String()) {
			if strings.Contains(line, record) {
				fmt.Fprintf(&found, "process %d: %s", p.id, line)
			}
		}
	}
	return found.String()
}
