package file

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/transform"

	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/file/internal/delimited"
)

// Encoder implements [Format].
func (c CSV) Encoder(table plugin.Table, options WriteOptions) (Encoder, error) {
	dialect, err := c.dialect()
	if err != nil {
		return Encoder{}, err
	}
	names := table.Schema.Names()
	if c.Names != nil {
		names = c.Names
	}
	if len(names) != len(table.Schema) && c.dataX == nil {
		return Encoder{}, plugin.BadParam("names", "there are %d for %d columns", len(names), len(table.Schema))
	}
	start := func(w io.Writer) (*csvWriter, error) {
		lines, err := newLineWriter(w, table.Schema, c.formats(options.Env), options.charset)
		cw := &csvWriter{CSV: c, lineWriter: lines, quoter: delimited.NewQuoter(dialect), lineEnd: cmp.Or(c.LineEnd, "\n"), lone: len(table.Schema) == 1}
		cw.careful = c.Quoting == QuoteAll || c.Null != "" || c.DecimalComma || c.Comment != 0 ||
			!cw.quoter.Plain([]byte("0123456789+-.: TZ abcdef true false NaN Infinity")) || strings.Trim(dialect.Delimiter, usualDelimiters) != ""
		return cw, err
	}

	var header bytes.Buffer
	first, err := start(&header)
	if err == nil {
		err = first.writeHeader(names, c.ByteOrderMark || options.marked)
	}
	if err != nil {
		return Encoder{}, fmt.Errorf("the header cannot be written: %w", err)
	}
	readBack := c
	readBack.written, readBack.Delimiter, readBack.EmptyRows = table.Schema, dialect.Delimiter, EmptyRowsKeep
	readBack.Names, readBack.SkipLines, readBack.TrimSpace, readBack.MaxRecordSize = nil, 0, false, largestMaxRecordSize
	return Encoder{
		Header:   header.Bytes(),
		Begin:    func(w io.Writer) (RecordWriter, error) { return start(w) },
		ReadBack: readBack,
	}, nil
}

type csvWriter struct {
	CSV
	*lineWriter
	quoter  delimited.Quoter
	lineEnd string
	// lone is set for a table of one column, whose delimiter a reader cannot see.
	lone bool
	// careful is set where even a number may need quotes.
	careful bool
}

func (w *csvWriter) writeHeader(names []string, mark bool) (err error) {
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
			kindOf(name) != plugin.KindText || bytes.HasPrefix(name, []byte("sep=")) || bytes.HasPrefix(name, []byte(byteOrderMark))
		if line, err = w.appendField(line, name, i == 0, unclear && w.dataX == nil && w.Quoting != QuoteNone); err != nil {
			return fmt.Errorf("column %q: %w", name, err)
		}
		if i == len(names)-1 {
			line = append(line, w.lineEnd...)
		}
	}
	if w.buf, err = w.encode(line, 0); err != nil {
		return err
	}
	return w.flush()
}

func (w *csvWriter) Write(batch []plugin.Record) error { return w.write(batch, w.appendRecord) }

func (w *csvWriter) appendRecord(dst []byte, rec *plugin.Record) (_ []byte, err error) {
	for i := range w.schema {
		if i > 0 {
			if dst = append(dst, w.quoter.Delimiter[0]); len(w.quoter.Delimiter) > 1 {
				dst = append(dst, w.quoter.Delimiter[1:]...)
			}
		}
		v := rec.Get(i)
		switch kind := v.Kind(); {
		case kind == plugin.KindNull:
			dst = append(dst, w.Null...)
		case kind == plugin.KindText || kind == plugin.KindJSON || kind == plugin.KindNative:
			dst, err = w.appendText(dst, v.Bytes(), i == 0)
		case !w.careful && kind != plugin.KindBytes && (w.moments == nil || !isMoment(kind)):
			dst = v.AppendTo(dst)
		default:
			dst, err = w.appendValue(dst, v, i == 0)
		}
		if err != nil {
			return dst, plugin.BadRecord(w.schema[i].Name, err)
		}
	}
	return append(dst, w.lineEnd...), nil
}

func (w *csvWriter) appendValue(dst []byte, v plugin.Value, first bool) ([]byte, error) {
	kind := v.Kind()
	if kind == plugin.KindBytes && w.dataX == nil {
		// Bytes have no quotes, unlike text that looks the same.
		if w.scratch = v.AppendTo(w.scratch[:0]); w.quoter.Plain(w.scratch) {
			return append(dst, w.scratch...), nil
		}
	}
	text, err := w.text(v, w.dataX)
	if err != nil {
		return dst, err
	}
	if w.DecimalComma && (kind == plugin.KindDecimal || kind == plugin.KindFloat32 || kind == plugin.KindFloat64) {
		if point := bytes.IndexByte(text, '.'); point >= 0 {
			text[point] = ','
		}
	}
	return w.appendField(dst, text, first, false)
}

func (w *csvWriter) appendText(dst, text []byte, first bool) ([]byte, error) {
	// Quotes tell text from bytes, from a byte-order mark and from a blank line.
	unclear := len(text) > 0 && (text[0] == '\\' && w.dataX == nil && bytes.HasPrefix(text, []byte(hexPrefix)) ||
		first && bytes.HasPrefix(text, []byte(byteOrderMark))) ||
		w.lone && (len(text) == 0 || w.dataX == nil && bytes.ContainsAny(text, usualDelimiters))
	return w.appendField(dst, text, first, unclear && w.Quoting != QuoteNone)
}

func (w *csvWriter) appendField(dst, text []byte, first, quote bool) ([]byte, error) {
	// Whoever has DataX write NULL as nothing, without quotes, has asked to mix the two up.
	likeNull := string(text) == w.Null && (w.dataX == nil || w.Null != "" || w.Quoting != QuoteNone)
	likeComment := first && w.Comment != 0 && len(text) > 0 && text[0] == w.Comment
	if !quote && !likeNull && !likeComment && w.Quoting != QuoteAll && w.quoter.Plain(text) {
		return append(dst, text...), nil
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

func (w *csvWriter) quotingAdvice() string {
	if w.dataX != nil {
		return `set "fileFormat": "csv", which has quotes`
	}
	return `allow quotes with "quoting"`
}

func isMoment(k plugin.Kind) bool { return k >= plugin.KindDate && k <= plugin.KindInstant }

// A lineWriter is what the formats of text in any encoding have in common.
type lineWriter struct {
	w       io.Writer
	schema  plugin.Schema
	moments *plugin.Converter // nil where dates and times print as they are
	charset *encoding.Encoder // nil for UTF-8
	buf     []byte
	scratch []byte
}

// flushSize bounds a lineWriter's buffer, whatever the size of a batch.
const flushSize = 128 << 10

func newLineWriter(w io.Writer, schema plugin.Schema, formats plugin.Formats, charset encoding.Encoding) (lines *lineWriter, err error) {
	lines = &lineWriter{w: w, schema: schema}
	if charset != nil {
		lines.charset = charset.NewEncoder()
	}
	if formats.Zone != nil || formats.OmitOffset || formats.Timestamp+formats.Date+formats.Time != "" {
		lines.moments, err = plugin.NewConverter(plugin.Conversion{To: plugin.Column{Kind: plugin.KindText}, Formats: formats})
	}
	return lines, err
}

func (l *lineWriter) write(batch []plugin.Record, appendRecord func([]byte, *plugin.Record) ([]byte, error)) error {
	var bad plugin.BadRecords
	for i := range batch {
		start := len(l.buf)
		buf, err := appendRecord(l.buf, &batch[i])
		if err == nil && l.charset != nil {
			if buf, err = l.encode(buf, start); err != nil {
				err = plugin.BadRecord(l.columnWith(&batch[i], err), err)
			}
		}
		if l.buf = buf; err != nil {
			l.buf = buf[:start]
			bad.Add(i, err)
		}
		if len(l.buf) >= flushSize || i == len(batch)-1 {
			if err := l.flush(); err != nil {
				return err
			}
		}
	}
	return bad.Err()
}

func (l *lineWriter) flush() error {
	_, err := l.w.Write(l.buf)
	l.buf = l.buf[:0]
	return err
}

func (*lineWriter) Close() error { return nil }

type unencodableError rune

func (e unencodableError) Error() string {
	return fmt.Sprintf(`the file's encoding lacks %q (%U); choose another "encoding", such as UTF-8`, rune(e), rune(e))
}

// encode turns buf[start:] from UTF-8 into the file's encoding.
func (l *lineWriter) encode(buf []byte, start int) ([]byte, error) {
	if l.charset == nil {
		return buf, nil
	}
	l.scratch = append(l.scratch[:0], buf[start:]...)
	encoded, n, err := transform.Append(l.charset, buf[:start], l.scratch)
	if err != nil {
		r, _ := utf8.DecodeRune(l.scratch[n:])
		return buf, unencodableError(r)
	}
	return encoded, nil
}

func (l *lineWriter) columnWith(rec *plugin.Record, err error) string {
	r, _ := errors.AsType[unencodableError](err)
	for i, column := range l.schema {
		if strings.ContainsRune(rec.Get(i).String(), rune(r)) {
			return column.Name
		}
	}
	return ""
}

// text returns v in a buffer that the caller may change, until the next call.
func (l *lineWriter) text(v plugin.Value, dataX *dataXRules) (_ []byte, err error) {
	switch kind := v.Kind(); {
	case isMoment(kind) && l.moments != nil:
		if v, err = l.moments.Convert(v); err != nil {
			return nil, err
		}
	case kind == plugin.KindBytes && dataX != nil && dataX.base64:
		l.scratch = base64.StdEncoding.AppendEncode(l.scratch[:0], v.Bytes())
		return l.scratch, nil
	case kind == plugin.KindBytes && dataX != nil:
		if !utf8.Valid(v.Bytes()) {
			return nil, errors.New(`the bytes are not text; set "byteEncoding": "base64"`)
		}
		v = plugin.Text(v.Bytes())
	}
	l.scratch = v.AppendTo(l.scratch[:0])
	return l.scratch, nil
}
