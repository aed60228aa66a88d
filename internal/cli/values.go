package cli

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/xhit/go-str2duration/v2"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/onceward/onceward"
)

// pause is a duration that may be zero.
type pause time.Duration

func (p *pause) UnmarshalText(text []byte) error {
	d, err := str2duration.ParseDuration(strings.ToLower(strings.ReplaceAll(string(text), " ", "")))
	if err != nil || d < 0 {
		return fmt.Errorf("%q is not a duration; write it like 500ms, 30s, 15m, 24h or 7d", text)
	}
	*p = pause(d)
	return nil
}

// duration is a length of time above zero.
type duration time.Duration

func (d *duration) UnmarshalText(text []byte) error {
	err := (*pause)(d).UnmarshalText(text)
	if err == nil && *d == 0 {
		return errors.New("it cannot be 0; give a duration such as 30s, 24h or 7d")
	}
	return err
}

// size is a number of bytes above zero.
type size int64

func (s *size) UnmarshalText(text []byte) error {
	n, err := humanize.ParseBytes(string(text))
	if err != nil || n == 0 || n > math.MaxInt64/8 {
		return fmt.Errorf("%q is not a size above 0; write it like 512KiB, 32MiB or 1GB", text)
	}
	*s = size(n)
	return nil
}

// statuses is a status or a class of them.
type statuses []int

func (s *statuses) UnmarshalText(text []byte) (err error) {
	*s, err = onceward.ParseStatuses(string(text))
	return err
}

// network is an address range, or with the zero value, none.
type network struct{ netip.Prefix }

func (n *network) UnmarshalText(text []byte) (err error) {
	s := strings.TrimSpace(string(text))
	if addr, err := netip.ParseAddr(s); err == nil {
		s = fmt.Sprintf("%s/%d", addr, addr.BitLen())
	}
	if n.Prefix, err = netip.ParsePrefix(s); err != nil && !strings.EqualFold(s, "none") {
		return fmt.Errorf("%q is not an address or a range; write it like 10.0.0.0/8, or none", text)
	}
	return nil
}

// httpURL is an http or https URL.
type httpURL struct{ url *url.URL }

func (u *httpURL) UnmarshalText(text []byte) (err error) {
	u.url, err = url.Parse(strings.TrimSpace(string(text)))
	switch {
	case err != nil || u.url.Scheme != "http" && u.url.Scheme != "https" || u.url.Hostname() == "" || !validPort(u.url.Port()):
		return errors.New("it is not an http:// or https:// URL; write it like http://127.0.0.1:3000")
	case u.url.User != nil:
		return errors.New("it has a user name or password, which would not be sent; leave them out")
	}
	return nil
}

func validPort(port string) bool {
	_, err := strconv.ParseUint(port, 10, 16)
	return port == "" || err == nil
}

// choose sets one of a few words, given in any letter case.
func choose[T ~string](target *T, text []byte, words ...T) error {
	if *target = T(strings.ToLower(strings.TrimSpace(string(text)))); slices.Contains(words, *target) {
		return nil
	}
	list := string(words[0])
	for _, word := range words[1 : len(words)-1] {
		list += ", " + string(word)
	}
	return fmt.Errorf("%q is not a choice; use %s or %s", text, list, words[len(words)-1])
}

type onUnknown onceward.OnUnknown

func (o *onUnknown) UnmarshalText(text []byte) error {
	return choose((*onceward.OnUnknown)(o), text, onceward.Hold, onceward.Ask, onceward.Rerun)
}

type logFormat string

func (f *logFormat) UnmarshalText(text []byte) error { return choose(f, text, "text", "json") }

type logLevel slog.Level

func (l *logLevel) UnmarshalText(text []byte) error {
	var name string
	if err := choose(&name, bytes.TrimSuffix(bytes.ToLower(text), []byte("ing")), "debug", "info", "warn", "error"); err != nil {
		return err
	}
	return (*slog.Level)(l).UnmarshalText([]byte(name))
}

// readText reads a file as any editor may have saved it.
func readText(flag, path string) (string, error) {
	raw, err := os.ReadFile(path)
	if err == nil {
		raw, _, err = transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), raw)
	}
	if err != nil {
		return "", fmt.Errorf("%s: %w; give the path of a file that this user can read", flag, err)
	}
	return string(raw), nil
}

// readSecrets reads a file of secrets, one a line.
func readSecrets(flag, path string) ([]string, error) {
	text, err := readText(flag, path)
	if err != nil {
		return nil, err
	}
	var secrets []string
	for line := range strings.Lines(text) {
		if line = strings.TrimSpace(line); line != "" && line[0] != '#' {
			secrets = append(secrets, line)
		}
	}
	if len(secrets) == 0 {
		return nil, fmt.Errorf("%s: %s holds no secret; make one with `onceward keygen`", flag, path)
	}
	return secrets, nil
}
