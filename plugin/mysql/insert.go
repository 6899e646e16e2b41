package mysql

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/sluice-etl/sluice/internal/sqlcore"
	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/database"
)

// statementBytes is the size at which an INSERT takes no more rows. The driver keeps its
// buffer for one of up to 256 KB.
const statementBytes = 240 << 10

// An insertion is the INSERT statements that store one batch. Under the strict mode that
// [conn.Load] sets, whatever LOAD DATA would warn of is an error.
type insertion struct {
	*loader
	batch      *sqlcore.Batch
	head, tail string
	mostRows   int
	// rows are those in the loader's buffer, each of which begins with a comma.
	rows []encodedRow
}

type encodedRow struct{ index, start int }

func (l *loader) insert(ctx context.Context, batch *sqlcore.Batch) error {
	in := &insertion{loader: l, batch: batch, head: insertHead(l.load) + "VALUES ", tail: insertTail(l.load), mostRows: math.MaxInt}
	if in.ignores() {
		if err := in.useIgnore(ctx); err != nil {
			return err
		}
	}
	room := l.conn.maxPacket - len(in.head) - len(in.tail) - 2
	lose := batch.Lose
	l.recycle()
	for i, row := range batch.Rows() {
		if err := l.adapt(row, lose); err != nil {
			batch.Reject(i, err)
			continue
		}
		start := len(l.buf)
		in.appendRow(i, row)
		if size := len(l.buf) - start; size > room {
			l.buf = l.buf[:start]
			batch.Reject(i, plugin.BadRecord("", fmt.Errorf("the row takes %d bytes, and the server's max_allowed_packet is %d", size, l.conn.maxPacket)))
			continue
		}
		if len(l.buf) > min(room, statementBytes) || len(in.rows) == in.mostRows {
			if err := in.flush(ctx, start); err != nil {
				return err
			}
			start = 0
		}
		in.rows = append(in.rows, encodedRow{i, start})
	}
	return in.flush(ctx, len(l.buf))
}

// ignores reports whether the statement is an INSERT IGNORE, which unlike an update that
// changes nothing needs no further privilege and fires no trigger. It also stores mangled
// values with a warning, so it needs a table that can undo them.
func (in *insertion) ignores() bool {
	return in.load.Mode == database.InsertIgnore && in.load.Table.NoRollback == ""
}

// useIgnore keeps statements so short that the server lists a warning for each repeated key.
func (in *insertion) useIgnore(ctx context.Context) (err error) {
	if in.ignoreRows == 0 {
		query := "SELECT @@max_error_count"
		if in.conn.mariaDB { // it lists 64, and unlike MySQL lets any user ask for more
			_, err = in.conn.run(ctx, "SET max_error_count = 65535")
		}
		err = errors.Join(err, in.conn.ask(ctx, query, nil, func(row []plugin.Value) error {
			in.ignoreRows = max(int(integer(row[0]))-1, 1)
			return nil
		}))
	}
	in.head, in.tail, in.mostRows = strings.Replace(in.head, "INSERT", "INSERT IGNORE", 1), "", in.ignoreRows
	return err
}

func (in *insertion) appendRow(index int, row []plugin.Value) {
	buf := append(in.buf, ",("...)
	if in.load.Table.NoRollback != "" {
		// A failed statement leaves its earlier rows in such a table. This notes how far it got.
		buf = strconv.AppendInt(append(buf, "IF((@sluice_row := "...), int64(index), 10)
		buf = append(appendLiteral(append(buf, ") < 0, NULL, "...), row[0]), "),"...)
		row = row[1:]
	}
	for _, v := range row {
		buf = append(appendLiteral(buf, v), ',')
	}
	buf[len(buf)-1] = ')'
	in.buf = buf
}

// flush stores the rows, which end at that offset in the buffer, and keeps what follows.
func (in *insertion) flush(ctx context.Context, end int) error {
	for rows := in.rows; len(rows) > 0; {
		err := in.exec(ctx, in.buf[rows[0].start+1:end])
		if err == nil {
			break
		}
		if !plugin.IsBadRecord(err) || in.load.Table.NoRollback == "" {
			return err
		}
		if rows, err = in.rejectLast(ctx, rows, err); err != nil {
			return err
		}
	}
	in.buf, in.rows = in.buf[:copy(in.buf, in.buf[end:])], in.rows[:0]
	return nil
}

var errOtherKey = errors.New("a row with another key already has the values that it has in a unique index, as the index's collation compares them")

func (in *insertion) exec(ctx context.Context, values []byte) error {
	_, err := in.conn.std.ExecArgs(ctx, in.head+string(values)+in.tail)
	switch {
	case number(err) == erSubqueryNo1Row && in.load.Mode == database.Upsert:
		return plugin.BadRecord("", errOtherKey)
	case err == nil && in.ignores():
		return in.conn.checkWarnings(ctx, erDupEntry, erBinlogUnsafe)
	default:
		return explain(err)
	}
}

// rejectLast rejects the row at which a statement has stopped, and returns those after it.
func (in *insertion) rejectLast(ctx context.Context, rows []encodedRow, cause error) ([]encodedRow, error) {
	last := -1
	err := in.conn.ask(ctx, "SELECT IFNULL(@sluice_row, -1)", nil, func(row []plugin.Value) error {
		last = int(integer(row[0]))
		return nil
	})
	if err != nil {
		return nil, err
	}
	for i, row := range rows {
		if row.index == last {
			in.batch.Reject(last, cause)
			return rows[i+1:], nil
		}
	}
	return nil, fmt.Errorf("the server refused a row, and it is not known which: %s", cause.Error())
}
