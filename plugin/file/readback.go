package file

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/sluice-etl/sluice/plugin"
)

// readBack reads what a sink's config has written. Tables that share their files get the
// same name, and the first of them all the files.
type readBack struct{ sink *sink }

func (r readBack) Open(ctx context.Context, env plugin.Env) (opened plugin.Source[plugin.Record], err error) {
	c := r.sink.config
	s := newSource(ctx, ReaderConfig{MaxExpansion: -1, Hidden: true, catalog: c.catalog}, env)
	defer context.AfterFunc(ctx, s.end)()
	s.volume, err = connect(ctx, c.Store)
	for i := 0; err == nil && i < len(r.sink.byTable); i++ {
		t := r.sink.byTable[i]
		if first := slices.Index(r.sink.byTable, t); first < i {
			s.tables = append(s.tables, &sourceTable{Table: s.tables[first].Table})
			continue
		}
		var table *sourceTable
		table, err = r.table(ctx, s, t)
		s.tables = append(s.tables, table)
	}
	if err != nil {
		return opened, errors.Join(err, s.close(ctx))
	}
	opened = s.asSource()
	opened.Split = func(ctx context.Context, want int) ([]plugin.Split, error) {
		splits, err := s.split(ctx, want)
		return slices.DeleteFunc(splits, func(split plugin.Split) bool {
			return slices.Index(r.sink.byTable, r.sink.byTable[split.Table]) < split.Table
		}), err
	}
	return opened, nil
}

func (r readBack) table(ctx context.Context, s *source, t *target) (*sourceTable, error) {
	lister := *r.sink
	lister.volume = s.volume
	listed, err := lister.output(ctx, t)
	if err != nil {
		return nil, err
	}
	if listed == nil && t.file != "" {
		return nil, fmt.Errorf("%s%s: %w", s.volume.Prefix, t.file, fs.ErrNotExist)
	}
	charset, err := lookupCharset(r.sink.config.Encoding)
	if err != nil {
		return nil, err
	}
	table := &sourceTable{Table: plugin.Table{Name: t.table.Name, Schema: t.table.Schema}}
	s.config.Compression = t.compression
	for _, f := range listed {
		files, err := s.unpack(ctx, s.stored(ctx, f), f)
		if err != nil {
			return nil, err
		}
		for _, unpacked := range files {
			unpacked.charset = charset
		}
		table.files = append(table.files, files...)
	}
	if table.files == nil {
		return table, nil
	}

	types := map[string]plugin.Type{}
	for _, column := range t.table.Schema {
		if column.Override == "" && column.Kind != plugin.KindNull {
			types[column.Name] = plugin.Type{Kind: column.Kind}
		}
	}
	format, options := t.encoder.ReadBack, s.readOptions(types)
	options.Loose = true // A file may hold what no kind does, such as the date "infinity".
	if format == nil {
		format = t.format
	}
	if table.decoder, err = inspectFiles(ctx, format, table.files, options); err != nil {
		return nil, err
	}
	if found := table.decoder.Schema; len(found) != len(t.fileSchema) {
		return nil, fmt.Errorf("%s has the columns %q, not %q", table.files[0].Name, found.Names(), t.fileSchema.Names())
	}
	if t.folderColumns == nil {
		table.Schema = table.decoder.Schema
		return table, nil
	}
	if table.partitions, err = newPartitionReader(table.files, table.decoder.Schema, options); table.partitions != nil {
		table.partitions.arrange(t.table.Schema)
	}
	return table, err
}
