package file

import (
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/transform"

	"github.com/sluice-etl/sluice/plugin"
)

// A lineWriter is what the formats of text in any encoding have in common.
type lineWriter struct {
	w       io.Writer
	schema  plugin.Schema
	moments *plugin.Converter // nil where dates and times print as they are
	charset *encoding.Encoder // nil for UTF-8
	buffers *sync.Pool        // of *[]byte, so that a short task costs no new buffer
	buf     []byte
	scratch []byte
}

// flushSize bounds a lineWriter's buffer, whatever the size of a batch.
const flushSize = 128 << 10

func newLineWriter(w io.Writer, buffers *sync.Pool, schema plugin.Schema, formats plugin.Formats, charset encoding.Encoding) (lines *lineWriter, err error) {
	lines = &lineWriter{w: w, schema: schema, buffers: buffers}
	if buf, ok := buffers.Get().(*[]byte); ok {
		lines.buf = *buf
	}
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

func (l *lineWriter) Close() error {
	buf := l.buf[:0]
	l.buf = nil
	l.buffers.Put(&buf)
	return nil
}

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
