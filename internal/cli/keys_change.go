package cli

import (
	"bufio"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"

	"github.com/alecthomas/kong"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/adminhttp"
)

// changeFlags make a change conditional on a revision that somebody has seen:
// the one that they name, or the one that they are shown and agree to.
type changeFlags struct {
	Revision *int64 `env:"-" placeholder:"N" xor:"seen" help:"Change the record only if it is still at this revision. Default: show it and ask."`
	Yes      bool   `env:"-" short:"y" xor:"seen" help:"Change the record as it is now, without asking."`
	targetFlags
}

func (f *changeFlags) apply(con *console, line *kong.Context, action adminhttp.Action, change adminhttp.Change, question, done string) error {
	api, r, err := f.find(con, line)
	if err != nil {
		return err
	}
	if change.Revision = r.Revision; f.Revision != nil {
		change.Revision = *f.Revision
	} else if !f.Yes {
		if err := confirm(con, r, question); err != nil {
			return err
		}
	}
	switch err := api.Apply(con.ctx, action, r.ID, change); {
	case errors.Is(err, onceward.ErrMaybeRunning):
		return fmt.Errorf("%w; wait, or add --force if you know that it has stopped", err)
	case err != nil:
		return err
	case f.JSON:
		return printJSON(con.stdout, "%s\n", map[string]string{"action": string(action), "id": r.ID, "scope": r.Scope, "key": r.Key})
	}
	_, err = fmt.Fprintf(con.stdout, done+"\n", harmless(r.Key))
	return err
}

func confirm(con *console, r adminhttp.Record, question string) error {
	r.Response = nil
	if err := printRecord(con.stderr, r); err != nil {
		return err
	}
	fmt.Fprintf(con.stderr, "\n%s [y/N] ", question)
	answers := make(chan string, 1)
	go func() {
		answer, _ := bufio.NewReader(os.Stdin).ReadString('\n') // no answer is a no
		answers <- strings.ToLower(strings.TrimSpace(answer))
	}()
	select {
	case answer := <-answers:
		if answer == "y" || answer == "yes" {
			return nil
		}
	case <-con.ctx.Done():
	}
	fmt.Fprintln(con.stderr)
	return fmt.Errorf("nothing was changed; to go ahead without the question, add --revision %d or --yes", r.Revision)
}

type keysResolveCommand struct {
	Status   int      `env:"-" required:"" help:"The response's status."`
	Header   []string `env:"-" short:"H" sep:"none" placeholder:"'NAME: VALUE'" help:"A header. A JSON body gets its Content-Type by itself."`
	Body     string   `env:"-" xor:"body" placeholder:"TEXT" help:"The response's body."`
	BodyFile string   `env:"-" xor:"body" placeholder:"FILE" help:"A file that holds the body."`
	changeFlags
}

func (c *keysResolveCommand) Run(con *console, line *kong.Context) (err error) {
	header, body := http.Header{}, []byte(c.Body)
	for _, field := range c.Header {
		name, value, ok := strings.Cut(field, ":")
		if !ok {
			return fmt.Errorf("--header has %q; write it like 'Location: /orders/7'", field)
		}
		header.Add(strings.TrimSpace(name), strings.TrimSpace(value))
	}
	if c.BodyFile != "" {
		if body, err = os.ReadFile(c.BodyFile); err == nil {
			// An editor's byte order mark is no part of the body. Without one, the bytes are kept as they are.
			body, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), body)
		}
		if err != nil {
			return fmt.Errorf("--body-file: %w", err)
		}
	}
	return c.apply(con, line, adminhttp.Resolve, adminhttp.Change{Response: adminhttp.NewResponse(c.Status, header, body)},
		fmt.Sprintf("Record that it happened, and answer every retry with %d?", c.Status), "Resolved %s. Retries now get that response.")
}

type forceFlag struct {
	Force bool `env:"-" help:"Go ahead even though the attempt may still be running, and could then have its effect twice."`
}

type keysReleaseCommand struct {
	forceFlag
	changeFlags
}

func (c *keysReleaseCommand) Run(con *console, line *kong.Context) error {
	return c.apply(con, line, adminhttp.Release, adminhttp.Change{Force: c.Force},
		"Record that it did not happen, and let it run again?", "Released %s. It can now run again.")
}

type keysDeleteCommand struct {
	forceFlag
	changeFlags
}

func (c *keysDeleteCommand) Run(con *console, line *kong.Context) error {
	return c.apply(con, line, adminhttp.Delete, adminhttp.Change{Force: c.Force},
		"Delete it, so that a retry runs the operation again?", "Deleted %s.")
}

type keysResendCommand struct{ changeFlags }

func (c *keysResendCommand) Run(con *console, line *kong.Context) error {
	return c.apply(con, line, adminhttp.Resend, adminhttp.Change{}, "Send this webhook again?", "Queued %s for delivery.")
}
