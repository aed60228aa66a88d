package cli

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
	"unicode/utf16"

	"github.com/onceward/onceward/internal/adminhttp"
)

// recordPrinter prints a list page by page, so that a long one takes no more memory than a short one.
type recordPrinter interface {
	print([]adminhttp.Record) error
	end(cursor string) error
}

type tablePrinter struct {
	con   *console
	begun bool
}

func (p *tablePrinter) print(records []adminhttp.Record) error {
	out := bufio.NewWriter(p.con.stdout)
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	for _, r := range records {
		if !p.begun {
			fmt.Fprintln(table, "KEY\tSCOPE\tSTATE\tKIND\tOPERATION\tCREATED\tID")
			p.begun = true
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\t%s\n", harmless(r.Key), harmless(cmp.Or(r.Scope, "-")), harmless(stateOf(r)),
			harmless(string(r.Kind)), harmless(cmp.Or(r.Operation, "-")), timeOf(r.CreatedAt), harmless(r.ID))
	}
	return cmp.Or(table.Flush(), out.Flush())
}

func (p *tablePrinter) end(cursor string) error {
	if cursor != "" {
		fmt.Fprintf(p.con.stderr, "There may be more: add --cursor %s\n", harmless(cursor))
	} else if !p.begun {
		fmt.Fprintln(p.con.stderr, "No records match.")
	}
	return nil
}

// jsonPrinter prints what the API would give as one page, with a record a line.
type jsonPrinter struct {
	w     io.Writer
	begun bool
}

func (p *jsonPrinter) print(records []adminhttp.Record) error {
	for _, r := range records {
		format := ",\n%s"
		if !p.begun {
			format, p.begun = "{\"records\":[\n%s", true
		}
		if err := printJSON(p.w, format, r); err != nil {
			return err
		}
	}
	return nil
}

func (p *jsonPrinter) end(cursor string) error {
	if !p.begun {
		return printJSON(p.w, "%s\n", adminhttp.Page{Records: []adminhttp.Record{}, Next: cursor})
	} else if cursor != "" {
		return printJSON(p.w, "\n],\"next\":%s}\n", cursor)
	}
	_, err := io.WriteString(p.w, "\n]}\n")
	return err
}

// printJSON also escapes the controls that JSON allows in a string but a terminal obeys.
func printJSON[T any](w io.Writer, format string, v T) error {
	raw, err := json.Marshal(v)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(w, format, escaped(string(raw), ""))
	return err
}

func printRecord(w io.Writer, r adminhttp.Record) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for _, row := range [][2]string{
		{"Key", r.Key}, {"Scope", r.Scope}, {"State", stateOf(r)}, {"Cause", r.Cause}, {"Unreadable", r.Unreadable},
		{"Kind", string(r.Kind)}, {"Operation", r.Operation}, {"Attempts", strconv.Itoa(r.Attempts)},
		{"Credentials", strings.Join(r.Credentials, ", ")},
		{"Created", timeOf(r.CreatedAt)}, {"Surely over", timeOf(r.FreeAt)}, {"Expires", timeOf(r.ExpiresAt)},
		{"ID", r.ID}, {"Job", r.JobID}, {"Revision", strconv.FormatInt(r.Revision, 10)},
	} {
		if row[1] != "" {
			fmt.Fprintf(table, "%s\t%s\n", row[0], harmless(row[1]))
		}
	}
	if err := table.Flush(); err != nil || r.Response == nil {
		return err
	}
	return printResponse(w, r.Response)
}

func printResponse(w io.Writer, res *adminhttp.Response) error {
	out := bufio.NewWriter(w)
	fmt.Fprintf(out, "\nHTTP %d\n", res.Status)
	for _, name := range slices.Sorted(maps.Keys(res.Header)) {
		for _, value := range res.Header[name] {
			fmt.Fprintf(out, "%s: %s\n", harmless(name), harmless(value))
		}
	}
	if len(res.Binary) > 0 {
		fmt.Fprintf(out, "\n(%d bytes that are not text; --json gives them in base64)\n", len(res.Binary))
	} else if res.Text != "" {
		fmt.Fprintf(out, "\n%s\n", escaped(strings.TrimSuffix(strings.ReplaceAll(res.Text, "\r\n", "\n"), "\n"), "\n\t"))
	}
	return out.Flush()
}

func stateOf(r adminhttp.Record) string {
	if r.Undelivered {
		return "undelivered"
	} else if r.Status != 0 {
		return fmt.Sprintf("%s (%d)", r.State, r.Status)
	}
	return string(r.State)
}

func timeOf(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.Format(time.RFC3339)
}

// harmless keeps a caller's text on one line, and from giving orders to the terminal.
func harmless(text string) string { return escaped(text, "") }

// escaped writes each character that is neither printable nor allowed as JSON would.
func escaped(text, allowed string) string {
	var out strings.Builder
	for _, r := range text {
		if strconv.IsGraphic(r) || strings.ContainsRune(allowed, r) {
			out.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&out, `\u%04x`, unit)
		}
	}
	return out.String()
}
