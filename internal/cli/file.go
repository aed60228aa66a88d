package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"reflect"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"github.com/alecthomas/kong"
	"go.yaml.in/yaml/v3"

	"github.com/onceward/onceward/internal/proxy"
)

type configFlag struct {
	Config string `placeholder:"FILE" help:"A YAML file of these settings and of rules for each route. Flags and variables beat it."`
}

// configFile gives settings to the very flags that the command line would, so
// the two cannot differ in names or in syntax.
type configFile struct {
	path   string
	routes *yaml.Node
}

var plainYAMLError = strings.NewReplacer("yaml: ", "",
	"cannot start any token", "cannot start any token; indent with spaces, not tabs, and quote a value that starts with a symbol")

// load fills in the flags that neither the line nor the environment has set.
func (c configFlag) load(line *kong.Context) (*configFile, error) {
	f := &configFile{path: c.Config}
	if f.path == "" {
		return f, nil
	}
	text, err := readText("--config", f.path)
	if err != nil {
		return nil, err
	}
	var doc, second yaml.Node
	decoder := yaml.NewDecoder(strings.NewReader(text))
	if err = decoder.Decode(&doc); errors.Is(err, io.EOF) {
		return f, nil
	} else if err == nil {
		err = decoder.Decode(&second)
	}
	if err == nil && !isNull(second.Content[0]) {
		return nil, f.at(&second, errors.New("a second document starts here; keep all settings in one"))
	} else if err != nil && !errors.Is(err, io.EOF) {
		return nil, fmt.Errorf("%s is not valid YAML: %s", f.path, plainYAMLError.Replace(err.Error()))
	}

	// Every setting is checked, even if this command has no use for it.
	known := flagsOf(&proxyCommand{})
	return f, f.each(doc.Content[0], append(names(known), "routes"), func(name string, value *yaml.Node) error {
		if name == "routes" {
			f.routes = value
			return nil
		}
		err := assign(named(known, name), value)
		if flag := named(line.Flags(), name); err == nil && flag != nil && !given(line, flag) {
			err = assign(flag, value)
		}
		return err
	})
}

// given reports whether the command line or the environment has set a flag.
func given(line *kong.Context, flag *kong.Flag) bool {
	return slices.ContainsFunc(line.Path, func(p *kong.Path) bool { return p.Flag == flag }) ||
		slices.ContainsFunc(flag.Envs, func(name string) bool { return os.Getenv(name) != "" })
}

type routeSettings struct {
	policyFlags
	Match string
	Async bool
	Off   bool
}

// rules returns the file's routes, each laid over the general policy.
func (f *configFile) rules(general policyFlags) ([]proxy.Route, error) {
	if f.routes == nil {
		return nil, nil
	}
	if f.routes.Kind != yaml.SequenceNode {
		return nil, f.at(f.routes, errors.New(`routes must be a list, whose items start like "- match: POST /orders"`))
	}
	var routes []proxy.Route
	for _, item := range f.routes.Content {
		var s routeSettings
		known := flagsOf(&s)
		s.policyFlags = general
		err := f.each(item, names(known), func(name string, value *yaml.Node) error { return assign(named(known, name), value) })
		if err != nil {
			return nil, err
		}
		if s.Match == "" {
			return nil, f.at(item, errors.New(`this route has no match; add one like "match: POST /orders"`))
		}
		// A method in lower case is valid, and would silently match nothing.
		if words := strings.Fields(s.Match); len(words) == 2 {
			s.Match = strings.ToUpper(words[0]) + " " + words[1]
		}
		route := proxy.Route{Pattern: s.Match, Policy: s.policy(), Off: s.Off, Source: f.place(item)}
		route.Policy.Async = s.Async
		routes = append(routes, route)
	}
	return routes, nil
}

// each visits the settings of a mapping that have a value.
func (f *configFile) each(mapping *yaml.Node, known []string, visit func(name string, value *yaml.Node) error) error {
	if mapping = resolved(mapping); mapping.Kind != yaml.MappingNode && !isNull(mapping) {
		return f.at(mapping, errors.New(`expected settings, written like "name: value"`))
	}
	lines := map[string]int{}
	for pair := range slices.Chunk(mapping.Content, 2) {
		key, value := pair[0], resolved(pair[1])
		name := strings.ReplaceAll(strings.ToLower(key.Value), "_", "-")
		if !slices.Contains(known, name) {
			return f.at(key, fmt.Errorf("unknown setting %q; %s", key.Value, suggest(name, known)))
		}
		if first, twice := lines[name]; twice {
			return f.at(key, fmt.Errorf("%s is set on line %d too; keep one", key.Value, first))
		}
		if lines[name] = key.Line; isNull(value) {
			continue
		}
		if err := visit(name, value); err != nil {
			return f.at(key, fmt.Errorf("%s: %s", key.Value, strings.TrimPrefix(err.Error(), "--"+name+": ")))
		}
	}
	return nil
}

func suggest(name string, known []string) string {
	distance := func(s string) int { return levenshtein.ComputeDistance(name, s) }
	nearest := slices.MinFunc(known, func(a, b string) int { return distance(a) - distance(b) })
	if distance(nearest) > max(2, len(name)/3) {
		return "docs/settings.md lists those that can stand here"
	}
	return fmt.Sprintf("did you mean %q?", strings.ReplaceAll(nearest, "-", "_"))
}

// assign parses a value, or a list of them, as the flag would.
func assign(flag *kong.Flag, value *yaml.Node) error {
	items := []*yaml.Node{value}
	flag.Target.SetZero()
	if value.Kind == yaml.SequenceNode && flag.IsSlice() {
		items = value.Content
		flag.Target.Set(reflect.MakeSlice(flag.Target.Type(), 0, 0)) // [] is none, where nil is the default
	}
	for _, item := range items {
		if item = resolved(item); item.Kind != yaml.ScalarNode {
			return errors.New("expected a plain value")
		}
		if flag.IsBool() { // YAML has more ways to say it than a flag does
			if item.Decode(flag.Target.Addr().Interface()) != nil {
				return fmt.Errorf("%q is not true or false", item.Value)
			}
		} else if err := flag.Parse(kong.ScanFromTokens(kong.Token{Type: kong.FlagValueToken, Value: item.Value}), flag.Target); err != nil {
			return err
		}
	}
	return nil
}

func flagsOf[T any](grammar *T) []*kong.Flag {
	return slices.DeleteFunc(kong.Must(grammar, kong.NoDefaultHelp()).Model.Flags, func(f *kong.Flag) bool { return f.Name == "config" })
}

func named(flags []*kong.Flag, name string) *kong.Flag {
	if i := slices.IndexFunc(flags, func(f *kong.Flag) bool { return f.Name == name }); i >= 0 {
		return flags[i]
	}
	return nil
}

func names(flags []*kong.Flag) (names []string) {
	for _, flag := range flags {
		names = append(names, flag.Name)
	}
	return names
}

func resolved(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}

func isNull(n *yaml.Node) bool { return n.ShortTag() == "!!null" }

func (f *configFile) place(n *yaml.Node) string { return fmt.Sprintf("%s line %d", f.path, n.Line) }

func (f *configFile) at(n *yaml.Node, err error) error { return fmt.Errorf("%s: %w", f.place(n), err) }
