package main

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"runtime/pprof"
	"strings"

	"github.com/onceward/onceward/bench/server"
	"github.com/onceward/onceward/internal/cli"
)

// child is this program as a server: "serve SPEC", or "onceward ARGS" for the
// real command with a profiler attached.
func child(role string, args []string) error {
	work := make(chan struct{})
	go obey(work)
	if role == "onceward" {
		os.Exit(cli.Main(args, os.Stdout, os.Stderr))
	}
	var spec server.Spec
	if err := json.Unmarshal([]byte(args[0]), &spec); err != nil {
		return fmt.Errorf(`serve takes JSON such as {"Guard":"bare"}: %w`, err)
	}
	return server.Run(context.Background(), spec, work)
}

// What a child can be told on its standard input. It answers with a line that
// is empty, or an error.
const (
	orderWork        = "work"
	orderProfile     = "profile" // followed by a path
	orderStopProfile = "stop-profile"
)

func obey(work chan<- struct{}) {
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); fmt.Println() {
		switch order, path, _ := strings.Cut(lines.Text(), " "); order {
		case orderWork:
			close(work)
		case orderProfile:
			file, err := os.Create(path)
			if err == nil {
				err = pprof.StartCPUProfile(file)
			}
			if err != nil {
				fmt.Print(err)
			}
		case orderStopProfile:
			pprof.StopCPUProfile()
		}
	}
}
