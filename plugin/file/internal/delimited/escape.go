package delimited

import (
	"bytes"
	"encoding/binary"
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

// A Quoter writes fields so that a [Scanner] of the same [Dialect] reads them unchanged.
type Quoter struct {
	Dialect
	// special holds the bytes that plain text lacks, each repeated through a word.
	special [3]uint64
}

const everyByte = 0x0101010101010101

// NewQuoter returns the quoter of d.
func NewQuoter(d Dialect) Quoter {
	other := d.Delimiter[0]
	if d.Quote != 0 {
		other = d.Quote
	}
	q := Quoter{Dialect: d, special: [3]uint64{uint64(d.Delimiter[0]) * everyByte, uint64(other) * everyByte, '\n' * everyByte}}
	if d.LineEnd != "" {
		q.special[2] = uint64(d.LineEnd[0]) * everyByte
	}
	return q
}

// Plain reports whether text can stand as it is.
func (q *Quoter) Plain(text []byte) bool {
	if q.Quote == 0 && q.Backslash && bytes.IndexByte(text, '\\') >= 0 {
		return false
	}
	if len(text) >= 8 && !q.suspect(text) {
		return true
	}
	if q.Quote == 0 && !q.Backslash {
		return !runsInto(text, q.Delimiter) && (q.LineEnd != "" && !runsInto(text, q.LineEnd) || q.LineEnd == "" && !bytes.ContainsAny(text, "\r\n"))
	}
	for _, c := range text {
		if q.isSpecial(c) {
			return false
		}
	}
	return true
}

func (q *Quoter) isSpecial(c byte) bool {
	return c == byte(q.special[0]) || c == byte(q.special[1]) || c == byte(q.special[2]) || c == '\r' || c == '\n'
}

// suspect looks at eight bytes at a time for special ones and those up to CR. In word-x&^word
// the top bit of some byte is set exactly if some byte of word is less than that of x.
func (q *Quoter) suspect(text []byte) bool {
	x, y, z := q.special[0], q.special[1], q.special[2]
	look := func(word uint64) uint64 {
		a, b, c := word^x, word^y, word^z
		return (a-everyByte)&^a | (b-everyByte)&^b | (c-everyByte)&^c | (word-('\r'+1)*everyByte)&^word
	}
	found := look(binary.LittleEndian.Uint64(text[len(text)-8:]))
	for ; len(text) > 8; text = text[8:] {
		found |= look(binary.LittleEndian.Uint64(text))
	}
	return found&(0x80*everyByte) != 0
}

// runsInto reports whether mark would be found too early in text followed by mark.
func runsInto(text []byte, mark string) bool {
	for n := 1; n < len(mark); n++ {
		if bytes.HasSuffix(text, []byte(mark[:n])) && strings.HasPrefix(mark, mark[n:]) {
			return true
		}
	}
	return bytes.Contains(text, []byte(mark))
}

// Append appends text in quotes or else with backslashes. It reports whether the dialect
// has either.
func (q *Quoter) Append(dst, text []byte) ([]byte, bool) {
	switch {
	case q.Quote == 0 && !q.Backslash:
		return dst, false
	case q.Quote == 0:
		return q.appendEscaped(dst, text), true
	case q.Backslash:
		return append(q.appendEscaped(append(dst, q.Quote), text), q.Quote), true
	}
	dst = append(dst, q.Quote)
	for {
		i := bytes.IndexByte(text, q.Quote)
		if i < 0 {
			return append(append(dst, text...), q.Quote), true
		}
		dst, text = append(append(dst, text[:i+1]...), q.Quote), text[i+1:]
	}
}

func (q *Quoter) appendEscaped(dst, text []byte) []byte {
	for _, c := range text {
		if c == '\\' || q.Quote != 0 && c == q.Quote || q.Quote == 0 && q.isSpecial(c) {
			dst = append(dst, '\\')
			if letter := strings.IndexByte(escapedBytes[:3], c); letter >= 0 {
				c = escapeLetters[letter]
			}
		}
		dst = append(dst, c)
	}
	return dst
}
