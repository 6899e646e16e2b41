package expr

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/file"

	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/transform/internal/arith"
)

// family returns the kinds that compare with those of n as they are, and the one of them
// that other values are converted to. For an untyped node those are none, and KindNull.
func (n *node) family() (kindSet, plugin.Kind) {
	switch {
	case n.untyped():
		return 0, plugin.KindNull
	case numbers.has(n.Kind):
		return numbers, plugin.KindDecimal
	case texts.has(n.Kind):
		return texts, plugin.KindText
	case readings.has(n.Kind):
		return readings, plugin.KindTimestamp
	default:
		return only(n.Kind), n.Kind
	}
}

// commonFamily returns the family in which a and b are compared. b is the constant, if one is.
func (c *compiler) commonFamily(a, b *node, equality bool) (kindSet, plugin.Kind) {
	aKinds, aKind := a.family()
	bKinds, bKind := b.family()
	switch both := aKinds | bKinds; {
	case aKind == plugin.KindNull, both == moments && bKind == plugin.KindInstant:
		return bKinds, bKind
	case bKind == plugin.KindNull, aKind == bKind, both == moments:
		return aKinds, aKind
	case b.isTextLiteral() && equality && a.inferred() && (aKinds == numbers || !c.spells(b, aKind)):
		return texts, plugin.KindText // "00501" or "n/a", among what looked like numbers
	case b.isTextLiteral(), b.constant && both == numbers|only(plugin.KindBool):
		return aKinds, aKind
	case a.isTextLiteral() && b.constant:
		return bKinds, bKind
	}
	c.errorf(b.at, "%s cannot be compared with %s; convert one of them, as with decimal(x), date(x) or text(x)", a, b)
	return texts, plugin.KindText
}

// spells reports whether a constant converts to a kind.
func (c *compiler) spells(n *node, kind plugin.Kind) bool {
	converter, err := plugin.NewConverter(plugin.Conversion{To: plugin.Column{Kind: kind}, Formats: c.formats})
	if err == nil {
		_, err = converter.Convert(n.eval(nil))
	}
	return err == nil
}

// comparable returns n with values of a family only.
func (c *compiler) comparable(n *node, kinds kindSet, kind plugin.Kind) *node {
	if kind == plugin.KindNull {
		return c.text(n)
	}
	return c.coerce(n, kind, kinds)
}

// ordering returns the func that orders the values of a family, which are not NULL.
func ordering(kind plugin.Kind) func(a, b plugin.Value) int {
	switch kind {
	case plugin.KindDecimal:
		return new(arith.Calculator).Compare
	case plugin.KindBool:
		return func(a, b plugin.Value) int { return cmp.Compare(rank(a.Bool()), rank(b.Bool())) }
	case plugin.KindTime:
		return func(a, b plugin.Value) int { return cmp.Compare(a.Duration(), b.Duration()) }
	case plugin.KindTimestamp, plugin.KindInstant:
		return func(a, b plugin.Value) int {
			aSeconds, aNanos := a.Unix()
			bSeconds, bNanos := b.Unix()
			return cmp.Or(cmp.Compare(aSeconds, bSeconds), cmp.Compare(aNanos, bNanos))
		}
	case plugin.KindNull:
		// With no kind to go by, two texts that spell numbers as numbers print are numbers.
		calculator := new(arith.Calculator)
		return func(a, b plugin.Value) int {
			x, xOK := plugin.Parse(plugin.KindDecimal, a.Bytes())
			y, yOK := plugin.Parse(plugin.KindDecimal, b.Bytes())
			if xOK && yOK && bytes.Equal(x.Bytes(), a.Bytes()) && bytes.Equal(y.Bytes(), b.Bytes()) {
				return calculator.Compare(x, y)
			}
			return bytes.Compare(a.Bytes(), b.Bytes())
		}
	default:
		return func(a, b plugin.Value) int { return bytes.Compare(a.Bytes(), b.Bytes()) }
	}
}

func rank(b bool) int {
	if b {
		return 1
	}
	return 0
}

func (c *compiler) comparison(at file.Location, operator string, a, b *node) *node {
	equality := operator == "==" || operator == "!="
	// Whether the comparison holds if a is less than, equal to and greater than b.
	holds := [3]bool{operator[0] == '<' || operator == "!=", len(operator) == 2 && operator != "!=", operator[0] == '>' || operator == "!="}
	if a.constant && (!b.constant || a.isNull()) {
		a, b, holds[0], holds[2] = b, a, holds[2], holds[0]
	}
	if b.isNull() && equality && c.writtenNull(b) {
		return isNull(a, holds[1])
	}
	if b.constant && a.isTextLiteral() && c.schema.Index(a.eval(nil).String()) >= 0 {
		return c.errorf(at, "two constants are compared; quotes make text, so write column(%q) for the column", a.eval(nil))
	}
	kinds, kind := c.commonFamily(a, b, equality)
	a, b = c.comparable(a, kinds, kind), c.comparable(b, kinds, kind)
	left, right, order := a.eval, b.eval, ordering(kind)
	if kind == plugin.KindDecimal && b.constant && b.NotNull {
		number := arith.NewConstant(right(nil))
		return derived(plugin.KindBool, func(rec *plugin.Record) plugin.Value {
			if v := left(rec); !v.IsNull() {
				return plugin.Bool(holds[number.Compare(v)+1])
			}
			return plugin.Value{}
		}, a, b)
	}
	return derived(plugin.KindBool, func(rec *plugin.Record) plugin.Value {
		if x, y := left(rec), right(rec); !x.IsNull() && !y.IsNull() {
			return plugin.Bool(holds[order(x, y)+1])
		}
		return plugin.Value{}
	}, a, b)
}

// writtenNull reports whether n is the word nil or null itself, and not just NULL in value.
func (c *compiler) writtenNull(n *node) bool {
	word := bytes.ToLower([]byte(c.source.at(n.at)))
	return string(word) == "nil" || string(word) == "null"
}

func isNull(n *node, want bool) *node {
	eval := n.eval
	result := derived(plugin.KindBool, func(rec *plugin.Record) plugin.Value {
		return plugin.Bool(eval(rec).IsNull() == want)
	}, n)
	result.NotNull = true
	return result
}

func not(n *node) *node {
	return strict(plugin.KindBool, func(v []plugin.Value) plugin.Value { return plugin.Bool(!v[0].Bool()) }, n)
}

// connective returns "a or b" if true decides it, and "a and b" if false does.
func connective(a, b *node, decides bool) *node {
	left, right := a.eval, b.eval
	return derived(plugin.KindBool, func(rec *plugin.Record) plugin.Value {
		x := left(rec)
		if !x.IsNull() && x.Bool() == decides {
			return x
		}
		if y := right(rec); y.IsNull() || y.Bool() == decides {
			return y
		}
		return x
	}, a, b)
}

// membership compiles "x in [a, b]", which means "x == a or x == b".
func (c *compiler) membership(x *node, tree ast.Node) *node {
	list, ok := tree.(*ast.ArrayNode)
	if !ok {
		return c.errorf(tree.Location(), "in takes a list in square brackets; for a range write 1 <= x <= 9")
	}
	return c.sharing(x, func(x *node) *node {
		result := constant(plugin.Bool(false))
		// The constants of each family are searched together.
		var sets [plugin.KindNative + 1]struct {
			x       *node
			members []plugin.Value
		}
		for _, element := range list.Nodes {
			member := c.compile(element)
			if member.isNull() {
				return c.errorf(member.at, "nothing is ever found equal to a NULL in a list; write x == nil")
			}
			if member.constant && !x.constant {
				kinds, kind := c.commonFamily(x, member, true)
				if converted, set := c.comparable(member, kinds, kind), &sets[kind]; converted.constant && converted.NotNull {
					if set.x == nil {
						set.x = c.comparable(x, kinds, kind)
					}
					set.members = append(set.members, converted.eval(nil))
					continue
				}
			}
			result = connective(result, c.comparison(member.at, "==", x, member), true)
		}
		for kind, set := range sets {
			if set.x != nil {
				result = connective(among(set.x, set.members, ordering(plugin.Kind(kind))), result, true)
			}
		}
		return result
	})
}

func among(x *node, members []plugin.Value, order func(a, b plugin.Value) int) *node {
	slices.SortFunc(members, order)
	return strict(plugin.KindBool, func(v []plugin.Value) plugin.Value {
		_, found := slices.BinarySearchFunc(members, v[0], order)
		return plugin.Bool(found)
	}, x)
}
