package parquet

import (
	"cmp"

	"github.com/parquet-go/parquet-go/format"

	"github.com/sluice-etl/sluice/plugin"
)

// stripeValues is how many values are decoded ahead, which the processor's cache holds.
const stripeValues = 1024

// A sender turns the rows of one file into records. It decodes a stripe of rows a column
// at a time, which keeps the processor from guessing at each value's type.
type sender struct {
	schema  plugin.Schema
	columns []sentColumn
	rows    *rowReader
	out     plugin.Sender[plugin.Record]
	// faults has the first fault of each row of the stripe.
	faults []error
}

type sentColumn struct {
	field     *node
	stripe    []plugin.Value    // nil for a nested field, which is read row by row
	converter *plugin.Converter // nil if the field has the schema's type
}

func newSender(rows *rowReader, schema plugin.Schema, fields []*node, converters []*plugin.Converter, out plugin.Sender[plugin.Record]) *sender {
	s := &sender{schema: schema, rows: rows, out: out}
	s.faults = make([]error, max(stripeValues/len(fields), 16))
	for i, field := range fields {
		c := sentColumn{field: field, converter: converters[i]}
		if field.flat() {
			c.stripe = make([]plugin.Value, len(s.faults))
		}
		s.columns = append(s.columns, c)
	}
	return s
}

// sendRows sends the rows of group from first up to end.
func (s *sender) sendRows(group *format.RowGroup, first, end int64) error {
	if err := s.rows.start(group, first); err != nil {
		return err
	}
	for first < end {
		n, err := s.decodeStripe(int(min(end-first, int64(len(s.faults)))))
		for row := 0; row < n && err == nil; row++ {
			err = s.sendRow(row)
		}
		if err != nil {
			return err
		}
		first += int64(n)
	}
	if end < group.NumRows {
		return nil
	}
	return s.rows.finish()
}

// decodeStripe decodes at most n rows. It stops where any page does, since values refer to theirs.
func (s *sender) decodeStripe(n int) (int, error) {
	for _, c := range s.columns {
		if chunk := s.rows.chunks[c.field.first]; c.stripe != nil {
			if err := chunk.need(); err != nil {
				return 0, err
			}
			n = min(n, chunk.entries-chunk.entry)
		}
	}
	clear(s.faults)
	for i, c := range s.columns {
		if c.stripe != nil {
			s.rows.chunks[c.field.first].takeValues(c.stripe[:n], func(row int, err error) {
				s.faults[row] = cmp.Or(s.faults[row], plugin.BadRecord(s.schema[i].Name, err))
			})
		}
	}
	return n, nil
}

func (s *sender) sendRow(row int) error {
	rec := s.out.Next()
	rec.Reset(s.schema)
	for i := range s.columns {
		if c := &s.columns[i]; c.stripe != nil && c.converter == nil {
			rec.Set(i, c.stripe[row])
		} else if err := s.setOther(rec, i, row); err != nil {
			return err
		}
	}
	if s.faults[row] == nil {
		return s.out.Emit()
	}
	raw, err := rec.MarshalJSON()
	if err != nil {
		return err
	}
	return s.out.Reject(raw, s.faults[row])
}

// setOther sets a column that is nested or converted.
func (s *sender) setOther(rec *plugin.Record, i, row int) (err error) {
	var v plugin.Value
	var bad error
	c := &s.columns[i]
	if c.stripe != nil {
		v = c.stripe[row]
	} else if v, bad, err = s.rows.readNested(c.field); bad != nil {
		bad = plugin.BadRecord(s.schema[i].Name, bad)
	}
	if err == nil && bad == nil && c.converter != nil {
		var converted plugin.Value
		if converted, bad = c.converter.Convert(v); bad == nil {
			v = converted
		}
	}
	s.faults[row] = cmp.Or(s.faults[row], bad)
	rec.Set(i, v)
	return err
}
