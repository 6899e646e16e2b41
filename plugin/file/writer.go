package file

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"

	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/file/csv"
	"github.com/sluice-etl/sluice/plugin/file/driver"
)

// WriterConfig configures [NewWriter]. It needs a Path or To.
type WriterConfig struct {
	// Path is the file, or "-" for standard output.
	//
	// It is a directory if it is one already, ends in a slash, or has no suffix and the job
	// has several tables: each table then gets a file, or a folder, of its name. "{table}"
	// in a path stands for that name too.
	//
	// Where a table gets several files, Path is their directory, except that "orders.csv"
	// stands for files beside it that are called "orders-00001-<run>.csv".
	Path string
	// Store holds the path. Nil means the local disk.
	Store driver.Store
	// To is written instead of a file, by one task after another, and is not closed. Path
	// then only says what it is, as "orders.csv.gz" does.
	To io.Writer

	// Format and Compression are by default what Path says: CSV, TSV, gzip or zip.
	Format      driver.Format
	Compression driver.Compression
	// Encoding is that of CSV, such as "GBK". Empty means UTF-8.
	Encoding string

	Mode Mode
	// FilePerTask gives each task that has records files of its own, whose names sort in
	// source order. Otherwise all write one file, or one in each partition, in source order.
	FilePerTask bool
	// MaxFileSize starts another file once one has so many bytes, and implies FilePerTask.
	// Zero means no limit.
	MaxFileSize int64
	// PartitionBy moves these columns out of the files, into folders such as "day=2024-03-05".
	PartitionBy []string
	// Naming names the files where a table gets several.
	Naming Naming
	// SuccessMarker writes an empty file "_SUCCESS" in the directory, after all the others.
	SuccessMarker bool

	catalog *catalog // nil means what this package knows
}

// Mode says what becomes of earlier output: the file that Path names, or those that this
// config could have named. No other file is ever touched.
type Mode uint8

// The modes.
const (
	// Create refuses to run if there is any.
	Create Mode = iota
	// Replace deletes it, once the new output is whole.
	Replace
	// Append leaves it, and adds files. It implies FilePerTask, and needs a directory.
	Append
)

// NewWriter returns a writer of files. They appear under their names only when the job has
// succeeded; until then they lie in a hidden directory beside them. Its Open validates config.
func NewWriter(config WriterConfig) plugin.Writer[plugin.Record] { return writer{config} }

type writer struct{ config WriterConfig }

// A sink is an opened writer.
type sink struct {
	config  WriterConfig
	env     plugin.Env
	volume  volume
	root    string // the directory that holds all output
	targets []*target
	byTable []*target
	// replaced holds the stamps of the files that were there when the run was prepared.
	replaced map[string]string
	posted   bool   // Post has been tried
	relay    *relay // nil where Post joins the pieces
}

const (
	stagingPrefix = ".sluice-"
	successMarker = "_SUCCESS"
)

func (s *sink) staging() string { return path.Join(s.root, stagingPrefix+s.env.RunID) }

func (w writer) Open(ctx context.Context, env plugin.Env, tables []plugin.Table) (opened plugin.Sink[plugin.Record], err error) {
	c := w.config
	c.catalog = cmp.Or(c.catalog, newCatalog(csv.Format{}, nil))
	if err := c.validate(tables); err != nil {
		return opened, err
	}
	switch {
	case c.To != nil:
		return openStream(c, env, tables, "the output", func() (io.WriteCloser, error) { return nopWriteCloser{c.To}, nil })
	case c.Path == "-" && c.Store == nil:
		return openStream(c, env, tables, "standard output", func() (io.WriteCloser, error) { return nopWriteCloser{os.Stdout}, nil })
	case c.Store == nil && isDevice(c.Path):
		return openStream(c, env, tables, c.Path, func() (io.WriteCloser, error) { return os.OpenFile(c.Path, os.O_WRONLY|os.O_APPEND, 0) })
	}
	s := &sink{config: c, env: env}
	if s.volume, err = connect(ctx, c.Store, c.Path); err != nil {
		return opened, err
	}
	if err := s.open(ctx, tables); err != nil {
		return opened, errors.Join(err, s.close(ctx))
	}
	var tasksPerChannel int
	if s.canRelay() {
		s.relay, tasksPerChannel = newRelay(s.volume, s.staging(), env.Channels), legsPerChannel
	}
	return plugin.Sink[plugin.Record]{
		Promises:  plugin.Promises{Rollback: true, Staged: true, TasksPerChannel: tasksPerChannel},
		Begin:     s.begin,
		Settle:    s.settle,
		ReadBack:  readBack{s},
		Lifecycle: plugin.Lifecycle{Memo: s.memo, Post: s.post, Cleanup: s.cleanup, Close: s.close},
	}, nil
}

// isDevice reports whether name is a pipe or the like, which must not be replaced by a file.
func isDevice(name string) bool {
	info, err := describe(os.Stat(name))
	return err == nil && info.Size < 0 || name == "/dev/stdout" || name == "/dev/stderr" || path.Dir(name) == "/dev/fd"
}

func (c WriterConfig) validate(tables []plugin.Table) error {
	switch {
	case c.Path == "" && c.To == nil:
		return errors.New("the file writer needs a path")
	case c.MaxFileSize < 0:
		return plugin.BadParam("maxFileSize", "it is negative")
	}
	for _, table := range tables {
		switch {
		case len(table.Schema) == 0:
			return errors.New("the file writer needs records with columns; plugin.WriteAs gives them to a struct")
		case table.Incremental && c.Mode == Replace:
			return errors.New(`the reader gives only new rows, which must not replace the old ones; set "writeMode": "append"`)
		}
	}
	return c.Naming.validate()
}

func (c WriterConfig) filePerTask() bool {
	return c.FilePerTask || c.MaxFileSize > 0 || c.Mode == Append
}

func (s *sink) open(ctx context.Context, tables []plugin.Table) error {
	if s.volume.Create == nil {
		return errors.New("the store can only be read")
	}
	if err := s.place(ctx, tables); err != nil {
		return err
	}
	if s.env.Memo != nil {
		var memo sinkMemo
		err := decodeStored(s.env.Memo, &memo)
		s.replaced = memo.Replaced
		return err
	}
	if s.env.Verifying || s.env.Joining {
		return nil
	}
	s.replaced = map[string]string{}
	for _, t := range s.targets {
		if t.file == "" && s.config.Mode != Create {
			continue
		}
		earlier, err := s.output(ctx, t)
		switch {
		case err != nil:
			return err
		case len(earlier) > 0 && s.config.Mode == Create:
			return s.conflict(earlier[0].name)
		case len(earlier) > 0:
			s.replaced[t.file] = stamp(earlier[0].Info)
		}
	}
	return nil
}

func (s *sink) conflict(name string) error {
	return fmt.Errorf(`%s%s: %w; to replace it, set "writeMode": "truncate" (in Go, Mode file.Replace; for sluice copy, --mode refresh)`, s.volume.Prefix, name, fs.ErrExist)
}

type sinkMemo struct {
	Version  int               `json:"version"`
	Replaced map[string]string `json:"replaced,omitempty"`
}

func (s *sink) memo() ([]byte, error) { return json.Marshal(sinkMemo{storedVersion, s.replaced}) }

func (s *sink) cleanup(ctx context.Context, _ error) error {
	return s.volume.RemoveAll(ctx, s.staging())
}

func (s *sink) close(context.Context) error { return s.volume.close() }
