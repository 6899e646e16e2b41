package stream

import (
	"context"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/sluice-etl/sluice/internal/guard"
	"github.com/sluice-etl/sluice/internal/opener"
	"github.com/sluice-etl/sluice/plugin"
)

type writerParams struct {
	Print                *bool    `doc:"Print each record on a line of standard output. The default is true." example:"true"`
	FieldDelimiter       *string  `doc:"What stands between the fields. The default is a tab."`
	Path                 string   `doc:"With fileName, the directory of a file to print to, whatever print says."`
	FileName             string   `doc:"With path, the file to print to. It is emptied first."`
	RecordNumBeforeSleep int      `doc:"When printing to a file, each task sleeps once, after so many records."`
	SleepTime            int      `doc:"The length of that sleep, in seconds."`
	Encoding             string   `doc:"Ignored: the output is UTF-8, as in DataX."`
	Column               []string `doc:"Ignored, as in DataX."`
}

func newStreamWriter(p writerParams) (plugin.Writer[plugin.Record], error) {
	if p.file() == "" && p.Print != nil && !*p.Print {
		return Discard[plugin.Record](), nil
	}
	return opener.Writer[plugin.Record](p.open), nil
}

func (p writerParams) file() string {
	if p.Path == "" || p.FileName == "" {
		return ""
	}
	return filepath.Join(p.Path, p.FileName)
}

// A printer is an opened streamwriter.
type printer struct {
	writerParams
	delimiter string
	formats   plugin.Formats
	stdout    sync.Mutex // keeps the lines of different tasks apart
}

func (p writerParams) open(_ context.Context, env plugin.Env, _ []plugin.Table) (plugin.Sink[plugin.Record], error) {
	w := &printer{writerParams: p, delimiter: "\t", formats: env.Formats.DataX()}
	if p.FieldDelimiter != nil {
		w.delimiter = *p.FieldDelimiter
	}
	sink := plugin.Sink[plugin.Record]{Promises: plugin.Promises{AutoCommit: true}, Begin: w.begin}
	sink.Probe = neverStalls // a pager may hold the output, and sleepTime be long
	if p.file() != "" {
		sink.Prepare = func(context.Context) error {
			if err := os.MkdirAll(p.Path, 0o777); err != nil {
				return err
			}
			return os.WriteFile(p.file(), nil, 0o666)
		}
	}
	return sink, nil
}

func (w *printer) begin(context.Context, plugin.Task) (_ plugin.Tx[plugin.Record], err error) {
	tx := &printTx{printer: w, out: os.Stdout}
	if tx.text, err = plugin.NewConverter(plugin.Conversion{To: plugin.Column{Kind: plugin.KindText}, Formats: w.formats}); err != nil {
		return nil, err
	}
	if w.file() != "" {
		tx.out, err = os.OpenFile(w.file(), os.O_WRONLY|os.O_APPEND, 0)
	}
	return tx, err
}

type printTx struct {
	*printer
	out     *os.File
	text    *plugin.Converter
	lines   []byte
	printed int
}

func (tx *printTx) Write(ctx context.Context, batch []plugin.Record) error {
	tx.lines = tx.lines[:0]
	for i := range batch {
		for c := range batch[i].Len() {
			if c > 0 {
				tx.lines = append(tx.lines, tx.delimiter...)
			}
			tx.lines = tx.appendField(tx.lines, batch[i].Get(c))
		}
		tx.lines = append(tx.lines, '\n')
	}
	tx.stdout.Lock()
	_, err := tx.out.Write(tx.lines)
	tx.stdout.Unlock()

	due := tx.printed < tx.RecordNumBeforeSleep
	tx.printed += len(batch)
	if err == nil && due && tx.printed >= tx.RecordNumBeforeSleep && tx.file() != "" {
		return guard.Sleep(ctx, time.Duration(tx.SleepTime)*time.Second)
	}
	return err
}

func (tx *printTx) appendField(dst []byte, v plugin.Value) []byte {
	if v.IsNull() {
		return append(dst, "null"...)
	}
	if text, err := tx.text.Convert(v); err == nil {
		v = text
	}
	return v.AppendTo(dst) // bytes that are no text appear in hex
}

func (tx *printTx) Commit(context.Context) ([]byte, error) { return nil, tx.close() }
func (tx *printTx) Rollback(context.Context) error         { return tx.close() }

func (tx *printTx) close() error {
	out := tx.out
	if tx.out = nil; out == nil || tx.file() == "" {
		return nil
	}
	return out.Close()
}
