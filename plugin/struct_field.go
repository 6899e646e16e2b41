package plugin

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"unicode"
)

// A field is a field of the host's struct that stands for a column.
type field struct {
	codec
	index           []int
	goName, tagName string
	tagKind         Kind
	optional, key   bool
}

func structFields(t reflect.Type) ([]field, error) {
	if t.Kind() != reflect.Struct {
		return nil, fmt.Errorf("%s is not a struct, so it has no fields to bind to columns", t)
	}
	var fields []field
	var opaque [][]int // embedded structs whose fields are no columns
	for _, sf := range reflect.VisibleFields(t) {
		if slices.ContainsFunc(opaque, func(outer []int) bool {
			return len(sf.Index) > len(outer) && slices.Equal(sf.Index[:len(outer)], outer)
		}) {
			continue
		}
		tag := sf.Tag.Get("sluice")
		f := field{codec: codecFor(sf.Type), index: sf.Index, goName: sf.Name}
		if sf.Anonymous && tag == "" && f.marshalsAsJSON {
			if sf.Type.Kind() == reflect.Struct {
				continue // its fields follow
			}
			if sf.Type.Kind() == reflect.Pointer {
				return nil, fmt.Errorf(`%s embeds the pointer %s; embed the struct itself, or tag it`, t, sf.Type)
			}
		}
		opaque = append(opaque, sf.Index)
		if tag == "-" || !sf.IsExported() {
			continue
		}
		if err := f.parseTag(tag); err != nil {
			return nil, fmt.Errorf("field %s of %s: %w", sf.Name, t, err)
		}
		fields = append(fields, f)
	}
	if len(fields) == 0 {
		return nil, fmt.Errorf("%s has no exported field to bind to a column", t)
	}
	return fields, nil
}

func (f *field) parseTag(tag string) error {
	options := strings.Split(tag, ",")
	f.tagName = options[0]
	for _, option := range options[1:] {
		switch option {
		case "optional":
			f.optional = true
		case "key":
			f.key = true
		default:
			if err := f.tagKind.UnmarshalText([]byte(option)); err != nil {
				return fmt.Errorf(`the tag's option is neither "optional" nor "key": %w`, err)
			}
		}
	}
	return nil
}

// find returns the position of the field's column, or -1 unless there is exactly one.
func (f *field) find(schema Schema) int {
	if i := schema.Index(cmp.Or(f.tagName, f.goName)); i >= 0 || f.tagName != "" {
		return i
	}
	bare := strings.NewReplacer("_", "", " ", "", "-", "")
	loose := make(Schema, len(schema))
	for i, column := range schema {
		loose[i].Name = strings.ToLower(bare.Replace(column.Name))
	}
	name := strings.ToLower(bare.Replace(f.goName))
	i := loose.Index(name)
	if loose[i+1:].Index(name) >= 0 {
		return -1
	}
	return i
}

// kindFor returns the kind of the field's column, given the kind that it has at its source.
func (f *field) kindFor(origin Kind) Kind {
	switch {
	case f.tagKind != KindNull:
		return f.tagKind
	case origin != KindNull && f.holds != nil && f.holds(origin):
		return origin
	default:
		return f.column.Kind
	}
}

// snakeCase turns "UserID" into "user_id", and "HTTPStatus" into "http_status".
func snakeCase(name string) string {
	var out []rune
	letters := []rune(name)
	for i, r := range letters {
		startsWord := i > 0 && unicode.IsUpper(r) && letters[i-1] != '_' &&
			(!unicode.IsUpper(letters[i-1]) || i+1 < len(letters) && unicode.IsLower(letters[i+1]) && string(letters[i+1:]) != "s")
		if startsWord {
			out = append(out, '_')
		}
		out = append(out, unicode.ToLower(r))
	}
	return string(out)
}
