package pgtest

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"testing"

	"github.com/onceward/onceward/internal/testenv"
)

func TestServerDiesWithTheTestProcess(t *testing.T) {
	if os.Getenv("PGTEST_CHILD") != "" {
		s := Shared(t)
		fmt.Println(s.Addr(), s.home.dir)
		_, _ = io.Copy(io.Discard, os.Stdin)
		return
	}
	if Value[string](t, New(t).URL(), `SELECT current_setting('fsync') || current_setting('synchronous_commit')`) != "onon" {
		t.Error("commits are not synced")
	}

	child := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), "PGTEST_CHILD=1")
	_, err := child.StdinPipe()
	check(t, err)
	out, err := child.StdoutPipe()
	check(t, err)
	check(t, child.Start())
	var addr, dir string
	_, err = fmt.Fscan(bufio.NewReader(out), &addr, &dir)
	check(t, err)
	_, err = os.Stat(dir)
	check(t, err)
	check(t, child.Process.Kill())
	_ = child.Wait() // It was killed.

	testenv.Await(t, "the server stops and its folder goes", func() bool {
		conn, dialErr := net.Dial("tcp", addr)
		if dialErr == nil {
			_ = conn.Close()
		}
		_, err := os.Stat(dir)
		return os.IsNotExist(err) && dialErr != nil
	})
}
