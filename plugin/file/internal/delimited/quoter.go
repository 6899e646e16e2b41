package delimited

import (
	"bytes"
	"encoding/binary"
	"slices"
	"strings"
	"unicode/utf8"
)

// A Quoter writes fields so that a [Scanner] of the same [Dialect] reads them unchanged.
type Quoter struct {
	Dialect
	// Beside line ends, plain text lacks these bytes.
	delimiter, quote, lineEnd byte
	// quick is set where only line ends and two bytes of ASCII can matter.
	quick bool
}

// NewQuoter returns the quoter of d.
func NewQuoter(d Dialect) Quoter {
	q := Quoter{Dialect: d, delimiter: d.Delimiter[0], quote: d.Quote, lineEnd: '\n'}
	if d.Quote == 0 && d.Backslash {
		q.quote = '\\'
	} else if d.Quote == 0 {
		q.quote = q.delimiter
	}
	if d.LineEnd != "" {
		q.lineEnd = d.LineEnd[0]
	}
	q.quick = q.delimiter|q.quote < utf8.RuneSelf && q.lineEnd <= '\r'
	return q
}

// AppendPlain appends text if it can stand as it is, and reports whether it has.
func (q *Quoter) AppendPlain(dst, text []byte) ([]byte, bool) {
	const size = 8
	n, start := len(text), len(dst)
	if n >= size && q.quick {
		// One pass copies the text and looks at it.
		dst = slices.Grow(dst, n)
		out, x, y := dst[start:start+n], uint64(q.delimiter)*everyByte, uint64(q.quote)*everyByte
		last := binary.LittleEndian.Uint64(text[n-size:])
		found := suspects(last, x, y)
		for i := 0; i+size < n; i += size {
			w := binary.LittleEndian.Uint64(text[i : i+size : n])
			binary.LittleEndian.PutUint64(out[i:i+size:n], w)
			found |= suspects(w, x, y)
		}
		binary.LittleEndian.PutUint64(out[n-size:], last)
		if found&topBits == 0 {
			return dst[:start+n], true
		}
	}
	if !q.plain(text) {
		return dst, false
	}
	return append(dst, text...), true
}

func (q *Quoter) plain(text []byte) bool {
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
	return c == q.delimiter || c == q.quote || c == q.lineEnd || c == '\r' || c == '\n'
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
