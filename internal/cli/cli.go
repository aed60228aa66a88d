// Package cli is the onceward command.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"regexp"
	"strings"
	"syscall"
	"unicode"

	"github.com/alecthomas/kong"
)

type commands struct {
	Demo    demoCommand    `cmd:"" help:"See it work, on a small shop behind a network that loses replies."`
	Proxy   proxyCommand   `cmd:"" help:"Guard an HTTP API: each keyed write runs once, and its retries get the first answer."`
	Keys    keysCommand    `cmd:"" help:"Look at records and settle unknown outcomes, through a running proxy's admin API."`
	Sweep   sweepCommand   `cmd:"" help:"Remove expired records now. A running proxy does this by itself."`
	Migrate migrateCommand `cmd:"" help:"Create or upgrade the PostgreSQL schema, or print its SQL."`
	Check   checkCommand   `cmd:"" help:"Test any API for idempotency, from outside. This makes real writes."`
	Keygen  keygenCommand  `cmd:"" help:"Print a new random key, for encryption, webhook signing or the admin token."`
	Version versionCommand `cmd:"" help:"Print the version."`
}

// console is what every command's Run method is given.
type console struct {
	// ctx ends at SIGINT or SIGTERM. A second signal ends the process.
	ctx            context.Context
	stdout, stderr io.Writer
}

// exitStatus ends a command that has said all it has to say.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

// Main runs the command line and returns its exit status: 2 for a line that
// cannot be understood, and 1 for a command that failed.
func Main(args []string, stdout, stderr io.Writer) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop)

	dropEmptyVariables()
	var helped bool
	parser := kong.Must(&commands{},
		kong.Name("onceward"),
		kong.Description("Onceward makes retrying an HTTP write safe."),
		kong.Writers(stdout, stderr),
		kong.DefaultEnvars("ONCEWARD"),
		kong.Exit(func(int) { helped = true }),
		kong.ConfigureHelp(kong.HelpOptions{Compact: true, WrapUpperBound: 120}),
	)
	if len(args) == 0 {
		args = []string{"--help"}
	}
	line, err := parser.Parse(args)
	if helped {
		return 0
	} else if err != nil {
		complain(stderr, fmt.Errorf("%w (see --help)", err))
		return 2
	}
	err = line.Run(&console{ctx, stdout, stderr})
	if status, ok := errors.AsType[exitStatus](err); ok {
		return int(status)
	} else if err != nil {
		complain(stderr, err)
		return 1
	}
	return 0
}

// dropEmptyVariables takes what a template left empty for unset. An empty store
// stays an error, so that replicas never fall back to private ones.
func dropEmptyVariables() {
	for _, variable := range os.Environ() {
		if name, value, _ := strings.Cut(variable, "="); value == "" && strings.HasPrefix(name, "ONCEWARD_") && name != "ONCEWARD_STORE" {
			os.Unsetenv(name)
		}
	}
}

// complain prints an error as one line, whatever text has found its way into it.
func complain(w io.Writer, err error) {
	text := withoutPasswords(strings.ReplaceAll(err.Error(), "onceward: ", ""))
	fmt.Fprintln(w, "onceward:", strings.Join(strings.FieldsFunc(text, func(r rune) bool { return r == ' ' || unicode.IsControl(r) }), " "))
}

var (
	// A mistyped URL may lack its scheme, or have anything unescaped in its password.
	userInfo      = regexp.MustCompile(`://(?:\S*|[^\s/@:]*:[^/@]*)@|[\w.%-]+:[^\s/]*@`)
	passwordField = regexp.MustCompile(`(?i)(password=)[^\s&"]+`)
)

// withoutPasswords hides the user and password of each URL in text, but not the
// placeholders of a hint.
func withoutPasswords(text string) string {
	return userInfo.ReplaceAllStringFunc(passwordField.ReplaceAllString(text, "${1}xxxxx"), func(found string) string {
		who := strings.TrimPrefix(found, "://")
		if who == "USER@" || strings.EqualFold(who, "user:password@") {
			return found
		}
		return strings.TrimSuffix(found, who) + "xxxxx@"
	})
}
