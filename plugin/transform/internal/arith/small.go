package arith

import (
	"math"
	"math/bits"
	"strconv"

	"github.com/sluice-etl/sluice/plugin"
)

// A small is a decimal whose digits fit a machine word, as nearly all do: units/10^scale.
// Whatever does not fit is declined here, and calculated as a fraction.
type small struct {
	units int64
	scale int
}

const smallDigits = 18

var powersOfTen = [smallDigits + 1]int64{
	1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18,
}

func smallOf(v plugin.Value) (x small, ok bool) {
	switch v.Kind() {
	case plugin.KindInt:
		return small{units: v.Int()}, v.Int() != math.MinInt64
	case plugin.KindUint:
		return small{units: int64(v.Uint())}, v.Uint() <= math.MaxInt64
	}
	text := v.Bytes()
	negative := text[0] == '-'
	if negative {
		text = text[1:]
	}
	if len(text) > smallDigits {
		return small{}, false
	}
	for i, c := range text {
		switch {
		case c-'0' <= 9:
			x.units = x.units*10 + int64(c-'0')
		case c == '.':
			x.scale = len(text) - 1 - i
		default:
			return small{}, false
		}
	}
	if negative {
		x.units = -x.units
	}
	return x, true
}

// widen returns x with at least that many places.
func (x small) widen(scale int) (_ small, ok bool) {
	if scale <= x.scale {
		return x, true
	}
	if scale-x.scale > smallDigits {
		return x, false
	}
	units, err := applyInt('*', x.units, powersOfTen[scale-x.scale])
	return small{units, scale}, err == nil
}

func (c *Calculator) applySmall(op Operator, x, y small) (_ plugin.Value, ok bool) {
	scale := x.scale + y.scale
	switch op {
	case '^':
		return plugin.Value{}, false
	case '/':
		return c.divideSmall(x, y)
	case '+', '-', '%':
		if x, ok = x.widen(y.scale); ok {
			y, ok = y.widen(x.scale)
		}
		if scale = x.scale; !ok {
			return plugin.Value{}, false
		}
	}
	units, err := applyInt(op, x.units, y.units)
	if err != nil {
		return plugin.Value{}, false
	}
	return c.smallValue(small{units, scale}), true
}

func (c *Calculator) divideSmall(x, y small) (_ plugin.Value, ok bool) {
	if x, ok = x.widen(y.scale); !ok || y.units == 0 {
		return plugin.Value{}, false
	}
	x.scale -= y.scale
	if y.units < 0 {
		x.units, y.units = -x.units, -y.units
	}
	// The quotient ends if the dividend cancels all of the divisor but its twos and fives.
	odd := y.units >> bits.TrailingZeros64(uint64(y.units))
	for odd%5 == 0 {
		odd /= 5
	}
	if x.units%odd != 0 {
		c.text = append(c.appendSmall(append(c.text[:0], '('), x), '/')
		c.text = append(strconv.AppendInt(c.text, y.units, 10), ')')
		return plugin.Decimal(c.text), true
	}
	for x.units%y.units != 0 {
		if x, ok = x.widen(x.scale + 1); !ok {
			return plugin.Value{}, false
		}
	}
	return c.smallValue(small{x.units / y.units, x.scale}), true
}

func (x small) round(places int, rounding Rounding) (_ small, ok bool) {
	if places >= x.scale {
		return x.widen(places)
	}
	unit := powersOfTen[x.scale-places]
	units, dropped := x.units/unit, int64(magnitude(x.units%unit))
	if rounding.step(x.units < 0, dropped != 0, int((2*dropped-unit)>>63)) {
		units += x.units>>63 | 1
	}
	return small{units, places}, true
}

func (c *Calculator) smallValue(x small) plugin.Value {
	c.text = c.appendSmall(c.text[:0], x)
	return plugin.Decimal(c.text)
}

func (c *Calculator) appendSmall(dst []byte, x small) []byte {
	if x.scale == 0 || x.scale > smallDigits || magnitude(x.units) < uint64(powersOfTen[x.scale]) {
		c.digits = strconv.AppendUint(c.digits[:0], magnitude(x.units), 10)
		return appendPointed(dst, x.units < 0, c.digits, x.scale)
	}
	// Most have digits on both sides of the point, and the few after it move up to make room.
	dst = append(strconv.AppendInt(dst, x.units, 10), 0)
	point := len(dst) - 1 - x.scale
	for i := len(dst) - 1; i > point; i-- {
		dst[i] = dst[i-1]
	}
	dst[point] = '.'
	return dst
}

// appendPointed appends digits with a point before the last scale of them.
func appendPointed(dst []byte, negative bool, digits []byte, scale int) []byte {
	if negative {
		dst = append(dst, '-')
	}
	whole := len(digits) - scale
	switch {
	case scale == 0:
		return append(dst, digits...)
	case whole > 0:
		return append(append(append(dst, digits[:whole]...), '.'), digits[whole:]...)
	}
	dst = append(dst, "0."...)
	for range -whole {
		dst = append(dst, '0')
	}
	return append(dst, digits...)
}
