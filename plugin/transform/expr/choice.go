package expr

import (
	"cmp"
	"slices"

	"github.com/sluice-etl/sluice/plugin"
)

// commonKind returns the kind that can hold the values of all the options, or KindNull if
// only the values can tell.
func (c *compiler) commonKind(options []*node) plugin.Kind {
	var typed, literals []*node
	untyped := false
	for _, n := range options {
		switch {
		case n.isNull():
		case n.untyped():
			untyped = true
		case n.isTextLiteral():
			literals = append(literals, n)
		default:
			typed = append(typed, n)
		}
	}
	switch {
	case typed == nil && (literals == nil || untyped), literals != nil && c.offline:
		return plugin.KindNull
	case typed == nil:
		return plugin.KindText
	}
	kind := c.widest(typed)
	for _, literal := range literals {
		// Quotes are how a date is written, but "00000" is no way to write a number.
		quotable := !numbers.has(kind) && kind != plugin.KindBool
		switch {
		case texts.has(kind):
			return plugin.KindText
		case quotable && c.spells(literal, kind):
		case slices.ContainsFunc(typed, (*node).inferred):
			return plugin.KindText // as it was in its file
		default:
			c.errorf(literal.at, "the result may be %s or %s; convert one of them, as with text(x)", typed[0], literal)
		}
	}
	if untyped && integers.has(kind) {
		return plugin.KindDecimal
	}
	return kind
}

// widest returns the kind that holds those of all the options.
func (c *compiler) widest(options []*node) plugin.Kind {
	var kinds kindSet
	for _, n := range options {
		kinds |= only(n.Kind)
		if kinds != only(n.Kind) && kinds&^numbers != 0 && kinds&^texts != 0 && kinds&^moments != 0 {
			c.errorf(n.at, "the result may be %s or %s; convert one of them", options[0], n)
		}
	}
	noFloat := func(n *node) bool {
		return n.Kind != plugin.KindFloat64 && (!n.constant || n.fraction || !c.spells(n, plugin.KindFloat64))
	}
	switch {
	case kinds == only(options[0].Kind):
		return options[0].Kind
	case slices.ContainsFunc(options, (*node).isFloat), kinds&floats != 0 && !slices.ContainsFunc(options, noFloat):
		return plugin.KindFloat64
	case kinds&numbers != 0:
		return plugin.KindDecimal
	case kinds.has(plugin.KindInstant):
		return plugin.KindInstant
	case kinds&moments != 0:
		return plugin.KindTimestamp
	default:
		return plugin.KindText
	}
}

// unify gives options one kind, in place. It returns a node, still without an evaluator,
// that can hold any of their values.
func (c *compiler) unify(options []*node) *node {
	kind, float := c.commonKind(options), slices.ContainsFunc(options, (*node).isFloat)
	for i, n := range options {
		switch {
		case n.isNull() || kind == plugin.KindNull:
		case n.Kind == kind && !n.untyped():
		case kind == plugin.KindFloat64:
			options[i] = c.float(n)
		default:
			options[i] = c.coerce(n, kind, only(kind))
		}
	}
	result := derived(kind, nil, options...)
	result.size = size{}
	longest, bounded := 0, false
	for _, n := range options {
		if n.isNull() {
			continue
		}
		result.kinds |= n.kinds
		result.fraction = result.fraction || n.fraction
		result.Override = cmp.Or(result.Override, n.Override)
		result.size = size{max(result.size.whole, n.size.whole), max(result.size.scale, n.size.scale)}
		switch {
		case n.isTextLiteral():
			longest = max(longest, len(n.eval(nil).AppendTo(nil)))
		case n.Length > 0:
			longest, bounded = max(longest, n.Length), true
		default:
			longest = unbounded
		}
	}
	if kind == plugin.KindText && bounded && longest < unbounded {
		result.Length = longest
	}
	switch {
	case kind == plugin.KindText, float:
		result.Override = ""
	case kind == plugin.KindNull && result.inferred():
		result.Kind = plugin.KindText // as its column says, still untyped
	}
	return result
}

func evaluators(nodes []*node) []evaluator {
	evals := make([]evaluator, len(nodes))
	for i, n := range nodes {
		evals[i] = n.eval
	}
	return evals
}

// conditional takes the second way if the condition is NULL, as CASE does.
func (c *compiler) conditional(condition, then, otherwise *node) *node {
	condition = c.condition(condition)
	options := []*node{then, otherwise}
	result := c.unify(options)
	test, first, second := condition.eval, options[0].eval, options[1].eval
	result.constant = result.constant && condition.constant
	result.eval = func(rec *plugin.Record) plugin.Value {
		if v := test(rec); !v.IsNull() && v.Bool() {
			return first(rec)
		}
		return second(rec)
	}
	return result
}

func (c *compiler) coalesce(options []*node) *node {
	result := c.unify(options)
	result.NotNull = slices.ContainsFunc(options, func(n *node) bool { return n.NotNull })
	evals := evaluators(options)
	result.eval = func(rec *plugin.Record) (v plugin.Value) {
		for _, eval := range evals {
			if v = eval(rec); !v.IsNull() {
				break
			}
		}
		return v
	}
	return result
}

func (c *compiler) nullIf(args []*node) *node {
	return c.sharing(args[0], func(x *node) *node {
		same := c.comparison(args[1].at, "==", x, args[1])
		result, test := *x, same.eval
		result.NotNull, result.constant = false, same.constant && x.constant
		result.eval = func(rec *plugin.Record) plugin.Value {
			if v := test(rec); !v.IsNull() && v.Bool() {
				return plugin.Value{}
			}
			return x.eval(rec)
		}
		return &result
	})
}

// extreme builds min and max, which pass over NULL, as LEAST and GREATEST do in PostgreSQL.
func extreme(sign int) builder {
	return func(c *compiler, options []*node) *node {
		result := c.unify(options)
		kinds, kind := result.family()
		for i, n := range options {
			options[i] = c.comparable(n, kinds, kind)
		}
		result.NotNull = slices.ContainsFunc(options, func(n *node) bool { return n.NotNull })
		evals, order := evaluators(options), ordering(kind)
		result.kinds = anyKind
		result.eval = func(rec *plugin.Record) (best plugin.Value) {
			for _, eval := range evals {
				if v := eval(rec); !v.IsNull() && (best.IsNull() || order(v, best) == sign) {
					best = v
				}
			}
			return best
		}
		return result
	}
}

// try gives NULL where its argument would reject the record.
func (c *compiler) try(args []*node) *node {
	m, eval, result := c.machine, args[0].eval, *args[0]
	result.NotNull = false
	result.eval = func(rec *plugin.Record) plugin.Value {
		earlier := m.fault
		m.fault = nil
		v := eval(rec)
		if m.fault != nil {
			v = plugin.Value{}
		}
		m.fault = earlier
		return v
	}
	return &result
}
