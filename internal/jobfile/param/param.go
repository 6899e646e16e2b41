// Package param reads the keys of a job file from the fields and tags of Go structs.
package param

import (
	"cmp"
	"encoding"
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/sluice-etl/sluice/plugin"
)

// A Field is a field of a struct, as a job file sees it.
type Field struct {
	Key string
	// Name is the name by which mapstructure knows the field.
	Name     string
	Type     reflect.Type
	Required bool
	Doc      string
	// Example is the JSON that a starter job shows.
	Example string
}

// Of lists the keys of a struct, as [plugin.Factory] describes them.
func Of(t reflect.Type) []Field {
	var params []Field
	for _, field := range reflect.VisibleFields(t) {
		name, options, _ := strings.Cut(field.Tag.Get("param"), ",")
		if !field.IsExported() || name == "-" || field.Anonymous && field.Type.Kind() == reflect.Struct {
			continue
		}
		first, size := utf8.DecodeRuneInString(field.Name)
		params = append(params, Field{
			Key:      cmp.Or(name, string(unicode.ToLower(first))+field.Name[size:]),
			Name:     cmp.Or(name, field.Name),
			Type:     field.Type,
			Required: slices.Contains(strings.Split(options, ","), "required"),
			Doc:      field.Tag.Get("doc"),
			Example:  field.Tag.Get("example"),
		})
	}
	return params
}

// Idle reports whether the key is only tolerated. Its value is not decoded.
func (p Field) Idle() bool { return strings.HasPrefix(p.Doc, "Ignored") }

// Keys returns the key of each field.
func Keys(params []Field) []string {
	keys := make([]string, len(params))
	for i, p := range params {
		keys[i] = p.Key
	}
	return keys
}

// A Shape is the way in which a job file writes a Go type.
type Shape uint8

// The shapes.
const (
	Any Shape = iota
	JSON
	Syntax
	Text
	Secret
	Bool
	Integer
	Number
	Duration
	List
	Map
	Object
	// ObjectOrText is a struct with a syntax, whose documented fields are keys too.
	ObjectOrText
)

// ShapeOf returns the shape of t, or of what it points to.
func ShapeOf(t reflect.Type) Shape {
	switch t = Pointee(t); {
	case t == reflect.TypeFor[plugin.Secret]():
		return Secret
	case t == reflect.TypeFor[time.Duration]():
		return Duration
	case reflect.PointerTo(t).Implements(reflect.TypeFor[json.Unmarshaler]()):
		return JSON
	case reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextUnmarshaler]()):
		if t.Kind() == reflect.Struct && slices.ContainsFunc(Of(t), func(p Field) bool { return p.Doc != "" }) {
			return ObjectOrText
		}
		return Syntax
	}
	switch zero := reflect.Zero(t); {
	case t.Kind() == reflect.String:
		return Text
	case t.Kind() == reflect.Bool:
		return Bool
	case zero.CanInt(), zero.CanUint():
		return Integer
	case zero.CanFloat():
		return Number
	case t.Kind() == reflect.Slice:
		return List
	case t.Kind() == reflect.Map:
		return Map
	case t.Kind() == reflect.Struct:
		return Object
	default:
		return Any
	}
}

// Pointee returns t without its pointers.
func Pointee(t reflect.Type) reflect.Type {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	return t
}

// Nested lists the keys of the field's object, or of each object in its list.
func (p Field) Nested() []Field {
	t := Pointee(p.Type)
	if ShapeOf(t) == List {
		t = Pointee(t.Elem())
	}
	if s := ShapeOf(t); s != Object && s != ObjectOrText {
		return nil
	}
	return Of(t)
}
