package main

import (
	"bytes"
	"fmt"
	"html"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/dustin/go-humanize"
)

var headings = []string{"Row", "Measured", "p50 / p99 ms", "Against", "Theirs", "p50 / p99 ms", "Ratio", "Target", "Aim", "Verdict"}

func printTable(w io.Writer, results []result, markdown bool) {
	lines := [][]string{headings}
	if markdown {
		lines = append(lines, slices.Repeat([]string{"---"}, len(headings)))
	}
	for _, r := range results {
		lines = append(lines, r.cells())
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for _, cells := range lines {
		if markdown {
			fmt.Fprintln(w, "|", strings.Join(cells, " | "), "|")
		} else {
			fmt.Fprintln(table, strings.Join(cells, "\t"))
		}
	}
	table.Flush()
}

func (r result) cells() []string {
	var ours, ourLatency, against, theirs, theirLatency, ratio string
	if r.medians != nil {
		ours, ourLatency = r.metric.format(r.medians[0]), r.medians[0].latency()
	}
	if r.hasRatio() {
		other, s := r.against(), r.medians[r.best()]
		against, theirs, theirLatency, ratio = other.label, r.metric.format(s), s.latency(), fmt.Sprintf("%.2fx", r.score())
	}
	return []string{r.name, ours, ourLatency, against, theirs, theirLatency, ratio, r.bound(r.target), r.bound(r.aim), r.verdict()}
}

func (r result) hasRatio() bool { return len(r.medians) > 1 }

func (r row) bound(v float64) string {
	switch {
	case v == 0:
		return ""
	case r.metric == rate:
		return fmt.Sprintf("≥ %.3gx", v)
	case len(r.others) == 0:
		return fmt.Sprintf("≤ %.3g ms", v)
	}
	return fmt.Sprintf("≤ %.3gx", v)
}

func (m metric) format(s sample) string {
	switch {
	case m == mib:
		return fmt.Sprintf("%.0f MiB", s.mib)
	case m != rate:
		return fmt.Sprintf("%.3f ms", s.of(m))
	case s.rate < 100:
		return fmt.Sprintf("%.1f/s", s.rate)
	}
	return humanize.Comma(int64(s.rate)) + "/s"
}

func (s sample) latency() string {
	if s.p99 == 0 {
		return ""
	}
	return fmt.Sprintf("%.2f / %.2f", s.p50, s.p99)
}

// progress shows every contender and where its time went. The table has only the best.
func (r result) progress() string {
	text := r.name + ": " + r.verdict()
	for i, s := range r.medians {
		text += fmt.Sprintf("\n  %-22s %10s", r.contenders()[i].label, r.metric.format(s))
		if s.cpu != (cpu{}) {
			text += "  " + s.cpu.String()
		}
	}
	return text
}

// chart draws the ratios of rates as SVG bars.
func chart(results []result) []byte {
	const width, left, span, top, step = 800, 390, 340, 44, 24
	results = slices.DeleteFunc(slices.Clone(results), func(r result) bool { return !r.hasRatio() || r.metric != rate })
	longest := 1.0
	for _, r := range results {
		longest = max(longest, r.score())
	}
	scale, bottom := span/longest, top+step*len(results)

	var b bytes.Buffer
	fmt.Fprintf(&b, `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %d %d" role="img" font-family="sans-serif" font-size="13">
<title>Onceward's speed as a multiple of the other's</title>
<rect width="100%%" height="100%%" fill="white"/>
<text x="10" y="20" font-weight="bold">Onceward's speed as a multiple of the other's. Orange rows miss their targets.</text>
<path d="M%.0f %dV%d" stroke="#555" stroke-dasharray="3"/><text x="%.0[3]f" y="%[4]d" text-anchor="middle">1x</text>
`, width, bottom+10, left+scale, top-4, bottom)
	for i, r := range results {
		colour, y, length := "#2b6cb0", top+step*i, r.score()*scale
		if strings.HasPrefix(r.verdict(), "missed") {
			colour = "#dd6b20"
		}
		fmt.Fprintf(&b, `<text x="%d" y="%d" text-anchor="end">%s</text>`, left-8, y+14, html.EscapeString(r.name+", against "+r.against().label))
		fmt.Fprintf(&b, `<rect x="%d" y="%d" width="%.0f" height="18" fill="%s"/>`, left, y, length, colour)
		fmt.Fprintf(&b, `<text x="%.0f" y="%d" stroke="white" stroke-width="4" paint-order="stroke">%.2fx</text>`+"\n", left+length+6, y+14, r.score())
	}
	b.WriteString("</svg>\n")
	return b.Bytes()
}
