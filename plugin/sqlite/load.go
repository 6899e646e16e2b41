package sqlite

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/sluice-etl/sluice/internal/sqlcore"
	"github.com/sluice-etl/sluice/plugin"
)

// The most that one INSERT of several rows takes.
const (
	groupRows   = 32
	groupValues = 320
	groupBytes  = 128 << 10
)

// A loader stores rows through prepared INSERTs, in groups since that is faster. A statement
// that SQLite refuses undoes only itself, and its rows are then stored one by one.
type loader struct {
	link  link
	load  *sqlcore.Load
	codec codec

	// many takes a full group of rows. It is prepared when the first is complete.
	one, many statement
	group     int
	// held has the values that wait, row after row, and indexes has their rows' in the batch.
	held    plugin.Record
	indexes []int
	// refused says that the batch has a bad row, so that it may well have more.
	refused bool
	// leavesRows says that a refused statement may not undo itself, as after a trigger's RAISE(FAIL).
	leavesRows bool
}

func (c conn) Load(ctx context.Context, load *sqlcore.Load) (_ sqlcore.Loader, err error) {
	l := &loader{link: c.link, load: load, group: 1}
	if !load.Table.NoBulk {
		l.group = min(max(groupValues/len(load.Columns), 1), groupRows)
	} else if err := c.rows(ctx, "SELECT 1 FROM sqlite_master WHERE upper(sql) GLOB '*[^A-Z_]FAIL[^A-Z_]*'", nil, func([]plugin.Value) error {
		l.leavesRows = true
		return nil
	}); err != nil {
		return nil, err
	}
	l.held.Reset(make(plugin.Schema, l.group*len(load.Columns)))
	if l.one, err = l.prepare(ctx, 1); err != nil {
		return nil, err
	}
	return l, nil
}

func (l *loader) prepare(ctx context.Context, rows int) (statement, error) {
	row := ", (?" + strings.Repeat(", ?", len(l.load.Columns)-1) + ")"
	return l.link.prepare(ctx, insert(l.load, "VALUES "+strings.Repeat(row, rows)[2:]))
}

func (l *loader) Write(ctx context.Context, batch *sqlcore.Batch) error {
	l.refused = false
	for i, row := range batch.Rows() {
		if err := l.hold(batch, row); err != nil {
			batch.Reject(i, err)
			continue
		}
		if l.indexes = append(l.indexes, i); len(l.indexes) == l.group || l.held.ByteSize() > groupBytes {
			if err := l.store(ctx, batch); err != nil {
				return err
			}
		}
	}
	if err := l.store(ctx, batch); err != nil {
		return err
	}
	if !l.load.Stream && l.link.breaksDeferredKey() {
		return plugin.BadRecord("", errors.New("FOREIGN KEY constraint failed"))
	}
	return nil
}

// hold puts a row, as it is to be stored, after those that wait.
func (l *loader) hold(batch *sqlcore.Batch, row []plugin.Value) error {
	first := len(l.indexes) * len(row)
	for i, v := range row {
		c := &l.load.Columns[i]
		stored, exact := l.codec.encode(c, v)
		if !exact {
			if err := misfit(batch, i, c, v); err != nil {
				return err
			}
		}
		l.held.Set(first+i, stored)
	}
	return nil
}

// misfit says why a column would change a value, unless the job allows that.
func misfit(batch *sqlcore.Batch, index int, c *sqlcore.Column, v plugin.Value) error {
	if v.Kind() == plugin.KindFloat32 || v.Kind() == plugin.KindFloat64 {
		return batch.Lose(plugin.BadRecord(c.Name, fmt.Errorf("SQLite would store -0 as 0 in a column of type %s", c.Type)))
	}
	err := batch.Misfit(index, fmt.Errorf("SQLite would not keep the digits of %q in a column of type %s, only in one such as DECIMAL TEXT", v, c.Type))
	if v.Kind() == plugin.KindDecimal {
		return batch.Lose(err)
	}
	return err
}

// store inserts the rows that wait.
func (l *loader) store(ctx context.Context, batch *sqlcore.Batch) (err error) {
	defer func() {
		l.held.Reset(l.held.Schema())
		l.indexes = l.indexes[:0]
	}()
	if len(l.indexes) == l.group && l.group > 1 && !l.refused {
		if l.many == nil {
			if l.many, err = l.prepare(ctx, l.group); err != nil {
				return err
			}
		}
		if err := l.run(ctx, l.many, 0, l.held.Len()); !plugin.IsBadRecord(err) {
			return err
		}
		l.refused = true
	}
	width := len(l.load.Columns)
	for n, index := range l.indexes {
		err := l.run(ctx, l.one, n*width, width)
		if err == nil {
			continue
		}
		bad, isBad := errors.AsType[*plugin.RecordError](err)
		if !isBad {
			return err
		}
		if bad.Column = l.columnIn(err.Error()); l.leavesRows {
			return err // the batch is undone
		}
		batch.Reject(index, err)
	}
	return nil
}

// run runs a statement with so many of the held values, from the first.
func (l *loader) run(ctx context.Context, insert statement, first, values int) error {
	for i := range values {
		if err := insert.bind(i, l.held.Get(first+i)); err != nil {
			return err
		}
	}
	return insert.run(ctx)
}

// columnIn returns the column that ends a message such as "UNIQUE constraint failed: t.id",
// to which a driver may add a code in parentheses.
func (l *loader) columnIn(message string) string {
	for _, c := range l.load.Columns {
		_, rest, found := strings.Cut(message, ": "+l.load.Table.Name.Table+"."+c.Name)
		if found && (rest == "" || strings.HasPrefix(rest, " (")) {
			return c.Name
		}
	}
	return ""
}

func (*loader) Flush(context.Context) error { return nil }

func (l *loader) Close() {
	if l.one.close(); l.many != nil {
		l.many.close()
	}
}
