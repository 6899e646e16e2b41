package file

import (
	"bytes"
	"strings"

	"github.com/sluice-etl/sluice/plugin"
)

// A notation is a way to spell numbers other than the plain one.
type notation struct {
	point     byte
	thousands string // any of these may separate them
}

func decimalComma() notation    { return notation{',', ". \u00a0\u202f"} }
func thousandsCommas() notation { return notation{'.', ","} }

// notation returns the zero value for plain numbers.
func (c CSV) notation() notation {
	switch {
	case c.DecimalComma:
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
	return dst, (!grouped || digits == 3) && spells(plugin.KindDecimal, dst[start:])
}

// misreads reports whether text, which is no number in n, could pass for a plain one.
func (n notation) misreads(text []byte) bool {
	return n.point != '.' && bytes.IndexByte(text, '.') >= 0
}
