package file

import (
	"context"
	"fmt"

	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/file/csv"
	"github.com/sluice-etl/sluice/plugin/file/driver"
)

// Typed returns format, which has types of its own, with p's "column" list applied to its
// columns by position. [DataXReaderParams.Config] reports the faults of that list.
func (p DataXReaderParams) Typed(format driver.Format) driver.Format {
	picked := pickedFormat{Format: format}
	for _, column := range p.Column {
		if one, err := column.pick(""); err == nil {
			picked.picks = append(picked.picks, one)
		}
	}
	if picked.picks == nil {
		return format
	}
	return picked
}

type pickedFormat struct {
	driver.Format
	picks []csv.Column
}

// Inspect implements [driver.Format].
func (f pickedFormat) Inspect(ctx context.Context, files []*driver.Input, options driver.ReadOptions) (driver.Decoder, error) {
	decoder, err := f.Format.Inspect(ctx, files, options)
	if err != nil {
		return driver.Decoder{}, err
	}
	schema, conversions := make(plugin.Schema, len(f.picks)), make([]plugin.Conversion, len(f.picks))
	for i, p := range f.picks {
		rules := plugin.Conversion{To: p.Type.Column(fmt.Sprintf("column%d", i+1)), Formats: options.Env.Formats.DataX()}
		if p.Field >= len(decoder.Schema) {
			return driver.Decoder{}, plugin.BadParam(fmt.Sprintf("column[%d].index", i), "it is %d, and %s has %d columns", p.Field, files[0].Name, len(decoder.Schema))
		}
		if p.Field >= 0 {
			rules.From = decoder.Schema[p.Field]
		}
		if p.Type.Pattern != "" {
			rules.Formats = plugin.Formats{Zone: rules.Formats.Zone, Timestamp: p.Type.Pattern}
		}
		schema[i], conversions[i] = rules.To, rules
	}
	read := decoder.Read
	decoder.Schema = schema
	decoder.Read = func(ctx context.Context, in *driver.Input, part driver.Range, out plugin.Sender[plugin.Record]) error {
		converters, err := newConverters(conversions)
		if err != nil {
			return err
		}
		return read(ctx, in, part, &pickingSender{Sender: out, schema: schema, picks: f.picks, converters: converters})
	}
	_, err = newConverters(conversions)
	return decoder, err
}

func newConverters(conversions []plugin.Conversion) (_ []*plugin.Converter, err error) {
	converters := make([]*plugin.Converter, len(conversions))
	for i := 0; i < len(converters) && err == nil; i++ {
		converters[i], err = plugin.NewConverter(conversions[i])
	}
	return converters, err
}

// A pickingSender takes whole rows, and sends what is picked of them.
type pickingSender struct {
	plugin.Sender[plugin.Record]
	schema     plugin.Schema
	picks      []csv.Column
	converters []*plugin.Converter
	row        plugin.Record
}

func (s *pickingSender) Next() *plugin.Record { return &s.row }
func (s *pickingSender) Emit() error          { return s.Send(s.row) }

func (s *pickingSender) Send(row plugin.Record) error {
	rec := s.Sender.Next()
	rec.Reset(s.schema)
	for i, p := range s.picks {
		var v plugin.Value
		if p.Field < 0 {
			v = plugin.Text(p.Constant)
		} else {
			v = row.Get(p.Field)
		}
		v, err := s.converters[i].Convert(v)
		if err != nil {
			raw, _ := row.MarshalJSON() // it never fails
			return s.Reject(raw, err)
		}
		rec.Set(i, v)
	}
	return s.Sender.Emit()
}
