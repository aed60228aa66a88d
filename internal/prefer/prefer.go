// Package prefer reads the RFC 7240 preferences that Onceward applies.
package prefer

import (
	"errors"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// MaxWait is the longest wait that a client can ask for.
const MaxWait = 60 * time.Second

// Preferences is what a request prefers.
type Preferences struct {
	Async bool
	Wait  time.Duration
}

// item matches one member of a list, in which a quoted string may hold commas.
var item = regexp.MustCompile(`(?:[^,"]|"(?:[^"\\]|\\.)*")+`)

// Parse reads Prefer headers. As the RFC asks, it ignores what it does not
// understand, and the first of two like preferences counts.
func Parse(headers []string) Preferences {
	const mostItems, longest = 32, 1024
	var p Preferences
	var sawWait bool
	list := strings.Join(headers, ",")
	for _, member := range item.FindAllString(list[:min(len(list), longest)], mostItems) {
		member, _, _ = strings.Cut(member, ";")
		name, value, _ := strings.Cut(member, "=")
		switch strings.ToLower(strings.TrimSpace(name)) {
		case "respond-async":
			p.Async = true
		case "wait":
			seconds, err := strconv.ParseUint(strings.Trim(value, " \t\""), 10, 16)
			if !sawWait && (err == nil || errors.Is(err, strconv.ErrRange)) {
				p.Wait = min(time.Duration(seconds)*time.Second, MaxWait)
			}
			sawWait = true
		}
	}
	return p
}
