package datepattern

import (
	"strings"
	"time"
)

// ParseReading reads the whole of text. It returns the date and clock as if they were those
// of UTC, and beside them the offset in seconds. Fields that the pattern lacks are those of
// 1970-01-01 00:00:00.
func (p *Pattern) ParseReading(text string) (t time.Time, offset int, ok bool) {
	r := reading{rest: text, year: 1970, month: 1, day: 1, yearDay: -1, weekday: -1, half: -1}
	for i := range p.parts {
		if r.read(p, &p.parts[i]); r.failed {
			return time.Time{}, 0, false
		}
	}
	t, ok = r.time()
	return t, r.offset, ok
}

type reading struct {
	rest   string
	failed bool

	year, month, day, yearDay, weekday int
	hour, minute, second, nanos        int
	half                               int // 0 for AM and 1 for PM
	twelveHours                        bool
	offset                             int
}

func (r *reading) read(p *Pattern, part *part) {
	number := func(most, lowest, highest int) int {
		fewest := 1
		if part.abuts {
			fewest, most = part.width, part.width
		}
		n := r.number(fewest, min(max(most, part.width), 9))
		r.require(n >= lowest && n <= highest)
		return n
	}
	switch part.letter {
	case 0:
		if r.rest == "" || r.rest[0] != part.literal {
			r.failed = true
			return
		}
		r.rest = r.rest[1:]
	case 'y':
		before := len(r.rest)
		r.year = number(4, 0, 9999)
		digits := before - len(r.rest)
		if part.width <= 2 && digits == 2 {
			r.year = p.firstYear + (r.year-p.firstYear%100+100)%100
		} else {
			r.require(digits >= 4) // "1/2/24" under yyyy is not the year 24
		}
	case 'M':
		if part.width < 3 {
			r.month = number(2, 1, 12)
		} else {
			r.month = 1 + r.name(12, func(i int) string { return time.Month(i + 1).String() })
		}
	case 'E':
		r.weekday = r.name(7, func(i int) string { return time.Weekday(i).String() })
	case 'a':
		r.half = r.name(2, func(i int) string { return [...]string{"AM", "PM"}[i] })
	case 'd':
		r.day = number(2, 1, 31)
	case 'D':
		r.yearDay = number(3, 1, 366)
	case 'H':
		r.hour = number(2, 0, 23)
	case 'k':
		r.hour = number(2, 1, 24) % 24
	case 'K':
		r.hour, r.twelveHours = number(2, 0, 11), true
	case 'h':
		r.hour, r.twelveHours = number(2, 0, 12), true
	case 'm':
		r.minute = number(2, 0, 59)
	case 's':
		r.second = number(2, 0, 59)
		if part.takesFraction && len(r.rest) > 1 && r.rest[0] == '.' && isDigit(r.rest[1]) {
			r.rest = r.rest[1:]
			r.fraction()
		}
	case 'S':
		r.fraction()
	default:
		r.zone()
	}
}

func (r *reading) time() (time.Time, bool) {
	if r.twelveHours {
		r.hour = r.hour%12 + 12*r.half
	}
	r.require(r.half < 0 || r.hour/12 == r.half)
	t := time.Date(r.year, time.Month(r.month), r.day, r.hour, r.minute, r.second, r.nanos, time.UTC)
	r.require(r.day <= 28 || t.Day() == r.day)
	if r.yearDay >= 0 {
		byMonth := t
		t = t.AddDate(0, 0, r.yearDay-t.YearDay())
		r.require(t.Year() == r.year && (byMonth.YearDay() == 1 || byMonth.Equal(t)))
	}
	r.require(r.weekday < 0 || t.Weekday() == time.Weekday(r.weekday))
	return t, !r.failed && r.rest == ""
}

func (r *reading) require(ok bool) { r.failed = r.failed || !ok }

func (r *reading) skip(word string) bool {
	found := len(r.rest) >= len(word) && (r.rest[:len(word)] == word || len(word) > 1 && strings.EqualFold(r.rest[:len(word)], word))
	if found {
		r.rest = r.rest[len(word):]
	}
	return found
}

func isDigit(c byte) bool { return c-'0' <= 9 }

func (r *reading) number(fewest, most int) (n int) {
	i := 0
	for ; i < min(most, len(r.rest)) && isDigit(r.rest[i]); i++ {
		n = n*10 + int(r.rest[i]-'0')
	}
	r.require(i >= fewest)
	r.rest = r.rest[i:]
	return n
}

func (r *reading) fraction() {
	before := len(r.rest)
	r.nanos = r.number(1, 9)
	for range 9 - (before - len(r.rest)) {
		r.nanos *= 10
	}
	r.rest = strings.TrimLeft(r.rest, "0")
}

// name returns which of count names comes next, in full or in three letters.
func (r *reading) name(count int, name func(int) string) int {
	for i := range count {
		if full := name(i); r.skip(full) || r.skip(full[:min(3, len(full))]) {
			return i
		}
	}
	r.failed = true
	return 0
}

func (r *reading) zone() {
	if r.skip("Z") {
		return
	}
	named := r.skip("GMT") || r.skip("UTC")
	west := r.skip("-")
	if !west && !r.skip("+") {
		r.require(named)
		return
	}
	hours, minutes := r.number(1, 2), 0
	if r.skip(":") || r.rest != "" && isDigit(r.rest[0]) {
		minutes = r.number(2, 2)
	}
	r.require(hours < 24 && minutes < 60)
	if r.offset = hours*3600 + minutes*60; west {
		r.offset = -r.offset
	}
}
