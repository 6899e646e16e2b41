package expr

import (
	"bytes"
	"cmp"
	"fmt"
	"math"

	"github.com/expr-lang/expr/file"

	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/transform/internal/columns"
)

// An evaluator returns a value that is valid until its next call. After a fault, which it
// reports to its machine, it returns NULL.
type evaluator func(rec *plugin.Record) plugin.Value

// A node is a compiled part of an expression, with what is known of its values.
type node struct {
	eval evaluator
	at   file.Location

	// Column has a Name only while the values are those of a column, unchanged.
	plugin.Column
	// kinds are those that the values can really have. A column's can have any.
	kinds kindSet
	size  size

	constant bool // eval needs no record
	fraction bool // a value may be a quotient that only package arith can read
	long     bool // it draws on a decimal with more digits than a float holds
}

// A kindSet has a bit for each kind but that of NULL, which may turn up anywhere.
type kindSet uint16

const (
	anyKind  = ^kindSet(0)
	integers = kindSet(1<<plugin.KindInt | 1<<plugin.KindUint)
	floats   = kindSet(1<<plugin.KindFloat32 | 1<<plugin.KindFloat64)
	numbers  = integers | floats | 1<<plugin.KindDecimal
	texts    = kindSet(1<<plugin.KindText | 1<<plugin.KindJSON | 1<<plugin.KindNative)
	readings = kindSet(1<<plugin.KindDate | 1<<plugin.KindTimestamp) // of a wall clock
	moments  = readings | 1<<plugin.KindInstant
)

func only(kind plugin.Kind) kindSet         { return 1 << kind &^ 1 }
func (s kindSet) has(kind plugin.Kind) bool { return s>>(kind&15)&1 != 0 }

// A size bounds the digits of an exact number before and after its point.
type size struct{ whole, scale int }

// unbounded stands for a bound that is not known. It survives sums of bounds.
const unbounded = 1 << 20

// floatDigits is how many digits a float64 always keeps.
const floatDigits = 15

func sizeOf(c plugin.Column) size {
	inferred := c.Override != ""
	switch {
	case integers.has(c.Kind) && inferred:
		return size{unbounded, 0}
	case integers.has(c.Kind):
		return size{int(math.Ceil(float64(cmp.Or(c.Bits, 64)) * math.Log10(2))), 0}
	case c.Kind == plugin.KindDecimal && c.Precision > 0:
		return size{max(c.Precision-c.Scale, 0), max(c.Scale, 0)}
	case c.Kind == plugin.KindDecimal && inferred:
		return size{unbounded, c.Scale}
	default:
		return size{unbounded, unbounded}
	}
}

func columnNode(c plugin.Column, eval evaluator) *node {
	short := c.Bits == 64 || c.Precision > 0 && c.Precision <= floatDigits
	return &node{eval: eval, Column: c, kinds: anyKind, size: sizeOf(c), long: c.Kind == plugin.KindDecimal && !short}
}

func constant(v plugin.Value) *node {
	n := &node{
		eval:   func(*plugin.Record) plugin.Value { return v },
		Column: plugin.Column{Kind: v.Kind(), NotNull: !v.IsNull()},
		kinds:  only(v.Kind()), size: size{unbounded, unbounded}, constant: true,
	}
	if (numbers &^ floats).has(v.Kind()) {
		whole, fraction, _ := bytes.Cut(bytes.TrimPrefix(v.AppendTo(nil), []byte("-")), []byte("."))
		if n.fraction = whole[0] == '('; !n.fraction {
			n.size, n.long = size{len(whole), len(fraction)}, len(whole)+len(fraction) > floatDigits
		}
	}
	return n
}

// derived returns a node whose values are of one kind, and NULL only if an operand's are.
func derived(kind plugin.Kind, eval evaluator, operands ...*node) *node {
	n := &node{eval: eval, Column: plugin.Column{Kind: kind, NotNull: true}, kinds: only(kind), constant: true}
	n.size = sizeOf(n.Column)
	for _, operand := range operands {
		n.NotNull = n.NotNull && operand.NotNull
		n.constant = n.constant && operand.constant
		n.long = n.long || operand.long
	}
	return n
}

// heldIn returns a node like n that reads its value from a place.
func (n node) heldIn(place *plugin.Value) *node {
	if !n.constant {
		n.eval = func(*plugin.Record) plugin.Value { return *place }
	}
	return &n
}

func (n *node) isNull() bool { return n.constant && n.Kind == plugin.KindNull }

// untyped reports whether the kind of n's values can be learnt only from the values.
func (n *node) untyped() bool { return columns.Untyped(n.Column) }

// inferred reports whether n's kind is a guess from a sample of some text.
func (n *node) inferred() bool { return n.Override != "" }

func (n *node) isTextLiteral() bool { return n.constant && n.Kind == plugin.KindText }

// isFloat leaves out inferred floats that are short, as decimals typed by people are.
func (n *node) isFloat() bool { return floats.has(n.Kind) && (!n.inferred() || n.Bits == 64) }

// column describes the values of n to a writer.
func (n *node) column() plugin.Column {
	c := n.Column
	if c.Kind != plugin.KindDecimal || c.Name != "" {
		return c
	}
	const mostPortable = 38
	switch c.Precision, c.Scale = 0, n.size.scale; {
	case n.size.scale >= unbounded && n.inferred() && !n.long:
		// The values stay exact, and a writer takes each only if a float has its digits.
		c.Kind, c.Scale, c.Bits, c.Override = plugin.KindFloat64, 0, 0, "float(x) or round(x, places) in its expression"
	case n.size.scale >= unbounded:
		c.Scale, c.Override = 0, ""
	case n.size.whole+n.size.scale <= mostPortable && !n.constant:
		c.Precision = max(n.size.whole+n.size.scale, 1)
	case n.size.whole >= unbounded || n.constant:
		// The places are known, so a writer may guess the rest as it does for an inferred column.
		c.Override = "decimal(x, precision, scale) in its expression"
		if !n.long {
			c.Bits = 64
		}
	}
	return c
}

// String describes n in an error.
func (n *node) String() string {
	switch {
	case n.constant && n.Kind == plugin.KindText:
		return fmt.Sprintf("the text %.40q", n.eval(nil))
	case n.constant:
		return fmt.Sprintf("the %s %.40s", n.Kind, n.eval(nil))
	case n.Name != "":
		return fmt.Sprintf("the %s column %q", n.Kind, n.Name)
	default:
		return "a value of kind " + n.Kind.String()
	}
}
