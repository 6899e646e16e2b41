package plugin

import (
	"encoding/hex"
	"encoding/json"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"
)

// Parse reads text as exactly the given kind, and reports whether it is one. It takes
// what [Value.AppendTo] writes and the spellings that mean the same everywhere: a plus
// sign, an exponent, any letter case, year-first dates with "/" or ".", "T" or a space,
// no seconds. The result may refer to text.
//
// Parse neither converts nor explains, and so suits inference and a reader's fast path;
// a [Converter] does both.
func Parse(kind Kind, text []byte) (Value, bool) {
	s := Text(text).data
	switch kind {
	case KindBool:
		if strings.EqualFold(s, "true") {
			return Bool(true), true
		}
		return Bool(false), strings.EqualFold(s, "false")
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
		b, err := hex.DecodeString(digits)
		return Bytes(b), ok && err == nil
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

// parseMoment reads a date, time, timestamp or instant, whichever s spells.
func parseMoment(s string) (Value, bool) {
	c := cursor{text: s}
	if len(s) > 2 && (s[1] == ':' || s[2] == ':') {
		seconds, nanos := c.clock()
		d := time.Duration(seconds*1e9 + nanos)
		return TimeOfDay(d), c.done() && d <= 24*time.Hour
	}
	midnight := c.date()
	if c.done() {
		return UnixDate(midnight / secondsPerDay), true
	}
	c.require(c.skip(' ') || c.skip('T') || c.skip('t'))
	seconds, nanos := c.clock()
	c.require(seconds < secondsPerDay)
	if c.done() {
		return UnixTimestamp(midnight+seconds, nanos), true
	}
	offset := c.offset()
	return UnixInstant(midnight+seconds-offset, nanos).withOffset(offset), c.done()
}

// A cursor walks through a date or time, and remembers whether any part was wrong.
type cursor struct {
	text   string
	at     int
	failed bool
}

func (c *cursor) require(ok bool) { c.failed = c.failed || !ok }
func (c *cursor) done() bool      { return !c.failed && c.at == len(c.text) }

func (c *cursor) skip(b byte) bool {
	if c.at < len(c.text) && c.text[c.at] == b {
		c.at++
		return true
	}
	return false
}

func (c *cursor) number(fewest, most int) int64 {
	var n int64
	start, at := c.at, c.at
	for end := min(start+most, len(c.text)); at < end && isDigit(c.text[at]); at++ {
		n = n*10 + int64(c.text[at]-'0')
	}
	c.at = at
	c.require(at-start >= fewest)
	return n
}

// date returns the seconds from 1970 to the start of a year-first date.
func (c *cursor) date() int64 {
	beforeZero := c.skip('-')
	year := c.number(4, 7)
	if beforeZero {
		year = -year
	}
	if c.failed || c.at == len(c.text) {
		c.failed = true
		return 0
	}
	separator := c.text[c.at]
	c.at++
	month := c.number(1, 2)
	c.require((separator == '-' || separator == '/' || separator == '.') && c.skip(separator))
	day := c.number(1, 2)
	t := time.Date(int(year), time.Month(month), int(day), 0, 0, 0, 0, time.UTC)
	c.require(month >= 1 && month <= 12 && day >= 1 && (day <= 28 || t.Day() == int(day)))
	return t.Unix()
}

func (c *cursor) clock() (seconds, nanos int64) {
	hour := c.number(1, 2)
	c.require(c.skip(':'))
	minute := c.number(2, 2)
	var second int64
	if c.skip(':') {
		second = c.number(2, 2)
		if c.skip('.') || c.skip(',') {
			start := c.at
			nanos = c.number(1, 9)
			for range 9 - (c.at - start) {
				nanos *= 10
			}
			for c.skip('0') {
				continue // zeros below the nanosecond lose nothing
			}
		}
	}
	c.require(minute < 60 && second < 60)
	return hour*3600 + minute*60 + second, nanos
}

func (c *cursor) offset() (seconds int64) {
	c.skip(' ')
	if rest := c.text[c.at:]; rest == "Z" || rest == "z" || rest == "UTC" {
		c.at = len(c.text)
		return 0
	}
	west := c.skip('-')
	c.require(west || c.skip('+'))
	seconds = c.number(2, 2) * 3600
	for _, unit := range [...]int64{60, 1} {
		if c.at < len(c.text) {
			c.skip(':')
			n := c.number(2, 2)
			c.require(n < 60)
			seconds += n * unit
		}
	}
	c.require(seconds < secondsPerDay)
	if west {
		return -seconds
	}
	return seconds
}

// parseFloat returns the float nearest to s, and whether it keeps every digit of s.
func parseFloat(kind Kind, s string) (v Value, exact, ok bool) {
	n, ok := scanNumber(s)
	if !ok {
		return Value{}, false, false
	}
	f, err := strconv.ParseFloat(s, floatBits(kind))
	v = Value{head: head(kind), bits: math.Float64bits(f)}
	if err != nil || n.special != "" {
		return v, true, err == nil
	}
	count := n.significant()
	// Any 15 digits (6 in 32 bits) survive, as long as the float is a normal one.
	safeDigits, smallest := 15, 0x1p-1022
	if kind == KindFloat32 {
		safeDigits, smallest = 6, 0x1p-126
	}
	if count == 0 || count <= safeDigits && math.Abs(f) >= smallest {
		return v, true, true
	}
	// Programs print floats with their shortest digits or rounded to a fixed number.
	var buf [32]byte
	for _, precision := range [...]int{-1, count - 1} {
		printed, _ := scanNumber(Text(strconv.AppendFloat(buf[:0], f, 'e', precision, floatBits(kind))).data)
		if n.sameDigits(printed) {
			return v, true, true
		}
	}
	return v, false, true
}
