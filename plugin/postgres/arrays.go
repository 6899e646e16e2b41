package postgres

import (
	"context"
	"encoding/binary"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/sluice-etl/sluice/internal/sqlcore"
	"github.com/sluice-etl/sluice/plugin"
)

// columnArrays holds rows as the arguments of one statement: a binary array for each column.
type columnArrays struct {
	columns    []sqlcore.Column
	arrays     [][]byte
	ends       []int // of the arrays, before the row that is being added
	rows, size int
}

// A binary array starts with its dimensions (1), whether it may hold NULL, its elements'
// type, its length, and its first index.
const (
	arrayHeader  = 20
	lengthOffset = 12
)

func newColumnArrays(columns []sqlcore.Column) *columnArrays {
	a := &columnArrays{columns: columns, arrays: make([][]byte, len(columns)), ends: make([]int, len(columns))}
	for i, c := range columns {
		oid, _ := elementType(c)
		for _, word := range [...]uint32{1, 1, oid, 0, 1} {
			a.arrays[i] = binary.BigEndian.AppendUint32(a.arrays[i], word)
		}
	}
	return a
}

// elementType returns the type in which a column's values are sent.
func elementType(c sqlcore.Column) (oid uint32, name string) {
	oid = map[string]uint32{
		"boolean": pgtype.BoolOID, "smallint": pgtype.Int2OID, "integer": pgtype.Int4OID, "bigint": pgtype.Int8OID,
		"real": pgtype.Float4OID, "double precision": pgtype.Float8OID, "numeric": pgtype.NumericOID,
		"date": pgtype.DateOID, "time without time zone": pgtype.TimeOID,
		"timestamp without time zone": pgtype.TimestampOID, "timestamp with time zone": pgtype.TimestamptzOID,
		"bytea": pgtype.ByteaOID, "uuid": pgtype.UUIDOID, "json": pgtype.JSONOID, "jsonb": pgtype.JSONBOID,
	}[c.Base]
	switch {
	case oid != 0:
		return oid, c.Base
	case c.Base == money:
		return pgtype.NumericOID, "numeric"
	default:
		return pgtype.TextOID, "text"
	}
}

// source returns what follows FROM to give the rows, numbered from 1 in the column n.
func (a *columnArrays) source() string {
	var arrays, aliases []string
	for i, c := range a.columns {
		_, name := elementType(c)
		arrays, aliases = append(arrays, fmt.Sprintf("unnest($%d::%s[])", i+1, name)), append(aliases, fmt.Sprint("c", i))
	}
	return "ROWS FROM (" + strings.Join(arrays, ", ") + ") WITH ORDINALITY u (" + strings.Join(aliases, ", ") + ", n)"
}

// value returns the expression for a column of source. The cast is to the type without its
// length, since a cast cuts where storing refuses.
func (a *columnArrays) value(i int) string { return fmt.Sprintf("c%d::%s", i, a.columns[i].Base) }

// add adds a row, or else returns the column whose value cannot be sent.
func (a *columnArrays) add(row []plugin.Value) (column int, err error) {
	for i, v := range row {
		a.ends[i] = len(a.arrays[i])
		if a.arrays[i], err = appendField(a.arrays[i], &a.columns[i], v); err != nil {
			for j := range i + 1 {
				a.arrays[j] = a.arrays[j][:a.ends[j]]
			}
			return i, err
		}
		a.size += len(a.arrays[i]) - a.ends[i]
	}
	a.rows++
	return 0, nil
}

// arguments returns the arrays, complete.
func (a *columnArrays) arguments() [][]byte {
	for _, array := range a.arrays {
		binary.BigEndian.PutUint32(array[lengthOffset:], uint32(a.rows))
	}
	return a.arrays
}

func (c *conn) withArrays(ctx context.Context, statement string, arrays [][]byte) *pgconn.ResultReader {
	return c.pg.ExecParams(ctx, statement, arrays, nil, []int16{pgtype.BinaryFormatCode}, nil)
}

// send starts a statement on the rows, and forgets them.
func (a *columnArrays) send(ctx context.Context, c *conn, statement string) *pgconn.ResultReader {
	result := c.withArrays(ctx, statement, a.arguments())
	for i := range a.arrays {
		a.arrays[i] = a.arrays[i][:arrayHeader]
	}
	a.rows, a.size = 0, 0
	return result
}
