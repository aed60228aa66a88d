package cli

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/onceward/onceward/internal/check"
)

type checkCommand struct {
	URL         string   `arg:"" help:"Where to send the sample request. It must succeed with each new key."`
	Request     string   `short:"X" default:"POST" help:"The method."`
	Header      []string `short:"H" sep:"none" placeholder:"'NAME: VALUE'" help:"A header."`
	Data        []string `short:"d" sep:"none" placeholder:"BODY" help:"The body, or @FILE, or @- for standard input. Several are joined with &."`
	ChangedData []string `sep:"none" placeholder:"BODY" help:"A second valid body, or @FILE. Default: the body with one value altered."`
	KeyHeader   string   `default:"Idempotency-Key" help:"The header that carries the key."`
	Timeout     duration `default:"30s" help:"How long a request, or a key that is busy, may take."`
	JSON        bool     `help:"Report as JSON."`
}

func (c *checkCommand) Run(con *console) error {
	opts, err := c.options()
	var report check.Report
	if err == nil {
		report, err = check.Run(con.ctx, opts, con.stdout, con.stderr)
	}
	if err != nil {
		complain(con.stderr, err)
	}
	// With no report this is "cannot tell": 1 is kept for an API that failed.
	if status := report.ExitStatus(); status != 0 {
		return exitStatus(status)
	}
	return err
}

func (c *checkCommand) options() (check.Options, error) {
	header := http.Header{}
	for _, line := range c.Header {
		name, value, found := strings.Cut(line, ":")
		if value = strings.TrimSpace(value); !found || !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
			// The line is not shown, since it may hold a credential.
			return check.Options{}, errors.New("--header: one is not a header; write each like -H 'Name: value'")
		}
		header.Add(name, value)
	}
	if len(c.Data) > 0 && header.Get("Content-Type") == "" {
		header.Set("Content-Type", "application/x-www-form-urlencoded")
	}
	body, bodyErr := readData("--data", c.Data)
	changed, changedErr := readData("--changed-data", c.ChangedData)
	return check.Options{
		URL: c.URL, Method: strings.ToUpper(c.Request), Header: header, Body: body, ChangedBody: changed,
		KeyHeader: c.KeyHeader, Timeout: time.Duration(c.Timeout), JSON: c.JSON,
	}, errors.Join(bodyErr, changedErr)
}

// readData builds a body as curl's -d does, which drops a file's line ends. Here
// only the last is dropped, along with any byte order mark.
func readData(flag string, values []string) ([]byte, error) {
	parts := make([][]byte, len(values))
	for i, value := range values {
		path, isFile := strings.CutPrefix(value, "@")
		if !isFile {
			parts[i] = []byte(value)
			continue
		}
		var data []byte
		var err error
		if path == "-" {
			data, err = io.ReadAll(os.Stdin)
		} else {
			data, err = os.ReadFile(path)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w; after @, give the path of a file that this user can read", flag, err)
		}
		parts[i] = bytes.TrimRight(bytes.TrimPrefix(data, []byte("\uFEFF")), "\r\n")
	}
	return bytes.Join(parts, []byte("&")), nil
}
