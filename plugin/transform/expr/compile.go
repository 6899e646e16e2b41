package expr

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/file"

	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/transform/internal/columns"
)

// A setting is what an expression may depend on besides the record.
type setting struct {
	formats plugin.Formats
	now     time.Time
	// offline says that neither the schema nor the formats are known: every name is an
	// untyped column, and no constant is at fault for its value.
	offline bool
}

// A compiler turns syntax trees into closures, which cost a few nanoseconds each and
// allocate nothing. It keeps its first error, and goes on with NULL in place of the fault.
type compiler struct {
	setting
	*machine
	schema    plugin.Schema
	variables []variable
	functions map[string]function

	source *expression
	steps  int
	err    error
}

type variable struct {
	name  string
	value *node
}

func (c *compiler) errorf(at file.Location, format string, args ...any) *node {
	if c.err == nil {
		c.err = c.source.errorAt(at, fmt.Sprintf(format, args...))
	}
	return constant(plugin.Value{})
}

func (c *compiler) compileRoot(e *expression) *node {
	c.source, c.steps = e, 0
	return c.compile(e.root)
}

func (c *compiler) compile(tree ast.Node) *node {
	// The tree of a < b < c holds b twice, so its size is no limit to the work.
	if c.steps++; c.steps > 2*maxNodes || c.err != nil {
		return c.errorf(tree.Location(), "the expression is too complex")
	}
	n := *c.translate(tree)
	n.at = tree.Location()
	return c.folded(&n)
}

// folded evaluates n now if it is constant.
func (c *compiler) folded(n *node) *node {
	if !n.constant {
		return n
	}
	v, fault := n.eval(nil), c.fault
	c.fault = nil
	switch {
	case fault != nil && c.offline:
		n.constant = false
		return n
	case fault != nil:
		return c.errorf(n.at, "%v", fault)
	}
	result := constant(v)
	result.at = n.at
	if v.IsNull() {
		result.Kind = n.Kind // int(nil) is a NULL of a kind
	}
	return result
}

func (c *compiler) translate(tree ast.Node) *node {
	at := tree.Location()
	switch t := tree.(type) {
	case *ast.NilNode:
		return constant(plugin.Value{})
	case *ast.BoolNode:
		return constant(plugin.Bool(t.Value))
	case *ast.IntegerNode:
		return c.numberLiteral(t)
	case *ast.StringNode:
		return c.textLiteral(t)
	case *ast.BytesNode:
		return constant(plugin.Bytes(t.Value))
	case *ast.IdentifierNode:
		return c.name(at, t.Value)
	case *ast.UnaryNode:
		return c.unary(at, t.Operator, c.compile(t.Node))
	case *ast.BinaryNode:
		return c.binary(t)
	case *ast.ConditionalNode:
		return c.conditional(c.compile(t.Cond), c.compile(t.Exp1), c.compile(t.Exp2))
	case *ast.SliceNode:
		return c.slice(t)
	case *ast.VariableDeclaratorNode:
		return c.sharing(c.compile(t.Value), func(value *node) *node {
			c.variables = append(c.variables, variable{t.Name, value})
			defer func() { c.variables = c.variables[:len(c.variables)-1] }()
			return c.compile(t.Expr)
		})
	case *ast.BuiltinNode:
		return c.call(at, t.Name, t.Arguments)
	case *ast.CallNode:
		if callee, ok := t.Callee.(*ast.IdentifierNode); ok {
			return c.call(at, callee.Value, t.Arguments)
		}
		return c.errorf(at, "there are no methods; write f(x) for x.f()")
	case *ast.MemberNode:
		if owner, ok := t.Node.(*ast.IdentifierNode); ok && owner.Value == "$env" {
			return c.call(at, "column", []ast.Node{t.Property})
		}
		return c.errorf(at, `values have no members; a name with a dot is written column("a.b")`)
	case *ast.ArrayNode:
		return c.errorf(at, "a list can only follow in")
	default:
		return c.errorf(at, "this is not supported")
	}
}

func (c *compiler) numberLiteral(t *ast.IntegerNode) *node {
	digits := []byte(strings.ReplaceAll(c.source.at(t.Location()), "_", ""))
	if strings.ContainsAny(string(digits), "xXoObB") {
		return constant(plugin.Int(int64(t.Value)))
	}
	for _, kind := range [...]plugin.Kind{plugin.KindInt, plugin.KindDecimal} {
		if v, ok := plugin.Parse(kind, digits); ok {
			return constant(v)
		}
	}
	return c.errorf(t.Location(), "%.40s is not a number", digits)
}

func (c *compiler) textLiteral(t *ast.StringNode) *node {
	v, ok := plugin.Parse(plugin.KindText, []byte(t.Value))
	switch {
	case !ok:
		return c.errorf(t.Location(), `the text is not UTF-8; bytes are written b"..."`)
	case c.source.text[t.Location().From] == '`' && c.schema.Index(t.Value) >= 0:
		return c.errorf(t.Location(), "backquotes make text; write column(%[1]q) for the column, or %[1]q for the text", t.Value)
	}
	return constant(v)
}

func (c *compiler) name(at file.Location, name string) *node {
	for _, v := range slices.Backward(c.variables) {
		if v.name == name {
			return v.value
		}
	}
	if !slices.ContainsFunc(c.schema, func(column plugin.Column) bool { return column.Name == name }) {
		switch strings.ToLower(name) {
		case "null":
			return constant(plugin.Value{})
		case "true", "false":
			return constant(plugin.Bool(strings.EqualFold(name, "true")))
		}
	}
	return c.columnNamed(at, name)
}

func (c *compiler) columnNamed(at file.Location, name string) *node {
	if c.offline {
		return c.columnAt(at, 0)
	}
	index, err := columns.Find(c.schema, name)
	if err != nil {
		return c.errorf(at, "%v", err)
	}
	return c.columnAt(at, index)
}

func (c *compiler) columnAt(at file.Location, index int) *node {
	if c.offline {
		return columnNode(plugin.Column{}, nil)
	}
	if err := columns.Check(c.schema, index); err != nil {
		return c.errorf(at, "%v", err)
	}
	return columnNode(c.schema[index], func(rec *plugin.Record) plugin.Value { return rec.Get(index) })
}

// sharing evaluates value once, for a body that may use it any number of times.
func (c *compiler) sharing(value *node, body func(value *node) *node) *node {
	if value.constant {
		return body(value)
	}
	var place plugin.Value
	result := *body(value.heldIn(&place))
	first, then := value.eval, result.eval
	result.eval = func(rec *plugin.Record) plugin.Value {
		place = first(rec)
		return then(rec)
	}
	result.constant = false
	return &result
}

func (c *compiler) unary(at file.Location, operator string, operand *node) *node {
	switch operator {
	case "-":
		return c.negation(operand)
	case "+":
		return c.number(operand)
	}
	if operand.Kind != plugin.KindBool && !operand.untyped() {
		return c.errorf(at, "%s applies to %s; put a whole condition in brackets, as in not (a > b)", operator, operand)
	}
	return not(c.condition(operand))
}

func (c *compiler) binary(t *ast.BinaryNode) *node {
	at, a := t.Location(), c.compile(t.Left)
	if t.Operator == "in" {
		return c.membership(a, t.Right)
	}
	switch b := c.compile(t.Right); t.Operator {
	case "and", "&&":
		return connective(c.condition(a), c.condition(b), false)
	case "or", "||":
		return connective(c.condition(a), c.condition(b), true)
	case "==", "!=", "<", "<=", ">", ">=":
		return c.comparison(at, t.Operator, a, b)
	case "??":
		return c.coalesce([]*node{a, b})
	case "contains", "startsWith", "endsWith", "matches":
		return c.search(t.Operator, a, b)
	case "+":
		if a.isText() || b.isText() {
			return c.concatenation(at, a, b)
		}
		if a.untyped() && b.untyped() {
			sum := c.arithmetic('+', a, b)
			sum.Kind = plugin.KindNull // what follows may have been written for two texts
			return sum
		}
		fallthrough
	case "-", "*", "/", "%", "^":
		return c.arithmetic(t.Operator[0], a, b)
	case "**":
		return c.arithmetic('^', a, b)
	default:
		return c.errorf(at, "%s is not supported; for a range write 1 <= x <= 9", t.Operator)
	}
}

// strict returns a node that applies f to the values of operands, unless one is NULL.
func strict(kind plugin.Kind, f func(v []plugin.Value) plugin.Value, operands ...*node) *node {
	type pending struct {
		eval  evaluator
		place *plugin.Value
	}
	var varying []pending
	values := make([]plugin.Value, len(operands))
	for i, operand := range operands {
		if operand.constant && operand.NotNull {
			values[i] = operand.eval(nil)
		} else {
			varying = append(varying, pending{operand.eval, &values[i]})
		}
	}
	return derived(kind, func(rec *plugin.Record) plugin.Value {
		for _, p := range varying {
			if *p.place = p.eval(rec); p.place.IsNull() {
				return plugin.Value{}
			}
		}
		return f(values)
	}, operands...)
}
