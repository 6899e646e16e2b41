package plugin

import (
	"errors"
	"math"
	"math/bits"
	"strconv"
	"strings"
)

var (
	errNotNumber = errors.New("it is not a number")
	errRange     = errors.New("it is out of range")
	errDigits    = errors.New("digits would be lost")
)

// digits returns a number, a bool or a text as the text of a number, still unchecked.
func (c *Converter) digits(v Value) string {
	switch v.Kind() {
	case KindBool:
		c.text = append(c.text[:0], '0'+byte(v.bits))
	case KindInt, KindUint:
		c.text = v.AppendTo(c.text[:0])
	case KindFloat32, KindFloat64:
		c.text = appendFloat(c.text[:0], v, 'f')
	default:
		return v.trimmed()
	}
	return Text(c.text).data
}

func (c *Converter) toBool(v Value) (Value, error) {
	if kind := v.Kind(); kind <= KindUint && v.bits <= 1 {
		return Bool(v.bits == 1), nil
	}
	s := c.digits(v)
	for i, word := range [...]string{"0", "1", "false", "true", "f", "t", "no", "yes", "n", "y"} {
		if len(s) == len(word) && strings.EqualFold(s, word) {
			return Bool(i%2 == 1), nil
		}
	}
	if n, ok := scanNumber(s); ok && n.special == "" {
		if zero := n.significant() == 0; zero || !n.negative && n.sameDigits(number{whole: "1"}) {
			return Bool(!zero), nil
		}
	}
	return Value{}, errors.New("it is neither true nor false")
}

func (c *Converter) toInteger(v Value) (Value, error) {
	to := &c.rules.To
	if v.Kind() != to.Kind {
		var err error
		if v, err = c.integer(v); err != nil {
			return Value{}, err
		}
	}
	if to.Bits > 0 && to.Bits < 64 {
		unused := 64 - to.Bits
		if to.Kind == KindInt && v.Int()<<unused>>unused != v.Int() || to.Kind == KindUint && v.Uint()>>to.Bits != 0 {
			return Value{}, errRange
		}
	}
	return v, nil
}

// integer converts v, of another kind, to 64 bits.
func (c *Converter) integer(v Value) (Value, error) {
	kind := c.rules.To.Kind
	if v.Kind() <= KindUint && v.bits <= math.MaxInt64 {
		return Value{head: head(kind), bits: v.bits}, nil
	}
	var s string
	if from := v.Kind(); (from == KindFloat32 || from == KindFloat64) && v.Float() == math.Trunc(v.Float()) {
		// A large float's shortest digits end in zeros that its value does not have.
		c.text = strconv.AppendFloat(c.text[:0], v.Float(), 'f', 0, 64)
		s = Text(c.text).data
	} else {
		s = c.digits(v)
	}
	if result, ok := parseInteger(kind, s); ok {
		return result, nil
	}
	n, ok := scanNumber(s)
	switch {
	case !ok:
		return Value{}, errNotNumber
	case n.special != "" || !n.fitsMagnitude(20):
		return Value{}, errRange
	case !n.fitsScale(0):
		if err := c.lose(errDigits); err != nil {
			return Value{}, err
		}
	}
	c.out = n.appendPlain(c.out[:0], 0)
	if result, ok := parseInteger(kind, Text(c.out).data); ok {
		return result, nil
	}
	return Value{}, errRange
}

func (c *Converter) toFloat(v Value) (Value, error) {
	kind := c.rules.To.Kind
	switch v.Kind() {
	case KindFloat32, KindFloat64:
		if f := v.Float(); kind == KindFloat64 || float64(float32(f)) == f {
			return Value{head: head(kind), bits: v.bits}, nil
		}
	case KindInt, KindUint:
		return c.integerToFloat(v)
	}
	s := c.digits(v)
	result, exact, ok := parseFloat(kind, s)
	switch {
	case ok && exact:
		return result, nil
	case ok:
		return result, c.lose(errDigits)
	}
	if _, isNumber := scanNumber(s); isNumber {
		return Value{}, errRange
	}
	return Value{}, errNotNumber
}

// integerToFloat goes by value, not by digits: the float that prints as
// 1152921504606847000 would come back as the integer 1152921504606846976.
func (c *Converter) integerToFloat(v Value) (Value, error) {
	size, sign := v.bits, 1.0
	if v.Kind() == KindInt && v.Int() < 0 {
		size, sign = -size, -1
	}
	result, room := Float64(sign*float64(size)), 53
	if c.rules.To.Kind == KindFloat32 {
		result, room = Float32(float32(sign)*float32(size)), 24
	}
	if bits.Len64(size)-bits.TrailingZeros64(size) > room {
		return result, c.lose(errDigits)
	}
	return result, nil
}

func (c *Converter) toDecimal(v Value) (Value, error) {
	to := &c.rules.To
	s := c.digits(v)
	if whole, scale, plain := measurePlain(s); plain && (to.Precision == 0 || scale <= to.Scale && whole <= to.Precision-to.Scale) {
		return Decimal(s), nil
	}
	n, ok := scanNumber(s)
	switch {
	case !ok:
		return Value{}, errNotNumber
	case n.special != "":
		return Decimal(n.special), nil
	}
	scale := n.scale()
	if to.Precision > 0 && scale > to.Scale {
		scale = to.Scale
		if !n.fitsScale(scale) {
			if err := c.lose(errDigits); err != nil {
				return Value{}, err
			}
		}
	}
	c.out = n.appendPlain(c.out[:0], scale)
	s = Text(c.out).data
	n, _ = scanNumber(s)
	if to.Precision > 0 && !n.fitsMagnitude(to.Precision-to.Scale) {
		return Value{}, errRange
	}
	return Decimal(s), nil
}
