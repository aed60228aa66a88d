package postgres

// Arguments and rows travel in PostgreSQL's binary format. It is written out
// here because it needs no prepared statement to learn the types from, and no
// reflection for each value of a batch.

import (
	"bytes"
	"encoding/binary"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/onceward/onceward/store"
)

type sqlType struct {
	name string
	oid  uint32
}

var (
	byteaType       = sqlType{"bytea", pgtype.ByteaOID}
	textType        = sqlType{"text", pgtype.TextOID}
	int4Type        = sqlType{"int4", pgtype.Int4OID}
	int8Type        = sqlType{"int8", pgtype.Int8OID}
	timestamptzType = sqlType{"timestamptz", pgtype.TimestamptzOID}
	intervalType    = sqlType{"interval", pgtype.IntervalOID}

	be = binary.BigEndian
)

// column appends one of a write's values to b, or returns nil for NULL.
type column struct {
	typ    sqlType
	append func(b []byte, w *store.Write) []byte
}

var idColumn = column{byteaType, func(b []byte, w *store.Write) []byte { return append(b, w.ID[:]...) }}

// columns are the arguments that describe a write to the swap functions.
var columns = [...]column{
	idColumn,
	{int8Type, func(b []byte, w *store.Write) []byte { return be.AppendUint64(b, uint64(w.Expect)) }},
	{int8Type, func(b []byte, w *store.Write) []byte { return be.AppendUint64(b, uint64(w.Rev)) }},
	{textType, func(b []byte, w *store.Write) []byte { return append(b, w.Scope...) }},
	{textType, func(b []byte, w *store.Write) []byte { return append(b, w.Key...) }},
	{textType, func(b []byte, w *store.Write) []byte { return append(b, w.State...) }},
	{int4Type, func(b []byte, w *store.Write) []byte {
		return nullIf(w.Status == 0, be.AppendUint32(b, uint32(w.Status)))
	}},
	{byteaType, func(b []byte, w *store.Write) []byte { return append(b, w.Meta...) }},
	// An absent record has no body to keep, even if an expired row has one.
	{byteaType, func(b []byte, w *store.Write) []byte {
		return nullIf(w.KeepBody && w.Expect != 0, append(b, w.Body...))
	}},
	{textType, func(b []byte, w *store.Write) []byte { return nullIf(w.Queue == "", append(b, w.Queue...)) }},
	{timestamptzType, func(b []byte, w *store.Write) []byte { return nullIf(w.Queue == "", appendTime(b, w.DueAt)) }},
	{intervalType, func(b []byte, w *store.Write) []byte { return nullIf(w.Queue == "", appendInterval(b, w.DueIn)) }},
	{timestamptzType, func(b []byte, w *store.Write) []byte { return appendTime(b, w.CreatedAt) }},
	{intervalType, func(b []byte, w *store.Write) []byte { return nullIf(w.TTL == 0, appendInterval(b, w.TTL)) }},
}

func nullIf(null bool, b []byte) []byte {
	if null {
		return nil
	}
	return b
}

// epoch is the start of 2000 in Unix microseconds, which PostgreSQL counts from.
const epoch = 946_684_800_000_000

func appendTime(b []byte, t time.Time) []byte {
	return nullIf(t.IsZero(), be.AppendUint64(b, uint64(t.UnixMicro()-epoch)))
}

// appendInterval leaves days and months at zero: their length depends on the calendar.
func appendInterval(b []byte, d time.Duration) []byte {
	return be.AppendUint64(be.AppendUint64(b, uint64(d.Microseconds())), 0)
}

// encodeArguments returns the arguments of swap for one call, and those of
// swap_batch for more.
func encodeArguments(batch []*call, maxBody int) [][]byte {
	const arrayHeader, lengthsAndNumbers = 20, 192
	room := len(columns) * arrayHeader
	for _, c := range batch {
		room += size(&c.In) + lengthsAndNumbers
	}
	b := make([]byte, 0, room)
	args := make([][]byte, 0, len(columns)+1)
	for _, column := range columns {
		var arg []byte
		if len(batch) == 1 {
			arg = column.append(b, &batch[0].In)
		} else {
			arg = column.appendArray(b, batch)
		}
		args = append(args, arg)
		if arg != nil {
			b = arg[len(arg):]
		}
	}
	return append(args, be.AppendUint32(b, uint32(maxBody)))
}

func (col column) appendArray(b []byte, batch []*call) []byte {
	// One dimension, may have NULLs, the type, the length, the first index.
	for _, n := range [...]uint32{1, 1, col.typ.oid, uint32(len(batch)), 1} {
		b = be.AppendUint32(b, n)
	}
	for _, c := range batch {
		const null = 1<<32 - 1
		b = be.AppendUint32(b, null)
		if longer := col.append(b, &c.In); longer != nil {
			be.PutUint32(longer[len(b)-4:], uint32(len(longer)-len(b)))
			b = longer
		}
	}
	return b
}

const outcomeFields = 16

// row is a value of the schema's outcome type.
type row struct {
	n int
	store.Snapshot
	errorCode, errorMessage string
	applied, bodyOmitted    bool
}

func decodeRow(v [][]byte) row {
	r := row{
		n: int(decodeInt(v[0])), errorCode: string(v[2]), errorMessage: string(v[3]),
		applied: v[5] == nil, bodyOmitted: v[11] == nil,
		Snapshot: store.Snapshot{Now: decodeTime(v[1]), Record: store.Record{
			Rev: decodeInt(v[5]), Scope: string(v[6]), Key: string(v[7]), State: string(v[8]),
			Status: int(decodeInt(v[9])), Meta: bytes.Clone(v[10]), Body: bytes.Clone(v[11]),
			Queue: store.Queue(v[12]), DueAt: decodeTime(v[13]), CreatedAt: decodeTime(v[14]), ExpiresAt: decodeTime(v[15]),
		}},
	}
	copy(r.ID[:], v[4])
	return r
}

// decodeShortcutRow reads the time, and an outcome unless the write was applied.
func decodeShortcutRow(v [][]byte) row {
	if v[1] == nil {
		return row{n: 1, applied: true, Snapshot: store.Snapshot{Now: decodeTime(v[0])}}
	}
	return decodeComposite(v[1])
}

// decodeComposite reads an outcome that came as one value.
func decodeComposite(b []byte) row {
	fields := make([][]byte, 0, outcomeFields)
	for s := pgtype.NewCompositeBinaryScanner(nil, b); s.Next(); {
		fields = append(fields, s.Bytes())
	}
	return decodeRow(fields)
}

// settle gives the row's call its outcome. Row 0 comes first, and stands for
// every call that has no row of its own.
func (r *row) settle(batch []*call) {
	if r.n > 0 {
		batch = batch[r.n-1 : r.n]
	}
	for _, c := range batch {
		c.Out = r.outcome(&c.In)
	}
}

// outcome returns what the row says about w.
func (r *row) outcome(w *store.Write) outcome {
	switch {
	case r.errorCode != "":
		return outcome{err: failure(&pgconn.PgError{Severity: "ERROR", Code: r.errorCode, Message: r.errorMessage})}
	case r.applied:
		return outcome{snapshot: w.At(r.Now)}
	case r.Rev == 0:
		return outcome{snapshot: store.Absent(w.ID, r.Now)}
	}
	return outcome{snapshot: r.Snapshot, bodyOmitted: r.bodyOmitted}
}

// decodeInt reads an int4 or an int8, and NULL as 0.
func decodeInt(b []byte) int64 {
	switch len(b) {
	case 4:
		return int64(int32(be.Uint32(b)))
	case 8:
		return int64(be.Uint64(b))
	}
	return 0
}

func decodeTime(b []byte) time.Time {
	if b == nil {
		return time.Time{}
	}
	return time.UnixMicro(decodeInt(b) + epoch)
}
