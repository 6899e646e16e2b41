package file

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/file/driver"
)

// A target is the output of one table, or of several with the same columns.
type target struct {
	table plugin.Table
	// file is the only file. Without one, files lie in dir and are named by naming.
	file, dir string
	naming    Naming

	format      driver.Format
	encoder     driver.Encoder
	compression driver.Compression

	// The columns that name folders, and those that files hold.
	folderColumns, fileColumns []int
	fileSchema                 plugin.Schema
}

// newTarget takes the format and compression from c, or else from name.
func newTarget(c WriterConfig, table plugin.Table, name string) (t *target, err error) {
	t = &target{table: table, naming: c.Naming}
	if t.format, err = c.catalog.formatOf(name, c.Format); err == nil {
		t.compression, err = c.catalog.compressionOf(name, c.Compression)
	}
	return t, err
}

const tablePlaceholder = "{table}"

// place works out where each table goes.
func (s *sink) place(ctx context.Context, tables []plugin.Table) error {
	c := s.config
	name := s.volume.clean(c.Path)
	info, err := s.volume.Stat(ctx, name)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	exists := err == nil
	isDir := info.Dir || strings.HasSuffix(filepath.ToSlash(c.Path), "/") || c.Naming.Prefix != "" ||
		path.Ext(name) == "" && !strings.Contains(name, tablePlaceholder) && len(tables) > 1
	if exists && !info.Dir && s.volume.local {
		// The file behind a link is replaced, not the link.
		if name, err = filepath.EvalSymlinks(name); err != nil {
			return err
		}
		name = filepath.ToSlash(name)
	}

	byPlace := map[string]*target{}
	for _, table := range tables {
		t, err := s.targetOf(table, name, isDir, len(tables) > 1)
		if err != nil {
			return err
		}
		if exists && !info.Dir && t.dir == name {
			return fmt.Errorf("%s%s is a file, but this output needs a directory", s.volume.Prefix, name)
		}
		place := cmp.Or(t.file, path.Join(t.dir, t.naming.Prefix))
		// A file system may not tell letter cases apart.
		switch first := byPlace[strings.ToLower(place)]; {
		case first == nil:
			byPlace[strings.ToLower(place)], s.targets = t, append(s.targets, t)
			err = t.prepare(c, s.env)
		case first.file+first.dir+first.naming.Prefix != t.file+t.dir+t.naming.Prefix:
			err = fmt.Errorf("the tables %q and %q differ only in letter case, and so would their files; copy them in separate jobs", first.table.Name, table.Name)
		default:
			t, err = first, first.admit(table, c)
		}
		if err != nil {
			return err
		}
		s.byTable = append(s.byTable, t)
	}

	s.root = name
	if before, _, ok := strings.Cut(name, tablePlaceholder); ok {
		s.root = path.Dir(before + "x")
	} else if t := s.targets[0]; !isDir {
		s.root = cmp.Or(t.dir, path.Dir(t.file))
	}
	return nil
}

func (s *sink) targetOf(table plugin.Table, name string, isDir, several bool) (t *target, err error) {
	c := s.config
	tableName := escapeName(cmp.Or(table.Name, "data"))
	told := c.Path // the name that tells the format
	if isDir {
		told = ""
	}
	if t, err = newTarget(c, table, told); err != nil {
		return nil, err
	}
	suffix := t.format.Suffix() + t.compression.Suffix()
	named := strings.Contains(name, tablePlaceholder)
	name = strings.ReplaceAll(name, tablePlaceholder, tableName)

	switch parsed := c.catalog.parse(name); {
	case !c.filePerTask() && c.PartitionBy == nil && c.Naming.Prefix == "":
		if t.file = name; isDir {
			t.file = path.Join(name, tableName+suffix)
		}
		return t, nil
	case isDir && several && !named && c.Naming.Prefix == "":
		t.dir = path.Join(name, tableName)
	case isDir || parsed.suffixes == "" || c.PartitionBy != nil:
		t.dir = name
	case c.Mode == Append && !c.FilePerTask && c.MaxFileSize == 0:
		return nil, fmt.Errorf(`%s%s: a file is written whole, never added to; under "writeMode": "append", give a directory, which gets new files with each run`, s.volume.Prefix, name)
	default:
		t.dir, t.naming.Prefix, suffix = path.Dir(name), parsed.stem, parsed.suffixes
	}
	t.naming.Prefix, t.naming.Separator = cmp.Or(t.naming.Prefix, "part"), cmp.Or(t.naming.Separator, "-")
	if t.naming.ID == IDNumbered {
		t.naming.Suffix = cmp.Or(t.naming.Suffix, suffix)
	}
	return t, nil
}

// prepare checks that the format can hold the table.
func (t *target) prepare(c WriterConfig, env plugin.Env) (err error) {
	for _, name := range c.PartitionBy {
		i := t.table.Schema.Index(name)
		if i < 0 || slices.Contains(t.folderColumns, i) {
			return plugin.BadParam("partitionBy", "%q is there twice, or is not one of the columns %q", name, t.table.Schema.Names())
		}
		t.folderColumns = append(t.folderColumns, i)
	}
	for i, column := range t.table.Schema {
		if !slices.Contains(t.folderColumns, i) {
			t.fileColumns, t.fileSchema = append(t.fileColumns, i), append(t.fileSchema, column)
		}
	}
	if t.fileSchema == nil {
		return plugin.BadParam("partitionBy", "it leaves no column for the files")
	}

	if z, ok := t.compression.(Zip); ok && z.Entry == "" {
		stem := cmp.Or(t.naming.Prefix, c.catalog.parse(cmp.Or(t.file, "data")).stem)
		t.compression = Zip{Entry: stem + t.format.Suffix()}
	}
	if _, readOnly := t.compression.(Bzip2); readOnly {
		return errBzip2
	}
	if !isZip(t.compression) {
		t.compression = &reusing{Compression: t.compression}
	}
	options := driver.WriteOptions{Env: env}
	if options.Encoding, options.ByteOrderMark, err = lookupOutputCharset(c.Encoding); err != nil {
		return err
	}
	inFiles := t.table
	inFiles.Schema = t.fileSchema
	if t.encoder, err = t.format.Encoder(inFiles, options); err == nil && options.Encoding != nil && !t.encoder.AnyEncoding {
		return plugin.BadParam("encoding", "%s files are always UTF-8", t.format.Suffix())
	}
	return err
}

// concatenates reports whether a file of t is simply its compressed parts in a row.
func (t *target) concatenates() bool {
	return t.encoder.Join == nil && t.encoder.Trailer == nil && !isZip(t.compression)
}

// joinsInPlace reports whether the parts of a file of t stand in it as they are.
func (t *target) joinsInPlace() bool {
	return t.concatenates() || t.encoder.Trailer != nil && t.compression.Suffix() == ""
}

// admit checks that another table can share the files, as the shards of one do.
func (t *target) admit(other plugin.Table, c WriterConfig) error {
	own, others := t.table.Schema.Names(), other.Schema.Names()
	// DataX only counts columns.
	if slices.Equal(own, others) || len(own) == len(others) && c.Naming.ID != IDNumbered {
		return nil
	}
	return fmt.Errorf(`the tables %q and %q have different columns, so they cannot share a file; give a directory as the path, or put %s in it`,
		t.table.Name, other.Name, tablePlaceholder)
}

// output returns the files of t that are in the store now, from whichever run.
func (s *sink) output(ctx context.Context, t *target) ([]found, error) {
	if t.file != "" {
		info, err := s.volume.Stat(ctx, t.file)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			return nil, nil
		case err == nil && info.Dir:
			return nil, fmt.Errorf("%s%s is a directory", s.volume.Prefix, t.file)
		}
		return []found{{Info: info, name: t.file}}, err
	}
	var files []found
	own := t.naming.pattern()
	var walk func(below string) error
	walk = func(below string) error {
		entries, err := s.volume.List(ctx, path.Join(t.dir, below))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		for _, entry := range entries {
			name := path.Join(below, entry.Name)
			switch level := strings.Count(name, "/"); {
			case !entry.Dir && level == len(t.folderColumns) && own.MatchString(entry.Name):
				files = append(files, found{Info: entry, name: path.Join(t.dir, name), below: name})
			case entry.Dir && level < len(t.folderColumns) && strings.HasPrefix(entry.Name, t.folderKey(level)):
				if err := walk(name); err != nil {
					return err
				}
			}
		}
		return nil
	}
	err := walk("")
	slices.SortFunc(files, func(a, b found) int { return cmp.Compare(a.name, b.name) })
	return files, err
}

// folderKey starts the names of the folders at one level.
func (t *target) folderKey(level int) string {
	return escapeName(t.table.Schema[t.folderColumns[level]].Name) + "="
}
