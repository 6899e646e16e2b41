package arith

import (
	"bytes"
	"math/big"
	"slices"

	"github.com/sluice-etl/sluice/plugin"
)

// A fraction is top/(bottom*10^scale), with a positive bottom. It is never reduced, since
// [big.Int.GCD] allocates. For the same reason no big.Int below is its own operand in a
// product or a quotient, and digits are read and written here.
type fraction struct {
	top, bottom big.Int
	scale       int
}

// multiply sets z to z*y.
func (c *Calculator) multiply(z, y *big.Int) { z.Set(c.t.Mul(z, y)) }

// shift multiplies z by 10^places, if places is positive.
func (c *Calculator) shift(z *big.Int, places int) {
	for ; places > 0; places -= smallDigits {
		c.multiply(z, c.word.SetInt64(powersOfTen[min(places, smallDigits)]))
	}
}

func (c *Calculator) load(f *fraction, v plugin.Value) error {
	f.bottom.SetInt64(1)
	f.scale = 0
	switch v.Kind() {
	case plugin.KindInt:
		f.top.SetInt64(v.Int())
	case plugin.KindUint:
		f.top.SetUint64(v.Uint())
	default:
		top, bottom, divided := bytes.Cut(v.Bytes(), []byte("/"))
		if f.scale = c.read(&f.top, top); divided {
			c.read(&f.bottom, bottom)
		}
		if f.scale < 0 {
			return errTooLong
		}
	}
	return nil
}

// read sets z to the digits in text, and returns how many follow the point, or -1 if
// there are too many.
func (c *Calculator) read(z *big.Int, text []byte) (scale int) {
	if len(text) > MaxDigits+len("(-0.") {
		return -1
	}
	z.SetInt64(0)
	var chunk int64
	count, negative := 0, false
	for i, digit := range text {
		switch {
		case digit-'0' <= 9:
			chunk, count = chunk*10+int64(digit-'0'), count+1
		case digit == '.':
			scale = len(text) - 1 - i
		case digit == '-':
			negative = true
		}
		if count == smallDigits || i == len(text)-1 {
			c.shift(z, count)
			z.Add(z, c.word.SetInt64(chunk))
			chunk, count = 0, 0
		}
	}
	if negative {
		z.Neg(z)
	}
	return scale
}

// spell sets c.digits to those of z, without a sign, and uses z up.
func (c *Calculator) spell(z *big.Int) {
	c.digits = c.digits[:0]
	for z.Abs(z); len(c.digits) == 0 || z.Sign() != 0; {
		c.t.QuoRem(z, c.word.SetInt64(powersOfTen[smallDigits]), &c.u)
		z.Set(&c.t)
		for i, chunk := 0, c.u.Uint64(); i < smallDigits && (i == 0 || chunk > 0 || z.Sign() != 0); i, chunk = i+1, chunk/10 {
			c.digits = append(c.digits, '0'+byte(chunk%10))
		}
	}
	slices.Reverse(c.digits)
}

// appendDecimal appends z/10^scale, and uses z up.
func (c *Calculator) appendDecimal(dst []byte, z *big.Int, scale int) []byte {
	negative := z.Sign() < 0
	c.spell(z)
	return appendPointed(dst, negative, c.digits, scale)
}

// align makes the tops of a and b count the same unit: that of a's bottom and scale.
func (c *Calculator) align(a, b *fraction) {
	c.shift(&a.top, b.scale-a.scale)
	c.shift(&b.top, a.scale-b.scale)
	a.scale = max(a.scale, b.scale)
	c.multiply(&a.top, &b.bottom)
	c.multiply(&b.top, &a.bottom)
	c.multiply(&a.bottom, &b.bottom)
}

func (c *Calculator) applyBig(op Operator, x, y plugin.Value) (plugin.Value, error) {
	a, b := &c.a, &c.b
	if c.load(a, x) != nil || c.load(b, y) != nil {
		return plugin.Value{}, errTooLong
	}
	if (op == '/' || op == '%') && b.top.Sign() == 0 {
		return plugin.Value{}, errZeroDivisor
	}
	switch op {
	case '+':
		c.align(a, b)
		a.top.Add(&a.top, &b.top)
	case '-':
		c.align(a, b)
		a.top.Sub(&a.top, &b.top)
	case '%':
		c.align(a, b)
		c.t.QuoRem(&a.top, &b.top, &c.u)
		a.top.Set(&c.u)
	case '/':
		c.invert(b)
		fallthrough
	case '*':
		c.multiply(&a.top, &b.top)
		c.multiply(&a.bottom, &b.bottom)
		a.scale += b.scale
	default:
		if err := c.raise(a, b); err != nil {
			return plugin.Value{}, err
		}
	}
	return c.store(a)
}

// invert leaves f with a scale that is not positive.
func (c *Calculator) invert(f *fraction) {
	f.top, f.bottom, f.scale = f.bottom, f.top, -f.scale
	if f.bottom.Sign() < 0 {
		f.top.Neg(&f.top)
		f.bottom.Neg(&f.bottom)
	}
}

// raise sets a to the power of b.
func (c *Calculator) raise(a, b *fraction) error {
	c.shift(&b.bottom, b.scale)
	if c.t.QuoRem(&b.top, &b.bottom, &c.u); c.u.Sign() != 0 {
		return errExponent
	}
	// An underestimate of the digits, which keeps the work small; store checks the limit.
	size := max(a.top.BitLen()/4, a.bottom.BitLen()/4, a.scale, 1)
	if c.t.BitLen() > 31 || magnitude(c.t.Int64()) > uint64(4*MaxDigits/size) {
		return errTooLong
	}
	n := int(c.t.Int64())
	if n < 0 {
		if a.top.Sign() == 0 {
			return errZeroDivisor
		}
		c.invert(a)
		n = -n
	}
	a.scale *= n
	for _, z := range [...]*big.Int{&a.top, &a.bottom} {
		square := b.top.Set(z)
		z.SetInt64(1)
		for rest := n; rest > 0; rest >>= 1 {
			if rest&1 == 1 {
				c.multiply(z, square)
			}
			if rest > 1 {
				c.multiply(square, square)
			}
		}
	}
	return nil
}

// store returns f as a decimal with as few more places as it needs, or else as a fraction.
func (c *Calculator) store(f *fraction) (plugin.Value, error) {
	c.shift(&f.top, -f.scale)
	f.scale = max(f.scale, 0)
	const maxBits = MaxDigits * 3321 / 1000
	if f.top.BitLen() > maxBits || f.bottom.BitLen() > maxBits || f.scale > MaxDigits {
		return plugin.Value{}, errTooLong
	}
	// A bottom has fewer twos and fives than bits, so a quotient that ends needs no more places.
	extra := f.bottom.BitLen() - 1
	quotient := &c.b.top
	c.shift(c.b.bottom.Set(&f.top), extra)
	if quotient.QuoRem(&c.b.bottom, &f.bottom, &c.u); c.u.Sign() != 0 {
		c.text = append(c.appendDecimal(append(c.text[:0], '('), &f.top, f.scale), '/')
		c.text = append(c.appendDecimal(c.text, &f.bottom, 0), ')')
		return plugin.Decimal(c.text), nil
	}
	text := c.appendDecimal(c.text[:0], quotient, f.scale+extra)
	c.text = text
	for ; extra > 0 && text[len(text)-1] == '0'; extra-- {
		text = text[:len(text)-1]
	}
	return plugin.Decimal(bytes.TrimSuffix(text, []byte("."))), nil
}

// round makes f a whole number of units of 10^-places.
func (c *Calculator) round(f *fraction, places int, rounding Rounding) {
	c.shift(&f.top, places-f.scale)
	c.shift(&f.bottom, f.scale-places)
	negative := f.top.Sign() < 0
	c.t.QuoRem(&f.top, &f.bottom, &c.u)
	f.top.Set(&c.t)
	if rounding.step(negative, c.u.Sign() != 0, c.t.Lsh(&c.u, 1).CmpAbs(&f.bottom)) {
		f.top.Add(&f.top, c.word.SetInt64(int64(c.u.Sign())))
	}
	c.shift(&f.top, -places)
	f.scale = max(places, 0)
}

// approximate returns far more digits of a fraction than a float can tell apart.
// It leaves c.text alone, which may be another operand.
func (c *Calculator) approximate(v plugin.Value) []byte {
	_ = c.load(&c.a, v) // store has checked its size
	c.round(&c.a, 2*len(v.Bytes())+20, TowardZero)
	c.approximation = c.appendDecimal(c.approximation[:0], &c.a.top, c.a.scale)
	return c.approximation
}
