package excel

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"
)

// maxTextBytes bounds a tag and a cell's text. Excel's longest takes 230 kB when escaped.
const maxTextBytes = 1 << 20

var (
	errLongText = fmt.Errorf("a cell or tag has more than %d bytes", maxTextBytes)
	errXML      = errors.New("the workbook's XML is damaged")
)

// An xmlScanner walks through the tags of a sheet or of the shared strings. It takes a
// tenth of the time of encoding/xml, which reads the small parts of a workbook.
type xmlScanner struct {
	r   io.Reader
	buf []byte
	at  int

	// The current tag, whose bytes last until the next. Its name has no prefix.
	name, attributes []byte
	closing, empty   bool

	// text collects what stands between tags, while wantText is set.
	text     []byte
	wantText bool
}

// find returns the distance to the next mark at or after from.
func (s *xmlScanner) find(from int, mark string) (int, error) {
	for {
		if i := bytes.Index(s.buf[s.at+from:], []byte(mark)); i >= 0 {
			return from + i, nil
		}
		held := len(s.buf) - s.at
		if from = max(from, held-len(mark)); held > maxTextBytes {
			return 0, errLongText
		}
		s.buf, s.at = slices.Grow(s.buf[:copy(s.buf, s.buf[s.at:])], 64<<10), 0
		n, err := io.ReadAtLeast(s.r, s.buf[held:cap(s.buf)], 1)
		if s.buf = s.buf[:held+n]; err != nil {
			return 0, err
		}
	}
}

// next moves to the next tag of an element. At the end of the text it returns [io.EOF].
func (s *xmlScanner) next() error {
	for {
		length, err := s.find(0, "<")
		if err != nil {
			return err
		}
		if s.wantText {
			if s.text, err = appendUnescaped(s.text, s.buf[s.at:][:length]); err != nil {
				return err
			}
		}
		if s.at += length; len(s.text) > maxTextBytes {
			return errLongText
		}
		if length, err = s.find(0, ">"); err != nil {
			return err
		}
		switch tag := s.buf[s.at:][:length]; {
		case length > 1 && tag[1] != '!' && tag[1] != '?':
			return s.readTag(length)
		case bytes.HasPrefix(tag, []byte("<![CDATA[")):
			err = s.skipTo(len("<![CDATA["), "]]>", s.wantText)
		case bytes.HasPrefix(tag, []byte("<!--")):
			err = s.skipTo(len("<!--"), "-->", false)
		case bytes.HasPrefix(tag, []byte("<?")):
			err = s.skipTo(len("<?"), "?>", false)
		default:
			err = errXML
		}
		if err != nil {
			return err
		}
	}
}

// within is next inside an element, where the text must not end.
func (s *xmlScanner) within() error {
	err := s.next()
	if err == io.EOF { //nolint:errorlint // a wrapped EOF is a broken connection
		return errXML
	}
	return err
}

func (s *xmlScanner) skipTo(from int, mark string, keep bool) error {
	end, err := s.find(from, mark)
	if err != nil {
		return err
	}
	if keep {
		s.text = appendLines(s.text, s.buf[s.at+from:s.at+end])
	}
	s.at += end + len(mark)
	return nil
}

// readTag takes the tag that ends at length, or later if that ">" stands between quotes.
func (s *xmlScanner) readTag(length int) (err error) {
	var quote byte
	nameStart, nameEnd := 1, 0
	for i := 1; i < length || quote != 0; i++ {
		if i == length {
			if length, err = s.find(length+1, ">"); err != nil {
				return err
			}
		}
		switch c := s.buf[s.at+i]; {
		case nameEnd == 0 && (c == ':' || c == '/' && i == 1):
			nameStart = i + 1
		case nameEnd == 0 && (c <= ' ' || c == '/'):
			nameEnd = i
		case c == quote && c != 0:
			quote = 0
		case quote == 0 && (c == '"' || c == '\''):
			quote = c
		}
	}
	if nameEnd == 0 {
		nameEnd = length
	}
	tag := s.buf[s.at:][:length]
	s.name, s.attributes = tag[nameStart:nameEnd], tag[nameEnd:]
	s.closing, s.empty = tag[1] == '/', tag[length-1] == '/'
	s.at += length + 1
	return nil
}

func (s *xmlScanner) opens(name string) bool { return !s.closing && string(s.name) == name }
func (s *xmlScanner) closes(name string) bool {
	return (s.closing || s.empty) && string(s.name) == name
}

// attribute cuts the next attribute off the current tag.
func (s *xmlScanner) attribute() (name, value []byte, ok bool) {
	name, rest, _ := bytes.Cut(s.attributes, []byte("="))
	if rest = bytes.TrimSpace(rest); len(rest) == 0 {
		return nil, nil, false
	}
	value, s.attributes, ok = bytes.Cut(rest[1:], rest[:1])
	return bytes.TrimSpace(name), value, ok
}

// readText adds to text the content of the element that has just opened.
func (s *xmlScanner) readText() error {
	if s.empty {
		return nil
	}
	s.wantText = true
	err := s.within()
	if s.wantText = false; err == nil && !s.closing {
		return errXML
	}
	return err
}

// readString puts in text the string of the element that has just opened: its runs of
// text, but not the guides to their pronunciation.
func (s *xmlScanner) readString(element string) error {
	s.text = s.text[:0]
	for phonetic := false; !s.closes(element); {
		if err := s.within(); err != nil {
			return err
		}
		if string(s.name) == "rPh" {
			phonetic = !s.closes("rPh")
		} else if s.opens("t") && !phonetic {
			if err := s.readText(); err != nil {
				return err
			}
		}
	}
	s.text = decodeEscapes(s.text)
	return nil
}

// appendLines appends text with line feeds for its line ends, as XML demands.
func appendLines(dst, text []byte) []byte {
	for {
		line, rest, found := bytes.Cut(text, []byte("\r"))
		if dst = append(dst, line...); !found {
			return dst
		}
		dst, text = append(dst, '\n'), bytes.TrimPrefix(rest, []byte("\n"))
	}
}

func appendUnescaped(dst, text []byte) ([]byte, error) {
	for {
		plain, rest, found := bytes.Cut(text, []byte("&"))
		if dst = appendLines(dst, plain); !found {
			return dst, nil
		}
		entity, rest, closed := bytes.Cut(rest, []byte(";"))
		r := entityRune(string(entity))
		if !closed || !utf8.ValidRune(r) {
			return dst, errXML
		}
		dst, text = utf8.AppendRune(dst, r), rest
	}
}

func entityRune(entity string) rune {
	if i := slices.Index([]string{"lt", "gt", "amp", "quot", "apos"}, entity); i >= 0 {
		return rune(`<>&"'`[i])
	}
	if len(entity) < 2 || entity[0] != '#' {
		return -1
	}
	digits, base := entity[1:], 10
	if digits[0] == 'x' {
		digits, base = digits[1:], 16
	}
	n, err := strconv.ParseUint(digits, base, 31)
	if err != nil {
		return -1
	}
	return rune(n)
}

// escapeLength is that of _x000D_, by which a workbook spells what XML cannot hold.
const escapeLength = len("_x000D_")

// escapeAt returns the UTF-16 unit whose escape starts text, or -1.
func escapeAt(text []byte) rune {
	if len(text) < escapeLength || text[0] != '_' || text[1] != 'x' || text[escapeLength-1] != '_' {
		return -1
	}
	unit, err := strconv.ParseUint(string(text[2:escapeLength-1]), 16, 16)
	if err != nil {
		return -1
	}
	return rune(unit)
}

// decodeEscapes works in place.
func decodeEscapes(text []byte) []byte {
	if !bytes.Contains(text, []byte("_x")) {
		return text
	}
	out := text[:0]
	for len(text) > 0 {
		r, length := escapeAt(text), escapeLength
		if utf16.IsSurrogate(r) {
			if r, length = utf16.DecodeRune(r, escapeAt(text[length:])), 2*length; r == utf8.RuneError {
				r = -1
			}
		}
		if r < 0 {
			out, text = append(out, text[0]), text[1:]
		} else {
			out, text = utf8.AppendRune(out, r), text[length:]
		}
	}
	return out
}

// appendEscaped appends text as the content of an element or an attribute.
func appendEscaped(dst, text []byte) []byte {
	copied := 0
	for i, c := range text {
		if c >= ' ' && c != '<' && c != '>' && c != '&' && c != '"' && c != '_' && c != 0xef {
			continue
		}
		switch {
		case c == '\n' || c == '\t':
		case c == '_':
			// The "_" that would close it may be the start of our own next escape.
			if rest := text[i:]; len(rest) >= escapeLength && rest[1] == 'x' && len(bytes.Trim(rest[2:escapeLength-1], "0123456789abcdefABCDEF")) == 0 {
				dst, copied = append(append(dst, text[copied:i]...), "_x005F_"...), i+1
			}
		case c == 0xef:
			if r, size := utf8.DecodeRune(text[i:]); r == 0xfffe || r == 0xffff {
				dst, copied = fmt.Appendf(append(dst, text[copied:i]...), "_x%04X_", r), i+size
			}
		case c < ' ' && c != '\r':
			dst, copied = fmt.Appendf(append(dst, text[copied:i]...), "_x%04X_", c), i+1
		default:
			dst, copied = append(append(dst, text[copied:i]...), '&', '#', '0'+c/10, '0'+c%10, ';'), i+1
		}
	}
	return append(dst, text[copied:]...)
}
