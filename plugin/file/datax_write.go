package file

import (
	"cmp"
	"errors"
	"strings"

	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/file/csv"
	"github.com/sluice-etl/sluice/plugin/file/driver"
	"github.com/sluice-etl/sluice/plugin/file/internal/lines"
)

// DataXWriterParams are the keys that DataX's writers of text share. The factory of such a
// writer embeds them beside those that say where the files go and what they are called.
type DataXWriterParams struct {
	WriteMode       string      `example:"\"truncate\"" doc:"truncate replaces this writer's earlier files, append adds to them, and nonConflict (the default) fails if there are any."`
	FileFormat      string      `doc:"text (the default) has no quotes, so a value that holds the delimiter or a line end is rejected; csv has; sql writes INSERT statements."`
	FieldDelimiter  string      `example:"\",\"" doc:"What separates fields; a comma by default."`
	LineDelimiter   string      `doc:"What ends a record; LF by default."`
	Encoding        string      `doc:"The encoding of the files; UTF-8 by default."`
	Compress        string      `doc:"gzip, zip or zstd."`
	NullFormat      *string     `doc:"How NULL is written; null by default."`
	DateFormat      string      `doc:"The Java pattern of every date and time."`
	Format          string      `doc:"The old name of dateFormat."`
	Header          []string    `doc:"The first line of every file; for sql, the names of the columns."`
	ByteEncoding    string      `doc:"base64 writes bytes so; otherwise they must be text."`
	CSVWriterConfig dataXSyntax `param:"csvWriterConfig" doc:"Options of the CSV syntax."`
	Table           string      `doc:"For sql: the table to insert into."`
	QuoteChar       string      `doc:"For sql: what stands around a column's name. With a backtick, backslashes are escaped for MySQL."`
	CommitSize      int         `doc:"For sql: the rows between two commits; 2000 by default."`
}

// Config returns the config of a writer, which still lacks its Path, Store and Naming.Prefix.
// Of the extensions, compressions are used.
func (p DataXWriterParams) Config(extensions ...Extension) (WriterConfig, error) {
	config := WriterConfig{
		Encoding: p.Encoding, FilePerTask: true, Naming: Naming{Separator: "__", ID: IDUUID},
		catalog: newCatalog(csv.Format{}, extensions),
	}
	rules := &csv.DataX{DateFormat: cmp.Or(p.DateFormat, p.Format), Base64: strings.EqualFold(p.ByteEncoding, "base64")}
	faults := make([]error, 3)
	config.Mode, faults[0] = parseMode(p.WriteMode)
	config.Compression, faults[1] = config.catalog.writableCompression(cmp.Or(strings.TrimSpace(p.Compress), "none"))
	config.Format, faults[2] = p.format(rules)
	if err := (plugin.Formats{Timestamp: rules.DateFormat}).Validate(); err != nil {
		faults = append(faults, &plugin.ParamError{Key: "dateFormat", Err: err})
	}
	if p.ByteEncoding != "" && !rules.Base64 {
		faults = append(faults, plugin.BadParam("byteEncoding", "unknown encoding %q; use base64, or leave the key out", p.ByteEncoding))
	}
	return config, errors.Join(append(faults, checkEncoding(p.Encoding))...)
}

func (p DataXWriterParams) format(rules *csv.DataX) (driver.Format, error) {
	var syntax dataXSyntax
	switch strings.ToLower(p.FileFormat) {
	case "", "text":
		syntax.UseTextQualifier = new(false)
	case "csv":
		syntax = p.CSVWriterConfig
	case "sql":
		if p.Table == "" || len(p.Header) == 0 {
			return nil, plugin.BadParam("fileFormat", `sql needs "table" and "header"`)
		}
		return lines.Inserts{
			DataX: &lines.DataX{Base64: rules.Base64, DateFormat: rules.DateFormat}, Table: p.Table, Names: p.Header, Quote: p.QuoteChar,
			CommitSize: cmp.Or(p.CommitSize, 2000), LineEnd: unescapeParam(cmp.Or(p.LineDelimiter, "\n")),
		}, nil
	default:
		return nil, plugin.BadParam("fileFormat", "unknown format %q; use text, csv or sql", p.FileFormat)
	}
	text, err := syntax.csv("csvWriterConfig", p.FieldDelimiter, p.LineDelimiter)
	if text.DataX, text.Null = rules, "null"; p.NullFormat != nil {
		text.Null = *p.NullFormat
	}
	if len(p.Header) > 0 {
		text.Header, text.Names = csv.HeaderPresent, p.Header
	}
	return text, errors.Join(err, checkAsDataX(text))
}
