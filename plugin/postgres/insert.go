package postgres

import (
	"context"
	"slices"
	"strings"

	"github.com/sluice-etl/sluice/internal/sqlcore"
	"github.com/sluice-etl/sluice/plugin/database"
)

// An inserter loads with INSERT, where COPY cannot upsert or would pass over rules and policies.
type inserter struct {
	conn      *conn
	load      *sqlcore.Load
	statement string
	pending   *columnArrays
}

// statementSize is how many bytes of rows are gathered for one INSERT.
const statementSize = 512 << 10

func newInserter(c *conn, load *sqlcore.Load) *inserter {
	arrays := newColumnArrays(load.Columns)
	var values, key []string
	for i, column := range load.Columns {
		value := arrays.value(i)
		if values = append(values, value); slices.Contains(load.Key, column.Name) {
			if key = append(key, value); !column.NotNull {
				key = append(key, "CASE WHEN "+value+" IS NULL THEN n END")
			}
		}
	}
	rows := strings.Join(values, ", ") + " FROM " + arrays.source()
	if list := strings.Join(key, ", "); list != "" && load.Mode == database.Upsert && !load.Distinct {
		rows = "DISTINCT ON (" + list + ") " + rows + " ORDER BY " + list + ", n DESC"
	}
	return &inserter{c, load, insert(load, "SELECT "+rows), arrays}
}

func (l *inserter) Write(ctx context.Context, batch *sqlcore.Batch) error {
	for i, row := range batch.Rows() {
		if column, err := l.pending.add(row); err != nil {
			batch.Reject(i, batch.Misfit(column, err))
		} else if l.pending.size >= statementSize {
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

func (l *inserter) Flush(ctx context.Context) error {
	if l.pending.rows == 0 {
		return nil
	}
	_, err := l.pending.send(ctx, l.conn, l.statement).Close()
	return classifyWrite(ctx, err)
}

func (*inserter) Close() {}
