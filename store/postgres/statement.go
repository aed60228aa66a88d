package postgres

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
)

// statement calls one of the schema's swap functions.
type statement struct {
	name, sql string
}

func newStatement(schema schema, function string, arrays bool) statement {
	suffix := ""
	if arrays {
		suffix = "[]"
	}
	var args strings.Builder
	for i, c := range columns {
		fmt.Fprintf(&args, "$%d::%s%s, ", i+1, c.typ.name, suffix)
	}
	return statement{
		name: "onceward_" + function,
		sql:  fmt.Sprintf("SELECT * FROM %s.%s(%s$%d::int4, true)", schema, function, &args, len(columns)+1),
	}
}

var allBinary = []int16{1}

// exec prepares the statement once for each connection, except behind a pooler,
// where the next transaction may reach another session. That costs little, since
// the server keeps the plans inside a function either way.
func (st *statement) exec(ctx context.Context, conn *pgconn.PgConn, args [][]byte) (*pgconn.ResultReader, error) {
	prepared, known := conn.CustomData()[st.name].(*pgconn.StatementDescription)
	if !known {
		var err error
		if prepared, err = st.prepare(ctx, conn); err != nil {
			return nil, err
		}
		conn.CustomData()[st.name] = prepared
	}
	if prepared == nil {
		return conn.ExecParams(ctx, st.sql, args, nil, allBinary, allBinary), nil
	}
	return conn.ExecStatement(ctx, prepared, args, allBinary, allBinary), nil
}

// prepare returns nil behind a pooler, which gives its clients a process id that
// is not the session's.
func (st *statement) prepare(ctx context.Context, conn *pgconn.PgConn) (*pgconn.StatementDescription, error) {
	results, err := conn.Exec(ctx, "SELECT pg_backend_pid()").ReadAll()
	if err != nil || string(results[0].Rows[0][0]) != strconv.FormatUint(uint64(conn.PID()), 10) {
		return nil, err
	}
	// A stricter default would only abort batches that have nothing in common.
	if err := conn.Exec(ctx, "SET default_transaction_isolation = 'read committed'").Close(); err != nil {
		return nil, err
	}
	return conn.Prepare(ctx, st.name, st.sql, nil)
}
