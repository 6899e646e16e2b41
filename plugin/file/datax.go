package file

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"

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
	if formats.Timestamp == "" { // DataX's own, which also takes 3:4:5
		formats.Extra = append(slices.Clip(formats.Extra), "yyyy-MM-dd HH:mm:ss")
	}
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
