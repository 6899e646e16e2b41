// Package datepattern reads and writes times in the patterns of Java's SimpleDateFormat.
//
// It differs from Java where Java changes values: the whole text must match, an
// impossible date does not roll over, S is a fraction of a second of any length, h and K
// count to 23 in a pattern without AM and PM, and a slip such as yyyy-mm-dd is refused.
// Names are English.
package datepattern

import (
	"fmt"
	"strings"
	"time"
)

// A Pattern is a compiled pattern. It is safe for concurrent use.
type Pattern struct {
	text  string
	parts []part
	// firstYear starts the century that a two-digit year falls into, as in Java.
	firstYear int

	hasDate, hasClock, hasOffset bool
}

// A part is a run of one pattern letter, or else one byte of literal text.
type part struct {
	letter  byte
	width   int
	literal byte

	// abuts is set between two numbers, where only the width can tell where one ends.
	abuts bool
	// takesFraction is set for seconds that no other number follows.
	takesFraction bool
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
			p.parts = append(p.parts, part{literal: '\''})
		case c == '\'':
			quoted = !quoted
		case quoted || c|0x20 < 'a' || c|0x20 > 'z':
			p.parts = append(p.parts, part{literal: c})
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
	if slip := p.slip(); slip != "" {
		return nil, fmt.Errorf("date pattern %q: %s", text, slip)
	}
	p.relateParts()
	return p, nil
}

func (p *Pattern) count(letters string) (n int) {
	for _, part := range p.parts {
		if part.letter != 0 && strings.IndexByte(letters, part.letter) >= 0 {
			n++
		}
	}
	return n
}

// slip describes a letter in the wrong case, with which Java gives wrong dates silently.
func (p *Pattern) slip() string {
	has := func(letters string) bool { return p.count(letters) > 0 }
	switch {
	case has("m") && !has("M") && has("yd") && (!has("HkKh") || has("y") && has("d")):
		return "m is the minute; the month is M"
	case has("M") && has("HkKh") && !has("m") && (has("s") || p.count("M") > 1 && p.count("yd") < 3 || !has("yd")):
		return "M is the month; the minute is m"
	case has("D") && has("M") && !has("d"):
		return "D is the day of the year; the day of the month is d"
	case has("S") && has("m") && !has("s"):
		return "S is the fraction of a second; the second is s"
	default:
		return ""
	}
}

func (p *Pattern) relateParts() {
	halves, fraction := p.count("a") > 0, p.count("S") > 0
	var lastNumber *part
	for i := range p.parts {
		part := &p.parts[i]
		if !part.numeric() {
			continue
		}
		part.abuts = i+1 < len(p.parts) && p.parts[i+1].numeric() || i > 0 && p.parts[i-1].numeric()
		if !halves && (part.letter == 'h' || part.letter == 'K') {
			part.letter = 'H' // job files often write hh for HH, which would lose the afternoon
		}
		if part.letter == 'y' && part.width != 2 && (part.abuts || part.width == 3) {
			part.width = max(part.width, 4)
		}
		lastNumber = part
	}
	if lastNumber != nil && lastNumber.letter == 's' {
		lastNumber.takesFraction = !fraction
	}
}

func (p *Pattern) addField(letter byte, width int) error {
	switch letter {
	case 'y', 'M', 'd', 'D', 'E':
		p.hasDate = true
	case 'H', 'k', 'K', 'h', 'm', 's', 'S', 'a':
		p.hasClock = true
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
