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
	*outlet
	statement string
	pending   *columnArrays
	// resent holds the arrays so far of a statement that is sent again.
	resent [][]byte
}

// statementSize is how many bytes of rows are gathered for one INSERT.
const statementSize = 512 << 10

func newInserter(out *outlet) *inserter {
	load := out.load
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
	return &inserter{outlet: out, statement: insert(load, "SELECT "+rows), pending: arrays}
}

func (l *inserter) Write(ctx context.Context, batch *sqlcore.Batch) error {
	for i, row := range batch.Rows() {
		if column, err := l.pending.add(row); err != nil {
			batch.Reject(i, batch.Misfit(column, err))
		} else if l.pending.size >= statementSize {
			if err := l.send(ctx); err != nil {
				return err
			}
		}
	}
	if l.stream {
		return nil
	}
	return l.send(ctx)
}

// send has the server store the rows so far.
func (l *inserter) send(ctx context.Context) error {
	rows := l.pending.rows
	if rows == 0 {
		return nil
	}
	for _, array := range l.pending.arguments() {
		l.tape.record(array)
	}
	tag, err := l.pending.send(ctx, l.conn, l.statement).Close()
	if err == nil && l.load.Mode != database.Upsert { // which leaves out rows that a later one replaces
		l.account(rows, tag.RowsAffected())
	}
	return classifyWrite(ctx, err)
}

// resend takes the array of the next column.
func (l *inserter) resend(ctx context.Context, piece []byte) error {
	if l.resent = append(l.resent, slices.Clone(piece)); len(l.resent) < len(l.load.Columns) {
		return nil
	}
	_, err := l.conn.withArrays(ctx, l.statement, l.resent).Close()
	l.resent = nil
	return classifyWrite(ctx, err)
}

func (l *inserter) Flush(ctx context.Context) error {
	defer l.report(ctx)
	return l.send(ctx)
}

func (*inserter) Close() {}
