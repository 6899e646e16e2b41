// Package arith calculates with the numbers of package plugin, and never rounds or wraps
// one unasked.
//
// A quotient that has no decimal form is kept as a fraction: a value of KindDecimal whose
// text is, say, "(1.0/3)". Only this package can read one, so it must pass [Settle] or be
// rounded before it goes anywhere else.
package arith

import (
	"errors"
	"fmt"
	"math"
	"math/big"
	"math/bits"
	"strconv"
	"unsafe"

	"github.com/sluice-etl/sluice/plugin"
)

// An Operator is one of + - * / % and ^.
type Operator byte

// MaxDigits is the most digits of an operand or a result.
const MaxDigits = 10_000

var (
	errZeroDivisor = errors.New("division by zero")
	errOverflow    = errors.New("the result does not fit 64 bits; make an operand a decimal")
	errFloatRange  = errors.New("the result is no finite number")
	errTooLong     = errors.New("a number has more than 10000 digits")
	errExponent    = errors.New("an exact number has only whole powers; make an operand a float")
)

// A Calculator holds the buffers of one calculation. Its zero value is ready. Every operand
// is an integer, a float or a decimal; a result is valid until the next call, and may be
// that call's operand.
type Calculator struct {
	text, digits, approximation []byte
	a, b                        fraction
	t, u, word                  big.Int
}

// IsNumber reports whether values of kind can be operands.
func IsNumber(kind plugin.Kind) bool {
	return kind >= plugin.KindInt && kind <= plugin.KindFloat64 || kind == plugin.KindDecimal
}

func isFloat(v plugin.Value) bool {
	return v.Kind() == plugin.KindFloat32 || v.Kind() == plugin.KindFloat64
}

// isSpecial reports whether v is a decimal NaN or infinity.
func isSpecial(v plugin.Value) bool {
	if v.Kind() != plugin.KindDecimal {
		return false
	}
	text := v.Bytes()
	return text[len(text)-1] > '9'
}

func isFraction(v plugin.Value) bool { return v.Kind() == plugin.KindDecimal && v.Bytes()[0] == '(' }

// Settle fails if v is a fraction.
func Settle(v plugin.Value) error {
	if !isFraction(v) {
		return nil
	}
	start, _ := new(Calculator).Round(v, 6, TowardZero)
	return fmt.Errorf("the result %.40s... has no end; say how to round it, as in round(a / b, 2)", start)
}

// Apply returns a op b. That is a float if either is one, an integer for two integers
// (except with / and ^), and otherwise a decimal.
func (c *Calculator) Apply(op Operator, a, b plugin.Value) (plugin.Value, error) {
	switch {
	case a.Kind() == plugin.KindInt && b.Kind() == plugin.KindInt && op != '/' && op != '^':
		n, err := applyInt(op, a.Int(), b.Int())
		return plugin.Int(n), err
	case isFloat(a) || isFloat(b):
		return applyFloat(op, c.Float(a), c.Float(b))
	}
	if x, ok := smallOf(a); ok {
		if y, ok := smallOf(b); ok {
			if result, ok := c.applySmall(op, x, y); ok {
				return result, nil
			}
		}
	}
	if isSpecial(a) || isSpecial(b) {
		return c.applySpecial(op, a, b)
	}
	return c.applyBig(op, a, b)
}

func applyInt(op Operator, a, b int64) (n int64, err error) {
	var ok bool
	switch op {
	case '+':
		n = a + b
		ok = (n > a) == (b > 0)
	case '-':
		n = a - b
		ok = (n < a) == (b > 0)
	case '*':
		high, low := bits.Mul64(magnitude(a), magnitude(b))
		n = a * b
		ok = high == 0 && (low <= math.MaxInt64 || low == 1<<63 && (a < 0) != (b < 0))
	default:
		if b == 0 {
			return 0, errZeroDivisor
		}
		return a % b, nil
	}
	if !ok {
		return 0, errOverflow
	}
	return n, nil
}

func magnitude(n int64) uint64 {
	if n < 0 {
		return -uint64(n)
	}
	return uint64(n)
}

func applyFloat(op Operator, a, b float64) (plugin.Value, error) {
	if b == 0 && (op == '/' || op == '%') {
		return plugin.Value{}, errZeroDivisor
	}
	var f float64
	switch op {
	case '+':
		f = a + b
	case '-':
		f = a - b
	case '*':
		f = a * b
	case '/':
		f = a / b
	case '%':
		f = math.Mod(a, b)
	default:
		f = math.Pow(a, b)
	}
	if !finite(f) && finite(a) && finite(b) {
		return plugin.Value{}, errFloatRange
	}
	return plugin.Float64(f), nil
}

func finite(f float64) bool { return math.Abs(f) <= math.MaxFloat64 }

// applySpecial follows the floats' rules for NaN and the infinities.
func (c *Calculator) applySpecial(op Operator, a, b plugin.Value) (plugin.Value, error) {
	if op == '%' && !isSpecial(a) && math.IsInf(c.Float(b), 0) {
		return a, nil
	}
	result, err := applyFloat(op, c.Float(a), c.Float(b))
	if err != nil {
		return plugin.Value{}, err
	}
	return c.decimalOf(result), nil
}

// decimalOf returns the shortest digits of a float.
func (c *Calculator) decimalOf(v plugin.Value) plugin.Value {
	switch f := v.Float(); {
	case !finite(f):
		c.text = v.AppendTo(c.text[:0])
	case f == 0:
		return plugin.Decimal("0")
	case v.Kind() == plugin.KindFloat32:
		c.text = strconv.AppendFloat(c.text[:0], f, 'f', -1, 32)
	default:
		c.text = strconv.AppendFloat(c.text[:0], f, 'f', -1, 64)
	}
	return plugin.Decimal(c.text)
}

// Float returns the float nearest to v.
func (c *Calculator) Float(v plugin.Value) float64 {
	switch v.Kind() {
	case plugin.KindInt:
		return float64(v.Int())
	case plugin.KindUint:
		return float64(v.Uint())
	case plugin.KindFloat32, plugin.KindFloat64:
		return v.Float()
	}
	text := v.Bytes()
	if isFraction(v) {
		text = c.approximate(v)
	}
	f, _ := strconv.ParseFloat(unsafe.String(&text[0], len(text)), 64) // beyond the range lies an infinity
	return f
}

// Negate returns -v.
func (c *Calculator) Negate(v plugin.Value) (plugin.Value, error) {
	if isFloat(v) {
		return plugin.Float64(-v.Float()), nil
	}
	return c.Apply('-', plugin.Int(0), v)
}

// Abs returns v without its sign, of the kind that [Calculator.Negate] would.
func (c *Calculator) Abs(v plugin.Value) (plugin.Value, error) {
	switch {
	case isFloat(v):
		return plugin.Float64(math.Abs(v.Float())), nil
	case c.Compare(v, plugin.Int(0)) < 0:
		return c.Negate(v)
	default:
		return c.Apply('+', plugin.Int(0), v)
	}
}

// A Rounding says which way [Calculator.Round] goes.
type Rounding int

// The roundings.
const (
	HalfAwayFromZero Rounding = iota
	TowardZero
	Down
	Up
)

// step says whether a quotient that was cut toward zero must move one away from it.
// half is the sign of the dropped part less one half.
func (r Rounding) step(negative, inexact bool, half int) bool {
	return inexact && (r == HalfAwayFromZero && half >= 0 || r == Down && negative || r == Up && !negative)
}

// Round returns v with that many places after the point, or in tens, hundreds and so on
// if places is negative. An integer stays one. Any other number becomes a decimal, and a
// float is rounded as its shortest digits read.
func (c *Calculator) Round(v plugin.Value, places int, rounding Rounding) (plugin.Value, error) {
	kind := v.Kind()
	integer := kind == plugin.KindInt || kind == plugin.KindUint
	if isFloat(v) {
		v = c.decimalOf(v)
	}
	switch {
	case integer && places >= 0, isSpecial(v):
		return v, nil
	case places > MaxDigits || places < -MaxDigits:
		return plugin.Value{}, errTooLong
	}
	if x, ok := smallOf(v); ok && places >= 0 {
		if x, ok = x.round(places, rounding); ok {
			return c.smallValue(x), nil
		}
	}
	if err := c.load(&c.a, v); err != nil {
		return plugin.Value{}, err
	}
	c.round(&c.a, places, rounding)
	c.text = c.appendDecimal(c.text[:0], &c.a.top, c.a.scale)
	if !integer {
		return plugin.Decimal(c.text), nil
	}
	if result, ok := plugin.Parse(kind, c.text); ok {
		return result, nil
	}
	return plugin.Value{}, errOverflow
}
