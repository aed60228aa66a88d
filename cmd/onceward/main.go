// Command onceward makes retrying an HTTP write safe. Run it with --help.
package main

import (
	"os"

	"github.com/onceward/onceward/internal/cli"
)

func main() {
	os.Exit(cli.Main(os.Args[1:], os.Stdout, os.Stderr))
}
