package plugin

import "time"

// parseMoment reads a date, time, timestamp or instant, whichever s spells.
func parseMoment(s string) (Value, bool) {
	if v, ok := parseFixedMoment(s); ok {
		return v, true
	}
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

const dateEnd, clockEnd = len("2006-01-02"), len("2006-01-02 15:04:05")

// parseFixedMoment reads what nearly all files hold, a date or a timestamp with every
// digit in its usual place, four times as fast as a cursor. It declines all else.
func parseFixedMoment(s string) (Value, bool) {
	if len(s) < dateEnd || s[4] != '-' || s[7] != '-' {
		return Value{}, false
	}
	century, year := twoDigits(s[0], s[1]), twoDigits(s[2], s[3])
	seconds, ok := midnightOf(century*100+year, twoDigits(s[5], s[6]), twoDigits(s[8], s[9]))
	if ok = ok && century < 100 && year < 100; !ok || len(s) == dateEnd {
		return Value{head: head(KindDate), bits: uint64(seconds)}, ok
	}
	if len(s) < clockEnd || s[10] != ' ' && s[10] != 'T' || s[13] != ':' || s[16] != ':' {
		return Value{}, false
	}
	hour, minute, second := twoDigits(s[11], s[12]), twoDigits(s[14], s[15]), twoDigits(s[17], s[18])
	if hour > 23 || minute > 59 || second > 59 {
		return Value{}, false
	}
	seconds += hour*3600 + minute*60 + second
	var nanos uint64
	rest := s[clockEnd:]
	if len(rest) > 1 && rest[0] == '.' {
		var n int
		if nanos, n = scanDigits(0, rest[1:]); n == 0 || n > 9 {
			return Value{}, false
		}
		nanos, rest = nanos*powersOfTen[9-n], rest[1+n:]
	}
	if rest == "" {
		return Value{head: head(KindTimestamp) | head(nanos)<<32, bits: uint64(seconds)}, true
	}
	c := cursor{text: rest}
	offset := c.offset()
	return UnixInstant(seconds-offset, int64(nanos)).withOffset(offset), c.done()
}

// twoDigits returns the number that a and b spell, or 100 if they are not both digits.
func twoDigits(a, b byte) int64 {
	if !isDigit(a) || !isDigit(b) {
		return 100
	}
	return int64(a-'0')*10 + int64(b-'0')
}

// midnightOf returns the seconds from 1970 to the start of a day, if the calendar has it.
// Unlike time.Date it looks up no zone and lets nothing roll over.
func midnightOf(year, month, day int64) (seconds int64, ok bool) {
	if month < 1 || month > 12 || day < 1 {
		return 0, false
	}
	if day > int64(longestMonths[month-1]) || day == 29 && month == 2 && (year%4 != 0 || year%100 == 0 && year%400 != 0) {
		return 0, false
	}
	// Years that start in March end with their leap day. Whole cycles of 400 years keep them positive.
	const cycles, daysPerCycle, daysTo1970 = 25_000, 146_097, 719_468
	y, m := uint32(year+400*cycles), uint32(month-3)
	if month < 3 {
		y, m = y-1, m+12
	}
	days := int64(y)*365 + int64(y/4-y/100+y/400+(153*m+2)/5) + day - 1
	return (days - cycles*daysPerCycle - daysTo1970) * secondsPerDay, true
}

var longestMonths = [12]uint8{31, 29, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31}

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
	seconds, ok := midnightOf(year, month, c.number(1, 2))
	c.require(ok)
	return seconds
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
			nanos *= int64(powersOfTen[9-(c.at-start)])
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
