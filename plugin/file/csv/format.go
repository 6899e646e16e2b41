// Package csv is the format of CSV, TSV and other delimited text, for package file, which
// takes it for files whose names say nothing else.
package csv

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/file/driver"
	"github.com/sluice-etl/sluice/plugin/file/internal/delimited"
)

// Format is a [driver.Format]. The zero value is RFC 4180 with a header, and loses nothing:
// NULL is an empty field, empty text is "", and bytes are \x and hex.
type Format struct {
	// Delimiter may be several characters. Empty means a comma or, for reading, whichever
	// of comma, semicolon, tab, bar and Ctrl-A the file uses.
	Delimiter string
	// LineEnd ends a record. Empty writes LF. Reading takes LF, CRLF and CR alike, unless
	// LineEnd is something else.
	LineEnd string
	// Quote is the quote character. Zero means '"'.
	Quote   byte
	Quoting Quoting
	// Backslash makes that the escape character: inside quotes or, under [QuoteNone],
	// everywhere, as in the text files of MySQL and PostgreSQL.
	Backslash bool
	// Comment, unless zero, starts a line that is skipped.
	Comment byte
	// Null spells NULL. In quotes, the same text is only text.
	Null string
	// DecimalSeparator is '.' or ','; with a comma, reading also takes "1.234,5" and "1 234,5".
	// Zero means a point, but refuses "1.200" as ambiguous in a file with semicolons or
	// decimal commas.
	DecimalSeparator byte
	// ThousandsCommas lets numbers that are read be spelt as "1,234.5".
	ThousandsCommas bool

	Header Header
	// Names names the columns, in place of any header's names.
	Names []string

	// SkipLines is how many lines at the top of each file are not read, such as a title.
	SkipLines int
	// TrimSpace drops the spaces and tabs around fields that are read, outside quotes.
	TrimSpace bool
	EmptyRows EmptyRows
	// MaxRecordSize is the most bytes of a record that is read. Zero means 32 MiB.
	MaxRecordSize int

	// ByteOrderMark starts each written file with one, which Excel needs to see UTF-8.
	ByteOrderMark bool

	// DataX, if set, reads and writes as DataX's text plugins do.
	DataX *DataX

	written plugin.Schema // the columns, when reading back what this format wrote
}

// Quoting says which fields are put in quotes.
type Quoting uint8

// The ways to quote.
const (
	// QuoteMinimal quotes the fields that would otherwise be read differently.
	QuoteMinimal Quoting = iota
	// QuoteAll quotes every field but NULL and bytes.
	QuoteAll
	// QuoteNone makes the quote an ordinary character. Unless Backslash is set, a record
	// that cannot be written without quotes is rejected.
	QuoteNone
)

// Header says whether the first record of a file names the columns.
type Header uint8

// The answers.
const (
	// HeaderExpected is HeaderPresent, but refuses a header that looks like a row of data.
	HeaderExpected Header = iota
	HeaderPresent
	// HeaderAbsent calls the columns column1, column2 and so on, unless they have Names.
	HeaderAbsent
)

// EmptyRows says what becomes of a row of nothing but delimiters. That is how a database
// exports a row of NULLs, and how a spreadsheet pads a table.
type EmptyRows uint8

// The choices.
const (
	// EmptyRowsDefault keeps them with a warning, but rejects them in a file with CRLF or
	// semicolons, as spreadsheets write.
	EmptyRowsDefault EmptyRows = iota
	EmptyRowsKeep
	EmptyRowsSkip
)

const (
	defaultMaxRecordSize = 32 << 20
	largestMaxRecordSize = 1 << 30

	byteOrderMark = "\uFEFF"

	// usualDelimiters are those that are found unasked.
	usualDelimiters = ",;\t|\x01"
)

// Suffix implements [driver.Format].
func (c Format) Suffix() string {
	if c.Delimiter == "\t" {
		return ".tsv"
	}
	return ".csv"
}

// Validate returns the faults of c, each a [plugin.ParamError] with the key of job files.
func (c Format) Validate() error {
	_, err := c.dialect()
	return err
}

// dialect returns the syntax of c.
func (c Format) dialect() (delimited.Dialect, error) {
	d := delimited.Dialect{
		Delimiter: cmp.Or(c.Delimiter, ","),
		Backslash: c.Backslash,
		Comment:   c.Comment,
		TrimLeft:  c.TrimSpace,
		TrimRight: c.TrimSpace,
		MaxRecord: cmp.Or(c.MaxRecordSize, defaultMaxRecordSize),
	}
	if c.Quoting != QuoteNone {
		d.Quote = cmp.Or(c.Quote, '"')
	}
	reserved := "\r\n"
	if c.LineEnd != "" && c.LineEnd != "\n" && c.LineEnd != "\r\n" && c.LineEnd != "\r" {
		d.LineEnd, reserved = c.LineEnd, c.LineEnd[:1]
	}
	var faults []error
	check := func(wrong bool, key, format string, args ...any) {
		if wrong {
			faults = append(faults, plugin.BadParam(key, format, args...))
		}
	}
	check(d.Quote >= utf8.RuneSelf || strings.IndexByte(reserved+d.LineEnd+`\ `, d.Quote) >= 0, "quote", "%q cannot be the quote", d.Quote)
	if d.Quote != 0 {
		reserved += string(rune(d.Quote))
	}
	check(c.Comment != 0 && strings.IndexByte(reserved+d.Delimiter, c.Comment) >= 0, "comment", "%q has another meaning", c.Comment)
	check(strings.ContainsAny(c.Null, reserved) || strings.Contains(c.Null, d.Delimiter), "null", "%q holds the delimiter, the quote or a line end", c.Null)
	if c.Backslash {
		reserved += `\`
	}
	check(!utf8.ValidString(d.Delimiter) || strings.ContainsAny(d.Delimiter, reserved), "delimiter", "%q holds the quote, the escape or a line end", d.Delimiter)
	check(c.Backslash && d.Quote == 0 && strings.ContainsAny(d.Delimiter[:1]+d.LineEnd, "nrtbfvaeu0"), "delimiter", "%q cannot be escaped by a backslash", d.Delimiter)
	check(d.MaxRecord < 0 || d.MaxRecord > largestMaxRecordSize, "maxRecordSize", "it is %d; use 1 to %d bytes", d.MaxRecord, largestMaxRecordSize)
	check(strings.IndexByte("\x00.,", c.DecimalSeparator) < 0, "decimalSeparator", `it is %q; use "." or ","`, c.DecimalSeparator)
	check(c.DecimalSeparator == ',' && c.ThousandsCommas, "thousandsCommas", "the comma is the decimal separator")
	check(c.SkipLines < 0, "skipLines", "it is negative")
	return d, errors.Join(faults...)
}

func errorAt(line int64, format string, args ...any) error {
	return &driver.LineError{Line: line, Err: fmt.Errorf(format, args...)}
}

const quoteAdvice = `mend the line, or set "quoting": "none" if quotes are ordinary characters here`

// scanFault explains an error of s. It returns nil for io.EOF.
func scanFault(s *delimited.Scanner, err error) error {
	column := len(s.Fields) + 1
	switch {
	case errors.Is(err, delimited.ErrOpenQuote):
		return errorAt(s.Line, "the quote that opens column %d is never closed; %s", column, quoteAdvice)
	case errors.Is(err, delimited.ErrLongQuote):
		return errorAt(s.Line, `the quote that opens column %d is not closed within %d bytes; %s, or raise "maxRecordSize"`, column, s.MaxRecord, quoteAdvice)
	case errors.Is(err, delimited.ErrLong):
		return errorAt(s.Line, `the record is longer than %d bytes; check "lineEnd", or raise "maxRecordSize"`, s.MaxRecord)
	case errors.Is(err, delimited.ErrWide):
		return errorAt(s.Line, `the record has more than %d fields; check "delimiter" and "lineEnd"`, delimited.MaxFields)
	case err == io.EOF: //nolint:errorlint // A wrapped EOF is a broken connection, not the end.
		return nil
	default:
		return err
	}
}
