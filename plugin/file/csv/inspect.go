package csv

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/file/driver"
	"github.com/sluice-etl/sluice/plugin/file/internal/delimited"
	"github.com/sluice-etl/sluice/plugin/file/internal/infer"
)

// Inspect implements [driver.Format].
func (c Format) Inspect(ctx context.Context, files []*driver.Input, options driver.ReadOptions) (driver.Decoder, error) {
	dialect, err := c.dialect()
	if err != nil {
		return driver.Decoder{}, err
	}
	d := &decoder{Format: c, dialect: dialect, numbers: c.notation(), options: options}
	switch {
	case c.written != nil:
		d.takeWritten()
	case c.DataX != nil && c.DataX.Columns != nil:
		d.takeColumns()
	default:
		if err := d.infer(ctx, files); err != nil {
			return driver.Decoder{}, err
		}
	}
	// A wrong type is found before the first row.
	rows, err := d.newRowReader()
	if err != nil {
		return driver.Decoder{}, err
	}
	d.idle.Put(rows)
	return driver.Decoder{Schema: d.schema, Split: d.split, Read: d.read, CREndsLine: true}, nil
}

// A sampler is what the first rows of a table have shown.
type sampler struct {
	*decoder
	scanner delimited.Scanner
	first   *driver.Input
	top     fileTop
	seen    []columnSample
	// fullLine is the first line in which no field is empty.
	fullLine    int64
	sawNull     bool
	rows, bytes int64
	number      []byte
}

// A columnSample is what they have shown of one column.
type columnSample struct {
	infer.Sample
	values, quoted int
	hasEmpty       bool // text without a character, which says nothing of the type
	hints          hints
	points         points
}

func (d *decoder) infer(ctx context.Context, files []*driver.Input) error {
	sample := &sampler{decoder: d}
	for _, in := range files {
		if sample.full() {
			break
		}
		if err := sample.take(ctx, in); err != nil {
			return inFile(in, err)
		}
	}
	switch {
	case d.schema != nil:
	case d.Names != nil:
		sample.name(d.Names)
	case d.DataX != nil || len(files) == 0:
		sample.name([]string{""})
	default:
		return fmt.Errorf(`%s is empty, so it has no columns; to take it for a table without rows, give their "names"`, files[0].Name)
	}
	sample.settleColumns()
	if err := sample.checkHeader(); err != nil {
		return inFile(sample.first, err)
	}
	if err := sample.checkPoints(); err != nil {
		return err
	}
	sample.dropPadding()
	d.recordSize = (sample.bytes + sample.rows) / max(sample.rows, 1)
	sample.warn(ctx)
	return nil
}

func inFile(in *driver.Input, err error) error {
	if _, hasLine := errors.AsType[*driver.LineError](err); hasLine {
		return fmt.Errorf("%s %w", in.Name, err)
	}
	return fmt.Errorf("%s: %w", in.Name, err)
}

func (s *sampler) full() bool {
	return s.rows >= s.options.SampleRows || s.bytes >= s.options.SampleBytes
}

// take adds the rows of one file to the sample.
func (s *sampler) take(ctx context.Context, in *driver.Input) error {
	text, err := in.OpenText(ctx, driver.Range{})
	if err != nil {
		return err
	}
	defer text.Close()
	scanner := &s.scanner
	scanner.Reset(text, s.dialect)
	if err := s.skipTitle(scanner); err != nil {
		return scanFault(scanner, err)
	}
	if s.schema == nil {
		if err := s.settleDialect(scanner, scanner.Line); err != nil {
			return err
		}
		s.dialect = scanner.Dialect
	}
	top, err := s.readHeader(scanner)
	if err != nil {
		return scanFault(scanner, err)
	}
	if s.schema == nil {
		s.first, s.top = in, top
		if names := s.givenNames(top); names != nil {
			s.name(names)
		}
	}
	fields, width, err := s.layout(top)
	if err != nil {
		return err
	}
	for !s.full() {
		if err := scanner.Scan(); err != nil {
			return scanFault(scanner, err)
		}
		s.rows++
		s.bytes += int64(len(scanner.Raw))
		if isBlankLine(scanner) && width != 1 {
			continue
		}
		if s.schema == nil || s.DataX != nil && len(scanner.Fields) > width {
			s.name(make([]string, len(scanner.Fields)))
			fields, width, _ = s.layout(top)
		}
		// Faulty rows are rejected when they are read.
		if s.DataX == nil && len(scanner.Fields) == width && scanner.Stray < 0 && scanner.IsUTF8() {
			s.observe(in, fields)
		}
	}
	return nil
}

func (s *sampler) givenNames(top fileTop) []string {
	if s.Names != nil {
		return s.Names
	}
	return top.names
}

func (s *sampler) name(names []string) {
	s.schema = nil
	for _, name := range infer.ColumnNames(names) {
		s.schema = append(s.schema, plugin.Column{Name: name})
	}
	s.seen, s.width = make([]columnSample, len(names)), len(names)
}

func (s *sampler) observe(in *driver.Input, fields []int) {
	scanner, full := &s.scanner, true
	for i, field := range fields {
		f, seen := scanner.Fields[field], &s.seen[i]
		switch text := scanner.Text(f); {
		case s.isNull(scanner, f):
			s.sawNull, full = true, false
		case len(text) == 0:
			seen.hasEmpty, full = true, false
		default:
			seen.values++
			before := seen.Kind()
			seen.Observe(s.plainNumber(text))
			if f.Quoted {
				if seen.quoted++; seen.Kind() == plugin.KindBytes {
					seen.TakeAsText()
				}
			}
			seen.hints.observe(in, scanner.Line, text, before, seen)
			if infer.IsNumber(seen.Kind()) {
				seen.points.observe(in, scanner.Line, text)
			}
		}
	}
	if full && in == s.first {
		s.fullLine = cmp.Or(s.fullLine, scanner.Line)
	}
}

// plainNumber returns text as a sample must see it.
func (s *sampler) plainNumber(text []byte) []byte {
	if s.numbers.point == 0 {
		return text
	}
	var ok bool
	if s.number, ok = s.numbers.appendPlain(s.number[:0], text); ok {
		return s.number
	}
	if s.numbers.misreads(text) && infer.Spells(plugin.KindDecimal, text) {
		return []byte("not a number in this file")
	}
	return text
}

func (s *sampler) settleColumns() {
	s.columns = make([]columnRules, len(s.schema))
	for i := range s.schema {
		seen, column := &s.seen[i], &s.columns[i]
		name := s.schema[i].Name
		// A program that quotes every field has only "" for a missing number.
		column.emptyIsNull = seen.quoted == seen.values && !s.sawNull && seen.Kind() != plugin.KindText && seen.values > 0
		if seen.hasEmpty && !column.emptyIsNull && seen.Kind() != plugin.KindBytes {
			seen.TakeAsText()
		}
		s.schema[i] = seen.Column(s.options, name)
		column.declared, column.isDeclared = s.options.Declared(name)
		if column.isDeclared {
			column.emptyIsNull = holdsNoEmpty(column.declared.Kind)
		} else if s.DataX != nil {
			s.schema[i].Override = ""
		} else {
			column.hex = seen.Kind() == plugin.KindBytes || seen.values == 0
		}
	}
}

func holdsNoEmpty(k plugin.Kind) bool {
	return k != plugin.KindText && k != plugin.KindBytes && k != plugin.KindNative && k != plugin.KindNull
}

// checkHeader refuses a header that is more likely a title or a row.
func (s *sampler) checkHeader() error {
	if s.Header != HeaderExpected || s.top.names == nil {
		return nil
	}
	var unnamed, typed, alike int
	for i, name := range s.top.names {
		seen := &s.seen[i]
		if name == "" && i > 0 && seen.values > 0 {
			unnamed++
		}
		if name == "" || seen.Kind() == plugin.KindText || seen.Kind() == plugin.KindNull {
			continue
		}
		typed++
		kind := infer.KindOf([]byte(name))
		if (kind == seen.Kind() || infer.IsNumber(kind) && infer.IsNumber(seen.Kind())) && (!s.top.quoted[i] || seen.quoted == seen.values) {
			alike++
		}
	}
	switch {
	case 2*unnamed >= len(s.top.names) && s.fullLine > 0:
		return errorAt(s.top.line, `it leaves %d of %d columns without a name; if it is a title and the header is line %d, set "skipLines": %d, and otherwise "header": true`,
			unnamed, len(s.top.names), s.fullLine, s.fullLine-1)
	case typed > 0 && alike == typed:
		return errorAt(s.top.line, `it looks like a row of data; set "header": false if it is one, and "header": true if it names the columns`)
	default:
		return nil
	}
}

// dropPadding drops the last columns while they have neither a name nor a value, as
// delimiters at the end of each line make them.
func (s *sampler) dropPadding() {
	n := len(s.schema)
	for s.Names == nil && s.top.names != nil && n > 1 && s.top.names[n-1] == "" && s.seen[n-1].values == 0 {
		n--
	}
	s.schema, s.columns = slices.Clip(s.schema[:n]), s.columns[:n]
}

func (s *sampler) warn(ctx context.Context) {
	for i, column := range s.schema {
		if _, declared := s.options.Declared(column.Name); declared || s.options.Env.Joining {
			continue
		}
		if advice := s.seen[i].hints.advice(column, s.numbers.point != 0); advice != "" {
			s.options.Env.Logger.WarnContext(ctx, advice)
		}
	}
}

// takeWritten takes the columns from the table that the files were written from.
func (d *decoder) takeWritten() {
	d.schema, d.width = d.written, len(d.written)
	for _, column := range d.written {
		d.columns = append(d.columns, columnRules{
			declared:   plugin.Type{Kind: column.Kind},
			isDeclared: column.Override == "" && column.Kind != plugin.KindNull,
			hex:        d.DataX == nil,
		})
	}
}
