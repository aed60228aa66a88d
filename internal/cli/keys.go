package cli

import (
	"errors"
	"fmt"
	"net"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/adminhttp"
)

// Only how to reach the API comes from the environment, where a forgotten
// variable could otherwise force a change or hide records.
type keysCommand struct {
	List    keysListCommand    `cmd:"" help:"List records."`
	Show    keysShowCommand    `cmd:"" help:"Show one record and its response."`
	Resolve keysResolveCommand `cmd:"" help:"Say that an unknown operation happened, and give the answer that retries get."`
	Release keysReleaseCommand `cmd:"" help:"Say that an unknown operation did not happen, so that it can run."`
	Delete  keysDeleteCommand  `cmd:"" help:"Remove a record in any state. A retry then runs the operation again."`
	Resend  keysResendCommand  `cmd:"" help:"Queue a webhook that was given up on."`
}

type apiFlags struct {
	AdminURL       httpURL `name:"admin-url" placeholder:"URL" help:"The admin listener of any replica. Default: from --admin-listen."`
	AdminListen    string  `placeholder:"ADDR" help:"The same, as the proxy on this machine was given it."`
	AdminTokenFile string  `placeholder:"FILE" help:"A file whose first line is an admin token."`
	configFlag
	JSON bool `name:"json" env:"-" help:"Print JSON."`
}

func (f *apiFlags) client(line *kong.Context) (api adminhttp.Client, err error) {
	if _, err := f.load(line); err != nil {
		return api, err
	}
	host, port, err := net.SplitHostPort(f.AdminListen)
	switch {
	case f.AdminURL.url != nil:
		api.URL = f.AdminURL.url.String()
	case err != nil:
		return api, errors.New("say where the proxy's admin listener is, like --admin-url http://127.0.0.1:8081")
	case host == "" || net.ParseIP(host).IsUnspecified():
		api.URL = "http://127.0.0.1:" + port
	default:
		api.URL = "http://" + f.AdminListen
	}
	if f.AdminTokenFile == "" {
		return api, errors.New("--admin-token-file is required: a file with one of the proxy's admin tokens")
	}
	tokens, err := readSecrets("--admin-token-file", f.AdminTokenFile)
	if err == nil {
		api.Token = tokens[0]
	}
	return api, err
}

type keysListCommand struct {
	State       string `env:"-" help:"unknown, running, queued, done or interrupted."`
	Kind        string `env:"-" help:"request, call, job or webhook."`
	Key         string `env:"-" help:"One key, in every scope."`
	Scope       string `env:"-" help:"One scope."`
	Undelivered bool   `env:"-" help:"Only webhooks that were given up on."`
	Limit       int    `env:"-" default:"50" help:"The most records to print, or 0 for all."`
	Cursor      string `env:"-" help:"Go on from where an earlier list stopped."`
	apiFlags
}

func (c *keysListCommand) Run(con *console, line *kong.Context) error {
	api, err := c.client(line)
	if err != nil {
		return err
	} else if c.Limit < 0 {
		return errors.New("--limit is negative; give a number of records, or 0 for all")
	}
	q := adminhttp.Query{Cursor: c.Cursor, Filter: onceward.Filter{
		Key: c.Key, Scope: c.Scope, State: onceward.State(c.State), Kind: onceward.Kind(c.Kind), Undelivered: c.Undelivered,
	}}
	var out recordPrinter = &tablePrinter{con: con}
	if c.JSON {
		out = &jsonPrinter{w: con.stdout}
	}
	for printed := 0; ; {
		if q.Limit = adminhttp.MaxLimit; c.Limit > 0 {
			q.Limit = min(q.Limit, c.Limit-printed)
		}
		page, err := api.List(con.ctx, q)
		if err == nil {
			err = out.print(page.Records)
		}
		if err != nil {
			return err
		}
		if printed, q.Cursor = printed+len(page.Records), page.Next; q.Cursor == "" || c.Limit > 0 && printed >= c.Limit {
			return out.end(q.Cursor)
		}
	}
}

// targetFlags name one record.
type targetFlags struct {
	Name  string `arg:"" name:"key-or-id" help:"A key, a record's id or a job's id."`
	Scope string `env:"-" help:"The key's scope, if several have that key."`
	ID    bool   `name:"id" env:"-" help:"Take the argument as a record's id and nothing else."`
	apiFlags
}

// find returns the one record that the flags name. It never guesses between several.
func (f *targetFlags) find(con *console, line *kong.Context) (api adminhttp.Client, r adminhttp.Record, err error) {
	if api, err = f.client(line); err != nil {
		return api, r, err
	} else if f.Name == "" {
		return api, r, errors.New("the key is empty; give a key or an id")
	}
	id := f.Name
	if !f.ID {
		if id, err = f.lookUp(con, api); err != nil {
			return api, r, err
		}
	}
	r, err = api.Record(con.ctx, id)
	return api, r, err
}

func (f *targetFlags) lookUp(con *console, api adminhttp.Client) (id string, err error) {
	found := map[string]bool{}
	var choices []string
	q := adminhttp.Query{Find: f.Name, Filter: onceward.Filter{Scope: f.Scope, Limit: 5}}
	for more := true; more && len(found) < 2; more = q.Cursor != "" {
		page, err := api.List(con.ctx, q)
		if err != nil {
			return "", err
		}
		for _, r := range page.Records {
			id, found[r.ID] = r.ID, true
			choices = append(choices, fmt.Sprintf("%s in scope %q", r.ID, r.Scope))
		}
		q.Cursor = page.Next
	}
	switch len(found) {
	case 0:
		return "", fmt.Errorf("no record has the key or id %q; it may have expired, or been released", f.Name)
	case 1:
		return id, nil
	}
	return "", fmt.Errorf("%q names several records, among them %s; choose one with --scope, or with --id and its id", f.Name, strings.Join(choices, ", "))
}

type keysShowCommand struct{ targetFlags }

func (c *keysShowCommand) Run(con *console, line *kong.Context) error {
	_, r, err := c.find(con, line)
	if err != nil {
		return err
	} else if c.JSON {
		return printJSON(con.stdout, "%s\n", r)
	}
	return printRecord(con.stdout, r)
}
