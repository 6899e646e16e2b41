package parquet

import (
	"errors"
	"fmt"
	"strings"

	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/format"

	"github.com/sluice-etl/sluice/plugin"
)

const maxDepth = 100

// A node is a field of a file's schema, at any depth.
type node struct {
	name       string
	repetition format.FieldRepetitionType
	shape      shape
	children   []*node
	// The levels at which the field repeats, and at which it is present.
	repeatsAt, definedAt uint8
	// The field's leaves are those from first up to end.
	first, end int
}

// A shape says what one occurrence of a field is in JSON.
type shape uint8

const (
	scalar  shape = iota
	object        // a member for each child
	wrapper       // its only child: a list, or the repeated group within one
	mapping       // an object of the pairs that its only child repeats
	variant       // not supported
)

// A leaf is a field that holds values: one chunk in each row group.
type leaf struct {
	path                         string
	physical                     format.Type
	width                        int // of a value in bytes, or 0 if it varies
	maxRepetition, maxDefinition uint8
	element                      *format.SchemaElement
	// decimalText: its strings are decimals. raw: its strings are wanted as bytes.
	decimalText, raw bool
}

// A fileSchema is the tree that a footer lists depth first.
type fileSchema struct {
	fields []*node
	leaves []*leaf
	unread []format.SchemaElement
}

func newFileSchema(elements []format.SchemaElement) (*fileSchema, error) {
	if len(elements) < 2 {
		return nil, errors.New("it has no columns")
	}
	s := &fileSchema{unread: elements[1:]}
	root := new(node)
	if err := s.readChildren(root, int(elements[0].NumChildren.V), nil); err != nil {
		return nil, err
	}
	s.fields = root.children
	return s, nil
}

func (s *fileSchema) readChildren(parent *node, count int, path []string) error {
	switch {
	case len(path) >= maxDepth:
		return fmt.Errorf("column %q is nested more than %d deep", path[0], maxDepth)
	case count <= 0:
		return fmt.Errorf("its schema has a group without fields, %q", strings.Join(path, "."))
	}
	for range count {
		if len(s.unread) == 0 {
			return errors.New("its schema is cut short")
		}
		e := &s.unread[0]
		s.unread = s.unread[1:]
		n := &node{name: strings.ToValidUTF8(e.Name, "\uFFFD"), repetition: e.RepetitionType.V, repeatsAt: parent.repeatsAt, definedAt: parent.definedAt, first: len(s.leaves)}
		if n.repetition != format.Required {
			n.definedAt++
		}
		if n.repetition == format.Repeated {
			n.repeatsAt++
		}
		var err error
		if path := append(path, n.name); e.Type.Valid && e.NumChildren.V == 0 {
			err = s.addLeaf(n, e, strings.Join(path, "."))
		} else if err = s.readChildren(n, int(e.NumChildren.V), path); err == nil {
			n.findShape(e)
		}
		if err != nil {
			return err
		}
		n.end = len(s.leaves)
		parent.children = append(parent.children, n)
	}
	return nil
}

func (s *fileSchema) addLeaf(n *node, e *format.SchemaElement, path string) error {
	l := &leaf{path: path, physical: e.Type.V, maxRepetition: n.repeatsAt, maxDefinition: n.definedAt, element: e}
	if l.width = widthOf(e); l.width <= 0 && l.physical != format.ByteArray {
		return fmt.Errorf("column %q has no valid type", path)
	}
	s.leaves = append(s.leaves, l)
	return nil
}

// widthOf returns the bytes that a value takes, or 0 if that varies.
func widthOf(e *format.SchemaElement) int {
	switch e.Type.V {
	case format.Boolean:
		return 1
	case format.Int32, format.Float:
		return 4
	case format.Int64, format.Double:
		return 8
	case format.Int96:
		return 12
	case format.FixedLenByteArray:
		return int(e.TypeLength.V)
	default:
		return 0
	}
}

// findShape follows the specification's rules for lists and maps, old writers' included.
func (n *node) findShape(e *format.SchemaElement) {
	n.shape = object
	if _, ok := e.LogicalType.Value.(*format.VariantType); ok {
		n.shape = variant
	}
	inner := n.children[0]
	if len(n.children) > 1 || inner.repetition != format.Repeated {
		return
	}
	converted := func(t deprecated.ConvertedType) bool { return e.ConvertedType.Valid && e.ConvertedType.V == t }
	_, isList := e.LogicalType.Value.(*format.ListType)
	_, isMap := e.LogicalType.Value.(*format.MapType)
	isMap = isMap || converted(deprecated.Map) || converted(deprecated.MapKeyValue)
	switch {
	case isMap && len(inner.children) == 2:
		n.shape = mapping
	case isMap || isList || converted(deprecated.List):
		n.shape = wrapper
		isElement := inner.name == "array" || inner.name == n.name+"_tuple"
		if len(inner.children) == 1 && inner.children[0].repetition != format.Repeated && !isElement {
			inner.shape = wrapper
		}
	}
}

// flat reports whether a row has one plain value of the field, or NULL.
func (n *node) flat() bool { return n.shape == scalar && n.repetition != format.Repeated }

// check reports a field that cannot be read.
func (n *node) check() error {
	if n.shape == variant {
		return fmt.Errorf("%q is a VARIANT, which is not supported; leave the column out, or write it as JSON", n.name)
	}
	for _, child := range n.children {
		if err := child.check(); err != nil {
			return err
		}
	}
	return nil
}

// column describes a top-level field.
func (s *fileSchema) column(n *node) plugin.Column {
	column := plugin.Column{Kind: plugin.KindJSON}
	if n.flat() {
		column, _ = s.leaves[n.first].interpret(nil)
	}
	column.Name, column.NotNull = n.name, n.repetition != format.Optional
	return column
}
