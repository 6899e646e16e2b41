package file

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/file/csv"
	"github.com/sluice-etl/sluice/plugin/file/driver"
)

// csvParams are the keys of delimited text that filereader and filewriter share.
type csvParams struct {
	Delimiter        string   `doc:"CSV: what separates fields, such as \";\", \"\\t\" or \"\\u0001\". By default a comma is written, and the usual ones are found."`
	LineEnd          string   `doc:"CSV: what ends a record. By default LF is written, and LF, CRLF and CR are read."`
	Quote            string   `doc:"CSV: the quote character; \" by default."`
	Quoting          string   `doc:"CSV: which fields have quotes: minimal (the default), all or none."`
	Backslash        bool     `doc:"CSV: a backslash escapes, inside quotes or, with quoting none, everywhere."`
	Null             string   `doc:"CSV: how NULL is spelt outside quotes, such as \"\\\\N\"; by default as nothing."`
	DecimalSeparator string   `doc:"CSV: \".\" (the default) or \",\"."`
	Header           *bool    `doc:"CSV: whether the first record names the columns. By default it does, but one that looks like data is refused."`
	Names            []string `doc:"CSV: the names of the columns, in place of the header's or the source's."`
}

func (p csvParams) csv() (csv.Format, error) {
	c := csv.Format{Delimiter: unescapeParam(p.Delimiter), LineEnd: unescapeParam(p.LineEnd), Backslash: p.Backslash, Null: p.Null}
	if len(p.Names) > 0 {
		c.Names = p.Names
	}
	if p.Header != nil {
		if c.Header = csv.HeaderAbsent; *p.Header {
			c.Header = csv.HeaderPresent
		}
	}
	var quoteErr, quotingErr, separatorErr error
	c.Quote, quoteErr = character("quote", p.Quote)
	c.Quoting, quotingErr = choice[csv.Quoting]("quoting", p.Quoting, "minimal", "all", "none")
	c.DecimalSeparator, separatorErr = character("decimalSeparator", p.DecimalSeparator)
	return c, errors.Join(quoteErr, quotingErr, separatorErr)
}

type readerParams struct {
	Path         []string               `param:"path,required" doc:"Files, directories, globs or URLs; \"-\" is standard input."`
	Format       string                 `doc:"The format, such as csv, tsv, jsonl, parquet or excel; by default what the file's name says, or else csv."`
	Compress     string                 `doc:"none, gzip, zstd, zip or bzip2; by default what each file's name says."`
	Encoding     string                 `doc:"The encoding of text, such as GBK; UTF-8 by default."`
	Types        map[string]plugin.Type `doc:"The types of columns, by name, as in {\"zip\": \"text\", \"day\": \"date(dd/MM/yyyy)\"}; \"*\" stands for all others. The rest are inferred."`
	SampleRows   int                    `doc:"How many rows types are inferred from; -1 means all. By default 20,000, or the first 4 MiB."`
	Table        string                 `doc:"The name of the table; by default that of the file or directory."`
	Tables       []string               `doc:"Reads each file or folder of the directory as a table of its own, if its name matches one of these globs."`
	AllowNone    bool                   `doc:"Lets the path match no file."`
	Hidden       bool                   `doc:"Also reads files whose names start with a dot."`
	MaxExpansion int                    `doc:"How many times its size a file may unpack to, beyond 256 MiB; 1000 by default, and -1 for no limit."`
	csvParams
	SkipLines       int      `doc:"CSV: how many lines above the header to skip, such as a title."`
	Comment         string   `doc:"CSV: a character that starts the lines to skip."`
	TrimSpace       bool     `doc:"CSV: drops the spaces and tabs around fields."`
	ThousandsCommas bool     `doc:"CSV: numbers may be spelt as 1,234.5."`
	EmptyRows       string   `doc:"CSV: keep or skip rows in which all fields are empty. By default they are kept, but rejected in a file with CRLF or semicolons."`
	MaxRecordSize   byteSize `doc:"CSV: the size limit of a record; 32MiB by default."`
}

func (p readerParams) csv() (csv.Format, error) {
	c, err := p.csvParams.csv()
	c.SkipLines, c.TrimSpace, c.MaxRecordSize = p.SkipLines, p.TrimSpace, int(min(p.MaxRecordSize, math.MaxInt32))
	c.ThousandsCommas = p.ThousandsCommas
	var commentErr, emptyErr error
	c.Comment, commentErr = character("comment", p.Comment)
	c.EmptyRows, emptyErr = choice[csv.EmptyRows]("emptyRows", p.EmptyRows, "", "keep", "skip")
	return c, errors.Join(err, commentErr, emptyErr, c.Validate())
}

type writerParams struct {
	Path          string   `param:"path,required" doc:"The file, directory or URL; \"-\" is standard output. {table} stands for a table's name."`
	Format        string   `doc:"The format, such as csv, tsv, jsonl, parquet or excel; by default what the path says, or else csv."`
	Compress      string   `doc:"none, gzip, zstd or zip; by default what the path says."`
	Encoding      string   `doc:"The encoding of CSV, such as GBK; UTF-8 by default."`
	WriteMode     string   `doc:"nonConflict (the default) fails if the output exists, truncate replaces it, and append adds files to a directory."`
	FilePerTask   bool     `doc:"Has each task write a file of its own, instead of all one."`
	MaxFileSize   byteSize `doc:"Starts another file once one has this size, in bytes or as in \"128MB\"."`
	PartitionBy   []string `doc:"Columns that become folders, as in day=2024-03-05."`
	FileName      string   `doc:"Starts the names of files where there are several; part by default."`
	SuccessMarker bool     `doc:"Writes an empty file _SUCCESS after all the others."`
	csvParams
	ByteOrderMark bool `doc:"CSV: starts the file with a byte-order mark, which Excel needs to see UTF-8."`
}

func (p writerParams) csv() (csv.Format, error) {
	c, err := p.csvParams.csv()
	c.ByteOrderMark = p.ByteOrderMark
	return c, errors.Join(err, c.Validate())
}

// choice returns the index of text among words, and 0 for no text.
func choice[T ~uint8](key, text string, words ...string) (T, error) {
	i := slices.IndexFunc(words, func(word string) bool { return strings.EqualFold(word, strings.TrimSpace(text)) })
	if i < 0 && text != "" {
		return 0, plugin.BadParam(key, "unknown value %q; use one of %q", text, slices.DeleteFunc(words, func(word string) bool { return word == "" }))
	}
	return T(max(i, 0)), nil
}

func parseMode(text string) (Mode, error) {
	return choice[Mode]("writeMode", text, "nonConflict", "truncate", "append")
}

func character(key, text string) (byte, error) {
	if text = unescapeParam(text); len(text) > 1 {
		return 0, plugin.BadParam(key, "%q is not one ASCII character", text)
	}
	return (text + "\x00")[0], nil
}

// unescapeParam reads \t, \u0001 and \001 where a shell or YAML has left them as they were typed.
func unescapeParam(text string) string {
	if plain, err := strconv.Unquote(`"` + text + `"`); err == nil && strings.HasPrefix(text, `\`) {
		return plain
	}
	return text
}

func checkEncoding(name string) error {
	if _, err := lookupCharset(name); err != nil {
		return &plugin.ParamError{Key: "encoding", Err: err}
	}
	return nil
}

// compressionParam returns nil for no name.
func (c *catalog) compressionParam(name string) (driver.Compression, error) {
	if name == "" {
		return nil, nil
	}
	compression, err := c.compression(name)
	if err != nil {
		return nil, &plugin.ParamError{Key: "compress", Err: err}
	}
	return compression, nil
}

func (c *catalog) writableCompression(name string) (driver.Compression, error) {
	compression, err := c.compressionParam(name)
	if _, readOnly := compression.(Bzip2); readOnly {
		return nil, &plugin.ParamError{Key: "compress", Err: errBzip2}
	}
	return compression, err
}

// A byteSize is a number of bytes, or text such as "128MB" or "1GiB".
type byteSize int64

func (b *byteSize) UnmarshalJSON(data []byte) error {
	text := string(data)
	_ = json.Unmarshal(data, &text) // A number stays as it is.
	number := strings.TrimRight(text, "BbKkMmGgTtIi ")
	unit := strings.ToUpper(strings.TrimSpace(text[len(number):]))
	n, err := strconv.ParseFloat(number, 64)
	if power := strings.IndexAny("KMGT", unit) + 1; power > 0 {
		base := 1000.0
		if unit = unit[1:]; unit == "IB" {
			base, unit = 1024, ""
		}
		n *= math.Pow(base, float64(power))
	}
	if err != nil || unit != "" && unit != "B" || !(n >= 0 && n < 1<<62) {
		return fmt.Errorf(`%s is no size; write bytes, or as in "128MB" or "1GiB"`, data)
	}
	*b = byteSize(n)
	return nil
}
