// Package lines writes records as lines of text in any encoding, and has DataX's format of
// SQL statements.
package lines

import (
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/transform"

	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/file/driver"
	"github.com/sluice-etl/sluice/plugin/file/internal/idle"
	"github.com/sluice-etl/sluice/plugin/file/internal/infer"
)

// DataX holds the ways in which DataX's text plugins spell values. Nil means Sluice's own.
type DataX struct {
	// Base64 spells bytes so. Otherwise they must be text.
	Base64 bool
	// DateFormat is the Java pattern of every date and time.
	DateFormat string
}

// Formats returns how dates and times are spelt in a job.
func (x *DataX) Formats(env plugin.Env) plugin.Formats {
	if x == nil {
		return env.Formats
	}
	formats := env.Formats.DataX()
	if formats.Timestamp == "" { // DataX's own, which also takes 3:4:5
		formats.Extra = append(slices.Clip(formats.Extra), "yyyy-MM-dd HH:mm:ss")
	}
	if x.DateFormat != "" {
		formats.Timestamp, formats.Date, formats.Time = x.DateFormat, x.DateFormat, x.DateFormat
	}
	return formats
}

// A Table makes the writers of one table's files.
type Table struct {
	Schema  plugin.Schema
	Options driver.WriteOptions
	DataX   *DataX
	buffers idle.List[[]byte] // so that a short task costs no new buffer
}

// A Writer writes one file or part.
type Writer struct {
	table   *Table
	w       io.Writer
	moments *plugin.Converter // nil where dates and times print as they are
	charset *encoding.Encoder // nil for UTF-8
	buf     []byte
	scratch []byte
}

// flushSize bounds a Writer's buffer, whatever the size of a batch.
const flushSize = 128 << 10

// NewWriter returns a writer to w.
func (t *Table) NewWriter(w io.Writer) (l *Writer, err error) {
	l = &Writer{table: t, w: w}
	if buf := t.buffers.Take(); buf != nil {
		l.buf = *buf
	}
	if t.Options.Encoding != nil {
		l.charset = t.Options.Encoding.NewEncoder()
	}
	if formats := t.DataX.Formats(t.Options.Env); formats.Zone != nil || formats.OmitOffset || formats.Timestamp+formats.Date+formats.Time != "" {
		l.moments, err = plugin.NewConverter(plugin.Conversion{To: plugin.Column{Kind: plugin.KindText}, Formats: formats})
	}
	return l, err
}

// Patterned reports whether dates and times are written otherwise than they print.
func (l *Writer) Patterned() bool { return l.moments != nil }

// WriteText writes what is no record, such as a header.
func (l *Writer) WriteText(text []byte) (err error) {
	if l.buf, err = l.encode(append(l.buf[:0], text...), 0); err != nil {
		return err
	}
	return l.flush()
}

// WriteRecords writes what appendRecord makes of each record, and returns those that it
// or the encoding refuses as [plugin.BadRecords].
func (l *Writer) WriteRecords(batch []plugin.Record, appendRecord func([]byte, *plugin.Record) ([]byte, error)) error {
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

func (l *Writer) flush() error {
	_, err := l.w.Write(l.buf)
	l.buf = l.buf[:0]
	return err
}

// Close gives up the buffer.
func (l *Writer) Close() error {
	buf := l.buf[:0]
	l.buf = nil
	l.table.buffers.Put(&buf)
	return nil
}

type unencodableError rune

func (e unencodableError) Error() string {
	return fmt.Sprintf(`the file's encoding lacks %q (%U); choose another "encoding", such as UTF-8`, rune(e), rune(e))
}

// encode turns buf[start:] from UTF-8 into the file's encoding.
func (l *Writer) encode(buf []byte, start int) ([]byte, error) {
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

func (l *Writer) columnWith(rec *plugin.Record, err error) string {
	r, _ := errors.AsType[unencodableError](err)
	for i, column := range l.table.Schema {
		if strings.ContainsRune(rec.Get(i).String(), rune(r)) {
			return column.Name
		}
	}
	return ""
}

// Text returns v in a buffer that the caller may change, until the next call.
func (l *Writer) Text(v plugin.Value) (_ []byte, err error) {
	dataX := l.table.DataX
	switch kind := v.Kind(); {
	case infer.IsMoment(kind) && l.moments != nil:
		if v, err = l.moments.Convert(v); err != nil {
			return nil, err
		}
	case kind == plugin.KindBytes && dataX != nil && dataX.Base64:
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
