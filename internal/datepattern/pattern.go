// Package datepattern reads and writes times in the patterns of Java's SimpleDateFormat.
//
// It differs from Java where Java changes values: the whole text must match, an
// impossible date does not roll over, and S is a fraction of a second of any length.
// Names are English.
package datepattern

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// A Pattern is a compiled pattern. It is safe for concurrent use.
type Pattern struct {
	text  string
	parts []part
	// firstYear starts the century that a two-digit year falls into, as in Java.
	firstYear int

	hasDate, hasClock, hasOffset, hasFraction bool
}

// A part is a run of one pattern letter, or else literal text.
type part struct {
	letter  byte
	width   int
	literal string
}

func (p part) numeric() bool {
	return p.letter != 0 && strings.IndexByte("ydDHkKhmsS", p.letter) >= 0 || p.letter == 'M' && p.width < 3
}

// Compile parses a pattern such as "yyyy-MM-dd'T'HH:mm:ss.SSSXXX".
func Compile(text string) (*Pattern, error) {
	p := &Pattern{text: text, firstYear: time.Now().Year() - 80}
	quoted := false
	for rest := text; rest != ""; {
		c, width := rest[0], 1
		switch {
		case strings.HasPrefix(rest, "''"):
			width = 2
			p.parts = append(p.parts, part{literal: "'"})
		case c == '\'':
			quoted = !quoted
		case quoted || c|0x20 < 'a' || c|0x20 > 'z':
			p.parts = append(p.parts, part{literal: rest[:1]})
		default:
			width = len(rest) - len(strings.TrimLeft(rest, rest[:1]))
			if err := p.addField(c, width); err != nil {
				return nil, fmt.Errorf("date pattern %q: %w", text, err)
			}
		}
		rest = rest[width:]
	}
	switch {
	case quoted:
		return nil, fmt.Errorf("date pattern %q: a quote is not closed", text)
	case !p.hasDate && !p.hasClock:
		return nil, fmt.Errorf("date pattern %q has no field; write it as in yyyy-MM-dd HH:mm:ss", text)
	}
	return p, nil
}

func (p *Pattern) addField(letter byte, width int) error {
	switch letter {
	case 'y', 'M', 'd', 'D', 'E':
		p.hasDate = true
	case 'H', 'k', 'K', 'h', 'm', 's', 'S', 'a':
		p.hasClock = true
		p.hasFraction = p.hasFraction || letter == 'S'
	case 'X', 'Z', 'z':
		p.hasOffset = true
	case 'Y':
		return fmt.Errorf("%c is the year of the week, which is wrong around New Year; use y", letter)
	default:
		return fmt.Errorf("the letter %c is not supported; put literal text in single quotes", letter)
	}
	p.parts = append(p.parts, part{letter: letter, width: width})
	return nil
}

func (p *Pattern) String() string { return p.text }

// HasDate reports whether the pattern has a field of the calendar.
func (p *Pattern) HasDate() bool { return p.hasDate }

// HasClock reports whether the pattern has a field of the time of day.
func (p *Pattern) HasClock() bool { return p.hasClock }

// HasOffset reports whether the pattern has a zone offset.
func (p *Pattern) HasOffset() bool { return p.hasOffset }

// Append appends t, as its own zone shows it.
func (p *Pattern) Append(dst []byte, t time.Time) []byte {
	for _, part := range p.parts {
		switch {
		case part.letter == 0:
			dst = append(dst, part.literal...)
		case part.letter == 'S':
			start := len(dst)
			dst = appendPadded(dst, t.Nanosecond(), 9)
			for len(dst) < start+part.width {
				dst = append(dst, '0')
			}
			dst = dst[:start+part.width]
		case part.numeric():
			dst = appendPadded(dst, part.number(t), part.width)
		default:
			dst = t.AppendFormat(dst, part.layout())
		}
	}
	return dst
}

func (p part) number(t time.Time) int {
	switch p.letter {
	case 'y':
		if p.width == 2 {
			return t.Year() % 100
		}
		return t.Year()
	case 'M':
		return int(t.Month())
	case 'd':
		return t.Day()
	case 'D':
		return t.YearDay()
	case 'H':
		return t.Hour()
	case 'k':
		return (t.Hour()+23)%24 + 1
	case 'K':
		return t.Hour() % 12
	case 'h':
		return (t.Hour()+11)%12 + 1
	case 'm':
		return t.Minute()
	default:
		return t.Second()
	}
}

// layout returns Go's layout for a field that is not a number.
func (p part) layout() string {
	switch {
	case p.letter == 'M' && p.width == 3:
		return "Jan"
	case p.letter == 'M':
		return "January"
	case p.letter == 'E' && p.width <= 3:
		return "Mon"
	case p.letter == 'E':
		return "Monday"
	case p.letter == 'a':
		return "PM"
	case p.letter == 'z':
		return "GMT-07:00" // abbreviations such as CST name several zones
	case p.letter == 'Z':
		return "-0700"
	case p.width == 1:
		return "Z07"
	case p.width == 2:
		return "Z0700"
	default:
		return "Z07:00"
	}
}

func appendPadded(dst []byte, n, width int) []byte {
	if n < 0 {
		dst, n = append(dst, '-'), -n
	}
	var buf [20]byte
	digits := strconv.AppendInt(buf[:0], int64(n), 10)
	for range width - len(digits) {
		dst = append(dst, '0')
	}
	return append(dst, digits...)
}
