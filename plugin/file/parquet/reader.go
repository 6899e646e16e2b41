package parquet

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/parquet-go/parquet-go/format"

	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/file/driver"
	"github.com/sluice-etl/sluice/plugin/file/internal/idle"
)

// An openFile is a file whose footer has been read.
type openFile struct {
	driver.ReaderAtCloser
	size   int64
	footer *format.FileMetaData
	groups []format.RowGroup
	rows   int64
	schema *fileSchema
}

// open reads the footer of in, unless that is given.
func open(ctx context.Context, in *driver.Input, footer *format.FileMetaData) (_ *openFile, err error) {
	f := &openFile{footer: footer}
	if f.ReaderAtCloser, f.size, err = in.OpenAt(ctx); err != nil {
		return nil, err
	}
	if err := f.load(); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}

func (f *openFile) load() (err error) {
	if f.footer == nil {
		if f.footer, err = readFooter(f, f.size); err != nil {
			return err
		}
	}
	if f.schema, err = newFileSchema(f.footer.Schema); err != nil {
		return err
	}
	f.groups = f.footer.RowGroups
	for _, group := range f.groups {
		if f.rows += group.NumRows; group.NumRows < 0 || f.rows > math.MaxInt64>>16 || f.rows < 0 {
			return errors.New("its footer is damaged: a row group has an impossible number of rows")
		}
	}
	for _, pair := range f.footer.KeyValueMetadata {
		var names []string
		if pair.Key == decimalsKey && json.Unmarshal([]byte(pair.Value), &names) == nil {
			for _, l := range f.schema.leaves {
				l.decimalText = slices.Contains(names, l.path)
			}
		}
	}
	return nil
}

// fields returns the top-level fields that names selects, or all for none.
func (f *openFile) fields(names []string) ([]*node, error) {
	all := make(plugin.Schema, len(f.schema.fields))
	for i, field := range f.schema.fields {
		all[i].Name = field.name
	}
	fields := f.schema.fields
	if len(names) > 0 && !slices.Equal(names, all.Names()) {
		fields = nil
		for _, name := range names {
			i := all.Index(name)
			if i < 0 {
				return nil, fmt.Errorf("it has no column %q; its columns are %s", name, strings.Join(all.Names(), ", "))
			}
			if slices.Contains(fields, f.schema.fields[i]) {
				return nil, fmt.Errorf("column %q is asked for twice", name)
			}
			fields = append(fields, f.schema.fields[i])
		}
	}
	for _, field := range fields {
		if err := field.check(); err != nil {
			return nil, err
		}
	}
	return fields, nil
}

// A decoder reads files as the schema of the first.
type decoder struct {
	schema   plugin.Schema
	options  driver.ReadOptions
	selected bool  // files may have other columns too
	bytes    int64 // of all files
	// idle holds the row readers of finished files, whose buffers are large.
	idle idle.List[rowReader]
	last atomic.Pointer[knownFooter]
}

type knownFooter struct {
	in     *driver.Input
	footer *format.FileMetaData
}

// Inspect implements [driver.Format].
func (f Format) Inspect(ctx context.Context, files []*driver.Input, options driver.ReadOptions) (driver.Decoder, error) {
	d := &decoder{options: options, selected: len(f.Columns) > 0}
	if err := d.inspect(ctx, files[0], f.Columns); err != nil {
		return driver.Decoder{}, fmt.Errorf("%s: %w", files[0].Name, err)
	}
	for _, in := range files {
		d.bytes += max(in.Size, 0)
	}
	for i := range d.schema {
		// One file's promise says nothing of the others.
		d.schema[i].NotNull = d.schema[i].NotNull && len(files) == 1
	}
	locate := func(_ *driver.Input, part driver.Range, position int64) string {
		return fmt.Sprintf("row %d", part.Start+position)
	}
	return driver.Decoder{Schema: d.schema, Split: d.split, Read: d.read, Locate: locate}, nil
}

func (d *decoder) inspect(ctx context.Context, in *driver.Input, names []string) error {
	f, err := open(ctx, in, nil)
	if err != nil {
		return err
	}
	defer f.Close()
	fields, err := f.fields(names)
	if err != nil {
		return err
	}
	for _, field := range fields {
		column := f.schema.column(field)
		if t, declared := d.options.Declared(column.Name); declared && (t.Kind != column.Kind || t.Precision+t.Length > 0) {
			column = t.Column(column.Name)
		}
		d.schema = append(d.schema, column)
	}
	_, err = d.converters(f, fields)
	return err
}

// converters returns one for each field whose type is not the schema's, and nil for the others.
func (d *decoder) converters(f *openFile, fields []*node) ([]*plugin.Converter, error) {
	converters := make([]*plugin.Converter, len(fields))
	for i, field := range fields {
		to := d.schema[i]
		if field.flat() && to.Kind == plugin.KindBytes {
			f.schema.leaves[field.first].raw = true
		}
		from := f.schema.column(field)
		if from.Name, from.NotNull = to.Name, to.NotNull; from == to {
			continue
		}
		t, declared := d.options.Declared(to.Name)
		if !declared && !alike(from.Kind, to.Kind) {
			return nil, fmt.Errorf(`column %q is %s here but %s in the first file; declare one type for it in "types"`, to.Name, from.Kind, to.Kind)
		}
		rules := plugin.Conversion{From: from, To: to, Formats: d.options.Env.Formats}
		if t.Pattern != "" {
			rules.Formats = plugin.Formats{Zone: rules.Formats.Zone, Timestamp: t.Pattern}
		}
		var err error
		if converters[i], err = plugin.NewConverter(rules); err != nil {
			return nil, err
		}
	}
	return converters, nil
}

// alike reports whether values of two kinds can share a column without being read anew.
func alike(a, b plugin.Kind) bool {
	isNumber := func(k plugin.Kind) bool {
		return k >= plugin.KindInt && k <= plugin.KindFloat64 || k == plugin.KindDecimal
	}
	return a == b || a == plugin.KindNull || b == plugin.KindNull || isNumber(a) && isNumber(b)
}

// open opens in. The footer of a file that is split is decoded once for all its ranges.
func (d *decoder) open(ctx context.Context, in *driver.Input, isSplit bool) (*openFile, error) {
	if !isSplit {
		return open(ctx, in, nil)
	}
	if last := d.last.Load(); last != nil && last.in == in {
		return open(ctx, in, last.footer)
	}
	f, err := open(ctx, in, nil)
	if err == nil {
		d.last.Store(&knownFooter{in, f.footer})
	}
	return f, err
}

func (d *decoder) read(ctx context.Context, in *driver.Input, part driver.Range, out plugin.Sender[plugin.Record]) error {
	rows := d.idle.Take()
	if rows == nil {
		rows = new(rowReader)
	}
	defer d.idle.Put(rows)
	f, err := d.open(ctx, in, part.Start > 0 || part.End > 0)
	if err != nil {
		return err
	}
	defer f.Close()
	fields, err := f.fields(d.schema.Names())
	if err != nil {
		return fmt.Errorf("%w; the first file has %s", err, strings.Join(d.schema.Names(), ", "))
	}
	if i := slices.IndexFunc(f.schema.fields, func(n *node) bool { return !slices.Contains(fields, n) }); i >= 0 && !d.selected {
		return fmt.Errorf(`it has a column %q, which the first file lacks; to leave it out, list the others in "parquet": {"columns": [...]}`, f.schema.fields[i].name)
	}
	converters, err := d.converters(f, fields)
	if err != nil {
		return err
	}
	rows.open(f, fields)
	s := newSender(rows, d.schema, fields, converters, out)
	if part.End == 0 {
		part.End = f.rows
	}
	var start int64
	for i := range f.groups {
		group := &f.groups[i]
		if first, end := max(part.Start-start, 0), min(part.End-start, group.NumRows); first < end {
			if err := s.sendRows(group, first, end); err != nil {
				return err
			}
		}
		start += group.NumRows
	}
	return nil
}
