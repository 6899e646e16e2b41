package csv

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"unicode/utf8"

	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/file/driver"
	"github.com/sluice-etl/sluice/plugin/file/internal/delimited"
	"github.com/sluice-etl/sluice/plugin/file/internal/idle"
	"github.com/sluice-etl/sluice/plugin/file/internal/infer"
)

// A decoder reads the files of one table.
type decoder struct {
	Format
	dialect    delimited.Dialect
	numbers    notation
	options    driver.ReadOptions
	schema     plugin.Schema
	columns    []columnRules
	width      int   // the fields of a record in a file without a header
	recordSize int64 // the sample's mean, or 0

	idle      idle.List[rowReader] // so that a small file costs no new buffers
	emptyOnce sync.Once
}

// columnRules says how the fields of a column become values.
type columnRules struct {
	declared   plugin.Type
	isDeclared bool
	// emptyIsNull holds for a field without text, even in quotes.
	emptyIsNull bool
	// hex makes bytes of a field such as \x00ff that has no quotes.
	hex bool
}

// A rowReader reads one range at a time.
type rowReader struct {
	*decoder
	scanner delimited.Scanner
	parsers []*infer.Parser
	scratch []byte

	// Of the file at hand:
	fields      []int // by column
	quick       []quickColumn
	unused      []int // the fields that no column takes
	fileWidth   int
	spreadsheet bool
}

// A quickColumn is all that most fields need. Its kind is NULL if none of its fields is such.
type quickColumn struct {
	field int
	kind  plugin.Kind
}

func (d *decoder) newRowReader() (*rowReader, error) {
	r := &rowReader{decoder: d, parsers: make([]*infer.Parser, len(d.columns))}
	formats := d.DataX.spelling().Formats(d.options.Env)
	for i, column := range d.columns {
		r.parsers[i] = infer.Inferred(d.schema[i].Kind)
		if column.isDeclared {
			var err error
			if r.parsers[i], err = infer.Declared(d.schema[i].Name, column.declared, formats, d.options.Loose); err != nil {
				return nil, err
			}
		} else if kind := d.schema[i].Kind; kind == plugin.KindBytes || kind == plugin.KindNull {
			r.parsers[i] = infer.Inferred(plugin.KindText)
		}
	}
	return r, nil
}

func (d *decoder) read(ctx context.Context, in *driver.Input, part driver.Range, out plugin.Sender[plugin.Record]) (err error) {
	r := d.idle.Take()
	if r == nil {
		if r, err = d.newRowReader(); err != nil {
			return err
		}
	}
	defer d.idle.Put(r)

	// Every range needs the header, since files may differ in the order of their columns.
	s := &r.scanner
	first := part
	if part.Start > 0 {
		first = driver.Range{}
	}
	text, err := in.OpenText(ctx, first)
	if err != nil {
		return err
	}
	defer func() { _ = text.Close() }()
	s.Reset(text, d.dialect)
	top, err := d.readTop(s)
	if err != nil {
		return scanFault(s, err)
	}
	if err := r.start(top); err != nil {
		return err
	}
	if part.Start > 0 {
		rest, err := in.OpenText(ctx, part)
		if err != nil {
			return err
		}
		_ = text.Close()
		text = rest
		s.Reset(text, s.Dialect)
	}
	return r.send(ctx, in, out)
}

func (r *rowReader) start(top fileTop) (err error) {
	if r.fields, r.fileWidth, err = r.layout(top); err != nil {
		return err
	}
	r.quick = r.quick[:0]
	for i, field := range r.fields {
		quick := quickColumn{field: field}
		if p := r.parsers[i]; !p.IsDeclared() && p.Kind() != plugin.KindUUID && r.numbers.point == 0 {
			quick.kind = p.Kind()
		}
		r.quick = append(r.quick, quick)
	}
	r.spreadsheet = top.crlf || r.scanner.Delimiter == ";"
	r.unused = r.unused[:0]
	for field := 0; r.DataX == nil && r.fileWidth > len(r.fields) && field < r.fileWidth; field++ {
		if top.names[field] == "" && !slices.Contains(r.fields, field) {
			r.unused = append(r.unused, field)
		}
	}
	return nil
}

func (r *rowReader) send(ctx context.Context, in *driver.Input, out plugin.Sender[plugin.Record]) error {
	s := &r.scanner
	for expected := int64(0); ; {
		if err := s.Scan(); err != nil {
			return scanFault(s, err)
		}
		var fault error
		if len(s.Fields) != r.fileWidth || s.Stray >= 0 || len(s.Raw) <= r.fileWidth*len(s.Delimiter) || !s.IsUTF8() {
			fault = r.check(ctx, in)
			if errors.Is(fault, plugin.ErrSkip) {
				continue
			}
			if _, fatal := errors.AsType[*driver.LineError](fault); fatal {
				return fault
			}
		}
		if s.Line != expected {
			out.Mark(s.Line)
		}
		expected = s.Line + 1
		if fault == nil {
			fault = r.fill(out.Next())
		}
		var err error
		if fault == nil {
			err = out.Emit()
		} else {
			err = out.Reject(s.Raw, fault)
		}
		if err != nil {
			return err
		}
	}
}

// check looks closely at an unusual record. It returns plugin.ErrSkip for one that is no row.
func (r *rowReader) check(ctx context.Context, in *driver.Input) error {
	s := &r.scanner
	ragged := r.DataX != nil && r.written == nil
	switch n := len(s.Fields); {
	case ragged && len(s.Raw) == 0 && r.EmptyRows == EmptyRowsSkip, !ragged && r.fileWidth > 1 && isBlankLine(s):
		return plugin.ErrSkip
	case !s.IsUTF8():
		bad := slices.IndexFunc(s.Fields, func(f delimited.Field) bool { return !utf8.Valid(s.Spelling(f)) })
		return plugin.BadRecord(r.columnOf(bad), driver.ErrEncoding)
	case s.Stray >= 0 && s.Lines() > 1:
		// The lines in between are probably rows, which one reject would hide.
		return errorAt(s.Line, "the quote that opens column %d is only closed in the middle of a field, %d lines on; %s", s.Stray+1, s.Lines()-1, quoteAdvice)
	case s.Stray >= 0:
		return plugin.BadRecord(r.columnOf(s.Stray), fmt.Errorf(`text follows the closing quote; a quote inside quotes is doubled, unless "backslash" is set; %s`, quoteAdvice))
	case ragged && r.DataX.Columns == nil && n > r.fileWidth:
		return fmt.Errorf(`the record has %d fields, but the first lines have %d at most; list them in "column"`, n, r.fileWidth)
	case ragged && r.DataX.Columns != nil && n < r.fileWidth:
		return fmt.Errorf(`the record has %d fields, but "column" asks for index %d`, n, r.fileWidth-1)
	case ragged:
		return nil
	}
	empty := true
	for _, f := range s.Fields {
		empty = empty && f.Empty() && !f.Quoted
	}
	switch {
	case empty && r.EmptyRows == EmptyRowsSkip:
		return plugin.ErrSkip
	case len(s.Fields) != r.fileWidth:
		return fmt.Errorf(`the record has %d fields instead of %d; a field that holds %q or a line break needs quotes`, len(s.Fields), r.fileWidth, s.Delimiter)
	case !empty || r.EmptyRows == EmptyRowsKeep:
	case r.spreadsheet && r.fileWidth > 1:
		return errors.New(`all fields are empty; set "emptyRows" to "skip" if such rows are padding, or to "keep" if they are rows of NULLs`)
	default:
		r.emptyOnce.Do(func() {
			r.options.Env.Logger.WarnContext(ctx, in.Name+` has rows in which all fields are empty, and they are kept; if they are padding, set "emptyRows": "skip"`)
		})
	}
	return nil
}

func (r *rowReader) columnOf(field int) string {
	if i := slices.Index(r.fields, field); i >= 0 && field >= 0 {
		return r.schema[i].Name
	}
	return ""
}

func (r *rowReader) fill(rec *plugin.Record) error {
	s := &r.scanner
	rec.Reset(r.schema)
	fields, nullLength := s.Fields, len(r.Null)
	for i, column := range r.quick {
		if uint(column.field) < uint(len(fields)) && column.kind != plugin.KindNull {
			f := fields[column.field]
			if text := s.Spelling(f); !f.Escaped && len(text) > 0 && len(text) != nullLength && text[0] != '\\' {
				rec.Set(i, plugin.Verbatim(column.kind, text))
				continue
			}
		}
		if err := r.fillColumn(rec, i); err != nil {
			return err
		}
	}
	for _, field := range r.unused {
		if f := s.Fields[field]; !f.Empty() {
			return fmt.Errorf(`field %d holds %.40q, but the header has no name for it; add one, or give all "names"`, field+1, s.Text(f))
		}
	}
	return nil
}

func (r *rowReader) fillColumn(rec *plugin.Record, i int) error {
	s, field := &r.scanner, r.fields[i]
	if uint(field) >= uint(len(s.Fields)) {
		return r.fillAbsent(rec, i)
	}
	f := s.Fields[field]
	if r.isNull(s, f) {
		return nil
	}
	v, err := r.value(i, s.Text(f), f.Quoted)
	rec.Set(i, v)
	return err
}

// value is the long way from a field's text to the value of column i.
func (r *rowReader) value(i int, text []byte, quoted bool) (plugin.Value, error) {
	column, parser := &r.columns[i], r.parsers[i]
	switch kind := parser.Kind(); {
	case len(text) == 0 && column.emptyIsNull:
		return plugin.Value{}, nil
	case parser.IsDeclared() && holdsNoEmpty(kind) && string(text) == r.Null && r.hasNull():
		return plugin.Value{}, nil // in quotes, but the column has no text that it could be
	case (column.hex && !quoted || kind == plugin.KindBytes) && infer.IsHex(text):
		return parser.Bytes(text), nil
	case r.numbers.point != 0 && infer.IsNumber(kind):
		var ok bool
		if r.scratch, ok = r.numbers.appendPlain(r.scratch[:0], text); ok {
			text = r.scratch
		} else if r.numbers.misreads(text) && infer.Spells(plugin.KindDecimal, text) && !r.options.Loose {
			return plugin.Value{}, plugin.BadRecord(r.schema[i].Name, fmt.Errorf("%.40q is not a number with a decimal comma", text))
		}
	case kind == plugin.KindBytes && r.DataX != nil && r.DataX.Base64:
		return r.decodeBase64(text), nil
	}
	return parser.Parse(text)
}

// layout returns the field that holds each column in a file with this header, and how many
// fields its records have.
func (d *decoder) layout(top fileTop) (fields []int, width int, err error) {
	switch {
	case d.DataX != nil && d.DataX.Columns != nil:
		for _, p := range d.DataX.Columns {
			fields = append(fields, p.Field)
		}
		return fields, d.width, nil
	case top.names != nil && d.Names == nil && d.written == nil:
		fields, err = top.match(d.schema)
		return fields, len(top.names), err
	case top.names != nil && len(top.names) != d.width:
		return nil, 0, errorAt(top.line, `the header has %d columns, but there are %d "names"`, len(top.names), d.width)
	}
	for i := range d.schema {
		fields = append(fields, i)
	}
	return fields, d.width, nil
}

func isBlankLine(s *delimited.Scanner) bool {
	return len(s.Fields) == 1 && len(bytes.TrimSpace(s.Raw)) == 0
}

func (d *decoder) isNull(s *delimited.Scanner, f delimited.Field) bool {
	return !f.Quoted && string(s.Spelling(f)) == d.Null && d.hasNull()
}
