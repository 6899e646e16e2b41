package jsonl

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math/bits"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/sluice-etl/sluice/plugin/file/driver"
)

// A class is the sort of a JSON value. Classes are bits, so that a set of them is one too.
type class uint8

const (
	classNull   class = 0
	classString class = 1 << iota
	classNumber
	classBool
	classNested // or marked as JSON
)

// jsonMark follows a string or a null that is the value of a JSON column, and so is neither
// text nor NULL. To other programs it is white space. It counts only where no other white
// space is around the value, so that a file laid out by hand cannot have it by chance.
const jsonMark = " \t "

// A token is one JSON value.
type token struct {
	class class
	// raw is the value as it is written, and text what it says: a string's characters, or
	// an object or array without its white space.
	raw, text []byte
}

// onlyLooksLikeBytes knows text by the escape that [plugin.Value.AppendJSON] gives it.
func (t *token) onlyLooksLikeBytes() bool { return bytes.HasPrefix(t.raw, []byte(`"\u005cx`)) }

// A scanner takes apart the object or array that text holds. It reads scalars itself,
// which is three times as fast as a jsontext.Decoder, and leaves escapes and the checking
// of nested values to that package.
type scanner struct {
	text []byte
	at   int
	// closer ends the object or array, and first says that none of its items has been read.
	closer byte
	first  bool

	name, value []byte // hold what had to be decoded
	// err is the first fault. After it, nothing more is read.
	err error
}

// open starts on text, which must begin with opener.
func (s *scanner) open(text []byte, opener byte) {
	s.text, s.at, s.closer, s.first, s.err = text, 0, opener+'}'-'{', true, nil
	if !s.skip(opener) {
		s.err = fmt.Errorf(`a row must be a JSON object, such as {"id": 1}, but it starts %.20q`, text)
	}
}

func isSpace(c byte) bool { return c <= ' ' && (c == ' ' || c == '\n' || c == '\r' || c == '\t') }

// peek returns the next byte after white space, and 0 at the end.
func (s *scanner) peek() byte {
	for ; s.at < len(s.text); s.at++ {
		if c := s.text[s.at]; !isSpace(c) {
			return c
		}
	}
	return 0
}

func (s *scanner) skip(c byte) bool {
	if s.peek() != c {
		return false
	}
	s.at++
	return true
}

func (s *scanner) fail(wanted string) {
	const shown = 20
	switch rest := s.text[s.at:]; {
	case s.err != nil:
	case !utf8.Valid(s.text):
		s.err = driver.ErrEncoding
	case len(rest) == 0:
		s.err = fmt.Errorf("it is not JSON: it ends where %s should follow", wanted)
	default:
		s.err = fmt.Errorf("it is not JSON: character %d should start %s, but starts %.*q", utf8.RuneCount(s.text[:s.at])+1, wanted, shown, rest)
	}
}

// more moves to the next member or element, and reports whether there is one.
func (s *scanner) more() bool {
	switch {
	case s.err != nil:
		return false
	case !s.first && s.skip(','):
		return true
	case s.skip(s.closer):
		// Rows cut out of an array by hand keep their commas.
		if s.skip(','); s.peek() != 0 || s.at < len(s.text) {
			s.fail("a new line")
		}
		return false
	case !s.first:
		s.fail(`"," or "` + string(s.closer) + `"`)
		return false
	}
	s.first = false
	return true
}

// skipName consumes a name and its colon if they are written exactly as label.
func (s *scanner) skipName(label string) bool {
	s.peek()
	if rest := s.text[s.at:]; len(rest) < len(label) || string(rest[:len(label)]) != label {
		return false
	}
	s.at += len(label)
	return true
}

// readName consumes a member's name and its colon.
func (s *scanner) readName() []byte {
	if s.peek() != '"' {
		s.fail("a name in double quotes")
		return nil
	}
	name := s.readString(&s.name)
	if !s.skip(':') {
		s.fail(`":"`)
	}
	return name
}

// readValue consumes a value, whose text lasts until the next.
func (s *scanner) readValue(t *token) {
	c := s.peek()
	start, rest := s.at, s.text[s.at:]
	switch c {
	case '"':
		t.class, t.text = classString, s.readString(&s.value)
		t.raw = s.text[start:s.at]
		if s.at < len(s.text) && s.text[s.at] == jsonMark[0] {
			s.readMark(t)
		}
		return
	case '{', '[':
		s.readNested(t)
		return
	case 'n':
		t.class, s.at = classNull, start+wordLength(rest, "null")
	case 't':
		t.class, s.at = classBool, start+wordLength(rest, "true")
	case 'f':
		t.class, s.at = classBool, start+wordLength(rest, "false")
	default:
		t.class, s.at = classNumber, start+numberLength(rest)
	}
	if s.at == start {
		// Python and Spark write these, although JSON has no such numbers.
		if s.at += wordLength(rest, "NaN") + wordLength(rest, "Infinity") + wordLength(rest, "-Infinity"); s.at == start {
			s.fail("a value")
		}
	}
	t.raw = s.text[start:s.at]
	if t.text = t.raw; t.class == classNull {
		s.readMark(t)
	}
}

// readMark makes a value of JSON of t, which has just been read, if the jsonMark follows it.
func (s *scanner) readMark(t *token) {
	start, end := s.at-len(t.raw), s.at+wordLength(s.text[s.at:], jsonMark)
	if end > s.at && start > 0 && s.text[start-1] == ':' && end < len(s.text) && (s.text[end] == ',' || s.text[end] == '}') {
		*t, s.at = token{classNested, s.text[start:end], t.raw}, end
	}
}

func wordLength(text []byte, word string) int {
	if len(text) >= len(word) && string(text[:len(word)]) == word {
		return len(word)
	}
	return 0
}

// numberLength returns the length of the JSON number at the start of text, or 0.
func numberLength(text []byte) int {
	start := wordLength(text, "-")
	end := skipDigits(text, start)
	if end == start || text[start] == '0' && end > start+1 {
		return 0
	}
	if end < len(text) && text[end] == '.' {
		if start, end = end+1, skipDigits(text, end+1); end == start {
			return 0
		}
	}
	if end < len(text) && text[end]|0x20 == 'e' {
		start = end + 1 + wordLength(text[end+1:], "-") + wordLength(text[end+1:], "+")
		if end = skipDigits(text, start); end == start {
			return 0
		}
	}
	return end
}

func skipDigits(text []byte, at int) int {
	for at < len(text) && text[at]-'0' <= 9 {
		at++
	}
	return at
}

// readString consumes a string and returns its characters, in buf if it has escapes.
func (s *scanner) readString(buf *[]byte) []byte {
	start := s.at
	end := start + 1 + plainLength(s.text[start+1:])
	if end < len(s.text) && s.text[end] == '"' {
		s.at = end + 1
		return s.text[start+1 : end]
	}
	frame := framer{inString: true}
	length, closed := frame.scan(s.text[end:])
	if s.at = end + length; !closed {
		s.fail("a closing quote")
		return nil
	}
	var err error
	if *buf, err = jsontext.AppendUnquote((*buf)[:0], s.text[start:s.at]); err != nil {
		s.blame(start, err)
	}
	return *buf
}

// plainLength counts the bytes before the first quote, backslash, control character or
// byte beyond ASCII, eight at a time.
func plainLength(text []byte) int {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	n := 0
	for ; n+8 <= len(text); n += 8 {
		word := binary.LittleEndian.Uint64(text[n:])
		if found := (word | (word - ones*' ') | (word ^ ones*'"' - ones) | (word ^ ones*'\\' - ones)) & highs; found != 0 {
			return n + bits.TrailingZeros64(found)/8
		}
	}
	for n < len(text) && text[n] >= ' ' && text[n] < utf8.RuneSelf && text[n] != '"' && text[n] != '\\' {
		n++
	}
	return n
}

func (s *scanner) readNested(t *token) {
	start := s.at
	length, _ := new(framer).scan(s.text[start:])
	s.at += length
	var err error
	if s.value, err = jsontext.AppendFormat(s.value[:0], s.text[start:s.at], jsontext.AllowDuplicateNames(true)); err != nil {
		s.blame(start, err)
	}
	*t = token{classNested, s.text[start:s.at], s.value}
}

// blame notes what jsontext found in the value at start.
func (s *scanner) blame(start int, err error) {
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok && syntax.Err != nil {
		err = syntax.Err
	}
	switch {
	case s.err != nil:
	case !utf8.Valid(s.text):
		s.err = driver.ErrEncoding
	default:
		s.err = fmt.Errorf("it is not JSON: in the value at character %d: %w", utf8.RuneCount(s.text[:start])+1, err)
	}
}

// A framer finds where a string, object or array ends, in text that may come in pieces.
// It matches quotes and counts brackets, and checks nothing else.
type framer struct {
	depth             int
	inString, escaped bool
}

// scan returns how much of text belongs to the value, and whether that is the last of it.
func (f *framer) scan(text []byte) (length int, closed bool) {
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case f.escaped:
			f.escaped = false
			continue
		case c == '"':
			f.inString = !f.inString
		case f.inString && c == '\\':
			f.escaped = true
		case f.inString:
			i += plainLength(text[i+1:])
		case c == '{' || c == '[':
			f.depth++
		case c == '}' || c == ']':
			f.depth--
		}
		if f.depth <= 0 && !f.inString {
			return i + 1, true
		}
	}
	return len(text), false
}

// trimLine drops what may surround a row on its line: white space, the record separator of
// JSON text sequences, DOS's end-of-file mark, and the byte-order mark of an appended file.
func trimLine(line []byte) []byte {
	if len(line) > 0 && line[0] == '{' && line[len(line)-1] == '}' {
		return line
	}
	return bytes.Trim(line, " \t\r\x1e\x1a\uFEFF")
}
