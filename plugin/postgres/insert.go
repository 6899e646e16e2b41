package postgres

import (
	"context"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/sluice-etl/sluice/internal/sqlcore"
	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/database"
)

// An inserter loads with INSERT, where COPY cannot upsert or would pass over rules and
// policies. Each column of many rows goes as one binary array.
type inserter struct {
	conn      *conn
	load      *sqlcore.Load
	statement string

	arrays     [][]byte
	ends       []int // of the arrays, before the row that is being added
	rows, size int
}

const (
	// A binary array starts with its dimensions (1), whether it may hold NULL, its
	// elements' type, its length, and its first index.
	arrayHeader  = 20
	lengthOffset = 12

	statementSize = 1 << 20
)

// elementType returns the type in which a column's values are sent.
func elementType(c sqlcore.Column) (oid uint32, name string) {
	oid = map[string]uint32{
		"boolean": pgtype.BoolOID, "smallint": pgtype.Int2OID, "integer": pgtype.Int4OID, "bigint": pgtype.Int8OID,
		"real": pgtype.Float4OID, "double precision": pgtype.Float8OID, "numeric": pgtype.NumericOID,
		"date": pgtype.DateOID, "time without time zone": pgtype.TimeOID,
		"timestamp without time zone": pgtype.TimestampOID, "timestamp with time zone": pgtype.TimestamptzOID,
		"bytea": pgtype.ByteaOID, "uuid": pgtype.UUIDOID, "json": pgtype.JSONOID, "jsonb": pgtype.JSONBOID,
	}[c.Base]
	if oid != 0 {
		return oid, c.Base
	}
	return pgtype.TextOID, "text"
}

func newInserter(c *conn, load *sqlcore.Load) *inserter {
	l := &inserter{conn: c, load: load, ends: make([]int, len(load.Columns))}
	var sources, aliases, values, key []string
	for i, column := range load.Columns {
		oid, name := elementType(column)
		header := make([]byte, 0, arrayHeader)
		for _, word := range [...]uint32{1, 1, oid, 0, 1} {
			header = binary.BigEndian.AppendUint32(header, word)
		}
		l.arrays = append(l.arrays, header)

		// The cast is to the type without its length, since a cast cuts where storing refuses.
		value := fmt.Sprintf("c%d::%s", i, column.Base)
		sources, aliases, values = append(sources, fmt.Sprintf("unnest($%d::%s[])", i+1, name)), append(aliases, fmt.Sprint("c", i)), append(values, value)
		if slices.Contains(load.Key, column.Name) {
			if key = append(key, value); !column.NotNull {
				key = append(key, fmt.Sprintf("CASE WHEN c%d IS NULL THEN n END", i))
			}
		}
	}
	rows := strings.Join(values, ", ") + " FROM ROWS FROM (" + strings.Join(sources, ", ") + ") WITH ORDINALITY u (" + strings.Join(aliases, ", ") + ", n)"
	if list := strings.Join(key, ", "); list != "" && load.Mode == database.Upsert && !load.Distinct {
		rows = "DISTINCT ON (" + list + ") " + rows + " ORDER BY " + list + ", n DESC"
	}
	l.statement = insert(load, "SELECT "+rows)
	return l
}

func (l *inserter) Write(ctx context.Context, batch *sqlcore.Batch) error {
	for i, row := range batch.Rows() {
		if column, err := l.add(row); err != nil {
			batch.Reject(i, batch.Misfit(column, err))
		} else if l.size >= statementSize {
			if err := l.Flush(ctx); err != nil {
				return err
			}
		}
	}
	if l.load.Stream {
		return nil
	}
	return l.Flush(ctx)
}

// add adds a row to the arrays, or else returns the column whose value cannot be sent.
func (l *inserter) add(row []plugin.Value) (column int, err error) {
	for i, v := range row {
		l.ends[i] = len(l.arrays[i])
		if l.arrays[i], err = appendField(l.arrays[i], &l.load.Columns[i], v); err != nil {
			for j := range i + 1 {
				l.arrays[j] = l.arrays[j][:l.ends[j]]
			}
			return i, err
		}
		l.size += len(l.arrays[i]) - l.ends[i]
	}
	l.rows++
	return 0, nil
}

func (l *inserter) Flush(ctx context.Context) error {
	if l.rows == 0 {
		return nil
	}
	for _, array := range l.arrays {
		binary.BigEndian.PutUint32(array[lengthOffset:], uint32(l.rows))
	}
	_, err := l.conn.pg.ExecParams(ctx, l.statement, l.arrays, nil, []int16{1}, nil).Close()
	for i := range l.arrays {
		l.arrays[i] = l.arrays[i][:arrayHeader]
	}
	l.rows, l.size = 0, 0
	return classifyWrite(ctx, err)
}

func (*inserter) Close() {}
