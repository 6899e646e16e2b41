package plugin

import (
	"strings"
)

// Verbatim returns a value that prints as exactly text, which is UTF-8. It is for a column
// whose kind was only inferred, where nothing may fail and nothing may change.
//
// The value has that kind if text is how the kind prints. Otherwise it is a decimal if the
// kind and the text are both numbers, and else text; a [Converter] takes it from there.
// So is a long float, and what would need memory of its own: bytes and UUIDs.
// The result may refer to text.
func Verbatim(kind Kind, text []byte) Value {
	s := Text(text).data
	switch kind {
	case KindText, KindBytes, KindUUID:
	case KindInt:
		if v, ok := parseInteger(kind, s); ok && (s[0] > '0' || len(s) == 1 || s[0] == '-' && s[1] != '0') {
			return v
		}
		fallthrough
	case KindDecimal:
		if _, _, plain := measurePlain(s); plain {
			return Decimal(s)
		}
	case KindFloat64:
		whole, scale, plain := measurePlain(s)
		if !plain {
			return reprinted(kind, s)
		}
		// Only printing tells whether a float has a long number's digits, and that is slow.
		if whole+scale > floatDigits || scale > 0 && (s[len(s)-1] == '0' || whole == 0 && strings.HasPrefix(s[len(s)-scale:], "000000")) {
			return Decimal(s)
		}
		f, _ := parsePlainFloat(s)
		return Float64(f)
	case KindBool:
		if truth := len(s) == len("true"); s == "true" || s == "false" {
			return Bool(truth)
		}
	case KindDate, KindTimestamp:
		if v, ok := parseFixedMoment(s); ok && v.Kind() == kind &&
			(kind == KindDate || s[dateEnd] == ' ' && (len(s) == clockEnd || s[len(s)-1] != '0')) {
			return v
		}
		fallthrough
	default:
		return reprinted(kind, s)
	}
	return Text(s)
}

// reprinted is the long way of Verbatim.
func reprinted(kind Kind, s string) Value {
	var printed [48]byte
	if v, ok := Parse(kind, Text(s).Bytes()); ok && string(v.AppendTo(printed[:0])) == s {
		return v
	}
	return Text(s)
}
