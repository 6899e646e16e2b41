package tree

import "strings"

// Variables fills in ${name}, $name and ${env:NAME}; ${$} is a dollar sign. It works on
// parsed values, in one pass, so a value cannot break the file or name another variable.
type Variables struct {
	// Lookup gets what stands between the braces.
	Lookup func(name string) (value string, ok bool)
	// Undefined hears of each name that Lookup lacks, which stays as written. It does not
	// hear of those that look like SQL, such as V$SESSION, $1 and $body$.
	Undefined func(n *Node, name string, braced bool)
}

// A Use is a variable and its value.
type Use struct{ Name, Value string }

// Expand fills in the variables in n and all below it, names included.
func (v Variables) Expand(n *Node) {
	n.Name = v.expand(n, n.Name)
	if n.Kind == String {
		n.Text = v.expand(n, n.Text)
	}
	children := n.Children
	n.Children = nil
	for _, child := range children {
		v.Expand(child)
		for _, value := range child.values() {
			n.adopt(value)
		}
	}
}

// values returns what the node stands for. A variable without quotes may hold JSON, and in
// a list any number of elements, as in "column": [${columns}]. Anything else is text.
func (n *Node) values() []*Node {
	if !n.bare || len(n.Uses) == 0 || strings.HasPrefix(n.Uses[0].Name, "env:") {
		return []*Node{n}
	}
	list, err := parseJSON(n.File, "["+n.Text+"]")
	if err != nil || n.Parent.Kind == Object && len(list.Children) != 1 {
		return []*Node{n}
	}
	for _, value := range list.Children {
		value.Name, value.Uses = n.Name, n.Uses
		value.Walk(func(part *Node) { part.Position = n.Position })
	}
	return list.Children
}

func (v Variables) expand(n *Node, text string) string {
	if !strings.Contains(text, "$") {
		return text
	}
	var out strings.Builder
	for i := 0; i < len(text); {
		name, size := reference(text[i:])
		if size == 0 {
			out.WriteByte(text[i])
			i++
			continue
		}
		end := i + size
		value, defined := "$", true
		if name != "$" {
			if value, defined = v.Lookup(name); defined {
				n.Uses = append(n.Uses, Use{name, value})
			}
		}
		if !defined {
			value = text[i:end]
			braced := text[i+1] == '{'
			likeSQL := name[0] <= '9' || i > 0 && (isNameByte(text[i-1]) || text[i-1] == '$') || strings.HasPrefix(text[end:], "$")
			if braced || n.bare || !likeSQL {
				v.Undefined(n, name, braced || n.bare)
			}
		}
		out.WriteString(value)
		i = end
	}
	return out.String()
}

// reference returns the name of the variable that text starts with, and the bytes that it
// takes, which are 0 if there is none.
func reference(text string) (name string, size int) {
	if len(text) < 2 || text[0] != '$' {
		return "", 0
	}
	if strings.HasPrefix(text, "${$}") {
		return "$", len("${$}")
	}
	if text[1] == '{' {
		// Wider than a name, so that ${a.b} and ${a:-b} are not passed on as text.
		end := 2 + strings.IndexAny(text[2:], "}{$,\"\n")
		if end <= 2 || text[end] != '}' {
			return "", 0
		}
		return text[2:end], end + 1
	}
	end := 1
	for end < len(text) && isNameByte(text[end]) {
		end++
	}
	if end == 1 {
		return "", 0
	}
	return text[1:end], end
}

func isNameByte(c byte) bool {
	return c == '_' || '0' <= c && c <= '9' || 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z'
}

// Escape returns text that [Variables.Expand] turns back into text.
func Escape(text string) string { return strings.ReplaceAll(text, "$", "${$}") }
