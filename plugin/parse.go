package plugin

import (
	"encoding/hex"
	"encoding/json"
	"math"
	"strings"
	"unicode/utf8"
)

// Parse reads text as exactly the given kind, and reports whether it is one. It takes
// what [Value.AppendTo] writes and the spellings that mean the same everywhere: a plus
// sign, an exponent, any letter case, year-first dates with "/" or ".", "T" or a space,
// no seconds. The result may refer to text. Only bytes, a UUID and a decimal that is not
// in plain form need memory of their own.
//
// Parse neither converts nor explains, and so suits inference and a reader's fast path;
// a [Converter] does both.
func Parse(kind Kind, text []byte) (Value, bool) {
	s := Text(text).data
	switch kind {
	case KindBool:
		if len(s) == len("true") {
			return Bool(true), s == "true" || strings.EqualFold(s, "true")
		}
		return Bool(false), s == "false" || len(s) == len("false") && strings.EqualFold(s, "false")
	case KindInt, KindUint:
		return parseInteger(kind, s)
	case KindFloat32, KindFloat64:
		v, exact, ok := parseFloat(kind, s)
		return v, exact && ok
	case KindDecimal:
		return parseDecimal(s)
	case KindDate, KindTime, KindTimestamp, KindInstant:
		v, ok := parseMoment(s)
		return v, ok && v.Kind() == kind
	case KindText, KindNative:
		return held(kind, s), utf8.ValidString(s)
	case KindJSON:
		return JSON(s), utf8.ValidString(s) && json.Valid(text)
	case KindBytes:
		digits, ok := strings.CutPrefix(s, `\x`)
		if !ok {
			return Value{}, false
		}
		b, err := hex.DecodeString(digits)
		return Bytes(b), err == nil
	case KindUUID:
		return parseUUID(nil, text)
	default:
		return Value{}, false
	}
}

func isDigit(c byte) bool { return c-'0' <= 9 }

// cutSign splits an optional sign off s.
func cutSign(s string) (rest string, negative bool) {
	if s != "" && (s[0] == '-' || s[0] == '+') {
		return s[1:], s[0] == '-'
	}
	return s, false
}

// cutDigits splits s after its leading digits.
func cutDigits(s string) (digits, rest string) {
	i := 0
	for i < len(s) && isDigit(s[i]) {
		i++
	}
	return s[:i], s[i:]
}

// scanDigits appends the leading digits of s to the number n, and says how many there were.
// More than 19 digits in all overflow.
func scanDigits(n uint64, s string) (_ uint64, count int) {
	for ; count < len(s) && isDigit(s[count]); count++ {
		n = n*10 + uint64(s[count]-'0')
	}
	return n, count
}

var powersOfTen = [...]uint64{
	1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19,
}

// parseInteger is strconv's work without the error that it allocates for each miss.
func parseInteger(kind Kind, s string) (Value, bool) {
	s, negative := cutSign(s)
	var n uint64
	for i := range len(s) {
		d := uint64(s[i] - '0')
		if d > 9 || i >= 19 && n > (math.MaxUint64-d)/10 {
			return Value{}, false
		}
		n = n*10 + d
	}
	switch {
	case s == "":
		return Value{}, false
	case kind == KindUint:
		return Uint(n), !negative || n == 0
	case negative:
		return Int(-int64(n)), n <= 1<<63
	default:
		return Int(int64(n)), n < 1<<63
	}
}

// parseUUID decodes the form with or without hyphens into the 16 bytes after dst[:0].
func parseUUID(dst, text []byte) (Value, bool) {
	var digits [32]byte
	switch {
	case len(text) == 32:
		copy(digits[:], text)
	case len(text) == 36 && text[8] == '-' && text[13] == '-' && text[18] == '-' && text[23] == '-':
		n := 0
		for _, group := range [...][]byte{text[:8], text[9:13], text[14:18], text[19:23], text[24:]} {
			n += copy(digits[n:], group)
		}
	default:
		return Value{}, false
	}
	id, err := hex.AppendDecode(dst[:0], digits[:])
	return held(KindUUID, id), err == nil
}
