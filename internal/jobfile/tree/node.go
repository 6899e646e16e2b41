// Package tree reads the syntax of a job file, JSON or YAML, into nodes that know where
// they stand.
package tree

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// A Kind is the type of a [Node].
type Kind uint8

// The kinds are JSON's.
const (
	Null Kind = iota
	Bool
	Number
	String
	Array
	Object
)

func (k Kind) String() string {
	return [...]string{"null", "true or false", "a number", "text", "a list", "an object"}[k]
}

// A Position is a place in a file. Line and Column count from 1, in characters.
type Position struct {
	File         string
	Line, Column int
}

// A Node is one value of a file.
type Node struct {
	// Position is that of the name, for a member of an object.
	Position
	Kind Kind
	// Text is a scalar as it was written, so that no digit is lost.
	Text     string
	Children []*Node

	Parent *Node
	// Name and Index place the node in its parent.
	Name  string
	Index int

	// Uses lists the variables that [Variables.Expand] put into the node.
	Uses []Use

	// bare marks a String that is a variable written without quotes.
	bare bool
}

// An Error is a fault in a file's syntax. It quotes nothing that could be a password.
type Error struct {
	Position
	Message string
}

func (e *Error) Error() string {
	return fmt.Sprintf("%s:%d:%d: %s", e.File, e.Line, e.Column, e.Message)
}

func (n *Node) adopt(child *Node) {
	child.Parent, child.Index = n, len(n.Children)
	n.Children = append(n.Children, child)
}

// Scalar reports whether the node is a Bool, a Number or a String.
func (n *Node) Scalar() bool { return n.Kind > Null && n.Kind < Array }

// Empty reports whether the node is null, "", [] or {}.
func (n *Node) Empty() bool { return n.Text == "" && len(n.Children) == 0 }

// Items returns the elements of an array; any other node is a list of itself.
func (n *Node) Items() []*Node {
	if n.Kind == Array {
		return n.Children
	}
	return []*Node{n}
}

// Member returns the member called name, or nil. n may be nil.
func (n *Node) Member(name string) *Node {
	if n == nil || n.Kind != Object {
		return nil
	}
	if i := slices.IndexFunc(n.Children, func(c *Node) bool { return c.Name == name }); i >= 0 {
		return n.Children[i]
	}
	return nil
}

// Key returns the name of the nearest member that is or holds the node.
func (n *Node) Key() string {
	for n.Parent != nil && n.Parent.Kind == Array {
		n = n.Parent
	}
	return n.Name
}

// Path returns the way from the root to the node, as in "job.content[0].reader".
func (n *Node) Path() string {
	switch {
	case n.Parent == nil:
		return ""
	case n.Parent.Kind == Array:
		return n.Parent.Path() + "[" + strconv.Itoa(n.Index) + "]"
	default:
		return JoinPath(n.Parent.Path(), n.Name)
	}
}

// JoinPath returns the path that leads on from base by rest.
func JoinPath(base, rest string) string {
	if base == "" || rest == "" || rest[0] == '[' {
		return base + rest
	}
	return base + "." + rest
}

// Follow goes down a path as far as it exists, and returns the node there and the rest of
// the path. A single value counts as a list of one.
func (n *Node) Follow(path string) (at *Node, rest string) {
	for path != "" {
		end := 1 + strings.IndexAny(path[1:]+".", ".[")
		next := n.Member(path[:end])
		if path[0] == '[' {
			if i, err := strconv.Atoi(strings.Trim(path[:end], "[]")); err == nil && i >= 0 && i < len(n.Items()) {
				next = n.Items()[i]
			}
		}
		if next == nil {
			break
		}
		n, path = next, strings.TrimPrefix(path[end:], ".")
	}
	return n, path
}

// Find returns the node at path, or nil if there is none or it is null.
func (n *Node) Find(path string) *Node {
	if at, rest := n.Follow(path); rest == "" && at.Kind != Null {
		return at
	}
	return nil
}

// Walk visits the node and all below it, parents first.
func (n *Node) Walk(visit func(*Node)) {
	visit(n)
	for _, child := range n.Children {
		child.Walk(visit)
	}
}

// Equal reports whether two nodes are written alike, taking 5 and "5" as the same.
func (n *Node) Equal(other *Node) bool {
	return (n.Kind == other.Kind || n.Scalar() && other.Scalar()) && n.Text == other.Text &&
		slices.EqualFunc(n.Children, other.Children, func(a, b *Node) bool { return a.Name == b.Name && a.Equal(b) })
}

// Underlay fills in what n lacks from base, leaf by leaf. Arrays merge by index, so a
// shorter one keeps the rest of base's. It takes nodes out of base.
func (n *Node) Underlay(base *Node) {
	if n.Kind == Null {
		n.become(base)
		return
	}
	if n.Kind != base.Kind {
		return
	}
	for i, theirs := range base.Children {
		ours := n.Member(theirs.Name)
		if n.Kind == Array && i < len(n.Children) {
			ours = n.Children[i]
		}
		if ours == nil {
			n.adopt(theirs)
		} else {
			ours.Underlay(theirs)
		}
	}
}

// become gives n the value of other, in n's own place.
func (n *Node) become(other *Node) {
	n.Kind, n.Text, n.Children, n.bare = other.Kind, other.Text, nil, false
	for _, child := range other.Children {
		n.adopt(child)
	}
}

// AppendJSON appends the node as compact JSON, with members in the file's order.
func (n *Node) AppendJSON(dst []byte) []byte {
	switch n.Kind {
	case Null:
		return append(dst, "null"...)
	case Bool, Number:
		return append(dst, n.Text...)
	case String:
		return appendString(dst, n.Text)
	}
	brackets := "[]"
	if n.Kind == Object {
		brackets = "{}"
	}
	dst = append(dst, brackets[0])
	for i, child := range n.Children {
		if i > 0 {
			dst = append(dst, ',')
		}
		if n.Kind == Object {
			dst = append(appendString(dst, child.Name), ':')
		}
		dst = child.AppendJSON(dst)
	}
	return append(dst, brackets[1])
}

func appendString(dst []byte, s string) []byte {
	out := bytes.NewBuffer(dst)
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(s) // a string always encodes
	return out.Bytes()[:out.Len()-1]
}
