package engine

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"time"

	"github.com/onceward/onceward/internal/codec"
	"github.com/onceward/onceward/store"
)

// FormatVersion is the first byte of a record's Meta. The fields follow, and
// then a CRC-32C of both. Every later release must read every earlier version:
// testdata holds a fixture for each.
const FormatVersion = 1

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func checksum(b []byte) uint32 { return crc32.Checksum(b, castagnoli) }

// fields is the layout of version 1.
func (r *Record) fields(c *codec.Coder) {
	codec.Number(c, &r.Kind)
	c.String(&r.Label)
	codec.Number(c, &r.Fingerprint.Version)
	c.Fixed(r.Fingerprint.Exact[:])
	c.Fixed(r.Fingerprint.Meaning[:])
	codec.Length(c, (*[]Credential)(&r.Caller))
	for i := range r.Caller {
		c.String(&r.Caller[i].Name)
		c.Fixed(r.Caller[i].Digest[:])
	}
	codec.Number(c, &r.Recovery)
	codec.Number(c, &r.Timeout)
	codec.Number(c, &r.Grace)
	codec.Number(c, &r.TTL)
	codec.Number(c, &r.UnknownTTL)
	c.Bool(&r.Announce)
	codec.Number(c, &r.Series)
	codec.Number(c, &r.Attempts)
	c.String(&r.Cause)
	c.Strings(&r.Events)
	codec.Number(c, &r.owner)
	c.Time(&r.startedAt)
	c.Bool(&r.Sealed)
	codec.Number(c, &r.Size)
	codec.Number(c, &r.bodySum)
	c.Bytes(&r.storedHead)
}

// metaSum also covers the columns that the engine acts on, so that a record
// which was moved or edited in the store is refused rather than believed.
func metaSum(r *store.Record, meta []byte) uint32 {
	buf := append(meta, r.ID[:]...)
	buf = append(buf, r.State...)
	return checksum(binary.BigEndian.AppendUint16(buf, uint16(r.Status)))
}

// encode returns the write that puts r in place of the revision that it derives from.
func (r *Record) encode(lease time.Duration) store.Write {
	w := store.Write{Record: store.Record{ID: r.ID}, Expect: r.Rev}
	if r.State == Absent {
		return w
	}
	w.Rev, w.Scope, w.Key, w.State, w.Status, w.CreatedAt = token(), r.Scope, r.Key, string(r.State), r.Status, r.CreatedAt
	if r.unsaved {
		w.Body = r.storedBody
	} else {
		w.KeepBody = r.Size > 0
	}
	c := codec.Writer(append(make([]byte, 0, 176+len(r.Label)+32*len(r.Caller)+len(r.storedHead)), FormatVersion))
	r.fields(&c)
	w.Meta = binary.BigEndian.AppendUint32(c.Output(), metaSum(&w.Record, c.Output()))
	r.schedule(&w, lease)
	return w
}

// decode reads a snapshot. Its payload stays closed until [Engine.open].
func decode(s *store.Snapshot) (*Record, error) {
	r := &Record{ID: s.ID, Scope: s.Scope, Key: s.Key, State: State(s.State)}
	r.stamp(s)
	if s.Rev == 0 {
		return r, nil
	}
	end := len(s.Meta) - crc32.Size
	if end < 1 || binary.BigEndian.Uint32(s.Meta[end:]) != metaSum(&s.Record, s.Meta[:end:end]) {
		return nil, fmt.Errorf("%w: record %s is damaged; restore it, or delete it once you know its outcome", ErrUnreadable, s.ID)
	}
	if s.Meta[0] != FormatVersion {
		return nil, fmt.Errorf("%w: record %s has format %d and this release reads up to %d; upgrade Onceward",
			ErrUnreadable, s.ID, s.Meta[0], FormatVersion)
	}
	c := codec.Reader(s.Meta[1:end])
	if r.fields(&c); !c.Complete() || r.State == Absent {
		return nil, fmt.Errorf("%w: record %s is malformed", ErrUnreadable, s.ID)
	}
	r.Status, r.storedBody = s.Status, s.Body
	return r, nil
}

// stamp copies what the store decided.
func (r *Record) stamp(s *store.Snapshot) {
	r.Rev, r.Queue, r.DueAt, r.CreatedAt, r.ExpiresAt, r.Now = s.Rev, s.Queue, s.DueAt, s.CreatedAt, s.ExpiresAt, s.Now
}
