package datepattern

import (
	"strconv"
	"time"
)

// AppendReading appends the date and clock that t shows, as those of a zone that lies
// offset seconds east of UTC.
func (p *Pattern) AppendReading(dst []byte, t time.Time, offset int) []byte {
	year, month, day := t.Date()
	hour, minute, second := t.Clock()
	for i := range p.parts {
		switch part := &p.parts[i]; part.letter {
		case 0:
			dst = append(dst, part.literal)
		case 'y':
			if part.width == 2 {
				dst = appendPadded(dst, (year%100+100)%100, 2)
			} else {
				dst = appendPadded(dst, year, max(part.width, 4))
			}
		case 'M':
			if part.width < 3 {
				dst = appendPadded(dst, int(month), part.width)
			} else {
				dst = appendName(dst, month.String(), part.width)
			}
		case 'd':
			dst = appendPadded(dst, day, part.width)
		case 'D':
			dst = appendPadded(dst, t.YearDay(), part.width)
		case 'E':
			dst = appendName(dst, t.Weekday().String(), part.width)
		case 'a':
			dst = append(dst, "AP"[hour/12], 'M')
		case 'H':
			dst = appendPadded(dst, hour, part.width)
		case 'k':
			dst = appendPadded(dst, (hour+23)%24+1, part.width)
		case 'K':
			dst = appendPadded(dst, hour%12, part.width)
		case 'h':
			dst = appendPadded(dst, (hour+11)%12+1, part.width)
		case 'm':
			dst = appendPadded(dst, minute, part.width)
		case 's':
			dst = appendPadded(dst, second, part.width)
		case 'S':
			dst = appendFraction(dst, t.Nanosecond(), part.width)
		default:
			dst = part.appendOffset(dst, offset)
		}
	}
	return dst
}

func appendName(dst []byte, name string, width int) []byte {
	if width <= 3 {
		name = name[:3]
	}
	return append(dst, name...)
}

// appendFraction appends width digits, and any more that the milliseconds need, since in
// Java even a single S keeps those.
func appendFraction(dst []byte, nanos, width int) []byte {
	start := len(dst)
	dst = appendPadded(dst, nanos, 9)
	for len(dst) < start+width {
		dst = append(dst, '0')
	}
	end := start + max(width, 3)
	for end > start+width && dst[end-1] == '0' {
		end--
	}
	return dst[:end]
}

func (p *part) appendOffset(dst []byte, seconds int) []byte {
	switch {
	case p.letter == 'X' && seconds == 0:
		return append(dst, 'Z')
	case p.letter == 'z':
		dst = append(dst, "GMT"...) // abbreviations such as CST name several zones
	}
	sign := byte('+')
	if seconds < 0 {
		sign, seconds = '-', -seconds
	}
	dst = appendPadded(append(dst, sign), seconds/3600, 2)
	minutes := seconds / 60 % 60
	switch {
	case p.letter == 'X' && p.width == 1 && minutes == 0:
		return dst
	case p.letter == 'z' || p.letter == 'X' && p.width > 2:
		dst = append(dst, ':')
	}
	return appendPadded(dst, minutes, 2)
}

func appendPadded(dst []byte, n, width int) []byte {
	if width == 2 && uint(n) < 100 {
		return append(dst, '0'+byte(n/10), '0'+byte(n%10))
	}
	if n < 0 {
		dst, n = append(dst, '-'), -n
	}
	var buf [20]byte
	digits := strconv.AppendInt(buf[:0], int64(n), 10)
	for range width - len(digits) {
		dst = append(dst, '0')
	}
	return append(dst, digits...)
}
