package csv

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/file/driver"
	"github.com/sluice-etl/sluice/plugin/file/internal/infer"
)

// A notation is a way to spell numbers other than the plain one.
type notation struct {
	point     byte
	thousands string // any of these may separate them
}

func decimalComma() notation    { return notation{',', ". \u00a0\u202f"} }
func thousandsCommas() notation { return notation{'.', ","} }

// notation returns the zero value for plain numbers.
func (c Format) notation() notation {
	switch {
	case c.DecimalSeparator == ',':
		return decimalComma()
	case c.ThousandsCommas:
		return thousandsCommas()
	default:
		return notation{}
	}
}

// appendPlain appends the plain form of text, and reports whether that is a number.
func (n notation) appendPlain(dst, text []byte) ([]byte, bool) {
	start := len(dst)
	whole, fraction, hasFraction := bytes.Cut(text, []byte{n.point})
	digits, grouped := 0, false
	for _, r := range string(whole) {
		switch {
		case r == '-' && len(dst) == start:
			dst = append(dst, '-')
		case r >= '0' && r <= '9':
			dst, digits = append(dst, byte(r)), digits+1
		case strings.ContainsRune(n.thousands, r) && (digits == 3 || !grouped && digits > 0 && digits < 3):
			digits, grouped = 0, true
		default:
			return dst, false
		}
	}
	if hasFraction {
		dst = append(append(dst, '.'), fraction...)
	}
	return dst, (!grouped || digits == 3) && infer.Spells(plugin.KindDecimal, dst[start:])
}

// misreads reports whether text, which is no number in n, could pass for a plain one.
func (n notation) misreads(text []byte) bool {
	return n.point != '.' && bytes.IndexByte(text, '.') >= 0
}

// points is what the numbers of a column show of the meaning of their points.
type points struct {
	// decimal is set by a number whose point cannot separate thousands, such as 1.5 or 0.125.
	decimal bool
	// place and example are of the first that can be read both ways, such as 1.200.
	place, example string
}

func (p *points) observe(in *driver.Input, line int64, text []byte) {
	if p.decimal || bytes.IndexByte(text, '.') < 0 {
		return
	}
	var plain [16]byte
	if _, grouped := decimalComma().appendPlain(plain[:0], text); !grouped {
		p.decimal = true
	} else if p.example == "" {
		p.place, p.example = fmt.Sprintf("%s line %d", in.Name, line), string(text)
	}
}

// checkPoints refuses to read 1.200 as 1.2 where the file looks European: it has decimal
// commas, or else semicolons and no number that proves a decimal point.
func (s *sampler) checkPoints() error {
	if s.DecimalSeparator == '.' || s.numbers.point != 0 {
		return nil
	}
	var hasCommas, hasPoints bool
	for i := range s.seen {
		seen := &s.seen[i]
		hasCommas = hasCommas || seen.hints.commas > seen.hints.thousands && seen.hints.commas+seen.hints.typed == seen.hints.looked
		hasPoints = hasPoints || seen.points.decimal && infer.IsNumber(seen.Kind())
	}
	if !hasCommas && (hasPoints || s.dialect.Delimiter != ";") {
		return nil
	}
	for i, column := range s.schema {
		if p := s.seen[i].points; p.example != "" && !p.decimal && infer.IsNumber(s.seen[i].Kind()) && !s.columns[i].isDeclared {
			return fmt.Errorf(`%s: column %q has numbers such as %s; set "decimalSeparator" to "," if the point separates thousands, or to "." if it starts the fraction`,
				p.place, column.Name, p.example)
		}
	}
	return nil
}
