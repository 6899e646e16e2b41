package csv

import (
	"bytes"
	"fmt"
	"strings"
	"unicode"

	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/file/driver"
	"github.com/sluice-etl/sluice/plugin/file/internal/infer"
)

// hints notices a column that is read as text although a person would see numbers or dates
// in it. Nothing is guessed: the advice names the setting that gives it a type.
type hints struct {
	looked, typed, commas, thousands, dates, adorned, padded int
	// place and example are of the value that made the column text, or else of the first.
	place, example string
	pattern        string // a type that the dates might have
}

// hintRows is how many values of a column are looked at.
const hintRows = 100

func (h *hints) observe(in *driver.Input, line int64, text []byte, before plugin.Kind, seen *columnSample) {
	if before == plugin.KindNull || before != plugin.KindText && seen.Kind() == plugin.KindText {
		h.place, h.example = fmt.Sprintf("%s line %d", in.Name, line), fmt.Sprintf("%.40q", text)
	}
	if h.looked == hintRows {
		return
	}
	h.looked++
	_, pointed := decimalComma().appendPlain(nil, text)
	_, separated := thousandsCommas().appendPlain(nil, text)
	switch digits := skeleton(text); {
	case infer.KindOf(text) != plugin.KindText:
		h.typed++
	case len(bytes.TrimSpace(text)) > 0 && infer.KindOf(bytes.TrimSpace(text)) != plugin.KindText:
		h.padded++
	case pointed || separated:
		// 1,234 is a number in both notations.
		h.adorned++
		if pointed {
			h.commas++
		}
		if separated {
			h.thousands++
		}
	case looksLikeDate(text, digits):
		h.dates++
		h.pattern = patternLike(digits)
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

// patternLike returns a type for dates with this skeleton, if their day comes first.
func patternLike(skeleton string) string {
	date, clock, hasClock := strings.Cut(skeleton, " 9:9")
	date = strings.Replace(strings.Replace(date, "a", "MMM", 1), "9", "dd", 1)
	date = strings.Replace(date[:len(date)-1], "9", "MM", 1) + "yyyy"
	if !hasClock {
		return "date(" + date + ")"
	}
	return "timestamp(" + date + " HH:mm" + strings.Repeat(":ss", min(len(clock), 1)) + ")"
}

// looksLikeAmount reports whether text is a number with separators, a sign of its own or a unit.
func looksLikeAmount(text []byte, skeleton string) bool {
	number := strings.Trim(strings.TrimSuffix(skeleton, " a"), "-−()$€£¥% ")
	if number == skeleton && !bytes.ContainsRune(text, ',') {
		return false
	}
	return strings.HasPrefix(number, "9") && strings.Trim(number, "9,. \u00a0") == "" && strings.HasSuffix(number, "9")
}

func (h *hints) advice(column plugin.Column, hasNotation bool) string {
	if column.Kind != plugin.KindText {
		return ""
	}
	kept := fmt.Sprintf("%s: column %q is read as text because of %s", h.place, column.Name, h.example)
	switch numbers := h.typed + h.adorned; {
	case h.looked == 0:
		return ""
	case h.padded+h.typed == h.looked && h.padded > 0:
		return kept + `; set "trimSpace": true to drop the spaces`
	case h.dates+h.typed == h.looked && h.dates > 0:
		return kept + fmt.Sprintf(`; day and month are never guessed, so for dates give their pattern, as in "types": {%q: %q}`, column.Name, h.pattern)
	case !hasNotation && h.commas+h.thousands > 0 && max(h.commas, h.thousands)+h.typed == h.looked:
		return kept + `; set "decimalSeparator": "," for numbers such as 1.234,5, or "thousandsCommas": true for 1,234.5`
	case numbers == h.looked && h.adorned > 0:
		return kept + "; a number has no unit or brackets, and a plain minus sign before it"
	case 3*h.typed >= 2*h.looked && h.example != "" && h.textual():
		return kept + fmt.Sprintf(`, unlike most of its values; if that stands for a missing value, set "null", or declare {%q: ...} in "types" to reject such rows`, column.Name)
	default:
		return ""
	}
}

// textual reports whether the example is more than a code with leading zeros.
func (h *hints) textual() bool { return strings.Trim(h.example, `"0123456789`) != "" }
