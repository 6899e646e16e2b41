package plugin

import (
	"bytes"
	"database/sql/driver"
	"encoding"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"time"
	"unicode/utf8"
)

// A codec moves values into and out of the fields of one Go type.
type codec struct {
	// column is what the type is by default, and holds says what other kinds of column it
	// can stand for.
	column Column
	holds  func(Kind) bool
	// verbatim types take a value of any kind that they hold; the others, only column's.
	verbatim       bool
	nullable       bool
	marshalsAsJSON bool

	set func(field reflect.Value, v Value) error // v is NULL only for a nullable type
	// get returns the field's value for a column of the given kind, perhaps as another.
	get func(field reflect.Value, kind Kind) (Value, error)
}

// natural returns the column that set and get work in, for a column of the given kind.
func (c *codec) natural(kind Kind) Column {
	if c.verbatim && c.holds(kind) {
		return Column{Kind: kind}
	}
	return c.column
}

func (c *codec) store(field reflect.Value, v Value) error {
	if v.IsNull() && !c.nullable {
		return errors.New("it cannot hold NULL; make it a pointer or an sql.Null")
	}
	return c.set(field, v)
}

// scanner is sql.Scanner, which would link all of database/sql.
type scanner interface{ Scan(src any) error }

func codecFor(t reflect.Type) codec {
	pointer := reflect.PointerTo(t)
	isBytes := func(kind reflect.Kind) bool { return t.Kind() == kind && t.Elem() == reflect.TypeFor[byte]() }
	switch {
	case t.Kind() == reflect.Pointer:
		return pointerCodec(t)
	case t.PkgPath() == "database/sql" && t.Kind() == reflect.Struct && t.NumField() == 2 && t.Field(1).Name == "Valid":
		return sqlNullCodec(t)
	case t == reflect.TypeFor[time.Time]():
		return timeCodec()
	case t == reflect.TypeFor[time.Duration]():
		return durationCodec()
	case t == reflect.TypeFor[json.RawMessage]():
		return bytesCodec(KindJSON)
	case isBytes(reflect.Array) && t.Len() == 16:
		return uuidCodec()
	case pointer.Implements(reflect.TypeFor[scanner]()) && pointer.Implements(reflect.TypeFor[driver.Valuer]()):
		return valuerCodec()
	case pointer.Implements(reflect.TypeFor[encoding.TextMarshaler]()) && pointer.Implements(reflect.TypeFor[encoding.TextUnmarshaler]()):
		return marshalerCodec()
	case isBytes(reflect.Slice):
		return bytesCodec(KindBytes)
	default:
		return basicCodec(t)
	}
}

// simple makes the codec of a type whose values cannot be wrong.
func simple(column Column, set func(reflect.Value, Value), get func(reflect.Value) Value) codec {
	return codec{
		column: column,
		set:    func(f reflect.Value, v Value) error { set(f, v); return nil },
		get:    func(f reflect.Value, _ Kind) (Value, error) { return get(f), nil },
	}
}

func basicCodec(t reflect.Type) codec {
	setFloat := func(f reflect.Value, v Value) { f.SetFloat(v.Float()) }
	switch zero := reflect.Zero(t); {
	case t.Kind() == reflect.Bool:
		return simple(Column{Kind: KindBool}, func(f reflect.Value, v Value) { f.SetBool(v.Bool()) }, func(f reflect.Value) Value { return Bool(f.Bool()) })
	case zero.CanInt():
		return simple(Column{Kind: KindInt, Bits: t.Bits()}, func(f reflect.Value, v Value) { f.SetInt(v.Int()) }, func(f reflect.Value) Value { return Int(f.Int()) })
	case zero.CanUint():
		return simple(Column{Kind: KindUint, Bits: t.Bits()}, func(f reflect.Value, v Value) { f.SetUint(v.Uint()) }, func(f reflect.Value) Value { return Uint(f.Uint()) })
	case t.Kind() == reflect.Float32:
		return simple(Column{Kind: KindFloat32}, setFloat, func(f reflect.Value) Value { return Float32(float32(f.Float())) })
	case t.Kind() == reflect.Float64:
		return simple(Column{Kind: KindFloat64}, setFloat, func(f reflect.Value) Value { return Float64(f.Float()) })
	case t.Kind() == reflect.String:
		return codec{
			column: Column{Kind: KindText}, holds: printable,
			set: func(f reflect.Value, v Value) error { f.SetString(string(v.Bytes())); return nil },
			get: func(f reflect.Value, _ Kind) (Value, error) { return checkedText(f.String()) },
		}
	default:
		return jsonCodec(t)
	}
}

// printable reports whether text stands for a kind that Go has no type for.
func printable(kind Kind) bool { return kind >= KindDecimal && kind != KindBytes }

func checkedText(s string) (Value, error) {
	if !utf8.ValidString(s) {
		return Value{}, errors.New("it is not UTF-8 text; use []byte for other data")
	}
	return Text(s), nil
}

func pointerCodec(t reflect.Type) codec {
	elem := codecFor(t.Elem())
	c := elem
	c.nullable = true
	c.set = func(f reflect.Value, v Value) error {
		if v.IsNull() {
			f.SetZero()
			return nil
		}
		f.Set(reflect.New(t.Elem()))
		return elem.set(f.Elem(), v)
	}
	c.get = func(f reflect.Value, kind Kind) (Value, error) {
		if f.IsNil() {
			return Value{}, nil
		}
		return elem.get(f.Elem(), kind)
	}
	return c
}

func sqlNullCodec(t reflect.Type) codec {
	elem := codecFor(t.Field(0).Type)
	c := elem
	c.nullable, c.marshalsAsJSON = true, false
	c.set = func(f reflect.Value, v Value) error {
		if v.IsNull() {
			f.SetZero()
			return nil
		}
		f.Field(1).SetBool(true)
		return elem.set(f.Field(0), v)
	}
	c.get = func(f reflect.Value, kind Kind) (Value, error) {
		if !f.Field(1).Bool() {
			return Value{}, nil
		}
		return elem.get(f.Field(0), kind)
	}
	return c
}

// address returns a pointer to a field as P, which unlike its value needs no allocation.
func address[P any](f reflect.Value) P { return f.Addr().Interface().(P) }

func isDay(kind Kind) bool { return kind == KindDate || kind == KindTimestamp || kind == KindInstant }

func timeValue(t time.Time, kind Kind) Value {
	if kind == KindDate || kind == KindTimestamp {
		return Timestamp(t)
	}
	return Instant(t)
}

func timeCodec() codec {
	return codec{
		column: Column{Kind: KindInstant}, holds: isDay, verbatim: true,
		set: func(f reflect.Value, v Value) error { *address[*time.Time](f) = v.Time(); return nil },
		get: func(f reflect.Value, kind Kind) (Value, error) { return timeValue(*address[*time.Time](f), kind), nil },
	}
}

func durationCodec() codec {
	return codec{
		column: Column{Kind: KindInt}, holds: func(kind Kind) bool { return kind == KindTime }, verbatim: true,
		set: func(f reflect.Value, v Value) error {
			if v.Kind() == KindTime {
				v = Int(int64(v.Duration()))
			}
			f.SetInt(v.Int())
			return nil
		},
		get: func(f reflect.Value, kind Kind) (Value, error) {
			switch d := time.Duration(f.Int()); {
			case kind != KindTime:
				return Int(f.Int()), nil
			case d < 0 || d > 24*time.Hour:
				return Value{}, fmt.Errorf("%v is no time of day", d)
			default:
				return TimeOfDay(d), nil
			}
		},
	}
}

func uuidCodec() codec {
	return simple(Column{Kind: KindUUID},
		func(f reflect.Value, v Value) { copy(f.Bytes(), v.Bytes()) },
		func(f reflect.Value) Value { return UUID((*[16]byte)(f.Bytes())) })
}

// bytesCodec is for a slice, whose nil is NULL.
func bytesCodec(kind Kind) codec {
	c := simple(Column{Kind: kind},
		func(f reflect.Value, v Value) {
			if f.SetZero(); !v.IsNull() {
				f.SetBytes(append([]byte{}, v.Bytes()...))
			}
		},
		func(f reflect.Value) Value {
			if f.IsNil() {
				return Value{}
			}
			return Bytes(f.Bytes()) // the converter checks JSON
		})
	c.nullable = true
	return c
}

func marshalerCodec() codec {
	return codec{
		column: Column{Kind: KindText}, holds: printable,
		set: func(f reflect.Value, v Value) error {
			return address[encoding.TextUnmarshaler](f).UnmarshalText(v.Bytes())
		},
		get: func(f reflect.Value, _ Kind) (Value, error) {
			text, err := address[encoding.TextMarshaler](f).MarshalText()
			if err != nil {
				return Value{}, err
			}
			return checkedText(string(text))
		},
	}
}

func valuerCodec() codec {
	return codec{
		column: Column{Kind: KindText}, holds: func(Kind) bool { return true }, verbatim: true, nullable: true,
		set: func(f reflect.Value, v Value) error { return address[scanner](f).Scan(toDriver(v)) },
		get: func(f reflect.Value, kind Kind) (Value, error) {
			value, err := address[driver.Valuer](f).Value()
			if err != nil {
				return Value{}, err
			}
			return fromDriver(value, kind)
		},
	}
}

func toDriver(v Value) driver.Value {
	switch kind := v.Kind(); {
	case kind == KindNull:
		return nil
	case kind == KindBool:
		return v.Bool()
	case kind == KindInt:
		return v.Int()
	case kind == KindFloat32 || kind == KindFloat64:
		return v.Float()
	case isDay(kind):
		return v.Time()
	case kind == KindBytes || kind == KindJSON:
		return bytes.Clone(v.Bytes())
	default:
		return v.String()
	}
}

func fromDriver(value driver.Value, kind Kind) (Value, error) {
	switch value := value.(type) {
	case nil:
		return Value{}, nil
	case bool:
		return Bool(value), nil
	case int64:
		return Int(value), nil
	case float64:
		return Float64(value), nil
	case time.Time:
		return timeValue(value, kind), nil
	case string:
		return checkedText(value)
	case []byte:
		if kind == KindBytes || kind == KindUUID {
			return Bytes(value), nil
		}
		return checkedText(string(value))
	default:
		return Value{}, fmt.Errorf("its Value method returned a %T, which is no driver.Value", value)
	}
}

func jsonCodec(t reflect.Type) codec {
	nullable := t.Kind() == reflect.Map || t.Kind() == reflect.Slice || t.Kind() == reflect.Interface
	return codec{
		column: Column{Kind: KindJSON}, nullable: nullable, marshalsAsJSON: true,
		set: func(f reflect.Value, v Value) error {
			if f.SetZero(); v.IsNull() {
				return nil
			}
			decoder := json.NewDecoder(bytes.NewReader(v.Bytes()))
			decoder.UseNumber() // a float64 would lose the digits of a large number
			return decoder.Decode(f.Addr().Interface())
		},
		get: func(f reflect.Value, _ Kind) (Value, error) {
			if nullable && f.IsNil() {
				return Value{}, nil
			}
			text, err := json.Marshal(f.Addr().Interface())
			return JSON(text), err
		},
	}
}
