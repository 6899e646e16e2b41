package excel

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/file/driver"
	"github.com/sluice-etl/sluice/plugin/file/internal/infer"
)

// A decoder reads workbooks as the columns of the first.
type decoder struct {
	Format
	schema  plugin.Schema
	options driver.ReadOptions
	// unnamed marks the columns that the first workbook's header does not name.
	unnamed []bool
}

// Inspect implements [driver.Format].
func (f Format) Inspect(ctx context.Context, files []*driver.Input, options driver.ReadOptions) (driver.Decoder, error) {
	if err := f.validate(); err != nil {
		return driver.Decoder{}, err
	}
	d := &decoder{Format: f, options: options}
	for i := 0; i < len(files) && d.schema == nil; i++ {
		if err := d.inspect(ctx, files[i]); err != nil {
			return driver.Decoder{}, fmt.Errorf("%s: %w", files[i].Name, err)
		}
	}
	if d.schema == nil && !f.headless() {
		return driver.Decoder{}, fmt.Errorf("%s is empty, so it has no columns", files[0].Name)
	}
	if d.schema == nil {
		d.schema, d.unnamed = plugin.Schema{{Name: "column1", Kind: plugin.KindText}}, []bool{true}
	}
	if _, err := d.newColumns(); err != nil {
		return driver.Decoder{}, err
	}
	locate := func(_ *driver.Input, _ driver.Range, row int64) string { return fmt.Sprintf("row %d", row) }
	return driver.Decoder{Schema: d.schema, Read: d.read, Locate: locate}, nil
}

func (d *decoder) inspect(ctx context.Context, in *driver.Input) error {
	book, err := openWorkbook(ctx, in)
	if err != nil {
		return err
	}
	defer book.close()
	t, err := d.openTable(book)
	if err != nil {
		return err
	}
	log := d.options.Env.Logger.With("file", in.Name, "sheet", t.name)
	if t.titles > 0 {
		log.Warn("took the lone cells above the header for a title, and skipped them", "rows", t.titles)
	}
	seen := make([]sighting, len(t.names))
	for rows, size := int64(0), int64(0); rows < d.options.SampleRows && size < d.options.SampleBytes; rows++ {
		r, err := t.next()
		if err != nil || ctx.Err() != nil {
			return errors.Join(err, context.Cause(ctx))
		}
		if r == nil {
			break
		}
		size += int64(len(r.text))
		for _, c := range r.cells {
			if c = d.clean(c); c.fault == nil && c.shows() && !c.value.IsNull() {
				seen = append(seen, make([]sighting, max(c.column+1-len(seen), 0))...)
				seen[c.column].observe(c.value, r.number)
			}
		}
	}
	for i := range seen {
		unnamed := i >= len(t.names) || t.names[i] == ""
		// Without a header, a column is known by its place.
		if unnamed && !d.headless() && !seen[i].typed && seen[i].firstText == 0 {
			continue
		}
		c := seen[i].column(t.nameOf(i), d.options)
		d.schema, d.unnamed = append(d.schema, c), append(d.unnamed, unnamed)
		if _, declared := d.options.Declared(c.Name); !declared && c.Kind == plugin.KindText && seen[i].typed && seen[i].firstText > 0 {
			log.Warn("a column is read as text, since it has some among other values; is that row a total or a remark?", "column", c.Name, "row", seen[i].firstText)
		}
	}
	return nil
}

// clean applies Addax's rules, where they hold: text is trimmed, and a failed formula is NULL.
func (d *decoder) clean(c cell) cell {
	switch {
	case !d.addax:
	case c.isError:
		c.value = plugin.Value{}
	case c.value.Kind() == plugin.KindText:
		c.value = plugin.Text(bytes.TrimSpace(c.value.Bytes()))
	}
	return c
}

// A sighting is what the sample has shown of one column.
type sighting struct {
	// asMoments sees dates as timestamps, since a column may have both.
	asPrinted, asMoments infer.Sample
	typed                bool
	// firstText is the row of the first cell of text, or 0.
	firstText int64
	printed   []byte
}

func (s *sighting) observe(v plugin.Value, row int64) {
	s.printed = v.AppendTo(s.printed[:0])
	s.asPrinted.Observe(s.printed)
	switch v.Kind() {
	case plugin.KindText:
		s.firstText = cmp.Or(s.firstText, row)
	case plugin.KindFloat64:
		s.asPrinted.Observe([]byte("NaN")) // which makes floats of the column, not decimals
	case plugin.KindDate:
		s.printed = append(s.printed, " 00:00:00"...)
	}
	s.typed = s.typed || v.Kind() != plugin.KindText
	s.asMoments.Observe(s.printed)
}

// column infers the type. Text cells alone never make numbers, booleans or bytes.
func (s *sighting) column(name string, options driver.ReadOptions) plugin.Column {
	switch kind := s.asPrinted.Kind(); {
	case kind == plugin.KindText && s.asMoments.Kind() == plugin.KindTimestamp:
		return s.asMoments.Column(options, name)
	case !s.typed && (kind < plugin.KindDate || kind == plugin.KindDecimal), kind == plugin.KindBytes && s.firstText > 0:
		return new(infer.Sample).Column(options, name)
	default:
		return s.asPrinted.Column(options, name)
	}
}

// A column makes values of one column's cells.
type column struct {
	kind   plugin.Kind
	parser *infer.Parser
	// converter takes the cells that are not text to a declared type. It is nil without one.
	converter *plugin.Converter
	printed   []byte
}

func (d *decoder) newColumns() (_ []column, err error) {
	columns := make([]column, len(d.schema))
	for i, c := range d.schema {
		columns[i].kind = c.Kind
		if columns[i].parser, err = infer.NewParser(d.options, c); err != nil {
			return nil, err
		}
		if _, declared := d.options.Declared(c.Name); declared {
			if columns[i].converter, err = plugin.NewConverter(plugin.Conversion{To: c, Formats: d.options.Env.Formats}); err != nil {
				return nil, err
			}
		}
	}
	return columns, nil
}

func (c *column) value(from cell) (plugin.Value, error) {
	switch v := from.value; {
	case v.IsNull() || c.kind != plugin.KindText && !from.shows():
		return plugin.Value{}, nil
	case c.converter == nil && (v.Kind() == plugin.KindBytes || v.Kind() == plugin.KindText && c.kind == plugin.KindBytes):
		return v, nil
	case v.Kind() == plugin.KindText:
		return c.parser.Parse(v.Bytes())
	case c.converter != nil && v.Kind() != plugin.KindBytes:
		return c.converter.Convert(v)
	case v.Kind() == plugin.KindDate && c.kind == plugin.KindTimestamp:
		return plugin.UnixTimestamp(v.Unix()), nil
	case v.Kind() == c.kind && c.converter == nil:
		return v, nil
	default:
		c.printed = v.AppendTo(c.printed[:0])
		return c.parser.Parse(c.printed)
	}
}

// match returns the index in the schema of each column of a sheet that has one, plus one.
func (d *decoder) match(t *table) ([]int, error) {
	byName := map[string]int{}
	for i, c := range d.schema {
		byName[c.Name] = i + 1
	}
	places := make([]int, maxColumns)
	for column := 0; column < maxColumns && (len(byName) > 0 || column < len(t.names)); column++ {
		name := t.nameOf(column)
		if places[column] = byName[name]; places[column] == 0 && column < len(t.names) && t.names[column] != "" {
			return nil, fmt.Errorf("sheet %q has a column %q, and the first workbook has only %s", t.name, name, strings.Join(d.schema.Names(), ", "))
		}
		delete(byName, name)
	}
	isEmpty := len(t.names)+len(t.ahead) == 0
	for i, c := range d.schema {
		if byName[c.Name] > 0 && !d.unnamed[i] && !isEmpty {
			return nil, fmt.Errorf("sheet %q lacks the column %q, which the first workbook has", t.name, c.Name)
		}
	}
	return places, nil
}

func (d *decoder) read(ctx context.Context, in *driver.Input, _ driver.Range, out plugin.Sender[plugin.Record]) error {
	book, err := openWorkbook(ctx, in)
	if err != nil {
		return err
	}
	defer book.close()
	t, err := d.openTable(book)
	if err != nil {
		return err
	}
	places, err := d.match(t)
	if err != nil {
		return err
	}
	columns, err := d.newColumns()
	if err != nil {
		return err
	}
	for {
		r, err := t.next()
		if r == nil {
			return err
		}
		out.Mark(r.number)
		if fault := d.fill(out.Next(), r, places, columns); fault != nil {
			err = out.Reject(r.raw(), fault)
		} else {
			err = out.Emit()
		}
		if err != nil {
			return err
		}
	}
}

func (d *decoder) fill(rec *plugin.Record, r *row, places []int, columns []column) error {
	rec.Reset(d.schema)
	for _, c := range r.cells {
		i := places[c.column] - 1
		switch c = d.clean(c); {
		case i < 0 && (!c.shows() || c.value.IsNull() && c.fault == nil):
			continue
		case i < 0:
			return fmt.Errorf(`cell %s%d lies outside the table; name its column in the header, or set "sampleRows": -1 to look at all rows`, columnLetters(c.column), r.number)
		case c.fault != nil:
			return plugin.BadRecord(d.schema[i].Name, c.fault)
		}
		v, err := columns[i].value(c)
		if err != nil {
			return err
		}
		rec.Set(i, v)
	}
	return nil
}

// raw renders r for a reject, as a JSON object of its cells by their columns' letters.
func (r *row) raw() []byte {
	cells := make([][]byte, len(r.cells))
	for i, c := range r.cells {
		cells[i] = c.value.AppendJSON(fmt.Appendf(nil, "%q:", columnLetters(c.column)))
	}
	return slices.Concat([]byte("{"), bytes.Join(cells, []byte(",")), []byte("}"))
}
