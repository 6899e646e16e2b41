// Package delimited is the syntax of CSV and its kin: it finds the fields in text, quotes
// them, and finds where a record starts in the middle of a file.
//
// It exists because encoding/csv cannot tell an empty field from "", and changes the line
// ends inside quotes.
package delimited

import (
	"bytes"
	"errors"
	"io"
	"math/bits"
	"unicode/utf8"
)

// A Dialect is one way to delimit fields and records.
type Dialect struct {
	// Delimiter is not empty.
	Delimiter string
	// LineEnd ends a record. Empty means any of LF, CRLF and CR.
	LineEnd string
	// Quote is special only at the start of a field. Zero means that nothing is quoted.
	Quote byte
	// Backslash escapes inside quotes or, without a Quote, everywhere.
	Backslash bool
	// Comment, unless zero, starts a line that is skipped.
	Comment byte
	// TrimLeft and TrimRight drop the spaces and tabs beside a field.
	TrimLeft, TrimRight bool
	// MaxRecord is the most bytes of a record, less than 2 GiB.
	MaxRecord int
}

// Marks returns the characters that have a meaning in d, beside line ends and blanks.
func (d Dialect) Marks() string {
	marks := d.Delimiter + d.LineEnd + string([]byte{d.Quote, d.Comment})
	if d.Backslash {
		marks += `\`
	}
	return marks
}

// MaxFields is the most fields of a record.
const MaxFields = 1 << 16

// The faults after which a [Scanner] cannot find the next record.
var (
	ErrOpenQuote = errors.New("a quote is never closed")
	ErrLongQuote = errors.New("a quote is still open at the size limit of a record")
	ErrLong      = errors.New("the record is too long")
	ErrWide      = errors.New("the record has too many fields")
)

// A Field is the place of a field's text, within its quotes if it has any.
type Field struct {
	start, end int32
	Quoted     bool
	// Escaped is set if its text may differ from its spelling.
	Escaped bool
}

// Empty reports whether the field has no text.
func (f Field) Empty() bool { return f.start == f.end }

// A Scanner reads records, and allocates only to grow its buffers. What it tells of a
// record holds until the next call of Scan.
type Scanner struct {
	Dialect

	// Fields has at least one element. After a fault it holds those before the faulty one.
	Fields []Field
	// Raw is the record as it stands in the input, without its line end.
	Raw []byte
	// Line is where the record starts, counted from 1.
	Line int64
	// Stray is the index of the first field with text after its closing quote, or -1.
	Stray int

	r        io.Reader
	buf      []byte
	pos      int   // the start of the next record
	cr       int   // the next carriage return or the end of buf; stale if before pos
	valid    int   // the end of the records that are known to be UTF-8; -1 until looked for
	dropped  int64 // the bytes that came before buf
	nextLine int64
	eof      bool
	inQuotes bool // the last parse ran out of input inside quotes
	scratch  []byte
}

const (
	firstRead = 16 << 10 // enough for a header or a small file
	fullRead  = 256 << 10
)

// Reset starts s on r, and keeps its buffers.
func (s *Scanner) Reset(r io.Reader, d Dialect) {
	*s = Scanner{Dialect: d, r: r, buf: s.buf[:0], Fields: s.Fields[:0], scratch: s.scratch, nextLine: 1, cr: -1}
}

// Offset returns how many bytes lie before the next record.
func (s *Scanner) Offset() int64 { return s.dropped + int64(s.pos) }

// Lines returns how many lines the record spans.
func (s *Scanner) Lines() int64 { return s.nextLine - s.Line }

// EndsInCRLF reports whether that ended the record.
func (s *Scanner) EndsInCRLF() bool { return bytes.HasSuffix(s.buf[:s.pos], []byte("\r\n")) }

// Peek returns the next n bytes, or all that are left.
func (s *Scanner) Peek(n int) ([]byte, error) {
	for len(s.buf)-s.pos < n && !s.eof {
		if err := s.fill(); err != nil {
			return nil, err
		}
	}
	return s.buf[s.pos:min(s.pos+n, len(s.buf))], nil
}

// SkipLine reads the next line into Raw, whatever its quotes. It returns io.EOF at the end.
func (s *Scanner) SkipLine() error { return s.advance(true) }

// Scan reads the next record; a blank line is one of an empty field. It returns io.EOF at
// the end.
func (s *Scanner) Scan() error { return s.advance(false) }

// IsUTF8 reports whether the record is.
func (s *Scanner) IsUTF8() bool { return s.pos <= s.valid || s.validate() }

// validate looks at all the lines in buf at once, or else, if they have a fault, at the record.
func (s *Scanner) validate() bool {
	if s.valid < 0 {
		s.valid = 0
		if end := bytes.LastIndexByte(s.buf, '\n') + 1; utf8.Valid(s.buf[:end]) {
			s.valid = end
		}
	}
	return utf8.Valid(s.Raw)
}

func (s *Scanner) advance(skip bool) error {
	for {
		s.Line, s.Fields, s.Stray, s.inQuotes = s.nextLine, s.Fields[:0], -1, false
		if s.pos == len(s.buf) && s.eof {
			return io.EOF
		}
		comment := s.Comment != 0 && s.pos < len(s.buf) && s.buf[s.pos] == s.Comment
		end, lines := s.lineEnd(s.pos), int64(1)
		if !skip && !comment {
			end, lines = s.parse(end)
		}
		next, whole := s.afterLineEnd(end)
		switch long := end-s.pos > s.MaxRecord+len(s.LineEnd); {
		case len(s.Fields) > MaxFields:
			return ErrWide
		case long && s.inQuotes:
			return ErrLongQuote
		case long:
			return ErrLong
		case s.inQuotes && s.eof:
			return ErrOpenQuote
		case !whole:
			if err := s.fill(); err != nil {
				return err
			}
			continue
		}
		s.Raw, s.pos, s.nextLine = s.buf[s.pos:end], next, s.nextLine+lines
		if skip || !comment {
			return nil
		}
	}
}

// parse finds the fields of the record at pos, whose first line ends at eol. If the record
// is cut short by the end of buf, that is where it ends.
func (s *Scanner) parse(eol int) (end int, lines int64) {
	buf, p, lines := s.buf, s.pos, int64(1)
	// Most files take only the short way to a plain field's end.
	simple := len(s.Delimiter) == 1 && !s.TrimLeft && !s.TrimRight && (!s.Backslash || s.Quote != 0)
	for len(s.Fields) <= MaxFields {
		for s.TrimLeft && p < eol && s.isBlank(buf[p]) {
			p++
		}
		if quoted := p < eol && buf[p] == s.Quote && s.Quote != 0; simple && !quoted {
			p = s.simpleFields(p, eol)
		} else {
			var f Field
			firstEOL, firstCR := eol, s.cr
			if !quoted {
				f, p, eol = s.plain(p, eol)
			} else if f, p, eol = s.quoted(p, eol); s.inQuotes {
				return len(buf), lines
			}
			if eol != firstEOL {
				lines += s.countLines(firstEOL, p, firstCR < p)
			}
			s.Fields = append(s.Fields, f)
		}
		if p == eol {
			break
		}
		p += len(s.Delimiter)
	}
	return eol, lines
}

// simpleFields reads the fields from p on until one has quotes, and returns where the last ends.
func (s *Scanner) simpleFields(p, eol int) int {
	buf, fields, delimiter, quote := s.buf[:cap(s.buf)], s.Fields, s.Delimiter[0], s.Quote
	for block := p; block < eol && len(fields) <= MaxFields; block += blockSize {
		found := places((*[blockSize]byte)(buf[block:]), delimiter) & (1<<uint(eol-block) - 1)
		if found == 0 && eol-block > blockSize {
			// The field is a long one.
			rest := bytes.IndexByte(buf[block+blockSize:eol], delimiter)
			if rest < 0 {
				break
			}
			block += rest
		}
		for ; found != 0; found &= found - 1 {
			end := block + bits.TrailingZeros64(found)
			fields = append(fields, Field{start: int32(p), end: int32(end)})
			if p = end + 1; buf[p] == quote {
				s.Fields = fields
				return end
			}
		}
	}
	s.Fields = append(fields, Field{start: int32(p), end: int32(eol)})
	return eol
}

// quoted reads the field whose opening quote is at p, up to its delimiter or line end.
func (s *Scanner) quoted(p, eol int) (f Field, end, newEOL int) {
	buf := s.buf
	p++
	f = Field{start: int32(p), Quoted: true}
	for {
		i := bytes.IndexByte(buf[p:], s.Quote)
		if i < 0 {
			s.inQuotes = true
			return f, len(buf), len(buf)
		}
		p += i + 1
		if s.Backslash && endsInEscape(buf[f.start:p-1]) {
			continue
		}
		if p == len(buf) || buf[p] != s.Quote {
			break
		}
		f.Escaped = true
		p++
	}
	f.end = int32(p - 1)
	f.Escaped = f.Escaped || s.Backslash
	if p > eol {
		eol = s.lineEnd(p)
	}
	end = s.delimiter(p, eol)
	for ; p < end && s.Stray < 0; p++ {
		if !s.isBlank(buf[p]) {
			s.Stray = len(s.Fields)
		}
	}
	return f, end, eol
}

// plain reads the field at p, which has no quotes.
func (s *Scanner) plain(p, eol int) (f Field, end, newEOL int) {
	buf := s.buf
	f = Field{start: int32(p), Escaped: s.Backslash && s.Quote == 0}
	end = s.delimiter(p, eol)
	for f.Escaped && end < len(buf) && endsInEscape(buf[p:end]) {
		if end == eol {
			eol = s.lineEnd(end + 1)
		}
		end = s.delimiter(end+1, eol)
	}
	last := end
	for s.TrimRight && last > p && s.isBlank(buf[last-1]) && (!f.Escaped || !endsInEscape(buf[p:last-1])) {
		last--
	}
	f.end = int32(last)
	return f, end, eol
}

// endsInEscape reports whether the byte after text is escaped.
func endsInEscape(text []byte) bool {
	return (len(text)-len(bytes.TrimRight(text, `\`)))%2 == 1
}

func (s *Scanner) isBlank(c byte) bool { return (c == ' ' || c == '\t') && c != s.Delimiter[0] }

func (s *Scanner) delimiter(p, eol int) int {
	if p == eol || len(s.Delimiter) == 1 && s.buf[p] == s.Delimiter[0] {
		return p
	}
	if i := bytes.Index(s.buf[p:eol], []byte(s.Delimiter)); i >= 0 {
		return p + i
	}
	return eol
}

// lineEnd returns the first line end from p on, or else the end of buf.
func (s *Scanner) lineEnd(p int) int {
	if s.LineEnd != "" {
		if i := bytes.Index(s.buf[p:], []byte(s.LineEnd)); i >= 0 {
			return p + i
		}
		return len(s.buf)
	}
	if s.cr < p {
		s.cr = len(s.buf)
		if i := bytes.IndexByte(s.buf[p:], '\r'); i >= 0 {
			s.cr = p + i
		}
	}
	if i := bytes.IndexByte(s.buf[p:s.cr], '\n'); i >= 0 {
		return p + i
	}
	return s.cr
}

// afterLineEnd steps over the line end at end, unless more input could change the answer.
func (s *Scanner) afterLineEnd(end int) (next int, whole bool) {
	switch {
	case end == len(s.buf):
		return end, s.eof
	case s.LineEnd != "":
		return end + len(s.LineEnd), true
	case s.buf[end] == '\n':
		return end + 1, true
	case end+1 == len(s.buf):
		return end + 1, s.eof
	case s.buf[end+1] == '\n':
		return end + 2, true
	default:
		return end + 1, true
	}
}

// countLines counts the line ends within a field, from the first on.
func (s *Scanner) countLines(from, to int, hasCR bool) int64 {
	if s.LineEnd != "" {
		return int64(bytes.Count(s.buf[from:to], []byte(s.LineEnd)))
	}
	if !hasCR {
		return int64(bytes.Count(s.buf[from:to], []byte{'\n'}))
	}
	if bytes.HasPrefix(s.buf[to-1:], []byte("\r\n")) {
		to-- // The CR is escaped, and the record's end counts for both.
	}
	return CountLines(s.buf[from:to])
}

// CountLines counts each LF, CRLF and lone CR, as a [Scanner] does by default.
func CountLines(text []byte) int64 {
	n := bytes.Count(text, []byte{'\n'})
	if crs := bytes.Count(text, []byte{'\r'}); crs > 0 {
		n += crs - bytes.Count(text, []byte("\r\n"))
	}
	return int64(n)
}

// fill drops the records already read and reads more. An unfinished record is parsed anew
// each time, so its bytes are multiplied, to keep the work linear.
func (s *Scanner) fill() error {
	pending := s.buf[s.pos:]
	atLeast := 1
	if len(pending) > firstRead {
		atLeast = 3 * len(pending)
		// Near the limit, one step goes past it, since each leaves a buffer behind.
		if rest := s.MaxRecord - len(pending); rest < 3*atLeast {
			atLeast = max(rest, 0) + firstRead
		}
	}
	size := len(pending) + atLeast
	if s.dropped+int64(len(s.buf)) == 0 {
		size = firstRead
	} else {
		size = max(size, fullRead, cap(s.buf)-blockSize)
	}
	if size+blockSize > cap(s.buf) {
		s.buf = make([]byte, 0, size+blockSize) // a block may reach past the end
	}
	s.dropped += int64(s.pos)
	s.buf, s.pos, s.cr, s.valid = append(s.buf[:0], pending...), 0, -1, -1
	for goal := len(s.buf) + atLeast; len(s.buf) < goal && !s.eof; {
		n, err := s.r.Read(s.buf[len(s.buf):size])
		s.buf = s.buf[:len(s.buf)+n]
		if s.eof = err == io.EOF; err != nil && !s.eof {
			return err
		}
	}
	return nil
}

// Spelling returns a field's text as it stands in the input.
func (s *Scanner) Spelling(f Field) []byte { return s.buf[f.start:f.end] }

// Text returns a field's text without its escapes, until the next call.
func (s *Scanner) Text(f Field) []byte {
	if f.Escaped {
		return s.unescape(f)
	}
	return s.buf[f.start:f.end]
}
