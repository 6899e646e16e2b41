package delimited

import (
	"bytes"
	"strconv"
	"strings"
	"unicode/utf8"
)

// The letters that follow a backslash, and the bytes that they stand for.
const (
	escapeLetters = "nrtbfvae0"
	escapedBytes  = "\n\r\t\b\f\v\a\x1b\x00"
)

func (s *Scanner) unescape(f Field) []byte {
	text, out := s.buf[f.start:f.end], s.scratch[:0]
	for !s.Backslash {
		i := bytes.IndexByte(text, s.Quote)
		if i < 0 {
			s.scratch = append(out, text...)
			return s.scratch
		}
		out, text = append(out, text[:i+1]...), text[i+2:]
	}
	for i := 0; i < len(text); i++ {
		c := text[i]
		if c == s.Quote && f.Quoted {
			i++
		} else if c == '\\' && i+1 < len(text) {
			i++
			c = text[i]
			if r, ok := codePoint(text[i:]); ok {
				out, i = utf8.AppendRune(out, r), i+4
				continue
			}
			if letter := strings.IndexByte(escapeLetters, c); letter >= 0 {
				c = escapedBytes[letter]
			}
		}
		out = append(out, c)
	}
	s.scratch = out
	return out
}

// codePoint reads a character spelt as "u00e9".
func codePoint(text []byte) (rune, bool) {
	if len(text) < 5 || text[0] != 'u' {
		return 0, false
	}
	n, err := strconv.ParseUint(string(text[1:5]), 16, 16)
	return rune(n), err == nil && utf8.ValidRune(rune(n))
}
