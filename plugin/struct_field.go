package plugin

import (
	"cmp"
	"fmt"
	"reflect"
	"strings"
	"unicode"
)

// A field is a field of the host's struct that stands for a column.
type field struct {
	codec
	offset          uintptr // within the outermost struct
	goName, tagName string
	tagKind         Kind
	optional, key   bool
}

func structFields(t reflect.Type) ([]field, error) {
	if t.Kind() != reflect.Struct {
		return nil, fmt.Errorf("%s is not a struct, so it has no fields to bind to columns", t)
	}
	fields, err := fieldsWithin(t, t, 0, 0)
	if err != nil {
		return nil, err
	}
	if len(fields) == 0 {
		return nil, fmt.Errorf("%s has no exported field to bind to a column", t)
	}
	return fields, nil
}

// fieldsWithin returns those of t, which lies at offset in outer and is embedded so deep.
// A field that a shallower one hides is left out, unless a tag gives it a name of its own.
func fieldsWithin(outer, t reflect.Type, offset uintptr, depth int) (fields []field, err error) {
	for sf := range t.Fields() {
		tag := sf.Tag.Get("sluice")
		if tag == "-" || !sf.IsExported() && !sf.Anonymous {
			continue
		}
		f := field{codec: codecFor(sf.Type), offset: offset + sf.Offset, goName: sf.Name}
		if err := f.parseTag(tag); err != nil {
			return nil, fmt.Errorf("field %s of %s: %w", sf.Name, outer, err)
		}
		visible, found := outer.FieldByName(sf.Name)
		switch embedded := sf.Anonymous && tag == "" && f.marshalsAsJSON; {
		case embedded && sf.Type.Kind() == reflect.Pointer:
			return nil, fmt.Errorf(`%s embeds the pointer %s; embed the struct itself, or tag it`, outer, sf.Type)
		case embedded && sf.Type.Kind() == reflect.Struct:
			inner, err := fieldsWithin(outer, sf.Type, f.offset, depth+1)
			if err != nil {
				return nil, err
			}
			fields = append(fields, inner...)
		case sf.IsExported() && (f.tagName != "" || !found || len(visible.Index) > depth):
			fields = append(fields, f)
		}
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
