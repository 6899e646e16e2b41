package sqlite

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/sluice-etl/sluice/internal/sqlcore"
	"github.com/sluice-etl/sluice/plugin"
)

// A loader runs a prepared INSERT for each row. A row that SQLite refuses undoes only itself.
type loader struct {
	link   link
	load   *sqlcore.Load
	insert statement
	codec  codec
}

func (c conn) Load(ctx context.Context, load *sqlcore.Load) (sqlcore.Loader, error) {
	marks := strings.Repeat(", ?", len(load.Columns))[2:]
	stmt, err := c.prepare(ctx, insert(load, "VALUES ("+marks+")"))
	if err != nil {
		return nil, err
	}
	return &loader{link: c.link, load: load, insert: stmt}, nil
}

func (l *loader) Write(ctx context.Context, batch *sqlcore.Batch) error {
	for i, row := range batch.Rows() {
		err := l.bind(batch, row)
		if err == nil {
			err = l.insert.run(ctx)
		}
		if err == nil {
			continue
		}
		bad, isBad := errors.AsType[*plugin.RecordError](err)
		if !isBad {
			return err
		}
		if bad.Column == "" {
			bad.Column = l.columnIn(err.Error())
		}
		batch.Reject(i, err)
	}
	if !l.load.Stream && l.link.breaksDeferredKey() {
		return plugin.BadRecord("", errors.New("FOREIGN KEY constraint failed"))
	}
	return nil
}

func (l *loader) bind(batch *sqlcore.Batch, row []plugin.Value) error {
	for i, v := range row {
		c := &l.load.Columns[i]
		stored, exact := l.codec.encode(c, v)
		if !exact {
			err := fmt.Errorf("SQLite would not keep the digits of %q in a column of type %s, only in one such as DECIMAL TEXT", v, c.Type)
			if err = batch.Misfit(i, err); v.Kind() != plugin.KindDecimal || batch.Lose(err) != nil {
				return err
			}
		}
		if err := l.insert.bind(i, stored); err != nil {
			return err
		}
	}
	return nil
}

// columnIn returns the column that ends a message such as "UNIQUE constraint failed: t.id".
func (l *loader) columnIn(message string) string {
	for _, c := range l.load.Columns {
		if strings.HasSuffix(message, ": "+l.load.Table.Name.Table+"."+c.Name) {
			return c.Name
		}
	}
	return ""
}

func (*loader) Flush(context.Context) error { return nil }
func (l *loader) Close()                    { l.insert.close() }
