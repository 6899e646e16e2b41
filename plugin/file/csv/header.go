package csv

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/file/driver"
	"github.com/sluice-etl/sluice/plugin/file/internal/delimited"
	"github.com/sluice-etl/sluice/plugin/file/internal/infer"
)

// A fileTop is what stands above the rows of a file.
type fileTop struct {
	// names is nil without a header. Those that the header leaves empty are so here.
	names  []string
	quoted []bool
	line   int64
	crlf   bool
}

func (c Format) readTop(s *delimited.Scanner) (fileTop, error) {
	if err := c.skipTitle(s); err != nil {
		return fileTop{}, err
	}
	return c.readHeader(s)
}

// skipTitle steps over the lines above the table, and takes the delimiter from the line
// "sep=;" that Excel reads. It returns io.EOF for a file that has no more.
func (c Format) skipTitle(s *delimited.Scanner) error {
	for range c.SkipLines {
		if err := s.SkipLine(); err != nil {
			return err
		}
	}
	head, err := s.Peek(len("sep=;\n"))
	switch {
	case err != nil:
		return err
	case len(head) == 0:
		return io.EOF
	case c.Header != HeaderAbsent && len(head) == len("sep=;\n") && string(head[:4]) == "sep=" && (head[5] == '\r' || head[5] == '\n'):
		s.Delimiter = cmp.Or(c.Delimiter, string(head[4:5]))
		return s.SkipLine()
	default:
		return nil
	}
}

// readHeader reads the header, if c has one. It returns io.EOF for an empty file.
func (c Format) readHeader(s *delimited.Scanner) (top fileTop, err error) {
	if c.Header == HeaderAbsent {
		return top, nil
	}
	for first := true; first || len(bytes.TrimSpace(s.Raw)) == 0; first = false {
		if err := s.Scan(); err != nil {
			return top, err
		}
	}
	top.line, top.crlf = s.Line, s.EndsInCRLF()
	if err := notText(s.Raw); err != nil {
		return top, &driver.LineError{Line: s.Line, Err: err}
	}
	if s.Stray >= 0 {
		return top, errorAt(s.Line, `text follows the closing quote of column %d of the header; check "delimiter", or %s`, s.Stray+1, quoteAdvice)
	}
	for _, f := range s.Fields {
		name := string(s.Text(f))
		if !f.Quoted {
			name = strings.TrimSpace(name)
		}
		top.names, top.quoted = append(top.names, name), append(top.quoted, f.Quoted)
	}
	return top, nil
}

// notText says what is wrong with the start of a file, if it is no text.
func notText(head []byte) error {
	for _, known := range [...]struct{ magic, advice string }{
		{"\x1f\x8b", `is packed by gzip; set "compress": "gzip"`},
		{"\x28\xb5\x2f\xfd", `is packed by zstd; set "compress": "zstd"`},
		{"PK\x03\x04", `is a zip archive or a workbook; set "compress": "zip" or "format": "excel"`},
		{`{"`, `looks like JSON; set "format": "jsonl"`},
		{`[{"`, `looks like JSON; set "format": "json"`},
		{"<!DOCTYPE html", "is a web page, as a failed download leaves"},
		{"PAR1\x15", `is Parquet; set "format": "parquet"`},
		{"\xd0\xcf\x11\xe0", "is an old .xls workbook; save it as .xlsx or CSV"},
	} {
		if bytes.HasPrefix(head, []byte(known.magic)) {
			return errors.New("the file " + known.advice)
		}
	}
	if bytes.IndexByte(head, 0) >= 0 {
		return errors.New(`the header holds NUL bytes; if the file is text, set "encoding" to "UTF-16LE" or "UTF-16BE"`)
	}
	if !utf8.Valid(head) {
		return driver.ErrEncoding
	}
	return nil
}

// match returns the field that holds each column of schema, in a file with this header.
func (top fileTop) match(schema plugin.Schema) ([]int, error) {
	fields := make([]int, len(schema))
	names := infer.ColumnNames(top.names)
	for i := range fields {
		fields[i] = i
		if i >= len(names) || names[i] != schema[i].Name {
			fields[i] = -1
		}
	}
	for field, name := range names {
		if field < len(fields) && fields[field] == field {
			continue
		}
		switch i := schema.Index(name); {
		case i >= 0 && fields[i] < 0:
			fields[i] = field
		case top.names[field] != "":
			return nil, errorAt(top.line, "the header has the column %q, which the first file lacks; read files with other columns in another job", name)
		}
	}
	if i := slices.Index(fields, -1); i >= 0 {
		return nil, errorAt(top.line, "the header lacks the column %q, which the first file has; read files with other columns in another job", schema[i].Name)
	}
	return fields, nil
}
