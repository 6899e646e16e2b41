package file

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/file/csv"
	"github.com/sluice-etl/sluice/plugin/file/driver"
)

// ReaderConfig configures [NewReader]. It needs a Path, Paths or From.
type ReaderConfig struct {
	// Path is a file, a directory that is read with all below it, a glob with *, ?, [a-z]
	// and **, or "-" for standard input. Files are read in the order of their names, and
	// folders such as "day=2024-03-05" add a column.
	Path string
	// Paths are read after Path.
	Paths []string
	// DataXPatterns reads a path with * or ? as DataX does: * matches slashes too, ? is one
	// character or none, and the rest is a regular expression, except that a dot is a dot.
	DataXPatterns bool
	// Store holds the paths. Nil means the local disk.
	Store driver.Store
	// From is read instead of files, once. Path then only says what it is, as "upload.csv.gz" does.
	// A job that ends early does not wait for a Read that blocks; closing From ends that.
	From io.Reader

	// Format and Compression are those of all files. Nil means what a file's name says:
	// CSV, TSV, gzip, zip or bzip2.
	Format      driver.Format
	Compression driver.Compression
	// Encoding is that of text without a byte-order mark, such as "GBK". Empty means UTF-8.
	Encoding string

	// Types declares columns by name, and "*" all the others. The rest are inferred.
	Types map[string]plugin.Type
	// SampleRows is how many rows types are inferred from. Zero means 20,000 or the first
	// 4 MiB; a negative number means all.
	SampleRows int

	// Table names the table. Empty means the name of the file or directory.
	Table string
	// Tables makes a table of each file or folder that lies directly in the directory, and
	// whose name without suffixes matches one of these globs.
	Tables []string

	// AllowNone lets the paths match no file.
	AllowNone bool
	// Hidden reads files and folders whose names start with a dot too.
	Hidden bool
	// NoPartitions takes no columns from folders.
	NoPartitions bool
	// MaxDepth is how many directories deep a file may lie. Zero means 100.
	MaxDepth int
	// MaxExpansion is how many times its size a file may unpack to, beyond 256 MiB.
	// Zero means 1000; a negative number means no limit.
	MaxExpansion int

	catalog *catalog // nil means what this package knows
	// smallestSplit is zero outside tests.
	smallestSplit int64
}

func (c ReaderConfig) paths() []string {
	if c.Path == "" {
		return c.Paths
	}
	return append([]string{c.Path}, c.Paths...)
}

// NewReader returns a reader of files. Its Open validates config.
func NewReader(config ReaderConfig) plugin.Reader[plugin.Record] { return reader{config} }

type reader struct{ config ReaderConfig }

// A source is an opened reader.
type source struct {
	config  ReaderConfig
	env     plugin.Env
	catalog *catalog
	volume  volume
	tables  []*sourceTable

	// lifetime covers what stays open until close.
	lifetime context.Context
	end      context.CancelFunc
	closers  []io.Closer
	streams  []*input
}

// A sourceTable is the files that share a schema.
type sourceTable struct {
	plugin.Table
	files      []sourceFile
	decoder    driver.Decoder
	partitions *partitionReader // nil without such folders
}

func (r reader) Open(ctx context.Context, env plugin.Env) (plugin.Source[plugin.Record], error) {
	s := newSource(ctx, r.config, env)
	defer context.AfterFunc(ctx, s.end)()
	if err := s.open(ctx); err != nil {
		return plugin.Source[plugin.Record]{}, errors.Join(err, s.close(ctx))
	}
	return s.asSource(), nil
}

func newSource(ctx context.Context, config ReaderConfig, env plugin.Env) *source {
	s := &source{config: config, env: env, catalog: cmp.Or(config.catalog, newCatalog(csv.Format{}, nil))}
	s.lifetime, s.end = context.WithCancel(context.WithoutCancel(ctx))
	return s
}

func (s *source) asSource() plugin.Source[plugin.Record] {
	opened := plugin.Source[plugin.Record]{
		Repeatable:  len(s.streams) == 0,
		CheapSplits: s.volume.local, // Elsewhere, each cut takes a request.
		Split:       s.split,
		Read:        s.read,
		Locate:      s.locate,
		Lifecycle:   plugin.Lifecycle{Memo: s.memo, Close: s.close},
	}
	for _, table := range s.tables {
		opened.Tables = append(opened.Tables, table.Table)
	}
	if len(s.streams) > 0 {
		opened.Probe = waitForPipe
	}
	return opened
}

func waitForPipe(context.Context, plugin.Task) (plugin.Activity, error) {
	return plugin.Activity{Working: true, Detail: "waiting for the other end of a pipe"}, nil
}

func (s *source) open(ctx context.Context) error {
	files, err := s.find(ctx)
	if err != nil {
		return err
	}
	if len(s.streams) > 0 && s.env.Durable {
		return fmt.Errorf("%s can be read only once, so the job cannot keep state or run on workers; save it to a file first", s.streams[0].Name)
	}
	if err := s.group(files); err != nil {
		return err
	}
	if err := s.checkMemo(); err != nil {
		return err
	}
	for _, table := range s.tables {
		if err := s.inspect(ctx, table); err != nil {
			return err
		}
	}
	for _, in := range s.streams {
		in.stream.stopRecording()
	}
	return s.checkTypes()
}

// find returns all the files, unpacked.
func (s *source) find(ctx context.Context) (files []sourceFile, err error) {
	c := s.config
	charset, err := lookupCharset(c.Encoding)
	if err != nil {
		return nil, err
	}
	defer func() {
		for _, f := range files {
			f.charset = charset
		}
	}()
	switch stdin := slices.Contains(c.paths(), "-") && c.Store == nil; {
	case c.From != nil:
		return s.unpack(ctx, s.streamed(cmp.Or(c.Path, "the input"), c.From), found{name: c.Path})
	case stdin && len(c.paths()) > 1:
		return nil, errors.New(`standard input ("-") cannot be read together with other paths`)
	case stdin:
		return s.unpack(ctx, s.streamed("standard input", os.Stdin), found{name: "stdin"})
	case len(c.paths()) == 0 || slices.Contains(c.Paths, ""):
		return nil, errors.New("the file reader needs a path")
	}
	if s.volume, err = connect(ctx, c.Store, c.paths()...); err != nil {
		return nil, err
	}
	listed, err := c.list(ctx, s.volume, s.env.Logger)
	if err != nil {
		return nil, err
	}
	for _, f := range listed {
		unpacked, err := s.unpack(ctx, s.stored(ctx, f), f)
		if err != nil {
			return nil, err
		}
		files = append(files, unpacked...)
	}
	if len(files) == 0 && !c.AllowNone {
		return nil, fmt.Errorf("%s%s holds no file", s.volume.Prefix, listed[0].name)
	}
	return files, nil
}

// group deals the files to their tables.
func (s *source) group(files []sourceFile) error {
	if s.config.Tables == nil {
		s.tables = []*sourceTable{{Table: plugin.Table{Name: cmp.Or(s.config.Table, s.defaultName(files))}, files: files}}
		return nil
	}
	byName := map[string]*sourceTable{}
	for _, f := range files {
		name, _, inFolder := strings.Cut(f.found.below, "/")
		if !inFolder {
			name = s.catalog.parse(f.plainName).stem
		}
		name = unescapeName(name)
		if !slices.ContainsFunc(s.config.Tables, func(glob string) bool { return matchesTable(glob, name) }) {
			continue
		}
		if byName[name] == nil {
			byName[name] = &sourceTable{Table: plugin.Table{Name: name}}
			s.tables = append(s.tables, byName[name])
		}
		byName[name].files = append(byName[name].files, f)
	}
	for _, glob := range s.config.Tables {
		if !slices.ContainsFunc(s.tables, func(t *sourceTable) bool { return matchesTable(glob, t.Name) }) {
			return fmt.Errorf("no file in %s%s is named after the table %q", s.volume.Prefix, strings.Join(s.config.paths(), ", "), glob)
		}
	}
	return nil
}

func matchesTable(glob, name string) bool {
	matches, _ := path.Match(glob, name)
	return matches || glob == name || glob == "*"
}

// defaultName names a table after its only file, or else after the directory of its files.
func (s *source) defaultName(files []sourceFile) string {
	if len(files) == 0 || files[0].found.name == "" {
		return ""
	}
	f := files[0].found
	if dir := strings.TrimSuffix(f.name, f.below); dir != f.name && dir != "" && dir != "/" {
		return s.catalog.parse(dir).stem
	}
	return s.catalog.parse(f.name).stem
}

func (s *source) readOptions(types map[string]plugin.Type) driver.ReadOptions {
	options := driver.ReadOptions{Env: s.env, Types: types, SampleRows: int64(s.config.SampleRows), SampleBytes: math.MaxInt64}
	switch {
	case options.SampleRows == 0:
		options.SampleRows, options.SampleBytes = 20_000, 4<<20
	case options.SampleRows < 0:
		options.SampleRows = math.MaxInt64
	}
	return options
}

func (s *source) inspect(ctx context.Context, table *sourceTable) error {
	format, err := s.formatOf(table.files)
	if err != nil {
		return err
	}
	if len(s.streams) > 0 && s.config.SampleRows < 0 {
		return fmt.Errorf(`%s cannot be read twice, as inferring types from all rows needs; declare "types", or give "sampleRows" a number`, s.streams[0].Name)
	}
	options := s.readOptions(s.config.Types)
	if table.decoder, err = inspectFiles(ctx, format, table.files, options); err != nil {
		return err
	}
	table.Schema = table.decoder.Schema
	if s.config.NoPartitions {
		return nil
	}
	if table.partitions, err = newPartitionReader(table.files, table.Schema, options); table.partitions != nil {
		table.Schema = table.partitions.schema
	}
	return err
}

func inspectFiles(ctx context.Context, format driver.Format, files []sourceFile, options driver.ReadOptions) (driver.Decoder, error) {
	inputs := make([]*driver.Input, len(files))
	for i, f := range files {
		inputs[i] = &f.Input
	}
	if _, isCSV := format.(csv.Format); len(files) == 0 && !isCSV {
		return driver.Decoder{Schema: plugin.Schema{{Name: "column1", Kind: plugin.KindText}}}, nil
	}
	return format.Inspect(ctx, inputs, options)
}

// formatOf returns the one format of files.
func (s *source) formatOf(files []sourceFile) (driver.Format, error) {
	if len(files) == 0 || s.config.Format != nil {
		return s.catalog.formatOf("", s.config.Format)
	}
	first := s.catalog.parse(files[0].plainName)
	for _, f := range files[1:] {
		if n := s.catalog.parse(f.plainName); n.format.name != first.format.name || n.foreignFormat != first.foreignFormat {
			return nil, fmt.Errorf(`%s and %s do not look like one format; choose files with a glob such as *.csv, or set "format"`, files[0].Name, f.Name)
		}
	}
	return s.catalog.formatOf(files[0].plainName, nil)
}

func (s *source) checkTypes() error {
	for _, name := range slices.Sorted(maps.Keys(s.config.Types)) {
		has := func(t *sourceTable) bool { return len(t.files) == 0 || slices.Contains(t.Schema.Names(), name) }
		if name != "*" && !slices.ContainsFunc(s.tables, has) {
			return fmt.Errorf(`"types" declares the column %q, but the columns are %q`, name, s.tables[0].Schema.Names())
		}
	}
	return nil
}

func (s *source) close(context.Context) error {
	defer s.end()
	var errs []error
	for _, closer := range s.closers {
		errs = append(errs, closer.Close())
	}
	for _, in := range s.streams {
		errs = append(errs, in.stream.rest.Close(), in.spool.Close())
	}
	return errors.Join(append(errs, s.volume.close())...)
}
