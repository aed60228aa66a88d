// Package codec is the binary encoding of stored records. One function lists a
// type's fields and serves for both directions, so the two cannot drift apart.
package codec

import (
	"encoding/binary"
	"time"
)

// Coder writes fields to a buffer, or reads them from one.
type Coder struct {
	buf     []byte
	reading bool
	broken  bool
}

// Writer returns a Coder that appends to buf.
func Writer(buf []byte) Coder { return Coder{buf: buf} }

// Reader returns a Coder that fills fields from buf. Byte slices alias buf.
func Reader(buf []byte) Coder { return Coder{buf: buf, reading: true} }

// Output returns what has been written.
func (c *Coder) Output() []byte { return c.buf }

// Complete reports whether reading found every field and nothing else.
func (c *Coder) Complete() bool { return !c.broken && len(c.buf) == 0 }

// Number codes an integer as a varint.
func Number[T ~int | ~int64 | ~uint8 | ~uint32](c *Coder, v *T) {
	if !c.reading {
		c.buf = binary.AppendUvarint(c.buf, uint64(*v))
		return
	}
	x, n := binary.Uvarint(c.buf)
	if n <= 0 || uint64(T(x)) != x {
		c.fail()
		return
	}
	*v, c.buf = T(x), c.buf[n:]
}

// Length codes the length of a list, whose items the caller codes next. Each
// item must take a byte at least, which bounds what damaged input can allocate.
func Length[T any](c *Coder, list *[]T) {
	if n := c.length(len(*list)); c.reading && n > 0 {
		*list = make([]T, n)
	}
}

// Bool codes a flag.
func (c *Coder) Bool(v *bool) {
	var n uint8
	if *v {
		n = 1
	}
	if Number(c, &n); c.reading {
		*v = n != 0
	}
}

// Time codes a time to the millisecond.
func (c *Coder) Time(v *time.Time) {
	var ms int64
	if !v.IsZero() {
		ms = v.UnixMilli()
	}
	if Number(c, &ms); c.reading && ms != 0 {
		*v = time.UnixMilli(ms)
	}
}

// Fixed codes bytes whose length both sides know.
func (c *Coder) Fixed(v []byte) {
	if c.reading {
		copy(v, c.take(len(v)))
	} else {
		c.buf = append(c.buf, v...)
	}
}

// Bytes codes a byte slice.
func (c *Coder) Bytes(v *[]byte) {
	if n := c.length(len(*v)); c.reading {
		*v = c.take(n)
	} else {
		c.buf = append(c.buf, *v...)
	}
}

// String codes a string.
func (c *Coder) String(v *string) {
	if n := c.length(len(*v)); c.reading {
		*v = string(c.take(n))
	} else {
		c.buf = append(c.buf, *v...)
	}
}

// Strings codes a list of strings.
func (c *Coder) Strings(v *[]string) {
	Length(c, v)
	for i := range *v {
		c.String(&(*v)[i])
	}
}

func (c *Coder) length(n int) int {
	if Number(c, &n); c.reading && (n < 0 || n > len(c.buf)) {
		c.fail()
		return 0
	}
	return n
}

func (c *Coder) take(n int) []byte {
	if n > len(c.buf) {
		c.fail()
		return nil
	}
	taken := c.buf[:n:n]
	c.buf = c.buf[n:]
	return taken
}

func (c *Coder) fail() { c.buf, c.broken = nil, true }
