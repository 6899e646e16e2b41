package plugin

import (
	"strings"
)

// maxExponent keeps a few bytes such as "1e999999999" from asking for a gigabyte of
// zeros. It is the most digits that PostgreSQL allows before the point.
const maxExponent = 131072

// A number is the text of a decimal number, taken apart.
type number struct {
	negative        bool
	whole, fraction string // whole has no leading zeros
	exponent        int
	special         string // "NaN", "Infinity" or "-Infinity"
}

func scanNumber(s string) (n number, ok bool) {
	unsigned, negative := cutSign(s)
	whole, rest := cutDigits(unsigned)
	n.negative = negative
	if rest != "" && rest[0] == '.' {
		n.fraction, rest = cutDigits(rest[1:])
	}
	if whole == "" && n.fraction == "" {
		return scanSpecial(s)
	}
	for whole != "" && whole[0] == '0' {
		whole = whole[1:]
	}
	n.whole = whole
	if rest == "" {
		return n, true
	}
	exponent, ok := parseInteger(KindInt, rest[1:])
	if !ok || rest[0]|0x20 != 'e' || exponent.Int() > maxExponent || exponent.Int() < -maxExponent {
		return number{}, false
	}
	n.exponent = int(exponent.Int())
	return n, true
}

func scanSpecial(s string) (number, bool) {
	unsigned, negative := cutSign(s)
	switch infinite := strings.EqualFold(unsigned, "inf") || strings.EqualFold(unsigned, "infinity"); {
	case infinite && negative:
		return number{special: "-Infinity"}, true
	case infinite:
		return number{special: "Infinity"}, true
	default:
		return number{special: "NaN"}, strings.EqualFold(s, "nan")
	}
}

// digit returns the digit at index i of whole and fraction joined, and '0' outside them.
func (n *number) digit(i int) byte {
	switch {
	case i < 0 || i >= len(n.whole)+len(n.fraction):
		return '0'
	case i < len(n.whole):
		return n.whole[i]
	default:
		return n.fraction[i-len(n.whole)]
	}
}

// point is the index of the first digit after the decimal point.
func (n *number) point() int { return len(n.whole) + n.exponent }

// span returns the range of indexes from the first digit that is not zero to the last.
func (n *number) span() (first, end int) {
	end = len(n.whole) + len(n.fraction)
	for first < end && n.digit(first) == '0' {
		first++
	}
	for first < end && n.digit(end-1) == '0' {
		end--
	}
	return first, end
}

func (n *number) significant() int {
	first, end := n.span()
	return end - first
}

// sameDigits reports whether n and other, neither of them special, have the same size.
func (n *number) sameDigits(other number) bool {
	first, end := n.span()
	otherFirst, otherEnd := other.span()
	if end-first != otherEnd-otherFirst || n.point()-first != other.point()-otherFirst {
		return false
	}
	for i := range end - first {
		if n.digit(first+i) != other.digit(otherFirst+i) {
			return false
		}
	}
	return true
}

// scale is how many digits n has after the point, zeros included.
func (n *number) scale() int { return max(len(n.fraction)-n.exponent, 0) }

// fitsScale reports whether all digits more than scale places after the point are zero.
func (n *number) fitsScale(scale int) bool {
	first, end := n.span()
	return first == end || end <= n.point()+scale
}

// fitsMagnitude reports whether n is smaller than ten to the power of digits.
func (n *number) fitsMagnitude(digits int) bool {
	first, end := n.span()
	return first == end || n.point()-first <= digits
}

// appendPlain appends n without an exponent, rounded half away from zero to scale digits
// after the point. A negative scale rounds to tens, hundreds and so on.
func (n *number) appendPlain(dst []byte, scale int) []byte {
	start, point := len(dst), n.point()
	cut := point + scale
	dst = append(dst, '0') // room for the sign
	carry := n.digit(cut) >= '5'
	from := min(0, point-1, cut) - 1 // one more zero takes the last carry
	for i := from; i < max(cut, point); i++ {
		if i < cut {
			dst = append(dst, n.digit(i))
		} else {
			dst = append(dst, '0')
		}
	}
	for i := start + cut - from; carry; i-- {
		if carry = dst[i] == '9'; carry {
			dst[i] = '0'
		} else {
			dst[i]++
		}
	}

	wholeEnd := len(dst) - max(scale, 0)
	first := start
	for first < len(dst) && dst[first] == '0' {
		first++
	}
	zero := first == len(dst)
	first = min(first, wholeEnd-1)
	if n.negative && !zero {
		first--
		dst[first] = '-'
	}
	if scale > 0 {
		dst = append(dst, 0)
		copy(dst[wholeEnd+1:], dst[wholeEnd:])
		dst[wholeEnd] = '.'
	}
	return append(dst[:start], dst[first:]...)
}

// measurePlain counts the digits before and after the point of a finite number in the form
// that Decimal wants. The lone zero of "0.5" does not count.
func measurePlain(s string) (whole, scale int, ok bool) {
	if s != "" && s[0] == '-' {
		s = s[1:]
	}
	digits, rest := cutDigits(s)
	switch {
	case digits == "0":
	case digits == "" || digits[0] == '0':
		return 0, 0, false
	default:
		whole = len(digits)
	}
	if rest == "" {
		return whole, 0, true
	}
	fraction := rest[1:]
	if len(fraction) < 8 {
		_, end := cutDigits(fraction)
		return whole, len(fraction), rest[0] == '.' && fraction != "" && end == ""
	}
	// A float has many digits here, which are looked at eight at a time.
	others := nonDigits(word(fraction[len(fraction)-8:]))
	for s = fraction; len(s) > 8; s = s[8:] {
		others |= nonDigits(word(s))
	}
	return whole, len(fraction), rest[0] == '.' && others == 0
}

// nonDigits is zero if all bytes of w are digits: each starts with 3, also with 6 added.
func nonDigits(w uint64) uint64 {
	return ((w ^ '0'*everyByte) | (w + 6*everyByte ^ '0'*everyByte)) & (0xf0 * everyByte)
}

func parseDecimal(s string) (Value, bool) {
	if _, _, plain := measurePlain(s); plain {
		return Decimal(s), true
	}
	n, ok := scanNumber(s)
	switch {
	case !ok:
		return Value{}, false
	case n.special != "":
		return Decimal(n.special), true
	default:
		return Decimal(n.appendPlain(nil, n.scale())), true
	}
}
