package lines

import (
	"context"
	"errors"
	"io"
	"strings"

	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/file/driver"
)

// Inserts is DataX's format of SQL statements.
type Inserts struct {
	DataX          *DataX
	Table          string
	Names          []string
	Quote, LineEnd string
	CommitSize     int
}

// Suffix implements [driver.Format].
func (Inserts) Suffix() string { return ".sql" }

// Inspect implements [driver.Format]. It always fails.
func (Inserts) Inspect(context.Context, []*driver.Input, driver.ReadOptions) (driver.Decoder, error) {
	return driver.Decoder{}, errors.New("SQL statements cannot be read back")
}

// Encoder implements [driver.Format].
func (f Inserts) Encoder(table plugin.Table, options driver.WriteOptions) (driver.Encoder, error) {
	if len(f.Names) != len(table.Schema) {
		return driver.Encoder{}, plugin.BadParam("header", "it has %d names for %d columns", len(f.Names), len(table.Schema))
	}
	quoted := make([]string, len(f.Names))
	for i, name := range f.Names {
		if quoted[i] = name; f.Quote != "" {
			quoted[i] = f.Quote + strings.ReplaceAll(name, f.Quote, f.Quote+f.Quote) + f.Quote
		}
	}
	start := "INSERT INTO " + f.Table + " (" + strings.Join(quoted, ",") + ") VALUES("
	files := &Table{Schema: table.Schema, Options: options, DataX: f.DataX}
	encoder := driver.Encoder{AnyEncoding: true, Begin: func(w io.Writer) (driver.RecordWriter, error) {
		lines, err := files.NewWriter(w)
		return &insertWriter{Inserts: f, Writer: lines, start: start}, err
	}}
	var err error
	if options.ByteOrderMark {
		encoder.Header, err = options.Encoding.NewEncoder().Bytes([]byte("\uFEFF"))
	}
	return encoder, err
}

type insertWriter struct {
	Inserts
	*Writer
	start       string
	uncommitted int
}

func (w *insertWriter) Write(batch []plugin.Record) error {
	return w.WriteRecords(batch, w.appendRecord)
}

func (w *insertWriter) appendRecord(dst []byte, rec *plugin.Record) ([]byte, error) {
	if w.uncommitted == w.CommitSize {
		dst, w.uncommitted = append(append(dst, "commit;"...), w.LineEnd...), 0
	}
	dst = append(dst, w.start...)
	for i, column := range w.table.Schema {
		if i > 0 {
			dst = append(dst, ',')
		}
		if rec.Get(i).IsNull() {
			dst = append(dst, "NULL"...)
			continue
		}
		text, err := w.Text(rec.Get(i))
		if err != nil {
			return dst, plugin.BadRecord(column.Name, err)
		}
		dst = append(dst, '\'')
		for _, c := range text {
			// In MySQL, whose names have backticks, a backslash could escape the closing quote.
			if dst = append(dst, c); c == '\'' || c == '\\' && w.Quote == "`" {
				dst = append(dst, c)
			}
		}
		dst = append(dst, '\'')
	}
	w.uncommitted++
	return append(append(dst, ");"...), w.LineEnd...), nil
}

func (w *insertWriter) Close() error {
	return errors.Join(w.WriteText([]byte("commit;"+w.LineEnd)), w.Writer.Close())
}
