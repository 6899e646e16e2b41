package config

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

// A param is a field of a struct, as a job file sees it.
type param struct {
	key string
	// field is the name by which mapstructure knows the field.
	field    string
	typ      reflect.Type
	required bool
	doc      string
	// example is the JSON that a starter job shows.
	example string
}

// paramsOf lists the keys of a struct, as [plugin.Factory] describes them.
func paramsOf(t reflect.Type) []param {
	var params []param
	for _, field := range reflect.VisibleFields(t) {
		name, options, _ := strings.Cut(field.Tag.Get("param"), ",")
		if !field.IsExported() || name == "-" || field.Anonymous && field.Type.Kind() == reflect.Struct {
			continue
		}
		first, size := utf8.DecodeRuneInString(field.Name)
		params = append(params, param{
			key:      cmp.Or(name, string(unicode.ToLower(first))+field.Name[size:]),
			field:    cmp.Or(name, field.Name),
			typ:      field.Type,
			required: slices.Contains(strings.Split(options, ","), "required"),
			doc:      field.Tag.Get("doc"),
			example:  field.Tag.Get("example"),
		})
	}
	return params
}

// idle reports whether the key is only tolerated. Its value is not decoded.
func (p param) idle() bool { return strings.HasPrefix(p.doc, "Ignored") }

func keysOf(params []param) []string {
	keys := make([]string, len(params))
	for i, p := range params {
		keys[i] = p.key
	}
	return keys
}

// A shape is the way in which a job file writes a Go type.
type shape uint8

const (
	shapeAny shape = iota
	shapeJSON
	shapeSyntax
	shapeText
	shapeSecret
	shapeBool
	shapeInteger
	shapeNumber
	shapeDuration
	shapeList
	shapeMap
	shapeObject
	// shapeObjectOrText is a struct with a syntax, whose documented fields are keys too.
	shapeObjectOrText
)

func shapeOf(t reflect.Type) shape {
	switch t = pointee(t); {
	case t == reflect.TypeFor[plugin.Secret]():
		return shapeSecret
	case t == reflect.TypeFor[time.Duration]():
		return shapeDuration
	case reflect.PointerTo(t).Implements(reflect.TypeFor[json.Unmarshaler]()):
		return shapeJSON
	case reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextUnmarshaler]()):
		if t.Kind() == reflect.Struct && slices.ContainsFunc(paramsOf(t), func(p param) bool { return p.doc != "" }) {
			return shapeObjectOrText
		}
		return shapeSyntax
	}
	switch zero := reflect.Zero(t); {
	case t.Kind() == reflect.String:
		return shapeText
	case t.Kind() == reflect.Bool:
		return shapeBool
	case zero.CanInt(), zero.CanUint():
		return shapeInteger
	case zero.CanFloat():
		return shapeNumber
	case t.Kind() == reflect.Slice:
		return shapeList
	case t.Kind() == reflect.Map:
		return shapeMap
	case t.Kind() == reflect.Struct:
		return shapeObject
	default:
		return shapeAny
	}
}

func pointee(t reflect.Type) reflect.Type {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	return t
}

// nested lists the keys of the param's object, or of each object in its list.
func (p param) nested() []param {
	t := pointee(p.typ)
	if shapeOf(t) == shapeList {
		t = pointee(t.Elem())
	}
	if s := shapeOf(t); s != shapeObject && s != shapeObjectOrText {
		return nil
	}
	return paramsOf(t)
}
