package sqldb

import (
	"context"
	"database/sql"
	"errors"
	"strings"

	"github.com/sluice-etl/sluice/internal/sqlcore"
	"github.com/sluice-etl/sluice/internal/sqlcore/stdsql"
)

// mostRows is the most rows of a statement: SQL Server's limit, and enough anywhere.
const mostRows = 1000

// A loader stores rows through prepared INSERT statements.
type loader struct {
	*conn
	load *sqlcore.Load
	// rows is how many a full statement takes, and statements holds them by their rows.
	rows       int
	statements map[int]*sql.Stmt
	args       []any
}

func (c *conn) Load(_ context.Context, load *sqlcore.Load) (sqlcore.Loader, error) {
	l := &loader{conn: c, load: load, rows: 1, statements: map[int]*sql.Stmt{}}
	if len(load.Key) == 0 || load.Distinct { // few databases let one statement change a row twice
		l.rows = min(max(c.dialect.MaxArguments/len(load.Columns), 1), mostRows)
	}
	return l, nil
}

func (l *loader) Write(ctx context.Context, batch *sqlcore.Batch) error {
	if l.dialect.Transactions {
		return l.write(ctx, batch)
	}
	// Most drivers are far faster inside a transaction, and some send nothing without one.
	if _, err := l.Conn.Exec(ctx, "BEGIN"); err != nil {
		return err
	}
	err := l.write(ctx, batch)
	l.Close()
	if err != nil {
		_, undoErr := l.Conn.Exec(ctx, "ROLLBACK")
		return errors.Join(err, undoErr)
	}
	_, err = l.Conn.Exec(ctx, "COMMIT")
	return err
}

func (l *loader) write(ctx context.Context, batch *sqlcore.Batch) error {
	width := len(l.load.Columns)
	l.args = l.args[:0]
	for _, row := range batch.Rows() {
		for _, v := range row {
			l.args = append(l.args, stdsql.Arg(v))
		}
		if len(l.args) == l.rows*width {
			if err := l.exec(ctx, l.args); err != nil {
				return err
			}
			l.args = l.args[:0]
		}
	}
	// The rest goes in powers of two, so that few statements are ever prepared.
	rest := l.args
	for rows := 1 << 9; rows > 0; rows /= 2 {
		if len(rest) >= rows*width {
			if err := l.exec(ctx, rest[:rows*width]); err != nil {
				return err
			}
			rest = rest[rows*width:]
		}
	}
	return nil
}

func (l *loader) exec(ctx context.Context, args []any) (err error) {
	rows := len(args) / len(l.load.Columns)
	stmt := l.statements[rows]
	if stmt == nil {
		if stmt, err = l.Statement(ctx, l.spelling.InsertStatement(l.load, l.values(rows))); err != nil {
			return err
		}
		l.statements[rows] = stmt
	}
	if _, err = stmt.ExecContext(ctx, args...); err != nil {
		return l.dialect.classify(err)
	}
	return nil
}

// values returns the VALUES list of so many rows.
func (l *loader) values(rows int) string {
	marks, tuples := make([]string, len(l.load.Columns)), make([]string, rows)
	for row := range tuples {
		for i := range marks {
			marks[i] = l.spelling.Placeholder(row*len(marks) + i + 1)
		}
		tuples[row] = "(" + strings.Join(marks, ", ") + ")"
	}
	return "VALUES " + strings.Join(tuples, ", ")
}

func (*loader) Flush(context.Context) error { return nil }

func (l *loader) Close() {
	for _, stmt := range l.statements {
		_ = stmt.Close() // it fails only with its connection, which the commit then reports
	}
	clear(l.statements)
}
