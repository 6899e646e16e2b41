package plugin

import (
	"encoding/binary"
	"encoding/hex"
	"math"
	"math/bits"
	"slices"
	"strconv"
	"strings"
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
		if int64(v.bits) < 0 {
			return appendUint(append(dst, '-'), -v.bits)
		}
		return appendUint(dst, v.bits)
	case KindUint:
		return appendUint(dst, v.bits)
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
			if found := escapes(word(s[i:])); found != 0 {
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
func escapes(w uint64) uint64 {
	return ((w - everyByte*' ') | (w ^ everyByte*'"' - everyByte) | (w ^ everyByte*'\\' - everyByte)) &^ w & (0x80 * everyByte)
}

const everyByte = 0x0101010101010101

// word returns the first eight bytes of s, the first one lowest.
func word(s string) uint64 { return binary.LittleEndian.Uint64([]byte(s[:8])) }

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
