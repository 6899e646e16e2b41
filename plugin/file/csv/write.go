package csv

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/file/driver"
	"github.com/sluice-etl/sluice/plugin/file/internal/delimited"
	"github.com/sluice-etl/sluice/plugin/file/internal/infer"
	"github.com/sluice-etl/sluice/plugin/file/internal/lines"
)

// Encoder implements [driver.Format].
func (c Format) Encoder(table plugin.Table, options driver.WriteOptions) (driver.Encoder, error) {
	dialect, err := c.dialect()
	if err != nil {
		return driver.Encoder{}, err
	}
	names := table.Schema.Names()
	if c.Names != nil {
		names = c.Names
	}
	if len(names) != len(table.Schema) && c.DataX == nil {
		return driver.Encoder{}, plugin.BadParam("names", "there are %d for %d columns", len(names), len(table.Schema))
	}
	files := &lines.Table{Schema: table.Schema, Options: options, DataX: c.DataX.spelling()}
	start := func(w io.Writer) (*writer, error) {
		out, err := files.NewWriter(w)
		cw := &writer{Format: c, Writer: out, schema: table.Schema, quoter: delimited.NewQuoter(dialect), lineEnd: cmp.Or(c.LineEnd, "\n"), lone: len(table.Schema) == 1}
		_, plain := cw.quoter.AppendPlain(nil, []byte("0123456789+-.: TZ abcdef true false NaN Infinity"))
		cw.careful = c.Quoting == QuoteAll || c.Null != "" || c.DecimalSeparator == ',' || c.Comment != 0 || !plain || strings.Trim(dialect.Delimiter, usualDelimiters) != ""
		return cw, err
	}

	var header bytes.Buffer
	first, err := start(&header)
	if err == nil {
		err = first.writeHeader(names, c.ByteOrderMark || options.ByteOrderMark)
	}
	if err != nil {
		return driver.Encoder{}, fmt.Errorf("the header cannot be written: %w", err)
	}
	readBack := c
	readBack.written, readBack.Delimiter, readBack.EmptyRows = table.Schema, dialect.Delimiter, EmptyRowsKeep
	readBack.Names, readBack.SkipLines, readBack.TrimSpace, readBack.MaxRecordSize = nil, 0, false, largestMaxRecordSize
	return driver.Encoder{
		Header:      header.Bytes(),
		Begin:       func(w io.Writer) (driver.RecordWriter, error) { return start(w) },
		AnyEncoding: true,
		ReadBack:    readBack,
	}, nil
}

type writer struct {
	Format
	*lines.Writer
	schema  plugin.Schema
	scratch []byte
	quoter  delimited.Quoter
	lineEnd string
	// lone is set for a table of one column, whose delimiter a reader cannot see.
	lone bool
	// careful is set where even a number may need quotes.
	careful bool
}

func (w *writer) writeHeader(names []string, mark bool) (err error) {
	var line []byte
	if mark {
		line = append(line, byteOrderMark...)
	}
	for i := 0; i < len(names) && w.Header != HeaderAbsent; i++ {
		if i > 0 {
			line = append(line, w.quoter.Delimiter...)
		}
		// Quotes keep a reader from trimming a name, or finding a delimiter or data in it.
		name := []byte(names[i])
		unclear := len(bytes.TrimSpace(name)) < len(name) || bytes.ContainsAny(name, usualDelimiters) ||
			infer.KindOf(name) != plugin.KindText || bytes.HasPrefix(name, []byte("sep=")) || bytes.HasPrefix(name, []byte(byteOrderMark))
		if line, err = w.appendField(line, name, i == 0, unclear && w.DataX == nil && w.Quoting != QuoteNone); err != nil {
			return fmt.Errorf("column %q: %w", name, err)
		}
		if i == len(names)-1 {
			line = append(line, w.lineEnd...)
		}
	}
	return w.WriteText(line)
}

func (w *writer) Write(batch []plugin.Record) error { return w.WriteRecords(batch, w.appendRecord) }

func (w *writer) appendRecord(dst []byte, rec *plugin.Record) (_ []byte, err error) {
	quickText, quickRest := !w.careful && !w.lone, !w.careful && !w.Patterned()
	delimiter := w.quoter.Delimiter
	for i := range w.schema {
		if i > 0 {
			if dst = append(dst, delimiter[0]); len(delimiter) > 1 {
				dst = append(dst, delimiter[1:]...)
			}
		}
		v := rec.Get(i)
		switch kind := v.Kind(); {
		case kind == plugin.KindText || kind == plugin.KindJSON || kind == plugin.KindNative:
			text := v.Bytes()
			if quickText && len(text) > 0 && text[0] != infer.HexPrefix[0] && text[0] != byteOrderMark[0] {
				var plain bool
				if dst, plain = w.quoter.AppendPlain(dst, text); plain {
					continue
				}
			}
			dst, err = w.appendText(dst, text, i == 0)
		case kind == plugin.KindNull:
			dst = append(dst, w.Null...)
		case kind != plugin.KindBytes && (quickRest || !w.careful && !infer.IsMoment(kind)):
			dst = v.AppendTo(dst)
		default:
			dst, err = w.appendValue(dst, v, i == 0)
		}
		if err != nil {
			return dst, plugin.BadRecord(w.schema[i].Name, err)
		}
	}
	if dst = append(dst, w.lineEnd[0]); len(w.lineEnd) > 1 {
		dst = append(dst, w.lineEnd[1:]...)
	}
	return dst, nil
}

func (w *writer) appendValue(dst []byte, v plugin.Value, first bool) ([]byte, error) {
	kind := v.Kind()
	if kind == plugin.KindBytes && w.DataX == nil {
		// Bytes have no quotes, unlike text that looks the same.
		w.scratch = v.AppendTo(w.scratch[:0])
		if out, ok := w.quoter.AppendPlain(dst, w.scratch); ok {
			return out, nil
		}
	}
	text, err := w.Text(v)
	if err != nil {
		return dst, err
	}
	if w.DecimalSeparator == ',' && (kind == plugin.KindDecimal || kind == plugin.KindFloat32 || kind == plugin.KindFloat64) {
		if point := bytes.IndexByte(text, '.'); point >= 0 {
			text[point] = ','
		}
	}
	return w.appendField(dst, text, first, false)
}

func (w *writer) appendText(dst, text []byte, first bool) ([]byte, error) {
	// Quotes tell text from bytes, from a byte-order mark and from a blank line.
	unclear := len(text) > 0 && (text[0] == '\\' && w.DataX == nil && bytes.HasPrefix(text, []byte(infer.HexPrefix)) ||
		first && bytes.HasPrefix(text, []byte(byteOrderMark))) ||
		w.lone && (len(text) == 0 || w.DataX == nil && bytes.ContainsAny(text, usualDelimiters))
	return w.appendField(dst, text, first, unclear && w.Quoting != QuoteNone)
}

func (w *writer) appendField(dst, text []byte, first, quote bool) ([]byte, error) {
	// Whoever has DataX write NULL as nothing, without quotes, has asked to mix the two up.
	likeNull := string(text) == w.Null && (w.DataX == nil || w.Null != "" || w.Quoting != QuoteNone)
	likeComment := first && w.Comment != 0 && len(text) > 0 && text[0] == w.Comment
	if !quote && !likeNull && !likeComment && w.Quoting != QuoteAll {
		if out, ok := w.quoter.AppendPlain(dst, text); ok {
			return out, nil
		}
	}
	start := len(dst)
	dst, ok := w.quoter.Append(dst, text)
	switch {
	case likeNull && (!ok || string(dst[start:]) == w.Null):
		return dst, fmt.Errorf("%q would be read as NULL; spell NULL another way, or %s", text, w.quotingAdvice())
	case likeComment && w.Quoting == QuoteNone:
		return dst, fmt.Errorf("%.40q would be read as a comment; %s", text, w.quotingAdvice())
	case !ok:
		return dst, fmt.Errorf("%.40q holds the delimiter or a line end; choose another delimiter, or %s", text, w.quotingAdvice())
	default:
		return dst, nil
	}
}

func (w *writer) quotingAdvice() string {
	if w.DataX != nil {
		return `set "fileFormat": "csv", which has quotes`
	}
	return `allow quotes with "quoting"`
}
