package file

import (
	"bytes"
	"fmt"
	"strings"
	"unicode"

	"github.com/sluice-etl/sluice/plugin"
)

// hints notices a column that is read as text although a person would see numbers or dates
// in it. Nothing is guessed: the advice names the setting that gives it a type.
type hints struct {
	looked, typed, commas, grouped, dates, adorned int
	// place and example are of the value that made the column text, or else of the first.
	place, example string
}

// hintRows is how many values of a column are looked at.
const hintRows = 100

func (h *hints) observe(in *Input, line int64, text []byte, before plugin.Kind, seen *columnSample) {
	if before == plugin.KindNull || before != plugin.KindText && seen.kind == plugin.KindText {
		h.place, h.example = fmt.Sprintf("%s line %d", in.Name, line), fmt.Sprintf("%.40q", text)
	}
	if h.looked == hintRows {
		return
	}
	h.looked++
	_, pointed := appendPointed(nil, text)
	switch digits := skeleton(text); {
	case kindOf(text) != plugin.KindText:
		h.typed++
		if scale, _ := plainScale(text); pointed && scale == 3 {
			h.grouped++
		}
	case pointed:
		h.commas++
	case looksLikeDate(text, digits):
		h.dates++
	case looksLikeAmount(text, digits):
		h.adorned++
	}
}

// skeleton returns text with "9" for each run of digits and "a" for each run of letters.
func skeleton(text []byte) string {
	var out []rune
	for _, r := range string(text[:min(len(text), 40)]) {
		if unicode.IsDigit(r) {
			r = '9'
		} else if unicode.IsLetter(r) {
			r = 'a'
		}
		if len(out) == 0 || r != out[len(out)-1] {
			out = append(out, r)
		}
	}
	return string(out)
}

func looksLikeDate(text []byte, skeleton string) bool {
	date, _, _ := strings.Cut(skeleton, " 9:9")
	switch date {
	case "9/9/9", "9 a 9", "9-a-9", "a 9, 9":
		return true
	case "9.9.9", "9-9-9": // unless it is a version or a telephone number
		day, _, _ := bytes.Cut(text, []byte{' '})
		return len(day) >= len("1.1.2024") && len(day) <= len("31.12.2024") && !bytes.ContainsAny(day[len(day)-4:], ".-")
	default:
		return false
	}
}

// looksLikeAmount reports whether text is a number with separators, a sign of its own or a unit.
func looksLikeAmount(text []byte, skeleton string) bool {
	number := strings.Trim(strings.TrimSuffix(skeleton, " a"), "-−()$€£¥% ")
	if number == skeleton && !bytes.ContainsRune(text, ',') {
		return false
	}
	return strings.HasPrefix(number, "9") && strings.Trim(number, "9,. \u00a0") == "" && strings.HasSuffix(number, "9")
}

func (h *hints) advice(column plugin.Column, delimiter string, decimalComma bool) string {
	if column.Kind != plugin.KindText {
		if h.grouped > 0 && delimiter == ";" && !decimalComma && h.grouped*2 > h.looked {
			return fmt.Sprintf(`%s: column %q has numbers such as %s, whose point is read as the decimal point; if it separates thousands, set "decimalSeparator": ","`, h.place, column.Name, h.example)
		}
		return ""
	}
	kept := fmt.Sprintf("%s: column %q is read as text because of %s", h.place, column.Name, h.example)
	switch numbers := h.typed + h.commas + h.adorned; {
	case h.looked == 0:
		return ""
	case h.dates+h.typed == h.looked && h.dates > 0:
		return kept + fmt.Sprintf(`; day and month are never guessed, so for dates give their pattern, as in "types": {%q: "date(dd/MM/yyyy)"}`, column.Name)
	case h.commas+h.typed == h.looked && h.commas > 0 && !decimalComma:
		return kept + `; for numbers with a decimal comma, set "decimalSeparator": ","`
	case numbers == h.looked && h.adorned > 0:
		return kept + "; a number has no unit, brackets or thousands separators, and its sign comes first"
	case 3*h.typed >= 2*h.looked && h.example != "" && h.textual():
		return kept + fmt.Sprintf(`, unlike most of its values; if that stands for a missing value, set "null", or declare {%q: ...} in "types" to reject such rows`, column.Name)
	default:
		return ""
	}
}

// textual reports whether the example is more than a code with leading zeros.
func (h *hints) textual() bool { return strings.Trim(h.example, `"0123456789`) != "" }

// appendPointed appends the plain form of a number with a decimal comma and perhaps with
// points or spaces between its thousands, and reports whether text is one.
func appendPointed(dst, text []byte) ([]byte, bool) {
	start := len(dst)
	whole, fraction, hasFraction := bytes.Cut(text, []byte{','})
	digits, grouped := 0, false
	for _, r := range string(whole) {
		switch {
		case r == '-' && len(dst) == start:
			dst = append(dst, '-')
		case r >= '0' && r <= '9':
			dst, digits = append(dst, byte(r)), digits+1
		case strings.ContainsRune(". \u00a0\u202f", r) && (digits == 3 || !grouped && digits > 0 && digits < 3):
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
