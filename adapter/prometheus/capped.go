package oncewardprom

import (
	"maps"
	"strings"
	"sync"
	"sync/atomic"
)

// capped keeps a value for each of the first names that it is asked for. Later
// names share the one labelled "other".
type capped[V any] struct {
	most  int
	build func(label string) V
	other func() V

	// known is replaced and never changed, so that reading it takes no lock.
	known  atomic.Pointer[map[string]V]
	adding sync.Mutex
}

func newCapped[V any](most int, build func(label string) V) *capped[V] {
	c := &capped[V]{most: most, build: build, other: sync.OnceValue(func() V { return build("other") })}
	c.known.Store(&map[string]V{})
	return c
}

func (c *capped[V]) get(name string) V {
	const longest = 200
	name = name[:min(len(name), longest)]
	if v, ok := c.find(name); ok {
		return v
	}
	c.adding.Lock()
	defer c.adding.Unlock()
	v, ok := c.find(name)
	if !ok {
		name = strings.Clone(name)
		v = c.build(strings.ToValidUTF8(name, "\uFFFD"))
		known := maps.Clone(*c.known.Load())
		known[name] = v
		c.known.Store(&known)
	}
	return v
}

func (c *capped[V]) find(name string) (V, bool) {
	known := *c.known.Load()
	v, ok := known[name]
	if !ok && len(known) >= c.most {
		return c.other(), true
	}
	return v, ok
}
