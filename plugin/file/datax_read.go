package file

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/file/csv"
	"github.com/sluice-etl/sluice/plugin/file/internal/datax"
)

// DataXReaderParams are the keys that DataX's readers of text share. The factory of such a
// reader embeds them beside those that say where the files are.
type DataXReaderParams struct {
	Column          []dataXColumn `example:"[\"*\"]" doc:"The fields to read, each as {index or value, type, format}; \"*\" or nothing takes all as text. The types are string, long, double, boolean and date."`
	FieldDelimiter  string        `example:"\",\"" doc:"What separates fields; a comma by default."`
	Encoding        string        `doc:"The encoding of the files; UTF-8 by default."`
	SkipHeader      bool          `doc:"Skips the first line of each file."`
	NullFormat      *string       `doc:"The field that stands for NULL; by default none does."`
	Compress        string        `doc:"gzip, bzip2, zip or zstd; it is never taken from a file's name."`
	CSVReaderConfig dataXSyntax   `param:"csvReaderConfig" doc:"Options of the CSV syntax."`
	FileFormat      string        `doc:"Ignored: text is always read as CSV."`
	BufferSize      int           `doc:"Ignored."`
}

// A dataXColumn is one entry of DataX's "column" list.
type dataXColumn struct {
	Index  *int    `doc:"The field, counted from 0."`
	Value  *string `doc:"A constant, in place of a field."`
	Type   string  `doc:"string, long, double, boolean or date."`
	Format string  `doc:"The Java pattern of a date."`
	Name   string  `doc:"Ignored."`

	all bool
}

// UnmarshalText accepts "*".
func (c *dataXColumn) UnmarshalText(text []byte) error {
	if c.all = string(text) == "*" || string(text) == "'*'"; !c.all {
		return errors.New(`write "*", or an object such as {"index": 0, "type": "long"}`)
	}
	return nil
}

func (c dataXColumn) pick(key string) (p csv.Column, err error) {
	p.Field = -1
	switch {
	case c.all:
		return p, plugin.BadParam(key, `"*" cannot stand beside other columns`)
	case (c.Index == nil) == (c.Value == nil):
		return p, plugin.BadParam(key, `give either "index" or "value"`)
	case c.Value != nil:
		p.Constant = *c.Value
	default:
		if p.Field = *c.Index; p.Field < 0 {
			return p, plugin.BadParam(key+".index", "it is %d; fields count from 0", p.Field)
		}
	}
	p.Type, err = datax.Type(key, c.Type, c.Format)
	return p, err
}

// Config returns the config of a reader, which still lacks its Paths and Store. Its Format is
// a [csv.Format]. Of the extensions, compressions are used.
func (p DataXReaderParams) Config(extensions ...Extension) (ReaderConfig, error) {
	text, err := p.CSVReaderConfig.csv("csvReaderConfig", p.FieldDelimiter, "")
	faults := []error{err, checkEncoding(p.Encoding)}
	syntax := p.CSVReaderConfig
	text.TrimSpace = syntax.TrimWhitespace == nil || *syntax.TrimWhitespace
	if text.EmptyRows = csv.EmptyRowsKeep; syntax.SkipEmptyRecords == nil || *syntax.SkipEmptyRecords {
		text.EmptyRows = csv.EmptyRowsSkip
	}
	if p.SkipHeader {
		text.SkipLines = 1
	}
	if text.DataX.NoNull = p.NullFormat == nil; p.NullFormat != nil {
		text.Null = *p.NullFormat
	}
	if len(p.Column) != 1 || !p.Column[0].all {
		for i, column := range p.Column {
			picked, err := column.pick(fmt.Sprintf("column[%d]", i))
			text.DataX.Columns, faults = append(text.DataX.Columns, picked), append(faults, err)
		}
	}
	config := ReaderConfig{Format: text, Encoding: p.Encoding, Hidden: true, NoPartitions: true, catalog: newCatalog(csv.Format{}, extensions)}
	config.Compression, err = config.catalog.compressionParam(cmp.Or(strings.TrimSpace(p.Compress), "none"))
	return config, errors.Join(append(faults, err, checkAsDataX(text))...)
}
