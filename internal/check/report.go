package check

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
)

// A Verdict is what could be seen from outside.
type Verdict string

// The verdicts.
const (
	Pass       Verdict = "pass"
	Fail       Verdict = "fail"
	CannotTell Verdict = "cannot_tell"
)

// A Finding is the outcome of one probe.
type Finding struct {
	Name    string  `json:"name"`
	Verdict Verdict `json:"verdict"`
	Detail  string  `json:"detail"`
}

func found(v Verdict, format string, args ...any) Finding {
	return Finding{Verdict: v, Detail: fmt.Sprintf(format, args...)}
}

// A Report fails if any probe fails, and otherwise passes if both probes that
// send duplicates pass.
type Report struct {
	Method  string    `json:"method"`
	URL     string    `json:"url"`
	Verdict Verdict   `json:"verdict"`
	Probes  []Finding `json:"probes"`
}

func (r *Report) add(f Finding, decisive bool) {
	r.Probes = append(r.Probes, f)
	if f.Verdict == Fail || decisive && (r.Verdict == "" || r.Verdict == Pass) {
		r.Verdict = f.Verdict
	}
}

// ExitStatus is 0 for a pass, 1 for a failure and 2 when the check cannot tell.
func (r Report) ExitStatus() int {
	switch r.Verdict {
	case Pass:
		return 0
	case Fail:
		return 1
	}
	return 2
}

func (r Report) writeJSON(w io.Writer) error {
	enc := json.NewEncoder(w)
	enc.SetIndent("", "  ")
	return enc.Encode(r)
}

func (r Report) writeText(w io.Writer) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	count := map[Verdict]int{}
	for _, f := range r.Probes {
		count[f.Verdict]++
		fmt.Fprintf(table, "%s\t%s\t%s\n", f.Verdict.label(), f.Name, f.Detail)
	}
	fmt.Fprintf(table, "\n%s: %d passed, %d failed, %d undecided. Only answers were compared; effects cannot be seen from outside.\n",
		r.Verdict.label(), count[Pass], count[Fail], count[CannotTell])
	return table.Flush()
}

func (v Verdict) label() string {
	return strings.ToUpper(strings.ReplaceAll(string(v), "_", " "))
}
