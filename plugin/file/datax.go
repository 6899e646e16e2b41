package file

import (
	"cmp"
	"errors"

	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/file/csv"
)

// dataXSyntax is DataX's csvReaderConfig and csvWriterConfig.
type dataXSyntax struct {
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
func (s dataXSyntax) csv(key, delimiter, lineEnd string) (csv.Format, error) {
	c := csv.Format{
		Delimiter: unescapeParam(cmp.Or(s.Delimiter, delimiter, ",")),
		LineEnd:   unescapeParam(cmp.Or(s.RecordDelimiter, lineEnd)),
		Backslash: s.EscapeMode == 2,
		Header:    csv.HeaderAbsent,
		DataX:     &csv.DataX{},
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
		c.Quoting = csv.QuoteAll
	} else if s.UseTextQualifier != nil && !*s.UseTextQualifier {
		c.Quoting = csv.QuoteNone
	}
	return c, errors.Join(quoteErr, commentErr, modeErr)
}

// checkAsDataX returns the faults of c under the keys that DataX has for them.
func checkAsDataX(c csv.Format) error {
	err := c.Validate()
	if fault, ok := errors.AsType[*plugin.ParamError](err); ok {
		key := "fieldDelimiter"
		if fault.Key == "null" {
			key = "nullFormat"
		}
		return &plugin.ParamError{Key: key, Err: fault.Err}
	}
	return err
}
