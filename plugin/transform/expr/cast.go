package expr

import "github.com/sluice-etl/sluice/plugin"

// cast converts every value of n, after checking that some could be.
func (c *compiler) cast(n *node, rules plugin.Conversion) *node {
	if _, err := plugin.NewConverter(plugin.Conversion{From: n.Column, To: rules.To}); err != nil {
		return c.errorf(n.at, "%s cannot be converted to %s", n, rules.To.Kind)
	}
	result := c.convert(n, rules, 0)
	if !numbers.has(n.Kind) || rules.To.Kind != plugin.KindDecimal || rules.To.Precision > 0 || n.inferred() {
		result.size = sizeOf(rules.To)
	}
	return result
}

func caster(kind plugin.Kind) builder {
	return func(c *compiler, args []*node) *node {
		return c.cast(args[0], plugin.Conversion{To: plugin.Column{Kind: kind}, Formats: c.formats})
	}
}

func (c *compiler) decimal(args []*node) *node {
	var limits [2]int
	for i, n := range args[1:] {
		if !n.constant || !n.NotNull || n.Kind != plugin.KindInt {
			return c.errorf(n.at, "precision and scale must be whole numbers")
		}
		limits[i] = clamped(n.eval(nil))
	}
	if len(args) > 1 && (limits[0] < 1 || limits[0] > 1000 || limits[1] < 0 || limits[1] > limits[0]) {
		return c.errorf(args[1].at, "the precision must be from 1 to 1000, and the scale from 0 to the precision")
	}
	to := plugin.Column{Kind: plugin.KindDecimal, Precision: limits[0], Scale: limits[1]}
	return c.cast(args[0], plugin.Conversion{To: to})
}

// momentCaster builds a cast that can read a pattern. To ask for the date or the time of a
// timestamp is to ask that the rest be dropped.
func momentCaster(kind plugin.Kind) builder {
	return func(c *compiler, args []*node) *node {
		n, rules := args[0], plugin.Conversion{To: plugin.Column{Kind: kind}, Formats: c.formats, Round: true}
		if len(args) > 1 {
			rules.Formats = c.patterned(args[1])
			if numbers.has(n.Kind) || n.inferred() {
				// 20240305 was text before somebody took it for a number.
				n = c.convert(n, plugin.Conversion{To: plugin.Column{Kind: plugin.KindText}}, texts)
			}
		}
		return c.cast(n, rules)
	}
}

// patterned returns the job's zone with one pattern for every kind.
func (c *compiler) patterned(n *node) plugin.Formats {
	pattern := c.literal(n, "a date pattern")
	formats := plugin.Formats{Zone: c.formats.Zone, Timestamp: pattern}
	if err := formats.Validate(); err != nil {
		c.errorf(n.at, "%v", err)
		return plugin.Formats{}
	}
	return formats
}

func (c *compiler) format(args []*node) *node {
	n, formats := args[0], c.patterned(args[1])
	switch n.Kind {
	case plugin.KindTime:
		n, formats.Time = c.coerce(n, plugin.KindTime, only(plugin.KindTime)), formats.Timestamp
	default:
		n, formats.Date = c.moment(n), formats.Timestamp
	}
	return c.cast(n, plugin.Conversion{To: plugin.Column{Kind: plugin.KindText}, Formats: formats})
}
