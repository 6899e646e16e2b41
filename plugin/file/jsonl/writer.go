package jsonl

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"strings"

	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/file/driver"
	"github.com/sluice-etl/sluice/plugin/file/internal/idle"
)

// A framing is what stands around the rows of a file.
type framing struct{ first, between, after, end, empty string }

// Encoder implements [driver.Format].
func (f Format) Encoder(table plugin.Table, options driver.WriteOptions) (driver.Encoder, error) {
	taken := map[string]bool{}
	for _, c := range table.Schema {
		if taken[c.Name] {
			return driver.Encoder{}, fmt.Errorf("two columns are called %q, which a JSON object cannot tell apart; rename one", c.Name)
		}
		taken[c.Name] = true
	}
	begin := func(frame framing) func(io.Writer) (driver.RecordWriter, error) {
		closed := new(idle.List[writer])
		return func(w io.Writer) (_ driver.RecordWriter, err error) {
			jw := closed.Take()
			if jw == nil {
				if jw, err = newWriter(table.Schema, options.Env.Formats, frame); err != nil {
					return nil, err
				}
			}
			jw.w, jw.idle, jw.started = w, closed, false
			return jw, nil
		}
	}
	if !f.Array {
		return driver.Encoder{Begin: begin(framing{after: "\n"}), ReadBack: Format{Root: "$"}}, nil
	}
	return driver.Encoder{
		Begin:     begin(framing{first: "[\n", between: ",\n", end: "\n]\n", empty: "[]\n"}),
		BeginPart: begin(framing{first: ",\n", between: ",\n"}),
		Join:      joinArray,
		ReadBack:  Format{Root: "$"},
	}, nil
}

// joinArray puts parts between brackets. Each row of a part follows a comma, and the
// first of all gives way to the opening bracket.
func joinArray(w io.Writer, parts io.Reader) error {
	end := "\n]\n"
	if skipped, err := io.Copy(io.Discard, io.LimitReader(parts, 1)); err != nil {
		return err
	} else if skipped == 0 {
		end = "]\n"
	}
	_, err := io.Copy(w, io.MultiReader(strings.NewReader("["), parts, strings.NewReader(end)))
	return err
}

// A writer writes rows as objects.
type writer struct {
	w       io.Writer
	idle    *idle.List[writer] // takes the writer, with its buffer, once it is closed
	frame   framing
	members []member
	// moments spells dates and times in the job's patterns and zone. It is nil without any.
	moments *plugin.Converter
	buf     []byte
	started bool
}

type member struct {
	prefix string
	// inferred is the kind that a source of text found for the column, if it had to.
	inferred plugin.Kind
	// bareStrings: the column's strings were read as JSON without the jsonMark, and get none.
	bareStrings bool
}

func newWriter(schema plugin.Schema, formats plugin.Formats, frame framing) (_ *writer, err error) {
	jw := &writer{frame: frame, members: make([]member, len(schema))}
	for i, c := range schema {
		if jw.members[i].prefix = label(c.Name); i > 0 {
			jw.members[i].prefix = "," + label(c.Name)
		}
		jw.members[i].bareStrings = c.System == system && c.Kind == plugin.KindJSON
		if c.Override != "" && c.System != system {
			jw.members[i].inferred = c.Kind
		}
	}
	if formats.Zone != nil || formats.OmitOffset || formats.Timestamp+formats.Date+formats.Time != "" {
		jw.moments, err = plugin.NewConverter(plugin.Conversion{To: plugin.Column{Kind: plugin.KindText}, Formats: formats})
	}
	return jw, err
}

// Write implements [driver.RecordWriter].
func (w *writer) Write(batch []plugin.Record) error {
	var bad plugin.BadRecords
	for i := range batch {
		start := len(w.buf)
		if err := w.appendRow(&batch[i]); err != nil {
			w.buf = w.buf[:start]
			bad.Add(i, err)
		}
		if len(w.buf) >= bufferBytes || i == len(batch)-1 {
			if err := w.flush(); err != nil {
				return err
			}
		}
	}
	return bad.Err()
}

func (w *writer) appendRow(rec *plugin.Record) (err error) {
	if rec.Len() != len(w.members) {
		return plugin.BadRecord("", fmt.Errorf("it has %d values, and the file has %d columns", rec.Len(), len(w.members)))
	}
	before := w.frame.between
	if !w.started {
		before = w.frame.first
	}
	buf := append(append(w.buf, before...), '{')
	for i := range w.members {
		m := &w.members[i]
		buf = append(buf, m.prefix...)
		switch v := rec.Get(i); {
		case v.Kind() == plugin.KindText && m.inferred != plugin.KindNull:
			buf = appendInferred(buf, v, m.inferred)
		case v.Kind() == plugin.KindJSON:
			buf, err = m.appendJSON(buf, v.Bytes())
		case w.moments != nil && v.Kind() >= plugin.KindDate && v.Kind() <= plugin.KindInstant:
			v, err = w.moments.Convert(v)
			buf = v.AppendJSON(buf)
		default:
			buf = v.AppendJSON(buf)
		}
		if err != nil {
			return plugin.BadRecord(rec.Schema()[i].Name, err)
		}
	}
	w.buf, w.started = append(append(buf, '}'), w.frame.after...), true
	return nil
}

// appendJSON appends the value of a JSON column, on one line.
func (m *member) appendJSON(dst, text []byte) (_ []byte, err error) {
	if text = bytes.TrimSpace(text); bytes.ContainsAny(text, "\n\r") {
		line := bytes.NewBuffer(dst)
		err = json.Compact(line, text)
		return line.Bytes(), err
	}
	if dst = append(dst, text...); !m.bareStrings && bytes.HasPrefix(text, []byte(`"`)) || string(text) == "null" {
		dst = append(dst, jsonMark...)
	}
	return dst, nil
}

// appendInferred appends text from a column of kind, such as "TRUE" or "1e-05", as that
// kind if JSON can say so without changing it.
func appendInferred(dst []byte, v plugin.Value, kind plugin.Kind) []byte {
	switch text := v.Bytes(); kind {
	case plugin.KindBool:
		if b, ok := plugin.Parse(kind, text); ok {
			v = b
		}
	case plugin.KindFloat64, plugin.KindDecimal:
		if len(text) > 0 && numberLength(text) == len(text) {
			v = plugin.JSON(text)
		}
	}
	return v.AppendJSON(dst)
}

func (w *writer) flush() error {
	if len(w.buf) == 0 {
		return nil
	}
	_, err := w.w.Write(w.buf)
	w.buf = w.buf[:0]
	return err
}

// Close implements [driver.RecordWriter].
func (w *writer) Close() error {
	defer w.idle.Put(w)
	if w.started {
		w.buf = append(w.buf, w.frame.end...)
	} else {
		w.buf = append(w.buf, w.frame.empty...)
	}
	return w.flush()
}
