package plugin

import (
	"math"
	"math/bits"
	"strconv"
)

// floatDigits is how many digits a float64 always keeps.
const floatDigits = 15

// parseFloat returns the float nearest to s, and whether it keeps every digit of s.
func parseFloat(kind Kind, s string) (v Value, exact, ok bool) {
	if kind == KindFloat64 {
		if f, ok := parsePlainFloat(s); ok {
			return Float64(f), true, true
		}
	}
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
	if f == 0 {
		return v, true, count == 0 // what is too small for a float is out of its range
	}
	// Any 15 digits (6 in 32 bits) survive, as long as the float is a normal one.
	safeDigits, smallest := floatDigits, 0x1p-1022
	if kind == KindFloat32 {
		safeDigits, smallest = 6, 0x1p-126
	}
	if count <= safeDigits && math.Abs(f) >= smallest {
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

// parsePlainFloat reads up to 19 digits with no exponent, if it can show that the float
// keeps them all. That spares the usual float from being printed again to be checked.
func parsePlainFloat(s string) (f float64, ok bool) {
	s, negative := cutSign(s)
	digits, whole := scanDigits(0, s)
	places, count := 0, whole
	if whole < len(s) {
		if s[whole] != '.' {
			return 0, false
		}
		if digits == 0 && whole == 1 {
			count = 0
		}
		digits, places = scanDigits(digits, s[whole+1:])
		if count += places; whole+1+places < len(s) {
			return 0, false
		}
	}
	switch {
	case whole == 0 || count > 19:
		return 0, false
	case digits < 1e15:
		f, ok = float64(int64(digits))/float64(powersOfTen[places]), true // both are exact
	default:
		f, ok = nearestQuotient(digits, powersOfTen[places])
	}
	if negative {
		f = -f
	}
	return f, ok
}

// nearestQuotient returns the float nearest to n/d, and whether that is surely less than
// half of 1/d away, so that it rounds to n/d again.
func nearestQuotient(n, d uint64) (f float64, near bool) {
	nShift, dShift := bits.LeadingZeros64(n), bits.LeadingZeros64(d)
	top := n << nShift
	quotient, remainder := bits.Div64(top>>2, top<<62, d<<dShift) // 62 or 63 bits
	if remainder != 0 {
		quotient |= 1 // breaks what would look like a tie
	}
	f = float64(int64(quotient))
	miss := math.Abs(float64(int64(uint64(f)-quotient))) + 1
	scale := math.Float64frombits(uint64(1023+dShift-nShift-62) << 52)
	return f * scale, 2.001*miss*float64(n) < f
}
