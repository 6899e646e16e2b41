package file

import (
	"context"
	"fmt"

	"github.com/sluice-etl/sluice/plugin"
)

// Typed returns format, which has types of its own, with p's "column" list applied to its
// columns by position. [TextReaderParams.Config] reports the faults of that list.
func (p TextReaderParams) Typed(format Format) Format {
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
	Format
	picks []pick
}

// Inspect implements [Format].
func (f pickedFormat) Inspect(ctx context.Context, files []*Input, options ReadOptions) (Decoder, error) {
	decoder, err := f.Format.Inspect(ctx, files, options)
	if err != nil {
		return Decoder{}, err
	}
	schema, conversions := make(plugin.Schema, len(f.picks)), make([]plugin.Conversion, len(f.picks))
	for i, p := range f.picks {
		rules := plugin.Conversion{To: p.as.Column(fmt.Sprintf("column%d", i+1)), Formats: options.Env.Formats.DataX()}
		if p.field >= len(decoder.Schema) {
			return Decoder{}, plugin.BadParam(fmt.Sprintf("column[%d].index", i), "it is %d, and %s has %d columns", p.field, files[0].Name, len(decoder.Schema))
		}
		if p.field >= 0 {
			rules.From = decoder.Schema[p.field]
		}
		if p.as.Pattern != "" {
			rules.Formats = plugin.Formats{Zone: rules.Formats.Zone, Timestamp: p.as.Pattern}
		}
		schema[i], conversions[i] = rules.To, rules
	}
	read := decoder.Read
	decoder.Schema = schema
	decoder.Read = func(ctx context.Context, in *Input, part Range, out plugin.Sender[plugin.Record]) error {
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
	picks      []pick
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
		if p.field < 0 {
			v = plugin.Text(*p.constant)
		} else {
			v = row.Get(p.field)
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

// DataXType returns the type that an entry of DataX's "column" list, at key, declares.
func DataXType(key, name, pattern string) (plugin.Type, error) {
	p, err := TextColumn{Value: new(""), Type: name, Format: pattern}.pick(key)
	return p.as, err
}

// ByPosition returns c for a plugin that knows columns by their place, as DataX's do, so
// that folders such as "day=2024-03-05" add none.
func (c ReaderConfig) ByPosition() ReaderConfig {
	c.noPartitions = true
	return c
}
