package excel

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode/utf16"

	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/file/driver"
)

const maxCellLength = 32767

// A task cannot know its rows' numbers, so it leaves these bytes, which XML never has, for
// whoever puts the sheet together.
const (
	nextRowMark = 1
	sameRowMark = 0
)

var errTooManyRows = fmt.Errorf("a sheet holds only %d rows; write Parquet or CSV, or several workbooks", maxRows)

// A layout is what the workbooks of one table have in common.
type layout struct {
	Format
	schema  plugin.Schema
	formats plugin.Formats
	header  []byte
}

// Encoder implements [driver.Format].
func (f Format) Encoder(table plugin.Table, options driver.WriteOptions) (driver.Encoder, error) {
	f.Sheet = cmp.Or(f.Sheet, "Sheet1")
	if utf16Length([]byte(f.Sheet)) > 31 || strings.ContainsAny(f.Sheet, `:\/?*[]`) || strings.Trim(f.Sheet, "'") != f.Sheet {
		return driver.Encoder{}, plugin.BadParam("sheet", `a sheet's name has at most 31 characters, none of : \ / ? * [ ], and no ' at either end`)
	}
	if strings.EqualFold(f.Sheet, "History") {
		return driver.Encoder{}, plugin.BadParam("sheet", "Excel keeps the name History for itself")
	}
	if f.names == nil {
		f.names = table.Schema.Names()
	}
	if n := max(len(table.Schema), len(f.names)); n > maxColumns {
		return driver.Encoder{}, fmt.Errorf("a sheet holds only %d columns, and there are %d", maxColumns, n)
	}
	l := &layout{Format: f, schema: table.Schema, formats: options.Env.Formats}
	if f.addax {
		l.formats = l.formats.DataX()
	}
	if !f.headless() {
		l.header = append(l.header, rowStart...)
		for i, name := range f.names {
			var err error
			if l.header, err = appendText(append(l.header, cellStart(i)...), []byte(name), headerStyle); err != nil {
				return driver.Encoder{}, fmt.Errorf("the name of column %d: %w", i+1, err)
			}
		}
		l.header = append(l.header, "</row>"...)
	}
	readBack := Format{Sheet: f.Sheet, Header: cmp.Or(f.Header, HeaderPresent)}
	return driver.Encoder{Begin: l.begin, BeginPart: l.beginPart, Join: l.join, ReadBack: readBack}, nil
}

func (l *layout) begin(w io.Writer) (driver.RecordWriter, error) {
	book, err := l.startBook(w)
	if err != nil {
		return nil, err
	}
	return l.newWriter(book, book.finish)
}

func (l *layout) beginPart(w io.Writer) (driver.RecordWriter, error) {
	return l.newWriter(w, func() error { return nil })
}

func (l *layout) join(w io.Writer, parts io.Reader) error {
	book, err := l.startBook(w)
	if err != nil {
		return err
	}
	if _, err := io.Copy(book, parts); err != nil {
		return err
	}
	return book.finish()
}

// A writer spells records as the rows of a sheet, with marks for their numbers.
type writer struct {
	*layout
	w       io.Writer
	finish  func() error
	starts  []string // of each column's cell
	buf     []byte
	scratch []byte
	rows    int
	// wallClock makes timestamps of instants, and is nil where they stay text.
	wallClock *plugin.Converter
}

const rowStart = "<row r=\"\x01\">"

func cellStart(column int) string { return `<c r="` + columnLetters(column) + "\x00\"" }

func (l *layout) newWriter(w io.Writer, finish func() error) (_ driver.RecordWriter, err error) {
	rows := &writer{layout: l, w: w, finish: finish}
	if l.Round || l.formats.OmitOffset {
		rows.wallClock, err = plugin.NewConverter(plugin.Conversion{To: plugin.Column{Kind: plugin.KindTimestamp}, Formats: l.formats})
	}
	return rows, err
}

// Write implements [driver.RecordWriter].
func (w *writer) Write(batch []plugin.Record) error {
	var bad plugin.BadRecords
	for i := range batch {
		if err := w.appendRow(&batch[i]); err != nil {
			bad.Add(i, err)
		} else if w.rows++; w.rows > maxRows {
			return errTooManyRows
		}
		if len(w.buf) >= 256<<10 || i == len(batch)-1 {
			if _, err := w.w.Write(w.buf); err != nil {
				return err
			}
			w.buf = w.buf[:0]
		}
	}
	return bad.Err()
}

// Close implements [driver.RecordWriter].
func (w *writer) Close() error { return w.finish() }

func (w *writer) appendRow(rec *plugin.Record) (err error) {
	if rec.Len() > maxColumns {
		return plugin.BadRecord("", fmt.Errorf("it has %d values, and a sheet holds only %d columns", rec.Len(), maxColumns))
	}
	for len(w.starts) < rec.Len() {
		w.starts = append(w.starts, cellStart(len(w.starts)))
	}
	buf, shows := append(w.buf, rowStart...), false
	for i, column := range rec.Schema() {
		v := rec.Get(i)
		if v.IsNull() {
			continue
		}
		shows = shows || cell{value: v}.shows()
		if buf, err = w.appendValue(append(buf, w.starts[i]...), &rec.Schema()[i], v); err != nil {
			return plugin.BadRecord(column.Name, err)
		}
	}
	if !shows && rec.Len() < maxColumns {
		buf = append(buf, "<c/>"...) // see row.kept
	}
	w.buf = append(buf, "</row>"...)
	return nil
}

// appendValue ends a cell. What Excel would change as a number or a date is written as text.
func (w *writer) appendValue(dst []byte, column *plugin.Column, v plugin.Value) (_ []byte, err error) {
	if column.Override != "" && v.Kind() != column.Kind {
		v = asInferred(v, column.Kind)
	}
	if v.Kind() == plugin.KindInstant && w.wallClock != nil {
		if v, err = w.wallClock.Convert(v); err != nil {
			return dst, err
		}
	}
	switch kind := v.Kind(); kind {
	case plugin.KindText, plugin.KindJSON, plugin.KindNative:
		return appendText(dst, v.Bytes(), plainStyle)
	case plugin.KindBool:
		if v.Bool() {
			return append(dst, ` t="b"><v>1</v></c>`...), nil
		}
		return append(dst, ` t="b"><v>0</v></c>`...), nil
	case plugin.KindDate, plugin.KindTime, plugin.KindTimestamp:
		if w.Round {
			v = toMillisecond(v)
		}
		if serial, ok := serialOf(v); ok {
			w.scratch = strconv.AppendFloat(w.scratch[:0], serial, 'f', -1, 64)
			return appendNumber(dst, w.scratch, momentStyle(v)), nil
		}
	case plugin.KindBytes:
		if text, ok := plugin.Parse(plugin.KindText, v.Bytes()); ok && w.addax {
			return appendText(dst, text.Bytes(), plainStyle)
		}
		w.scratch = v.AppendTo(w.scratch[:0])
		return appendText(dst, w.scratch, bytesStyle)
	}
	w.scratch = v.AppendTo(w.scratch[:0])
	if style, ok := w.numberStyle(v, w.scratch); ok {
		return appendNumber(dst, w.scratch, style), nil
	}
	return appendText(dst, w.scratch, plainStyle)
}

// asInferred reads what a source of text has left as it was spelt, such as "TRUE", "1e-05"
// or a float's 17 digits, as the kind that its column was found to have.
func asInferred(v plugin.Value, kind plugin.Kind) plugin.Value {
	switch isNumber := kind == plugin.KindInt || kind == plugin.KindFloat64 || kind == plugin.KindDecimal; {
	case v.Kind() == plugin.KindDecimal && kind == plugin.KindFloat64:
	case v.Kind() != plugin.KindText, isNumber && !bytes.ContainsAny(v.Bytes(), "eE"): // a code, such as 00501
		return v
	}
	if typed, ok := plugin.Parse(kind, v.Bytes()); ok {
		return typed
	}
	return v
}

// numberStyle reports whether v, which prints as text, is a number that Excel can hold.
func (w *writer) numberStyle(v plugin.Value, text []byte) (style int, ok bool) {
	switch v.Kind() {
	case plugin.KindFloat32, plugin.KindFloat64:
		size := math.Abs(v.Float())
		return plainStyle, size == 0 || size >= 0x1p-1022 && size < 1e308
	case plugin.KindInt, plugin.KindUint, plugin.KindDecimal:
		whole, fraction, _ := bytes.Cut(bytes.TrimPrefix(text, []byte("-")), []byte("."))
		digits := len(bytes.TrimLeft(whole, "0")) + len(bytes.TrimRight(fraction, "0"))
		if len(fraction) > 0 && len(fraction) <= maxScale {
			style = firstScaleStyle + len(fraction)
		} else if len(fraction) == 0 && digits > 11 { // or Excel shows 1.23457E+11
			style = firstScaleStyle
		}
		return style, whole[0]-'0' <= 9 && (digits <= exactDigits || w.Round && len(text) < 300)
	default:
		return 0, false
	}
}

func toMillisecond(v plugin.Value) plugin.Value {
	switch v.Kind() {
	case plugin.KindTime:
		return plugin.TimeOfDay(v.Duration().Round(time.Millisecond))
	case plugin.KindTimestamp:
		return plugin.Timestamp(v.Time().Round(time.Millisecond))
	default:
		return v
	}
}

func momentStyle(v plugin.Value) int {
	switch {
	case v.Kind() == plugin.KindDate:
		return dateStyle
	case v.Kind() == plugin.KindTime && v.Duration()%time.Second == 0:
		return timeStyle
	case v.Kind() == plugin.KindTime:
		return fineTimeStyle
	case v.Time().Nanosecond() == 0:
		return timestampStyle
	default:
		return fineTimestampStyle
	}
}

func appendStyle(dst []byte, style int) []byte {
	if style == plainStyle {
		return dst
	}
	return append(strconv.AppendInt(append(dst, ` s="`...), int64(style), 10), '"')
}

func appendNumber(dst, number []byte, style int) []byte {
	return append(append(append(appendStyle(dst, style), "><v>"...), number...), "</v></c>"...)
}

// appendText ends a cell with a string, which no program takes for a formula.
func appendText(dst, text []byte, style int) ([]byte, error) {
	if len(text) > maxCellLength {
		if n := utf16Length(text); n > maxCellLength {
			return dst, fmt.Errorf("it has %d characters, and a cell holds only %d", n, maxCellLength)
		}
	}
	if len(text) > 0 && style == plainStyle && strings.IndexByte("=+-@", text[0]) >= 0 {
		style = quotedStyle
	}
	dst = append(appendStyle(dst, style), ` t="inlineStr"><is><t`...)
	if len(text) > 0 && (text[0] <= ' ' || text[len(text)-1] <= ' ' || bytes.IndexByte(text, '\n') >= 0) {
		dst = append(dst, ` xml:space="preserve"`...)
	}
	return append(appendEscaped(append(dst, '>'), text), "</t></is></c>"...), nil
}

// utf16Length counts characters as Excel does.
func utf16Length(text []byte) (n int) {
	for _, r := range string(text) {
		n += utf16.RuneLen(r)
	}
	return n
}
