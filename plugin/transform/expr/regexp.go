package expr

import (
	"regexp"
	"strings"

	"github.com/sluice-etl/sluice/plugin"
)

func (c *compiler) regexp(n *node) *regexp.Regexp {
	text := c.literal(n, "a regular expression")
	pattern, err := regexp.Compile(text)
	if err != nil {
		c.errorf(n.at, "%v", err)
		return regexp.MustCompile("")
	}
	return pattern
}

// regexExtract gives the first group of the first match, or all of it if there is no group.
func (c *compiler) regexExtract(args []*node) *node {
	pattern := c.regexp(args[1])
	group := 2 * min(pattern.NumSubexp(), 1)
	n := within(func(v []plugin.Value) plugin.Value {
		match := pattern.FindSubmatchIndex(v[0].Bytes())
		if match == nil || match[group] < 0 {
			return plugin.Value{}
		}
		return plugin.Text(v[0].Bytes()[match[group]:match[group+1]])
	}, c.text(args[0]))
	n.NotNull = false
	return n
}

func (c *compiler) regexReplace(args []*node) *node {
	pattern := c.regexp(args[1])
	// Go would read "$1x" as a group called 1x, and put nothing in its place.
	with := c.literal(args[2], "the new text")
	template := regexp.MustCompile(`\$(\$|\d+|\{\w+\}|)`).ReplaceAllStringFunc(with, func(reference string) string {
		name := strings.Trim(reference[1:], "{}")
		if name == "$" || name == "" {
			return "$$"
		}
		if number, ok := plugin.Parse(plugin.KindInt, []byte(name)); pattern.SubexpIndex(name) < 0 && (!ok || clamped(number) > pattern.NumSubexp()) {
			c.errorf(args[2].at, "the pattern has no group %s; write $$ for a dollar sign", name)
		}
		return "${" + name + "}"
	})
	m, replacement, buf := c.machine, []byte(template), []byte(nil)
	return strict(plugin.KindText, func(v []plugin.Value) plugin.Value {
		text, copied := v[0].Bytes(), 0
		buf = buf[:0]
		for _, match := range pattern.FindAllSubmatchIndex(text, -1) {
			buf, copied = pattern.Expand(append(buf, text[copied:match[0]]...), replacement, text, match), match[1]
			if len(buf) > maxText {
				return m.fail(errLongText)
			}
		}
		buf = append(buf, text[copied:]...)
		return plugin.Text(buf)
	}, c.text(args[0]))
}
