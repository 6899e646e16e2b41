package stdsql

import (
	"context"
	"database/sql"
	"errors"
	"fmt"

	"github.com/sluice-etl/sluice/plugin"
)

// A Result is the rows of a query that is under way.
type Result struct {
	// Types describes the columns.
	Types []*sql.ColumnType

	conn   *Conn
	rows   *sql.Rows
	stmt   *sql.Stmt
	cancel context.CancelFunc
}

// Open starts a query. The caller closes the result.
func (c *Conn) Open(ctx context.Context, query string, args ...any) (_ *Result, err error) {
	r := &Result{conn: c}
	ctx, r.cancel = context.WithCancel(ctx)
	if !c.Prepare {
		r.rows, err = c.session().QueryContext(ctx, query, args...)
	} else if r.stmt, err = c.session().PrepareContext(ctx, query); err == nil {
		r.rows, err = r.stmt.QueryContext(ctx, args...)
	}
	if err == nil {
		r.Types, err = r.rows.ColumnTypes()
	}
	if err != nil {
		r.Close()
		return nil, c.queryFault(err)
	}
	return r, nil
}

// queryFault is fault for a query, which cannot fail for the sake of one record.
func (c *Conn) queryFault(err error) error {
	if classified := c.fault(err); errors.Is(classified, plugin.ErrTransient) {
		return classified
	}
	return err
}

// Close ends the query. If rows are left, the connection may end too: a driver would
// otherwise read them all.
func (r *Result) Close() {
	r.cancel()
	if r.rows != nil {
		_ = r.rows.Close() // reading has reported whatever matters
	}
	if r.stmt != nil {
		_ = r.stmt.Close()
	}
}

// Skip passes over the remaining rows, so that Close leaves the connection usable.
func (r *Result) Skip() error { return r.conn.queryFault(r.rows.Close()) }

// A field stores one column of each row in a record, without the copy that
// [sql.Rows.Scan] makes for any other destination.
type field struct {
	index  int
	decode Decoder
	record **plugin.Record
}

func (f *field) Scan(src any) error {
	if src != nil {
		(*f.record).Set(f.index, f.decode(src))
	}
	return nil
}

// Send sends every row to out, as a record with the given schema.
func (r *Result) Send(schema plugin.Schema, decoders []Decoder, out plugin.Sender[plugin.Record]) error {
	if len(r.Types) != len(schema) {
		return fmt.Errorf("the result has %d columns, and had %d when the job began", len(r.Types), len(schema))
	}
	return r.scan(schema, decoders, out.Next, out.Emit)
}

// Each lends every row to each.
func (r *Result) Each(decoders []Decoder, each func(row []plugin.Value) error) error {
	var rec plugin.Record
	row := make([]plugin.Value, len(decoders))
	return r.scan(make(plugin.Schema, len(row)), decoders, func() *plugin.Record { return &rec }, func() error {
		for i := range row {
			row[i] = rec.Get(i)
		}
		return each(row)
	})
}

func (r *Result) scan(schema plugin.Schema, decoders []Decoder, next func() *plugin.Record, emit func() error) error {
	var rec *plugin.Record
	fields := make([]any, len(decoders))
	for i, decode := range decoders {
		fields[i] = &field{i, decode, &rec}
	}
	for r.rows.Next() {
		rec = next()
		rec.Reset(schema)
		if err := r.rows.Scan(fields...); err != nil {
			return r.conn.queryFault(err)
		}
		if err := emit(); err != nil {
			return err
		}
	}
	if err := r.rows.Err(); err != nil {
		return r.conn.queryFault(err)
	}
	return r.Skip()
}
