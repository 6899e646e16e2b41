package file

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/sluice-etl/sluice/plugin/file/csv"
	"github.com/sluice-etl/sluice/plugin/file/driver"
)

// A catalog holds the formats and compressions that names can stand for.
type catalog struct {
	formats      []namedFormat
	compressions []Extension
}

type namedFormat struct {
	name     string
	suffixes []string
	format   driver.Format
}

// newCatalog returns what this package knows, with text for its CSV.
func newCatalog(text csv.Format, extensions []Extension) *catalog {
	tsv := text
	if tsv.Delimiter == "" {
		tsv.Delimiter = "\t"
	}
	c := &catalog{
		formats: []namedFormat{{"csv", []string{".csv"}, text}, {"tsv", []string{".tsv", ".tab"}, tsv}},
		compressions: []Extension{
			CompressionExtension("none", Uncompressed{}), CompressionExtension("gzip", Gzip{}),
			CompressionExtension("zip", Zip{}), CompressionExtension("bzip2", Bzip2{}),
		},
	}
	for _, e := range extensions {
		if e.compression != nil {
			c.compressions = append(c.compressions, e)
		}
	}
	return c
}

// compression returns the one called name, or whose suffix that is.
func (c *catalog) compression(name string) (driver.Compression, error) {
	var names []string
	for _, e := range c.compressions {
		if strings.EqualFold(e.name, name) || strings.EqualFold(e.compression.Suffix(), "."+name) {
			return e.compression, nil
		}
		names = append(names, e.name)
	}
	return nil, fmt.Errorf("unknown compression %q; use one of %s", name, strings.Join(names, ", "))
}

// format returns the one called name, or whose suffix that is.
func (c *catalog) format(name string) (driver.Format, error) {
	for _, f := range c.formats {
		if strings.EqualFold(f.name, name) || slices.Contains(f.suffixes, "."+strings.ToLower(name)) {
			return f.format, nil
		}
	}
	return nil, fmt.Errorf("unknown format %q; use one of %s", name, c.formatNames())
}

func (c *catalog) formatNames() string {
	var names []string
	for _, f := range c.formats {
		names = append(names, f.name)
	}
	return strings.Join(names, ", ")
}

// A fileName is a name taken apart.
type fileName struct {
	stem        string // without the directory, and without the suffixes that are known
	suffixes    string
	format      namedFormat        // the zero value where the name does not say
	compression driver.Compression // never nil
	// foreign is a suffix that the catalog lacks, although it is surely not CSV's.
	foreignFormat, foreignCompression string
}

func (c *catalog) parse(name string) fileName {
	base := path.Base(name)
	n := fileName{stem: base, compression: Uncompressed{}}
	suffix := func() string { return strings.ToLower(path.Ext(n.stem)) }
	cut := func() { n.stem = strings.TrimSuffix(n.stem, path.Ext(n.stem)) }

	if i := slices.IndexFunc(c.compressions, func(e Extension) bool { return e.compression.Suffix() == suffix() }); i > 0 {
		n.compression = c.compressions[i].compression
		cut()
	} else if slices.Contains([]string{".zst", ".xz", ".lz4", ".lzo", ".snappy", ".7z", ".rar", ".tgz"}, suffix()) {
		n.foreignCompression = suffix()
		cut()
	}
	if i := slices.IndexFunc(c.formats, func(f namedFormat) bool { return slices.Contains(f.suffixes, suffix()) }); i >= 0 {
		n.format = c.formats[i]
		cut()
	} else if slices.Contains([]string{".parquet", ".json", ".jsonl", ".ndjson", ".xlsx", ".xls", ".ods", ".orc", ".avro", ".xml", ".tar"}, suffix()) {
		n.foreignFormat = suffix()
	} else if suffix() == ".txt" {
		cut()
	}
	n.suffixes = base[len(n.stem):]
	return n
}

// formatOf returns given, or else the format that name stands for.
func (c *catalog) formatOf(name string, given driver.Format) (driver.Format, error) {
	switch n := c.parse(name); {
	case given != nil:
		return given, nil
	case n.foreignFormat != "":
		return nil, fmt.Errorf(`%s: %s is not among the formats here, which are %s; use one of those, and name it in "format" if the suffix misleads (in Go, Format takes those of the packages below plugin/file)`,
			name, n.foreignFormat, c.formatNames())
	case n.format.format != nil:
		return n.format.format, nil
	default:
		return c.formats[0].format, nil
	}
}

// compressionOf returns given, or else the compression that name stands for.
func (c *catalog) compressionOf(name string, given driver.Compression) (driver.Compression, error) {
	switch n := c.parse(name); {
	case given != nil:
		return given, nil
	case n.foreignCompression != "":
		return nil, fmt.Errorf(`%s: no compression for %s files has been given; in Go, set Compression (plugin/file/zstd has one), and in a job set "compress"`, name, n.foreignCompression)
	default:
		return n.compression, nil
	}
}

func cutScheme(location string) (scheme, rest string, isURL bool) {
	scheme, rest, isURL = strings.Cut(location, "://")
	scheme = strings.ToLower(scheme)
	return scheme, rest, isURL && len(scheme) > 1 && strings.Trim(scheme, "abcdefghijklmnopqrstuvwxyz0123456789+") == ""
}
