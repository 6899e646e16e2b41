package expr

import (
	"cmp"
	"math/big"

	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/transform/internal/arith"
)

func (c *compiler) arithmetic(operator byte, a, b *node) *node {
	a, b = c.number(a), c.number(b)
	m, op, calculator := c.machine, arith.Operator(operator), new(arith.Calculator)
	n := strict(plugin.KindDecimal, func(v []plugin.Value) plugin.Value {
		return m.check(calculator.Apply(op, v[0], v[1]))
	}, a, b)
	if a.isFloat() || b.isFloat() {
		n.Kind, n.kinds = plugin.KindFloat64, only(plugin.KindFloat64)
		return n
	}
	dividing := op == '/' || op == '^'
	if a.Kind == plugin.KindInt && b.Kind == plugin.KindInt && !dividing {
		n.Kind, n.kinds = plugin.KindInt, a.kinds|b.kinds
	}
	n.Override = cmp.Or(a.Override, b.Override)
	n.fraction = a.fraction || b.fraction || dividing
	switch x, y := a.size, b.size; op {
	case '+', '-', '%':
		n.size = size{max(x.whole, y.whole) + 1, max(x.scale, y.scale)}
	case '*':
		n.size = size{min(x.whole+y.whole, unbounded), min(x.scale+y.scale, unbounded)}
	case '/':
		n.size = size{min(x.whole+y.scale, unbounded), min(x.scale+placesAdded(b), unbounded)}
	}
	return n
}

// placesAdded bounds the places that a division by divisor adds: 2 for 100 or for 4.
func placesAdded(divisor *node) int {
	if !divisor.constant || divisor.fraction || !divisor.NotNull {
		return unbounded
	}
	if d, ok := new(big.Rat).SetString(divisor.eval(nil).String()); ok && d.Sign() != 0 {
		if places, exact := d.Inv(d).FloatPrec(); exact {
			return places
		}
	}
	return unbounded
}

// signed returns a node with the digits of operand, which f may negate.
func signed(operand *node, f func(v []plugin.Value) plugin.Value) *node {
	n := strict(plugin.KindDecimal, f, operand)
	switch {
	case operand.isFloat():
		n.Kind, n.kinds = plugin.KindFloat64, only(plugin.KindFloat64)
	case operand.Kind == plugin.KindInt:
		n.Kind, n.kinds = plugin.KindInt, operand.kinds
	}
	n.Override, n.size, n.fraction = operand.Override, operand.size, operand.fraction
	return n
}

func (c *compiler) negation(operand *node) *node {
	m, calculator := c.machine, new(arith.Calculator)
	return signed(c.number(operand), func(v []plugin.Value) plugin.Value { return m.check(calculator.Negate(v[0])) })
}

func (c *compiler) abs(args []*node) *node {
	m, calculator := c.machine, new(arith.Calculator)
	return signed(c.number(args[0]), func(v []plugin.Value) plugin.Value { return m.check(calculator.Abs(v[0])) })
}

// rounder builds round and its kin, which take a number and how many places to keep.
func rounder(rounding arith.Rounding) builder {
	return func(c *compiler, args []*node) *node {
		x, places := c.number(args[0]), c.integer(optional(args, 1, plugin.Int(0)))
		m, calculator := c.machine, new(arith.Calculator)
		n := strict(plugin.KindDecimal, func(v []plugin.Value) plugin.Value {
			return m.check(calculator.Round(v[0], clamped(v[1]), rounding))
		}, x, places)
		if integers.has(x.Kind) {
			n.Kind, n.kinds, n.Override = x.Kind, x.kinds, x.Override
		}
		if places.constant && places.NotNull {
			kept := clamped(places.eval(nil))
			n.size = size{max(x.size.whole, -kept) + 1, min(max(kept, 0), unbounded)}
		}
		return n
	}
}

// clamped returns an integer as an int that can be negated and added to without overflow.
func clamped(v plugin.Value) int {
	const most = 1<<30 - 1
	return int(min(max(v.Int(), -most), most))
}

// float returns the float nearest to each value of n.
func (c *compiler) float(n *node) *node {
	if !n.fraction {
		return c.cast(n, plugin.Conversion{To: plugin.Column{Kind: plugin.KindFloat64}, Round: true})
	}
	calculator := new(arith.Calculator)
	result := strict(plugin.KindFloat64, func(v []plugin.Value) plugin.Value {
		return plugin.Float64(calculator.Float(v[0]))
	}, c.number(n))
	result.at = n.at
	return c.folded(result)
}
