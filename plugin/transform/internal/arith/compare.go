package arith

import (
	"bytes"
	"cmp"
	"math"

	"github.com/sluice-etl/sluice/plugin"
)

// Compare orders two numbers of any kinds exactly, as [cmp.Compare] does. Against an exact
// number a float counts as its shortest digits, so the float 0.1 equals the decimal 0.1.
// NaN equals itself and exceeds all else, as in PostgreSQL.
func (c *Calculator) Compare(a, b plugin.Value) int {
	switch {
	case a.Kind() == plugin.KindInt && b.Kind() == plugin.KindInt:
		return cmp.Compare(a.Int(), b.Int())
	case isFloat(a) && isFloat(b):
		return compareFloats(a.Float(), b.Float())
	case isFloat(a):
		return -c.Compare(b, a)
	case isFloat(b) && a.Kind() != plugin.KindDecimal && math.Abs(b.Float()) < 1<<24:
		return compareFloats(c.Float(a), b.Float())
	case isFloat(b):
		b = c.decimalOf(b)
	}
	switch {
	case isSpecial(a) || isSpecial(b):
		return compareFloats(c.rank(a), c.rank(b))
	case isFraction(a) || isFraction(b):
		if c.load(&c.a, a) != nil || c.load(&c.b, b) != nil {
			return compareFloats(c.Float(a), c.Float(b))
		}
		c.align(&c.a, &c.b)
		return c.a.top.Cmp(&c.b.top)
	}
	var left, right [20]byte
	return comparePlain(plainText(left[:0], a), plainText(right[:0], b))
}

// rank places a number among NaN and the infinities.
func (c *Calculator) rank(v plugin.Value) float64 {
	if isSpecial(v) {
		return c.Float(v)
	}
	return 0
}

func plainText(buf []byte, v plugin.Value) []byte {
	if v.Kind() == plugin.KindDecimal {
		return v.Bytes()
	}
	return v.AppendTo(buf)
}

func compareFloats(a, b float64) int { return cmp.Compare(-b, -a) } // which puts NaN last

// comparePlain orders two decimals by their text, at any length and without parsing.
func comparePlain(a, b []byte) int {
	switch aNegative, bNegative := a[0] == '-', b[0] == '-'; {
	case aNegative && bNegative:
		a, b = b[1:], a[1:]
	case (aNegative || bNegative) && isZero(a) && isZero(b):
		return 0
	case aNegative:
		return -1
	case bNegative:
		return 1
	}
	if order := cmp.Compare(wholeDigits(a), wholeDigits(b)); order != 0 {
		return order
	}
	shared := min(len(a), len(b))
	for i, digit := range a[:shared] {
		if digit != b[i] {
			return cmp.Compare(digit, b[i])
		}
	}
	switch {
	case !isZero(a[shared:]):
		return 1
	case !isZero(b[shared:]):
		return -1
	default:
		return 0
	}
}

func wholeDigits(text []byte) int {
	for i, c := range text {
		if c == '.' {
			return i
		}
	}
	return len(text)
}

func isZero(text []byte) bool {
	for _, c := range text {
		if c > '0' {
			return false
		}
	}
	return true
}

// A Constant is a number that many are compared with. It is held in each kind that can
// hold it, so that a comparison converts nothing.
type Constant struct {
	v              plugin.Value
	integer, float plugin.Value // or NULL
	plain          []byte       // or nil
	calculator     Calculator
}

// NewConstant prepares v, which must stay valid.
func NewConstant(v plugin.Value) *Constant {
	k := &Constant{v: v}
	if isFloat(v) || isSpecial(v) || isFraction(v) {
		return k
	}
	k.plain = v.AppendTo(nil)
	if n, ok := plugin.Parse(plugin.KindInt, bytes.TrimSuffix(k.plain, []byte(".0"))); ok {
		k.integer = n
	}
	if f := plugin.Float64(k.calculator.Float(v)); k.calculator.Compare(v, f) == 0 {
		k.float = f
	}
	return k
}

// Compare is [Calculator.Compare] of v and the constant.
func (k *Constant) Compare(v plugin.Value) int {
	switch kind := v.Kind(); {
	case kind == plugin.KindInt && !k.integer.IsNull():
		return cmp.Compare(v.Int(), k.integer.Int())
	case kind == plugin.KindFloat64 && !k.float.IsNull():
		return compareFloats(v.Float(), k.float.Float())
	case kind == plugin.KindDecimal && k.plain != nil:
		if text := v.Bytes(); text[len(text)-1]-'0' <= 9 {
			return comparePlain(text, k.plain)
		}
	}
	return k.calculator.Compare(v, k.v)
}
