package file

import (
	"context"
	"errors"
	"io"
	"strings"
	"sync"

	"github.com/sluice-etl/sluice/plugin"
)

// inserts is DataX's format of SQL statements.
type inserts struct {
	rules          *dataXRules
	table          string
	names          []string
	quote, lineEnd string
	commitSize     int
}

func (inserts) Suffix() string { return ".sql" }
func (inserts) anyEncoding()   {}

func (inserts) Inspect(context.Context, []*Input, ReadOptions) (Decoder, error) {
	return Decoder{}, errors.New("SQL statements cannot be read back")
}

func (f inserts) Encoder(table plugin.Table, options WriteOptions) (Encoder, error) {
	if len(f.names) != len(table.Schema) {
		return Encoder{}, plugin.BadParam("header", "it has %d names for %d columns", len(f.names), len(table.Schema))
	}
	quoted := make([]string, len(f.names))
	for i, name := range f.names {
		if quoted[i] = name; f.quote != "" {
			quoted[i] = f.quote + strings.ReplaceAll(name, f.quote, f.quote+f.quote) + f.quote
		}
	}
	start := "INSERT INTO " + f.table + " (" + strings.Join(quoted, ",") + ") VALUES("
	var buffers sync.Pool
	return Encoder{Begin: func(w io.Writer) (RecordWriter, error) {
		lines, err := newLineWriter(w, &buffers, table.Schema, f.rules.formats(options.Env), options.charset)
		return &insertWriter{inserts: f, lineWriter: lines, start: start}, err
	}}, nil
}

type insertWriter struct {
	inserts
	*lineWriter
	start       string
	uncommitted int
}

func (w *insertWriter) Write(batch []plugin.Record) error { return w.write(batch, w.appendRecord) }

func (w *insertWriter) appendRecord(dst []byte, rec *plugin.Record) ([]byte, error) {
	if w.uncommitted == w.commitSize {
		dst, w.uncommitted = append(append(dst, "commit;"...), w.lineEnd...), 0
	}
	dst = append(dst, w.start...)
	for i, column := range w.schema {
		if i > 0 {
			dst = append(dst, ',')
		}
		if rec.Get(i).IsNull() {
			dst = append(dst, "NULL"...)
			continue
		}
		text, err := w.text(rec.Get(i), w.rules)
		if err != nil {
			return dst, plugin.BadRecord(column.Name, err)
		}
		dst = append(dst, '\'')
		for _, c := range text {
			// In MySQL, whose names have backticks, a backslash could escape the closing quote.
			if dst = append(dst, c); c == '\'' || c == '\\' && w.quote == "`" {
				dst = append(dst, c)
			}
		}
		dst = append(dst, '\'')
	}
	w.uncommitted++
	return append(append(dst, ");"...), w.lineEnd...), nil
}

func (w *insertWriter) Close() (err error) {
	if w.buf, err = w.encode([]byte("commit;"+w.lineEnd), 0); err != nil {
		return err
	}
	return w.flush()
}
