package file

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/sluice-etl/sluice/internal/datepattern"
	"github.com/sluice-etl/sluice/plugin"
)

// TextReaderParams are the keys that DataX's readers of text share. The factory of such a
// reader embeds them beside those that say where the files are.
type TextReaderParams struct {
	Column          []TextColumn `example:"[\"*\"]" doc:"The fields to read, each as {index or value, type, format}; \"*\" or nothing takes all as text. The types are string, long, double, boolean and date."`
	FieldDelimiter  string       `example:"\",\"" doc:"What separates fields; a comma by default."`
	Encoding        string       `doc:"The encoding of the files; UTF-8 by default."`
	SkipHeader      bool         `doc:"Skips the first line of each file."`
	NullFormat      *string      `doc:"The field that stands for NULL; by default none does."`
	Compress        string       `doc:"gzip, bzip2, zip or zstd; it is never taken from a file's name."`
	CSVReaderConfig TextSyntax   `param:"csvReaderConfig" doc:"Options of the CSV syntax."`
	FileFormat      string       `doc:"Ignored: text is always read as CSV."`
	BufferSize      int          `doc:"Ignored."`
}

// A TextColumn is one entry of DataX's "column" list.
type TextColumn struct {
	Index  *int    `doc:"The field, counted from 0."`
	Value  *string `doc:"A constant, in place of a field."`
	Type   string  `doc:"string, long, double, boolean or date."`
	Format string  `doc:"The Java pattern of a date."`
	Name   string  `doc:"Ignored."`

	all bool
}

// UnmarshalText accepts "*".
func (c *TextColumn) UnmarshalText(text []byte) error {
	if c.all = string(text) == "*" || string(text) == "'*'"; !c.all {
		return errors.New(`write "*", or an object such as {"index": 0, "type": "long"}`)
	}
	return nil
}

func (c TextColumn) pick(key string) (p pick, err error) {
	p = pick{field: -1, constant: c.Value}
	switch {
	case c.all:
		return p, plugin.BadParam(key, `"*" cannot stand beside other columns`)
	case (c.Index == nil) == (c.Value == nil):
		return p, plugin.BadParam(key, `give either "index" or "value"`)
	case c.Index != nil:
		if p.field = *c.Index; p.field < 0 {
			return p, plugin.BadParam(key+".index", "it is %d; fields count from 0", p.field)
		}
	}
	switch strings.ToLower(c.Type) {
	case "double": // DataX keeps its digits.
		p.as.Kind = plugin.KindDecimal
	case "date":
		p.as = plugin.Type{Kind: plugin.KindTimestamp, Pattern: c.Format}
		if c.Format == "" {
			break
		}
		pattern, err := datepattern.Compile(c.Format)
		if err != nil {
			return p, &plugin.ParamError{Key: key + ".format", Err: err}
		}
		if pattern.HasOffset() {
			p.as.Kind = plugin.KindInstant
		}
	default:
		if p.as.UnmarshalText([]byte(c.Type)) != nil {
			return p, plugin.BadParam(key+".type", "unknown type %q; use string, long, double, boolean or date", c.Type)
		}
	}
	return p, nil
}

// Config returns the config of a reader, which still lacks its Paths and Store. Its Format is
// a [CSV]. Of the extensions, compressions are used.
func (p TextReaderParams) Config(extensions ...Extension) (ReaderConfig, error) {
	csv, err := p.CSVReaderConfig.csv("csvReaderConfig", p.FieldDelimiter, "")
	faults := []error{err, checkEncoding(p.Encoding)}
	syntax := p.CSVReaderConfig
	csv.TrimSpace = syntax.TrimWhitespace == nil || *syntax.TrimWhitespace
	if csv.EmptyRows = EmptyRowsKeep; syntax.SkipEmptyRecords == nil || *syntax.SkipEmptyRecords {
		csv.EmptyRows = EmptyRowsSkip
	}
	if p.SkipHeader {
		csv.SkipLines = 1
	}
	if csv.dataX.hasNull = p.NullFormat != nil; csv.dataX.hasNull {
		csv.Null = *p.NullFormat
	}
	if len(p.Column) != 1 || !p.Column[0].all {
		for i, column := range p.Column {
			picked, err := column.pick(fmt.Sprintf("column[%d]", i))
			csv.dataX.picks, faults = append(csv.dataX.picks, picked), append(faults, err)
		}
	}
	config := ReaderConfig{Format: csv, Encoding: p.Encoding, Hidden: true, noPartitions: true, catalog: newCatalog(CSV{}, extensions)}
	config.Compression, err = config.catalog.compressionParam(cmp.Or(strings.TrimSpace(p.Compress), "none"))
	return config, errors.Join(append(faults, err, csv.checkAsDataX())...)
}
