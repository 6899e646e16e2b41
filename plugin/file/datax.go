package file

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/sluice-etl/sluice/internal/datepattern"
	"github.com/sluice-etl/sluice/plugin"
)

// dataXRules are the ways in which DataX's text differs from what [CSV] can be set to:
// records may differ in length, nothing is inferred, bytes are text, and instants are
// shown in the job's zone.
type dataXRules struct {
	// picks is nil to take every field as text.
	picks []pick
	// hasNull is false where no field is NULL.
	hasNull    bool
	base64     bool
	dateFormat string
}

// A pick is one entry of a reader's "column" list.
type pick struct {
	field    int // or -1 for the constant
	constant *string
	as       plugin.Type
}

func (c CSV) formats(env plugin.Env) plugin.Formats { return c.dataX.formats(env) }

func (x *dataXRules) formats(env plugin.Env) plugin.Formats {
	if x == nil {
		return env.Formats
	}
	formats := env.Formats.DataX()
	if x.dateFormat != "" {
		formats.Timestamp, formats.Date, formats.Time = x.dateFormat, x.dateFormat, x.dateFormat
	}
	return formats
}

func (d *csvDecoder) takePicks() {
	for i, p := range d.dataX.picks {
		d.schema = append(d.schema, p.as.Column(fmt.Sprintf("column%d", i+1)))
		d.columns = append(d.columns, csvColumn{declared: p.as, isDeclared: true})
		d.width = max(d.width, p.field+1)
	}
}

// fillAbsent sets a column that has no field: a constant, or NULL at the end of a short line.
func (r *csvRows) fillAbsent(rec *plugin.Record, i int) error {
	if r.dataX.picks == nil {
		return nil
	}
	v, err := r.value(i, []byte(*r.dataX.picks[i].constant), false)
	if !r.dataX.hasNull || *r.dataX.picks[i].constant != r.Null {
		rec.Set(i, v)
	}
	return err
}

func (r *csvRows) decodeBase64(text []byte) plugin.Value {
	var err error
	if r.scratch, err = base64.StdEncoding.AppendDecode(r.scratch[:0], text); err != nil {
		return plugin.Text(text)
	}
	return plugin.Bytes(r.scratch)
}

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

// TextSyntax is DataX's csvReaderConfig and csvWriterConfig.
type TextSyntax struct {
	UseTextQualifier *bool  `doc:"False makes the quote an ordinary character."`
	TextQualifier    string `doc:"The quote character."`
	ForceQualifier   bool   `doc:"Writes every field in quotes."`
	EscapeMode       int    `doc:"1 doubles a quote inside quotes, and 2 puts a backslash before it."`
	TrimWhitespace   *bool  `doc:"False keeps the spaces and tabs around a field that is read."`
	SkipEmptyRecords *bool  `doc:"False reads a blank line as a record."`
	UseComments      bool   `doc:"Skips the lines that start with the comment character."`
	Comment          string `doc:"The comment character; # by default."`
	Delimiter        string `doc:"Overrides fieldDelimiter."`
	RecordDelimiter  string `doc:"What ends a record; by default LF, CRLF or CR."`
	SafetySwitch     bool   `doc:"Ignored: a record may have 32 MiB."`
	CaptureRawRecord bool   `doc:"Ignored."`
	CaseSensitive    bool   `doc:"Ignored."`
}

// csv returns the format that s describes, under key.
func (s TextSyntax) csv(key, delimiter, lineEnd string) (CSV, error) {
	c := CSV{
		Delimiter: unescapeParam(cmp.Or(s.Delimiter, delimiter, ",")),
		LineEnd:   unescapeParam(cmp.Or(s.RecordDelimiter, lineEnd)),
		Backslash: s.EscapeMode == 2,
		Header:    HeaderAbsent,
		dataX:     &dataXRules{},
	}
	var quoteErr, commentErr, modeErr error
	c.Quote, quoteErr = character(key+".textQualifier", s.TextQualifier)
	if s.UseComments {
		c.Comment, commentErr = character(key+".comment", cmp.Or(s.Comment, "#"))
	}
	if s.EscapeMode < 0 || s.EscapeMode > 2 {
		modeErr = plugin.BadParam(key+".escapeMode", "it is %d; use 1 or 2", s.EscapeMode)
	}
	if s.ForceQualifier {
		c.Quoting = QuoteAll
	} else if s.UseTextQualifier != nil && !*s.UseTextQualifier {
		c.Quoting = QuoteNone
	}
	return c, errors.Join(quoteErr, commentErr, modeErr)
}

// checkAsDataX returns the faults of c under the keys that DataX has for them.
func (c CSV) checkAsDataX() error {
	_, err := c.dialect()
	if fault, ok := errors.AsType[*plugin.ParamError](err); ok {
		key := "fieldDelimiter"
		if fault.Key == "null" {
			key = "nullFormat"
		}
		return &plugin.ParamError{Key: key, Err: fault.Err}
	}
	return err
}

// A TextColumn is one entry of DataX's "column" list.
type TextColumn struct {
	all    bool
	index  *json.Number
	value  *string
	kind   string
	format string
}

// UnmarshalJSON accepts "*" and an object.
func (c *TextColumn) UnmarshalJSON(data []byte) error {
	if c.all = string(data) == `"*"` || string(data) == `"'*'"`; c.all {
		return nil
	}
	var entry struct {
		Index        *json.Number
		Value        json.RawMessage
		Type, Format string
	}
	if err := json.Unmarshal(data, &entry); err != nil {
		return errors.New(`write "*", or an object such as {"index": 0, "type": "long"}`)
	}
	c.index, c.kind, c.format = entry.Index, entry.Type, entry.Format
	if entry.Value != nil && string(entry.Value) != "null" {
		// A number or a boolean stands for its own text.
		c.value = new(string(entry.Value))
		_ = json.Unmarshal(entry.Value, c.value)
	}
	return nil
}

func (c TextColumn) pick(key string) (p pick, err error) {
	p = pick{field: -1, constant: c.value}
	switch {
	case c.all:
		return p, plugin.BadParam(key, `"*" cannot stand beside other columns`)
	case (c.index == nil) == (c.value == nil):
		return p, plugin.BadParam(key, `give either "index" or "value"`)
	case c.index != nil:
		if p.field, err = strconv.Atoi(c.index.String()); err != nil || p.field < 0 {
			return p, plugin.BadParam(key+".index", "it is %s; fields count from 0", c.index)
		}
	}
	switch strings.ToLower(c.kind) {
	case "double": // DataX keeps its digits.
		p.as.Kind = plugin.KindDecimal
	case "date":
		p.as = plugin.Type{Kind: plugin.KindTimestamp, Pattern: c.format}
		if c.format == "" {
			break
		}
		pattern, err := datepattern.Compile(c.format)
		if err != nil {
			return p, &plugin.ParamError{Key: key + ".format", Err: err}
		}
		if pattern.HasOffset() {
			p.as.Kind = plugin.KindInstant
		}
	default:
		if p.as.UnmarshalText([]byte(c.kind)) != nil {
			return p, plugin.BadParam(key+".type", "unknown type %q; use string, long, double, boolean or date", c.kind)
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

// TextWriterParams are the keys that DataX's writers of text share. The factory of such a
// writer embeds them beside those that say where the files go and what they are called.
type TextWriterParams struct {
	WriteMode       string     `example:"\"truncate\"" doc:"truncate replaces this writer's earlier files, append adds to them, and nonConflict (the default) fails if there are any."`
	FileFormat      string     `doc:"text (the default) has no quotes, so a value that holds the delimiter or a line end is rejected; csv has; sql writes INSERT statements."`
	FieldDelimiter  string     `example:"\",\"" doc:"What separates fields; a comma by default."`
	LineDelimiter   string     `doc:"What ends a record; LF by default."`
	Encoding        string     `doc:"The encoding of the files; UTF-8 by default."`
	Compress        string     `doc:"gzip, zip or zstd."`
	NullFormat      *string    `doc:"How NULL is written; null by default."`
	DateFormat      string     `doc:"The Java pattern of every date and time."`
	Format          string     `doc:"The old name of dateFormat."`
	Header          []string   `doc:"The first line of every file; for sql, the names of the columns."`
	ByteEncoding    string     `doc:"base64 writes bytes so; otherwise they must be text."`
	CSVWriterConfig TextSyntax `param:"csvWriterConfig" doc:"Options of the CSV syntax."`
	Table           string     `doc:"For sql: the table to insert into."`
	QuoteChar       string     `doc:"For sql: what stands around a column's name. With a backtick, backslashes are escaped for MySQL."`
	CommitSize      int        `doc:"For sql: the rows between two commits; 2000 by default."`
}

// Config returns the config of a writer, which still lacks its Path, Store and Naming.Prefix.
// Of the extensions, compressions are used.
func (p TextWriterParams) Config(extensions ...Extension) (WriterConfig, error) {
	config := WriterConfig{
		Encoding: p.Encoding, Layout: FilePerTask, Naming: Naming{Separator: "__", ID: UUID},
		catalog: newCatalog(CSV{}, extensions),
	}
	rules := &dataXRules{hasNull: true, dateFormat: cmp.Or(p.DateFormat, p.Format), base64: strings.EqualFold(p.ByteEncoding, "base64")}
	faults := make([]error, 3)
	config.Mode, faults[0] = parseMode(p.WriteMode)
	config.Compression, faults[1] = config.catalog.writableCompression(cmp.Or(strings.TrimSpace(p.Compress), "none"))
	config.Format, faults[2] = p.format(rules)
	if err := (plugin.Formats{Timestamp: rules.dateFormat}).Validate(); err != nil {
		faults = append(faults, &plugin.ParamError{Key: "dateFormat", Err: err})
	}
	if p.ByteEncoding != "" && !rules.base64 {
		faults = append(faults, plugin.BadParam("byteEncoding", "unknown encoding %q; use base64, or leave the key out", p.ByteEncoding))
	}
	return config, errors.Join(append(faults, checkEncoding(p.Encoding))...)
}

func (p TextWriterParams) format(rules *dataXRules) (Format, error) {
	var syntax TextSyntax
	switch strings.ToLower(p.FileFormat) {
	case "", "text":
		syntax.UseTextQualifier = new(false)
	case "csv":
		syntax = p.CSVWriterConfig
	case "sql":
		if p.Table == "" || len(p.Header) == 0 {
			return nil, plugin.BadParam("fileFormat", `sql needs "table" and "header"`)
		}
		return inserts{rules: rules, table: p.Table, names: p.Header, quote: p.QuoteChar, commitSize: cmp.Or(p.CommitSize, 2000), lineEnd: unescapeParam(cmp.Or(p.LineDelimiter, "\n"))}, nil
	default:
		return nil, plugin.BadParam("fileFormat", "unknown format %q; use text, csv or sql", p.FileFormat)
	}
	csv, err := syntax.csv("csvWriterConfig", p.FieldDelimiter, p.LineDelimiter)
	if csv.dataX, csv.Null = rules, "null"; p.NullFormat != nil {
		csv.Null = *p.NullFormat
	}
	if len(p.Header) > 0 {
		csv.Header, csv.Names = HeaderPresent, p.Header
	}
	return csv, errors.Join(err, csv.checkAsDataX())
}
