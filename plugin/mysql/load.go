package mysql

import (
	"context"
	"slices"

	"github.com/sluice-etl/sluice/internal/sqlcore"
	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/database"
)

// A loader streams all its batches through one LOAD DATA if that suits, and else INSERTs each.
type loader struct {
	conn *conn
	load *sqlcore.Load
	encoder
	buf []byte

	// bulk says that the table and the mode suit LOAD DATA.
	bulk bool
	// file is the LOAD DATA that is under way, if any.
	file *infile
	// ignoreRows is the most rows of an INSERT IGNORE, once it is known.
	ignoreRows int
}

func (c *conn) Load(ctx context.Context, load *sqlcore.Load) (sqlcore.Loader, error) {
	if _, err := c.run(ctx, c.beExact()...); err != nil {
		return nil, err
	}
	var z zone
	if slices.ContainsFunc(load.Columns, func(c sqlcore.Column) bool { return c.Kind == plugin.KindInstant }) {
		var err error
		if z, err = c.zone(ctx); err != nil {
			return nil, err
		}
		if err := c.pin(ctx, &z); err != nil {
			return nil, err
		}
	}
	return &loader{conn: c, load: load, encoder: c.newEncoder(load.Columns, z.offset), bulk: c.suitsLoadData(load)}, nil
}

func (f *facts) suitsLoadData(load *sqlcore.Load) bool {
	t := load.Table
	switch {
	case !load.Stream:
		return false // it has stored what it warns of, and after an error the driver hangs up
	case t.View, t.NoRollback != "":
		return false
	case f.locksCounter && slices.ContainsFunc(t.Columns, func(c sqlcore.Column) bool { return c.FillsNull }):
		return false // other tasks, and the application's inserts, would wait for it to end
	default:
		return load.Mode == database.Insert || load.Mode == database.Replace || load.Mode == database.Upsert && len(load.Key) == 0
	}
}

func (l *loader) Write(ctx context.Context, batch *sqlcore.Batch) error {
	if l.file == nil && l.bulk && !l.conn.server.noLoadData.Load() {
		if err := l.startLoadData(ctx); err != nil {
			return err
		}
	}
	if l.file == nil {
		return l.insert(ctx, batch)
	}
	return l.send(ctx, batch)
}

func (l *loader) Flush(ctx context.Context) error {
	if l.file == nil {
		return nil
	}
	return l.finishLoadData(ctx)
}

func (l *loader) Close() {
	if l.file != nil {
		l.file.abort()
	}
}
