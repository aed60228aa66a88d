package fingerprint

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// Ignore names the fields of a body that do not count. The zero value ignores nothing.
// It is safe for concurrent use.
type Ignore struct {
	whole  bool              // the value here is ignored
	inside map[string]Ignore // by member name or array index
}

// ParseIgnore reads JSON Pointers (RFC 6901). A pointer of one segment also names a form or multipart field.
func ParseIgnore(pointers []string) (Ignore, error) {
	var root Ignore
	for _, p := range pointers {
		switch {
		case p == "":
			return Ignore{}, errors.New(`an empty JSON Pointer would ignore the whole body: name a field, such as "/sent_at"`)
		case !strings.HasPrefix(p, "/"):
			return Ignore{}, fmt.Errorf(`%q is not a JSON Pointer: put "/" before each name, as in "/sent_at" or "/meta/nonce"`, p)
		case !jsontext.Pointer(p).IsValid():
			return Ignore{}, fmt.Errorf(`%q is not a JSON Pointer: use UTF-8, and within a name write "~0" for "~" and "~1" for "/"`, p)
		}
		root = root.with(slices.Collect(jsontext.Pointer(p).Tokens()))
	}
	return root, nil
}

func (ig Ignore) with(path []string) Ignore {
	if len(path) == 0 {
		return Ignore{whole: true}
	}
	if ig.inside == nil {
		ig.inside = map[string]Ignore{}
	}
	ig.inside[path[0]] = ig.inside[path[0]].with(path[1:])
	return ig
}

func (ig Ignore) member(name string) Ignore {
	if ig.inside == nil {
		return Ignore{}
	}
	return ig.inside[name]
}

func (ig Ignore) element(index int) Ignore {
	if ig.inside == nil {
		return Ignore{}
	}
	var digits [20]byte
	return ig.inside[string(strconv.AppendInt(digits[:0], int64(index), 10))]
}
