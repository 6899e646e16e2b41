package expr

import (
	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/transform/internal/arith"
)

// The methods here make an operand fit for its operator. They refuse a node whose kind is
// wrong, and convert those of its values that are of another kind than it says.

func (n *node) isText() bool { return texts.has(n.Kind) && !n.untyped() }

// expect refuses n unless it is untyped or of one of the kinds.
func (c *compiler) expect(n *node, kinds kindSet, wanted, advice string) *node {
	if kinds.has(n.Kind) || n.untyped() {
		return n
	}
	return c.errorf(n.at, "%s is wanted, not %s; %s", wanted, n, advice)
}

// settled rejects the quotients that have no decimal form.
func (c *compiler) settled(n *node) *node {
	if !n.fraction {
		return n
	}
	m, eval, result := c.machine, n.eval, *n
	result.fraction = false
	result.eval = func(rec *plugin.Record) plugin.Value {
		v := eval(rec)
		return m.check(v, arith.Settle(v))
	}
	return c.folded(&result)
}

// coerce converts the values of n to a kind, except those of the kinds that can stay.
func (c *compiler) coerce(n *node, to plugin.Kind, stay kindSet) *node {
	return c.convert(n, plugin.Conversion{To: plugin.Column{Kind: to}, Formats: c.formats}, stay)
}

func (c *compiler) convert(n *node, rules plugin.Conversion, stay kindSet) *node {
	if !stay.has(plugin.KindDecimal) {
		n = c.settled(n)
	}
	result := *n
	if !stay.has(n.Kind) {
		result.Column = rules.To
		result.NotNull = n.NotNull
	}
	if n.kinds&^stay == 0 {
		return &result
	}
	rules.To.Name = n.Name
	converter, err := plugin.NewConverter(rules)
	if err != nil {
		return c.errorf(n.at, "%v", err)
	}
	m, eval, passes := c.machine, n.eval, stay|1<<plugin.KindNull
	result.kinds = n.kinds&stay | only(rules.To.Kind)
	result.eval = func(rec *plugin.Record) plugin.Value {
		v := eval(rec)
		if passes.has(v.Kind()) {
			return v
		}
		return m.check(converter.Convert(v))
	}
	return c.folded(&result)
}

func (c *compiler) condition(n *node) *node {
	n = c.expect(n, only(plugin.KindBool), "a condition", "compare it with something, or use bool(x)")
	return c.coerce(n, plugin.KindBool, only(plugin.KindBool))
}

// text takes any value as its text.
func (c *compiler) text(n *node) *node {
	result := c.coerce(n, plugin.KindText, texts)
	result.Override = ""
	return result
}

func (c *compiler) expectNumber(n *node) *node {
	if n.Kind >= plugin.KindDate && n.Kind <= plugin.KindInstant {
		return c.expect(n, numbers, "a number", "use dateAdd or dateDiff")
	}
	return c.expect(n, numbers, "a number", "convert it with int(x) or decimal(x)")
}

// number leaves floats as floats, and makes any other number exact.
func (c *compiler) number(n *node) *node {
	switch n = c.expectNumber(n); {
	case n.isFloat():
		return c.convert(n, plugin.Conversion{To: plugin.Column{Kind: plugin.KindFloat64}, Round: true}, floats)
	case integers.has(n.Kind):
		return c.coerce(n, plugin.KindDecimal, only(n.Kind)|only(plugin.KindDecimal))
	default:
		result := c.coerce(n, plugin.KindDecimal, only(plugin.KindDecimal))
		result.Override = n.Override
		return result
	}
}

// integer takes a whole number, such as a position.
func (c *compiler) integer(n *node) *node {
	return c.coerce(c.expectNumber(n), plugin.KindInt, only(plugin.KindInt))
}

// moment takes a date, a timestamp or an instant, and text as a timestamp.
func (c *compiler) moment(n *node) *node {
	n = c.expect(n, moments|texts, "a date or timestamp", "convert it with date(x, pattern) or fromUnixSeconds(x)")
	if moments.has(n.Kind) {
		return c.coerce(n, n.Kind, only(n.Kind))
	}
	return c.coerce(n, plugin.KindTimestamp, only(plugin.KindTimestamp))
}

// literal returns the text of an argument that must be known before the first record.
func (c *compiler) literal(n *node, what string) string {
	if n.isTextLiteral() && n.NotNull {
		return n.eval(nil).String()
	}
	c.errorf(n.at, "%s must be text in quotes", what)
	return ""
}
