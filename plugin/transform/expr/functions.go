package expr

import (
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/file"

	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/transform/internal/arith"
)

// A builder compiles a call that has a fitting number of arguments.
type builder func(c *compiler, args []*node) *node

type function struct {
	// parameters is shown in errors. One that ends in ? may be left out, and ... repeats.
	parameters string
	build      builder
}

func functions() map[string]function {
	return map[string]function{
		"column":   {"nameOrIndex", (*compiler).columnCall},
		"coalesce": {"a, b, ...", (*compiler).coalesce},
		"nullIf":   {"x, value", (*compiler).nullIf},
		"try":      {"x", (*compiler).try},
		"min":      {"a, b, ...", extreme(-1)},
		"max":      {"a, b, ...", extreme(1)},

		"abs":   {"x", (*compiler).abs},
		"round": {"x, places?", rounder(arith.HalfAwayFromZero)},
		"trunc": {"x, places?", rounder(arith.TowardZero)},
		"floor": {"x, places?", rounder(arith.Down)},
		"ceil":  {"x, places?", rounder(arith.Up)},

		"len":          {"text", (*compiler).length},
		"lower":        {"text", letterCase(false)},
		"upper":        {"text", letterCase(true)},
		"trim":         {"text, characters?", trimmer(strings.TrimFunc, strings.Trim)},
		"trimLeft":     {"text, characters?", trimmer(strings.TrimLeftFunc, strings.TrimLeft)},
		"trimRight":    {"text, characters?", trimmer(strings.TrimRightFunc, strings.TrimRight)},
		"trimPrefix":   {"text, prefix", trimmer(nil, strings.TrimPrefix)},
		"trimSuffix":   {"text, suffix", trimmer(nil, strings.TrimSuffix)},
		"substr":       {"text, start, length?", (*compiler).substring},
		"left":         {"text, length", end(false)},
		"right":        {"text, length", end(true)},
		"indexOf":      {"text, part", (*compiler).indexOf},
		"splitPart":    {"text, separator, index", (*compiler).splitPart},
		"concat":       {"a, ...", (*compiler).concat},
		"replace":      {"text, old, new", (*compiler).replace},
		"padLeft":      {"text, length, pad?", padder(true)},
		"padRight":     {"text, length, pad?", padder(false)},
		"mask":         {"text, keepFirst?, keepLast?", (*compiler).mask},
		"regexExtract": {"text, pattern", (*compiler).regexExtract},
		"regexReplace": {"text, pattern, new", (*compiler).regexReplace},
		"md5":          {"x", digester(md5.New)},
		"sha1":         {"x", digester(sha1.New)},
		"sha256":       {"x", digester(sha256.New)},

		"now":             {"", (*compiler).currentInstant},
		"today":           {"", (*compiler).currentDate},
		"year":            {"date", datePart(time.Time.Year)},
		"month":           {"date", datePart(func(t time.Time) int { return int(t.Month()) })},
		"day":             {"date", datePart(time.Time.Day)},
		"weekday":         {"date", datePart(isoWeekday)},
		"hour":            {"time", clockPart(time.Time.Hour)},
		"minute":          {"time", clockPart(time.Time.Minute)},
		"second":          {"time", clockPart(time.Time.Second)},
		"dateAdd":         {"date, count, unit", (*compiler).dateAdd},
		"dateDiff":        {"from, to, unit", (*compiler).dateDiff},
		"dateTrunc":       {"date, unit", (*compiler).dateTrunc},
		"format":          {"date, pattern", (*compiler).format},
		"unixSeconds":     {"date", toUnix(time.Time.Unix)},
		"unixMillis":      {"date", toUnix(time.Time.UnixMilli)},
		"fromUnixSeconds": {"seconds", fromUnix(1)},
		"fromUnixMillis":  {"milliseconds", fromUnix(1000)},

		"bool":      {"x", caster(plugin.KindBool)},
		"int":       {"x", caster(plugin.KindInt)},
		"decimal":   {"x, precision?, scale?", (*compiler).decimal},
		"float":     {"x", func(c *compiler, args []*node) *node { return c.float(args[0]) }},
		"text":      {"x", caster(plugin.KindText)},
		"string":    {"x", caster(plugin.KindText)}, // expr-lang's name
		"bytes":     {"x", caster(plugin.KindBytes)},
		"uuid":      {"x", caster(plugin.KindUUID)},
		"json":      {"x", caster(plugin.KindJSON)},
		"date":      {"x, pattern?", momentCaster(plugin.KindDate)},
		"time":      {"x, pattern?", momentCaster(plugin.KindTime)},
		"timestamp": {"x, pattern?", momentCaster(plugin.KindTimestamp)},
		"instant":   {"x, pattern?", momentCaster(plugin.KindInstant)},
	}
}

func (f function) takes(count int) bool {
	listed := len(strings.Fields(f.parameters))
	if strings.HasSuffix(f.parameters, "...") {
		return count >= listed-1
	}
	return count <= listed && count >= listed-strings.Count(f.parameters, "?")
}

func (c *compiler) call(at file.Location, name string, trees []ast.Node) *node {
	if c.functions == nil {
		c.functions = functions()
	}
	f, ok := c.functions[name]
	switch {
	case !ok:
		return c.errorf(at, "there is no function %s; %s", name, c.suggest(name))
	case !f.takes(len(trees)):
		return c.errorf(at, "the wrong number of arguments for %s(%s)", name, f.parameters)
	}
	args := make([]*node, len(trees))
	for i, tree := range trees {
		args[i] = c.compile(tree)
	}
	return f.build(c, args)
}

// suggest names the function that was probably meant, or else all of them.
func (c *compiler) suggest(name string) string {
	name = strings.ToLower(strings.ReplaceAll(name, "_", ""))
	meant := map[string]string{
		"length": "len", "substring": "substr", "ifnull": "coalesce", "nvl": "coalesce", "lpad": "padLeft", "rpad": "padRight",
		"ltrim": "trimLeft", "rtrim": "trimRight", "least": "min", "greatest": "max", "split": "splitPart", "duration": "dateAdd",
	}[name]
	names := slices.Sorted(maps.Keys(c.functions))
	if i := slices.IndexFunc(names, func(n string) bool { return n == meant || strings.EqualFold(n, name) }); i >= 0 {
		return fmt.Sprintf("use %s(%s)", names[i], c.functions[names[i]].parameters)
	}
	return "the functions are " + strings.Join(names, ", ")
}

// optional returns an argument, or its default if it was left out.
func optional(args []*node, i int, otherwise plugin.Value) *node {
	if i < len(args) {
		return args[i]
	}
	return constant(otherwise)
}

func (c *compiler) columnCall(args []*node) *node {
	n := args[0]
	if n.constant && n.NotNull && n.Kind == plugin.KindInt {
		return c.columnAt(n.at, clamped(n.eval(nil)))
	}
	name := c.literal(n, "the name of a column")
	if c.schema.Index(name) < 0 {
		for _, v := range c.variables {
			if v.name == name {
				return v.value
			}
		}
	}
	return c.columnNamed(n.at, name)
}
