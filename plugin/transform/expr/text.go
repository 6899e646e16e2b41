package expr

import (
	"bytes"
	"errors"
	"hash"
	"math"
	"strings"
	"unicode"
	"unsafe"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/file"

	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/transform/internal/chars"
)

// maxText is the most bytes of a text that an expression puts together.
const maxText = 256 << 20

var (
	errLongText = errors.New("the text would be longer than 256 MiB")
	errNegative = errors.New("a position or a length is negative")
	errPadding  = errors.New("the pad is empty, or the length is negative or above 16777216")
)

// view lends the content of v as a string.
func view(v plugin.Value) string {
	b := v.Bytes()
	return unsafe.String(unsafe.SliceData(b), len(b))
}

// within returns a node of text that has no more characters than its first operand.
func within(f func(v []plugin.Value) plugin.Value, operands ...*node) *node {
	n := strict(plugin.KindText, f, operands...)
	if operands[0].Kind == plugin.KindText {
		n.Length = operands[0].Length
	}
	return n
}

func (c *compiler) search(operator string, text, part *node) *node {
	if operator == "matches" {
		pattern := c.regexp(part)
		return strict(plugin.KindBool, func(v []plugin.Value) plugin.Value { return plugin.Bool(pattern.Match(v[0].Bytes())) }, c.text(text))
	}
	found := map[string]func(s, part string) bool{
		"contains": strings.Contains, "startsWith": strings.HasPrefix, "endsWith": strings.HasSuffix,
	}[operator]
	return strict(plugin.KindBool, func(v []plugin.Value) plugin.Value {
		return plugin.Bool(found(view(v[0]), view(v[1])))
	}, c.text(text), c.text(part))
}

// concatenation is + on text, which unlike concat gives NULL for NULL.
func (c *compiler) concatenation(at file.Location, a, b *node) *node {
	for _, n := range [...]*node{a, b} {
		if !n.isText() && !n.untyped() {
			return c.errorf(at, "+ has %s and %s; join them with concat(a, b), or make both numbers with decimal(x)", a, b)
		}
	}
	m, buf := c.machine, []byte(nil)
	return strict(plugin.KindText, func(v []plugin.Value) plugin.Value {
		if len(v[0].Bytes())+len(v[1].Bytes()) > maxText {
			return m.fail(errLongText)
		}
		buf = append(append(buf[:0], v[0].Bytes()...), v[1].Bytes()...)
		return plugin.Text(buf)
	}, c.text(a), c.text(b))
}

func (c *compiler) concat(args []*node) *node {
	for i, n := range args {
		args[i] = c.text(n)
	}
	m, evals, buf := c.machine, evaluators(args), []byte(nil)
	n := derived(plugin.KindText, func(rec *plugin.Record) plugin.Value {
		buf = buf[:0]
		for _, eval := range evals {
			if v := eval(rec); !v.IsNull() {
				if len(buf)+len(v.Bytes()) > maxText {
					return m.fail(errLongText)
				}
				buf = append(buf, v.Bytes()...)
			}
		}
		return plugin.Text(buf)
	}, args...)
	n.NotNull = true
	return n
}

// content takes bytes as they are, and anything else as its text.
func (c *compiler) content(n *node) *node {
	return c.coerce(n, plugin.KindText, texts|only(plugin.KindBytes))
}

func (c *compiler) length(args []*node) *node {
	return strict(plugin.KindInt, func(v []plugin.Value) plugin.Value {
		if v[0].Kind() == plugin.KindBytes {
			return plugin.Int(int64(len(v[0].Bytes())))
		}
		return plugin.Int(int64(chars.Count(v[0].Bytes())))
	}, c.content(args[0]))
}

func letterCase(upper bool) builder {
	return func(c *compiler, args []*node) *node {
		var buf []byte
		return within(func(v []plugin.Value) plugin.Value {
			buf = chars.AppendCased(buf[:0], v[0].Bytes(), upper)
			return plugin.Text(buf)
		}, c.text(args[0]))
	}
}

// trimmer builds a function that trims what its second argument says, or else white space.
func trimmer(byFunc func(string, func(rune) bool) string, byText func(string, string) string) builder {
	return func(c *compiler, args []*node) *node {
		if len(args) == 1 {
			return within(func(v []plugin.Value) plugin.Value { return plugin.Text(byFunc(view(v[0]), unicode.IsSpace)) }, c.text(args[0]))
		}
		return within(func(v []plugin.Value) plugin.Value {
			return plugin.Text(byText(view(v[0]), view(v[1])))
		}, c.text(args[0]), c.text(args[1]))
	}
}

// fromStart returns a position in text as counted from its start; a negative one counts from its end.
func fromStart(text []byte, position plugin.Value) int {
	i := clamped(position)
	if i < 0 {
		return max(chars.Count(text)+i, 0)
	}
	return i
}

func cut(text []byte, start, length int) plugin.Value {
	if start > 0 {
		_, text, _ = chars.Split(text, start)
	}
	if length < len(text) {
		text, _, _ = chars.Split(text, length)
	}
	return plugin.Text(text)
}

func (c *compiler) substring(args []*node) *node {
	m := c.machine
	return within(func(v []plugin.Value) plugin.Value {
		if v[2].Int() < 0 {
			return m.fail(errNegative)
		}
		return cut(v[0].Bytes(), fromStart(v[0].Bytes(), v[1]), clamped(v[2]))
	}, c.text(args[0]), c.integer(args[1]), c.count(optional(args, 2, plugin.Int(math.MaxInt64))))
}

// count takes a whole number, and refuses a negative one that is known already.
func (c *compiler) count(n *node) *node {
	if n = c.integer(n); n.constant && n.NotNull && n.eval(nil).Int() < 0 {
		return c.errorf(n.at, "%v", errNegative)
	}
	return n
}

// slice compiles text[from:to].
func (c *compiler) slice(t *ast.SliceNode) *node {
	bound := func(tree ast.Node, otherwise int64) *node {
		if tree == nil {
			return constant(plugin.Int(otherwise))
		}
		return c.integer(c.compile(tree))
	}
	return within(func(v []plugin.Value) plugin.Value {
		text := v[0].Bytes()
		from := fromStart(text, v[1])
		return cut(text, from, max(fromStart(text, v[2])-from, 0))
	}, c.text(c.compile(t.Node)), bound(t.From, 0), bound(t.To, math.MaxInt64))
}

// end builds left and right.
func end(right bool) builder {
	return func(c *compiler, args []*node) *node {
		m := c.machine
		return within(func(v []plugin.Value) plugin.Value {
			text, length := v[0].Bytes(), clamped(v[1])
			switch {
			case length < 0:
				return m.fail(errNegative)
			case right:
				return cut(text, chars.Count(text)-length, length)
			default:
				return cut(text, 0, length)
			}
		}, c.text(args[0]), c.count(args[1]))
	}
}

func (c *compiler) indexOf(args []*node) *node {
	return strict(plugin.KindInt, func(v []plugin.Value) plugin.Value {
		before, _, found := bytes.Cut(v[0].Bytes(), v[1].Bytes())
		if !found {
			return plugin.Int(-1)
		}
		return plugin.Int(int64(chars.Count(before)))
	}, c.text(args[0]), c.text(args[1]))
}

func (c *compiler) splitPart(args []*node) *node {
	m := c.machine
	n := within(func(v []plugin.Value) plugin.Value {
		text, separator, index := view(v[0]), view(v[1]), clamped(v[2])
		if separator == "" {
			return m.fail(errors.New("the separator is empty"))
		}
		if index < 0 {
			index += strings.Count(text, separator) + 1
		}
		for more := index >= 0; more; index-- {
			var part string
			if part, text, more = strings.Cut(text, separator); index == 0 {
				return plugin.Text(part)
			}
		}
		return plugin.Value{}
	}, c.text(args[0]), c.text(args[1]), c.integer(args[2]))
	n.NotNull = false
	return n
}

func (c *compiler) replace(args []*node) *node {
	m, buf := c.machine, []byte(nil)
	return strict(plugin.KindText, func(v []plugin.Value) plugin.Value {
		rest, old, with := view(v[0]), view(v[1]), view(v[2])
		for buf = buf[:0]; old != ""; {
			before, after, found := strings.Cut(rest, old)
			if !found {
				break
			}
			if len(buf)+len(with) > maxText {
				return m.fail(errLongText)
			}
			buf, rest = append(append(buf, before...), with...), after
		}
		buf = append(buf, rest...)
		return plugin.Text(buf)
	}, c.text(args[0]), c.text(args[1]), c.text(args[2]))
}

func padder(left bool) builder {
	return func(c *compiler, args []*node) *node {
		m, buf := c.machine, []byte(nil)
		return strict(plugin.KindText, func(v []plugin.Value) plugin.Value {
			length, pad := clamped(v[1]), v[2].Bytes()
			if length < 0 || length > chars.MaxPadding || len(pad) == 0 {
				return m.fail(errPadding)
			}
			buf = chars.AppendPadded(buf[:0], v[0].Bytes(), length, pad, left)
			return plugin.Text(buf)
		}, c.text(args[0]), c.count(args[1]), c.text(optional(args, 2, plugin.Text(" "))))
	}
}

func (c *compiler) mask(args []*node) *node {
	m, buf, star := c.machine, []byte(nil), []byte("*")
	return within(func(v []plugin.Value) plugin.Value {
		first, last := clamped(v[1]), clamped(v[2])
		if first < 0 || last < 0 {
			return m.fail(errNegative)
		}
		buf = chars.AppendMasked(buf[:0], v[0].Bytes(), first, last, star)
		return plugin.Text(buf)
	}, c.text(args[0]), c.count(optional(args, 1, plugin.Int(0))), c.count(optional(args, 2, plugin.Int(0))))
}

func digester(newHash func() hash.Hash) builder {
	return func(c *compiler, args []*node) *node {
		h, buf := newHash(), []byte(nil)
		n := strict(plugin.KindText, func(v []plugin.Value) plugin.Value {
			buf = chars.AppendDigest(buf[:0], h, v[0].Bytes())
			return plugin.Text(buf)
		}, c.content(args[0]))
		n.Length = 2 * h.Size()
		return n
	}
}
