package csv

import (
	"encoding/base64"
	"fmt"

	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/file/internal/lines"
)

// DataX holds the ways in which DataX's text differs from what a [Format] can otherwise be
// set to: records may differ in length, nothing is inferred, bytes are text, and instants
// are shown in the job's zone.
type DataX struct {
	// Columns picks what is read. Nil takes every field, as text.
	Columns []Column
	// NoNull says that no field is NULL, whatever Format.Null.
	NoNull bool
	// Base64 spells bytes so.
	Base64 bool
	// DateFormat is the Java pattern of every date and time. Empty means the job's.
	DateFormat string
}

// A Column is one entry of DataX's "column" list.
type Column struct {
	// Field counts from 0. It is -1 for the Constant.
	Field    int
	Constant string
	Type     plugin.Type
}

func (x *DataX) spelling() *lines.DataX {
	if x == nil {
		return nil
	}
	return &lines.DataX{Base64: x.Base64, DateFormat: x.DateFormat}
}

func (c Format) hasNull() bool { return c.DataX == nil || !c.DataX.NoNull }

func (d *decoder) takeColumns() {
	for i, p := range d.DataX.Columns {
		d.schema = append(d.schema, p.Type.Column(fmt.Sprintf("column%d", i+1)))
		d.columns = append(d.columns, columnRules{declared: p.Type, isDeclared: true})
		d.width = max(d.width, p.Field+1)
	}
}

// fillAbsent sets a column that has no field: a constant, or NULL at the end of a short line.
func (r *rowReader) fillAbsent(rec *plugin.Record, i int) error {
	if r.DataX.Columns == nil {
		return nil
	}
	v, err := r.value(i, []byte(r.DataX.Columns[i].Constant), false)
	if !r.hasNull() || r.DataX.Columns[i].Constant != r.Null {
		rec.Set(i, v)
	}
	return err
}

func (r *rowReader) decodeBase64(text []byte) plugin.Value {
	var err error
	if r.scratch, err = base64.StdEncoding.AppendDecode(r.scratch[:0], text); err != nil {
		return plugin.Text(text)
	}
	return plugin.Bytes(r.scratch)
}
