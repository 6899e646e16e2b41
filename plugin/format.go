package plugin

import (
	"encoding/hex"
	"math"
	"strconv"
	"time"
	"unicode/utf8"
)

// String returns the text of [Value.AppendTo], and "NULL" for NULL.
func (v Value) String() string {
	if v.IsNull() {
		return "NULL"
	}
	return string(v.AppendTo(nil))
}

// AppendTo appends the text of v that [Parse] reads back unchanged: a float's shortest
// digits, "2024-03-05 10:00:00.25" for a timestamp, RFC 3339 for an instant, and `\x`
// and hex for bytes. NULL appends nothing.
func (v Value) AppendTo(dst []byte) []byte {
	switch v.Kind() {
	case KindBool:
		return strconv.AppendBool(dst, v.bits != 0)
	case KindInt:
		return strconv.AppendInt(dst, int64(v.bits), 10)
	case KindUint:
		return strconv.AppendUint(dst, v.bits, 10)
	case KindFloat32, KindFloat64:
		if size := math.Abs(v.Float()); size != 0 && (size < 1e-6 || size >= 1e21) {
			return appendFloat(dst, v, 'e')
		}
		return appendFloat(dst, v, 'f')
	case KindDate:
		return appendDate(dst, int64(v.bits))
	case KindTime:
		return appendClock(dst, int64(v.bits/1e9), int64(v.bits%1e9))
	case KindTimestamp:
		return appendDateAndClock(dst, int64(v.bits), v.head.nanos(), ' ')
	case KindInstant:
		offset := v.head.offset()
		return appendOffset(appendDateAndClock(dst, int64(v.bits)+offset, v.head.nanos(), 'T'), offset)
	case KindBytes:
		return hex.AppendEncode(append(dst, `\x`...), v.Bytes())
	case KindUUID:
		id := v.Bytes()
		for _, group := range [...][]byte{id[:4], id[4:6], id[6:8], id[8:10]} {
			dst = append(hex.AppendEncode(dst, group), '-')
		}
		return hex.AppendEncode(dst, id[10:])
	default:
		return append(dst, v.data...)
	}
}

// AppendJSON appends v as a JSON value. Finite numbers keep their digits, JSON stays as it
// is, and any kind that JSON lacks is the string of [Value.AppendTo].
func (v Value) AppendJSON(dst []byte) []byte {
	switch v.Kind() {
	case KindNull:
		return append(dst, "null"...)
	case KindBool, KindInt, KindUint, KindJSON:
		return v.AppendTo(dst)
	case KindFloat32, KindFloat64, KindDecimal:
		if v.finite() {
			return v.AppendTo(dst)
		}
	case KindText, KindNative:
		return appendQuoted(dst, v.data)
	case KindBytes:
		return append(v.AppendTo(append(dst, '"', '\\')), '"')
	}
	return append(v.AppendTo(append(dst, '"')), '"')
}

// finite reports whether a number is neither NaN nor an infinity.
func (v Value) finite() bool {
	if v.Kind() == KindDecimal {
		return v.data != "" && isDigit(v.data[len(v.data)-1])
	}
	return v.Float()-v.Float() == 0
}

// appendQuoted appends s as a JSON string; encoding/json cannot without allocating.
func appendQuoted(dst []byte, s string) []byte {
	const hexDigits = "0123456789abcdef"
	dst = append(dst, '"')
	copied := 0
	for i := range len(s) {
		c := s[i]
		if c >= ' ' && c != '"' && c != '\\' {
			continue
		}
		dst = append(append(dst, s[copied:i]...), '\\')
		copied = i + 1
		switch c {
		case '"', '\\':
			dst = append(dst, c)
		case '\n':
			dst = append(dst, 'n')
		case '\r':
			dst = append(dst, 'r')
		case '\t':
			dst = append(dst, 't')
		default:
			dst = append(dst, 'u', '0', '0', hexDigits[c>>4], hexDigits[c&15])
		}
	}
	return append(append(dst, s[copied:]...), '"')
}

func appendFloat(dst []byte, v Value, format byte) []byte {
	switch f := v.Float(); {
	case math.IsInf(f, 1):
		return append(dst, "Infinity"...)
	case math.IsInf(f, -1):
		return append(dst, "-Infinity"...)
	default:
		return strconv.AppendFloat(dst, f, format, -1, floatBits(v.Kind()))
	}
}

func floatBits(kind Kind) int {
	if kind == KindFloat32 {
		return 32
	}
	return 64
}

// The digits below are written by hand because time.AppendFormat is five times slower.

func appendDate(dst []byte, seconds int64) []byte {
	year, month, day := time.Unix(seconds, 0).UTC().Date()
	if year < 0 {
		dst, year = append(dst, '-'), -year
	}
	if year > 9999 {
		dst = strconv.AppendInt(dst, int64(year/10000), 10)
	}
	y, m, d := uint(year%10000), uint(month), uint(day)
	return append(dst, digit(y/1000), digit(y/100), digit(y/10), digit(y),
		'-', digit(m/10), digit(m), '-', digit(d/10), digit(d))
}

func appendClock(dst []byte, seconds, nanos int64) []byte {
	h, m, s := uint(seconds/3600), uint(seconds/60%60), uint(seconds%60)
	dst = append(dst, digit(h/10), digit(h), ':', digit(m/10), digit(m), ':', digit(s/10), digit(s))
	if nanos == 0 {
		return dst
	}
	// The leading 1 keeps the fraction's zeros, and makes room for the point.
	point := len(dst)
	dst = strconv.AppendInt(dst, 1e9+nanos, 10)
	dst[point] = '.'
	for dst[len(dst)-1] == '0' {
		dst = dst[:len(dst)-1]
	}
	return dst
}

func appendDateAndClock(dst []byte, seconds, nanos int64, separator byte) []byte {
	midnight := floorDiv(seconds, secondsPerDay) * secondsPerDay
	return appendClock(append(appendDate(dst, midnight), separator), seconds-midnight, nanos)
}

func appendOffset(dst []byte, seconds int64) []byte {
	if seconds == 0 {
		return append(dst, 'Z')
	}
	sign := byte('+')
	if seconds < 0 {
		sign, seconds = '-', -seconds
	}
	h, m := uint(seconds/3600), uint(seconds/60%60)
	return append(dst, sign, digit(h/10), digit(h), ':', digit(m/10), digit(m))
}

func digit(n uint) byte { return '0' + byte(n%10) }

// excerpt quotes the start of v for an error message.
func (v Value) excerpt() string {
	const most = 64
	text := v.String()
	if len(text) <= most {
		return strconv.Quote(text)
	}
	end := most
	for end > 0 && !utf8.RuneStart(text[end]) {
		end--
	}
	return strconv.Quote(text[:end]) + "..."
}
