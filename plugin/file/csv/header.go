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

// A shape is how the first lines of a file look under one delimiter.
type shape struct {
	delimiter string
	spaced    bool  // a space follows each delimiter of the first record
	torn      bool  // a field of the first record has a quote that it does not start with
	widths    []int // of each record that is not blank; 0 for a malformed one
	lines     []int64
}

const (
	shapeBytes   = 64 << 10
	shapeRecords = 100
)

func shapeOf(head []byte, d delimited.Dialect) shape {
	sh := shape{delimiter: d.Delimiter}
	var s delimited.Scanner
	s.Reset(bytes.NewReader(head), d)
	for len(sh.widths) < shapeRecords && s.Scan() == nil {
		first := len(sh.widths) == 0
		if cut := len(head) == shapeBytes && s.Offset() == shapeBytes; cut && !first {
			break
		}
		if len(bytes.TrimSpace(s.Raw)) == 0 {
			continue
		}
		if first && !d.TrimLeft && len(s.Fields) > 1 && !slices.ContainsFunc(s.Fields[1:], func(f delimited.Field) bool {
			return f.Quoted || !bytes.HasPrefix(s.Spelling(f), []byte{' '})
		}) {
			d.TrimLeft = true
			sh = shapeOf(head, d)
			sh.spaced = true
			return sh
		}
		sh.torn = sh.torn || first && slices.ContainsFunc(s.Fields, func(f delimited.Field) bool {
			return !f.Quoted && d.Quote != 0 && bytes.IndexByte(s.Spelling(f), d.Quote) >= 0
		})
		width := len(s.Fields)
		if s.Stray >= 0 {
			width = 0
		}
		sh.widths, sh.lines = append(sh.widths, width), append(sh.lines, s.Line)
	}
	return sh
}

// agreement is the share of records that have the first one's width, if that is over 1.
func (sh shape) agreement() float64 {
	if len(sh.widths) == 0 || sh.widths[0] < 2 {
		return 0
	}
	agreeing := float64(count(sh.widths, sh.widths[0]))
	if sh.torn {
		agreeing -= 0.5
	}
	return agreeing / float64(len(sh.widths))
}

// table returns the first record of a wider table that lies below the first one, or 0.
func (sh shape) table() int {
	for i, width := range sh.widths {
		below := sh.widths[i:]
		if n := count(below, width); width > max(sh.widths[0], 1) && n > 1 && 2*n > len(below) && (sh.widths[0] == 1 || !slices.Contains(below, sh.widths[0])) {
			return i
		}
	}
	return 0
}

func count(widths []int, width int) (n int) {
	for _, w := range widths {
		if w == width {
			n++
		}
	}
	return n
}

// settleDialect looks at the lines ahead of s, and sets its delimiter if c has none. It
// refuses to guess between two, and to take a title for the header.
func (c Format) settleDialect(s *delimited.Scanner, skipped int64) error {
	head, err := s.Peek(shapeBytes)
	if err != nil || c.DataX != nil || c.written != nil {
		return err
	}
	candidates := []string{s.Delimiter}
	if c.Delimiter == "" && skipped == int64(c.SkipLines) {
		candidates = strings.Split(usualDelimiters, "")
	}
	shapes := make([]shape, len(candidates))
	for i, delimiter := range candidates {
		d := s.Dialect
		d.Delimiter = delimiter
		shapes[i] = shapeOf(head, d)
	}
	slices.SortStableFunc(shapes, func(a, b shape) int { return cmp.Compare(b.agreement(), a.agreement()) })
	best := shapes[0]
	for _, sh := range shapes {
		if i := sh.table(); i > 0 && (sh.delimiter == best.delimiter || best.agreement() < 0.5) {
			return errorAt(skipped+sh.lines[0], `it has %d fields, but the lines from %d on have %d; if those above are a title, set "skipLines": %d, and otherwise check "delimiter"`,
				sh.widths[0], skipped+sh.lines[i], sh.widths[i], skipped+sh.lines[i]-1)
		}
	}
	if len(shapes) > 1 && best.agreement() > 0 && best.agreement() == shapes[1].agreement() {
		return errorAt(skipped+best.lines[0], `both %q and %q could separate the fields; set "delimiter"`, best.delimiter, shapes[1].delimiter)
	}
	s.Delimiter = best.delimiter
	s.TrimLeft = s.TrimLeft || best.spaced && c.Header != HeaderAbsent
	return nil
}
