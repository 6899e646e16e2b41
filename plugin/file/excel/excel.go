// Package excel is Excel's .xlsx format for package file, and has Addax's excelreader and
// excelwriter.
//
// A sheet is streamed in both directions. Dates and numbers are real ones, as far as Excel
// holds them exactly; the rest is written as text, and text never becomes a formula.
package excel

import (
	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/file"
	"github.com/sluice-etl/sluice/plugin/file/driver"
)

// Format is an .xlsx workbook as a [driver.Format]. The zero value reads the only visible
// sheet that has rows, and writes "Sheet1", each with a header.
type Format struct {
	// Sheet names the sheet to read or write.
	Sheet string

	Header Header

	// SkipRows is how many rows at the top of the sheet are not read, blank ones included.
	// With zero, lone cells above the header are taken for a title and skipped.
	SkipRows int

	// Round writes every number and time as a real one, where text would keep it exact:
	// numbers of more than 15 digits, fractions of a millisecond, and instants, which are
	// shown in the job's zone.
	Round bool

	addax bool
	names []string // the header that is written, if not the columns' names
}

// Header says whether a row of a sheet names the columns.
type Header uint8

// The answers.
const (
	// HeaderExpected looks for the header below any title, and refuses one that may be data.
	HeaderExpected Header = iota
	// HeaderPresent takes the first row that is read, whatever it looks like.
	HeaderPresent
	// HeaderAbsent calls the columns column1, column2 and so on, and writes no header.
	HeaderAbsent
)

// Suffix implements [driver.Format].
func (Format) Suffix() string { return ".xlsx" }

type params struct {
	Sheet    string `doc:"The sheet's name. Default: in reading, the only visible one with rows; in writing, Sheet1."`
	Header   *bool  `doc:"Whether the first row names the columns. Default: it does, below any title, and a doubtful one is an error."`
	SkipRows int    `doc:"Reading: how many rows at the top of the sheet are not read, blank ones included."`
	Round    bool   `doc:"Writing: let Excel round numbers to 15 digits and times to the millisecond, and show instants in the job's zone. Default: such values are written as text."`
}

// Extension teaches filereader and filewriter the format "excel".
func Extension() file.Extension {
	return file.FormatExtension("excel", "An Excel .xlsx workbook.", []string{".xlsx", ".xlsm"}, func(p params) (driver.Format, error) {
		f := Format{Sheet: p.Sheet, SkipRows: p.SkipRows, Round: p.Round}
		if p.Header != nil {
			if f.Header = HeaderAbsent; *p.Header {
				f.Header = HeaderPresent
			}
		}
		return f, f.validate()
	})
}

func (f Format) validate() error {
	if f.SkipRows < 0 {
		return plugin.BadParam("skipRows", "it cannot be negative")
	}
	return nil
}

func (f Format) headless() bool { return f.Header == HeaderAbsent }
