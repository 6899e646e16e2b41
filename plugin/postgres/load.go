package postgres

import (
	"context"
	"slices"

	"github.com/sluice-etl/sluice/internal/sqlcore"
	"github.com/sluice-etl/sluice/plugin"
)

// Load returns a copier or an inserter, inside whichever of gauge, screener and saver it needs.
func (c *conn) Load(ctx context.Context, load *sqlcore.Load) (sqlcore.Loader, error) {
	gauge, err := newGauge(ctx, c, load)
	if err != nil {
		return nil, err
	}
	// A gauge's queries come between the batches.
	out := &outlet{conn: c, load: load, stream: load.Stream && gauge == nil, tape: tape{recording: !load.Stream}}
	var sender interface {
		sqlcore.Loader
		resend(ctx context.Context, piece []byte) error
	}
	if len(load.Key) > 0 || load.Table.NoBulk || slices.ContainsFunc(load.Columns, func(c sqlcore.Column) bool { return c.Base == money }) {
		sender = newInserter(out)
	} else {
		sender = newCopier(out)
	}
	var loader sqlcore.Loader = sender
	// A trigger or a rule may change a row before the constraints see it.
	if t := load.Table; !load.Stream && !t.Restricted && !t.NoBulk && !load.Columns[0].FillsNull {
		loader = &screener{Loader: loader, conn: c, load: load}
	}
	// It comes first, since a row that it rejects makes no later one a duplicate.
	if gauge != nil {
		gauge.Loader, loader = loader, gauge
	}
	if load.Stream {
		return loader, nil
	}
	return &saver{Loader: loader, outlet: out, resend: sender.resend}, nil
}

// An outlet is where a copier or an inserter sends its rows.
type outlet struct {
	conn *conn
	load *sqlcore.Load
	// stream says that rows may wait for those of the next batch.
	stream bool
	tape   tape
	// discarded counts the rows that the server took and did not store in the table, for the
	// sake of a trigger, a rule or the mode.
	discarded int64
}

// account notes that a statement on so many rows has succeeded.
func (o *outlet) account(sent int, stored int64) { o.discarded += max(int64(sent)-stored, 0) }

// report follows the last statement.
func (o *outlet) report(ctx context.Context) { plugin.Count(ctx, "discarded", o.discarded) }
