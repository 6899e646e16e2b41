package plugin

import (
	"encoding/binary"
	"encoding/hex"
	"math"
	"math/bits"
	"slices"
	"strconv"
	"strings"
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
		return appendTime(dst, v.Duration())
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
// is, and any kind that JSON lacks is the string of [Value.AppendTo]. Text that starts as
// bytes do has its backslash escaped in JSON's other way, which tells the two apart.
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
		if rest, lookalike := strings.CutPrefix(v.data, `\x`); lookalike {
			start := len(dst)
			return slices.Replace(appendQuoted(dst, rest), start, start+1, []byte(`"\u005cx`)...)
		}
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
	for i := 0; i < len(s); i++ {
		for ; i+8 < len(s); i += 8 {
			if found := escapes(binary.LittleEndian.Uint64([]byte(s[i : i+8]))); found != 0 {
				i += bits.TrailingZeros64(found) / 8
				break
			}
		}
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

// escapes looks at eight bytes at once. The lowest bit of its result lies in the first that
// is a quote, a backslash or a control character.
func escapes(word uint64) uint64 {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	return ((word - ones*' ') | (word ^ ones*'"' - ones) | (word ^ ones*'\\' - ones)) &^ word & highs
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
		dst, year = strconv.AppendInt(dst, int64(year/10000), 10), year%10000
	}
	c, y, m, d := pair(uint32(year)/100), pair(uint32(year)%100), pair(uint32(month)), pair(uint32(day))
	return append(dst, c[0], c[1], y[0], y[1], '-', m[0], m[1], '-', d[0], d[1])
}

// appendTime also shows, as it is, a duration that is wrongly held as a time of day.
func appendTime(dst []byte, d time.Duration) []byte {
	size := uint64(d)
	if d < 0 {
		dst, size = append(dst, '-'), -size
	}
	const hundredHours = uint64(100 * time.Hour)
	if size >= hundredHours {
		dst, size = strconv.AppendUint(dst, size/hundredHours, 10), size%hundredHours
	}
	return appendClock(dst, uint32(size/1e9), uint32(size%1e9))
}

func appendClock(dst []byte, seconds, nanos uint32) []byte {
	h, m, s := pair(seconds/3600), pair(seconds/60%60), pair(seconds%60)
	dst = append(dst, h[0], h[1], ':', m[0], m[1], ':', s[0], s[1])
	if nanos == 0 {
		return dst
	}
	micros := nanos / 1e3
	a, b, c := pair(micros/1e4), pair(micros/100%100), pair(micros%100)
	dst = append(dst, '.', a[0], a[1], b[0], b[1], c[0], c[1])
	if rest := nanos % 1e3; rest != 0 {
		d := pair(rest / 10)
		dst = append(dst, d[0], d[1], '0'+byte(rest%10))
	}
	for dst[len(dst)-1] == '0' {
		dst = dst[:len(dst)-1]
	}
	return dst
}

func appendDateAndClock(dst []byte, seconds, nanos int64, separator byte) []byte {
	midnight := floorDiv(seconds, secondsPerDay) * secondsPerDay
	return appendClock(append(appendDate(dst, midnight), separator), uint32(seconds-midnight), uint32(nanos))
}

func appendOffset(dst []byte, seconds int64) []byte {
	if seconds == 0 {
		return append(dst, 'Z')
	}
	sign := byte('+')
	if seconds < 0 {
		sign, seconds = '-', -seconds
	}
	h, m := pair(uint32(seconds/3600%100)), pair(uint32(seconds/60%60))
	return append(dst, sign, h[0], h[1], ':', m[0], m[1])
}

// pair returns the two digits of a number below 100.
func pair(n uint32) string {
	const pairs = "00010203040506070809101112131415161718192021222324252627282930313233343536373839" +
		"40414243444546474849505152535455565758596061626364656667686970717273747576777879" +
		"8081828384858687888990919293949596979899"
	return pairs[2*n:][:2]
}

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
