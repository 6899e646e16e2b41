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
	"unsafe"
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
	// isString says that set keeps the text of its value, which must therefore be a copy.
	isString bool

	// Fields are reached by their addresses, at a third of the cost of reflection.
	set func(field unsafe.Pointer, v Value) error // v is NULL only for a nullable type
	// get returns the field's value for a column of the given kind, perhaps as another.
	get func(field unsafe.Pointer, kind Kind) (Value, error)
}

// natural returns the column that set and get work in, for a column of the given kind.
func (c *codec) natural(kind Kind) Column {
	if c.verbatim && c.holds(kind) {
		return Column{Kind: kind}
	}
	return c.column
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
		return valuerCodec(t)
	case pointer.Implements(reflect.TypeFor[encoding.TextMarshaler]()) && pointer.Implements(reflect.TypeFor[encoding.TextUnmarshaler]()):
		return marshalerCodec(t)
	case isBytes(reflect.Slice):
		return bytesCodec(KindBytes)
	default:
		return basicCodec(t)
	}
}

func basicCodec(t reflect.Type) codec {
	switch zero := reflect.Zero(t); {
	case t.Kind() == reflect.Bool:
		return codec{
			column: Column{Kind: KindBool},
			set:    func(f unsafe.Pointer, v Value) error { *(*bool)(f) = v.Bool(); return nil },
			get:    func(f unsafe.Pointer, _ Kind) (Value, error) { return Bool(*(*bool)(f)), nil },
		}
	case zero.CanInt():
		return [...]codec{1: integerCodec[int8](KindInt), 2: integerCodec[int16](KindInt), 4: integerCodec[int32](KindInt), 8: integerCodec[int64](KindInt)}[t.Size()]
	case zero.CanUint():
		return [...]codec{1: integerCodec[uint8](KindUint), 2: integerCodec[uint16](KindUint), 4: integerCodec[uint32](KindUint), 8: integerCodec[uint64](KindUint)}[t.Size()]
	case t.Kind() == reflect.Float32:
		return codec{
			column: Column{Kind: KindFloat32},
			set:    func(f unsafe.Pointer, v Value) error { *(*float32)(f) = float32(v.Float()); return nil },
			get:    func(f unsafe.Pointer, _ Kind) (Value, error) { return Float32(*(*float32)(f)), nil },
		}
	case t.Kind() == reflect.Float64:
		return codec{
			column: Column{Kind: KindFloat64},
			set:    func(f unsafe.Pointer, v Value) error { *(*float64)(f) = v.Float(); return nil },
			get:    func(f unsafe.Pointer, _ Kind) (Value, error) { return Float64(*(*float64)(f)), nil },
		}
	case t.Kind() == reflect.String:
		return codec{
			column: Column{Kind: KindText}, holds: printable, isString: true,
			set: func(f unsafe.Pointer, v Value) error { *(*string)(f) = v.data; return nil },
			get: func(f unsafe.Pointer, _ Kind) (Value, error) { return checkedText(*(*string)(f)) },
		}
	default:
		return jsonCodec(t)
	}
}

// integerCodec leaves it to the column's Bits to keep out what N cannot hold.
func integerCodec[N int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64](kind Kind) codec {
	return codec{
		column: Column{Kind: kind, Bits: 8 * int(unsafe.Sizeof(N(0)))},
		set:    func(f unsafe.Pointer, v Value) error { *(*N)(f) = N(v.scalar(kind, kind)); return nil },
		get: func(f unsafe.Pointer, _ Kind) (Value, error) {
			return Value{head: head(kind), bits: uint64(*(*N)(f))}, nil
		},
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
	allocate := func() unsafe.Pointer { return reflect.New(t.Elem()).UnsafePointer() }
	if t.Elem().Kind() == reflect.String { // the commonest, and reflection looks its type up each time
		allocate = func() unsafe.Pointer { return unsafe.Pointer(new(string)) }
	}
	c := elem
	c.nullable = true
	c.set = func(f unsafe.Pointer, v Value) error {
		if v.IsNull() {
			*(*unsafe.Pointer)(f) = nil
			return nil
		}
		target := allocate()
		*(*unsafe.Pointer)(f) = target
		return elem.set(target, v)
	}
	c.get = func(f unsafe.Pointer, kind Kind) (Value, error) {
		if target := *(*unsafe.Pointer)(f); target != nil {
			return elem.get(target, kind)
		}
		return Value{}, nil
	}
	return c
}

// sqlNullCodec is for a struct of a value, which comes first, and Valid.
func sqlNullCodec(t reflect.Type) codec {
	elem, valid := codecFor(t.Field(0).Type), t.Field(1).Offset
	c := elem
	c.nullable, c.marshalsAsJSON = true, false
	c.set = func(f unsafe.Pointer, v Value) error {
		if v.IsNull() {
			reflect.NewAt(t, f).Elem().SetZero()
			return nil
		}
		*(*bool)(unsafe.Add(f, valid)) = true
		return elem.set(f, v)
	}
	c.get = func(f unsafe.Pointer, kind Kind) (Value, error) {
		if !*(*bool)(unsafe.Add(f, valid)) {
			return Value{}, nil
		}
		return elem.get(f, kind)
	}
	return c
}

// address returns the pointer to a field of type t as the interface P.
func address[P any](t reflect.Type, f unsafe.Pointer) P { return reflect.NewAt(t, f).Interface().(P) }

func isDay(kind Kind) bool { return kind == KindDate || kind == KindTimestamp || kind == KindInstant }

func timeValue(t time.Time, kind Kind) Value {
	if kind != KindDate && kind != KindTimestamp {
		return Instant(t)
	}
	v := Timestamp(t)
	if seconds, nanos := v.Unix(); kind == KindDate && seconds%secondsPerDay == 0 && nanos == 0 {
		return UnixDate(seconds / secondsPerDay) // which spares it the converter
	}
	return v
}

func timeCodec() codec {
	return codec{
		column: Column{Kind: KindInstant}, holds: isDay, verbatim: true,
		set: func(f unsafe.Pointer, v Value) error { *(*time.Time)(f) = v.Time(); return nil },
		get: func(f unsafe.Pointer, kind Kind) (Value, error) { return timeValue(*(*time.Time)(f), kind), nil },
	}
}

func durationCodec() codec {
	return codec{
		column: Column{Kind: KindInt}, holds: func(kind Kind) bool { return kind == KindTime }, verbatim: true,
		set: func(f unsafe.Pointer, v Value) error {
			if v.Kind() == KindTime {
				v = Int(int64(v.Duration()))
			}
			*(*int64)(f) = v.Int()
			return nil
		},
		get: func(f unsafe.Pointer, kind Kind) (Value, error) {
			switch d := *(*time.Duration)(f); {
			case kind != KindTime:
				return Int(int64(d)), nil
			case d < 0 || d > 24*time.Hour:
				return Value{}, fmt.Errorf("%v is no time of day", d)
			default:
				return TimeOfDay(d), nil
			}
		},
	}
}

func uuidCodec() codec {
	return codec{
		column: Column{Kind: KindUUID},
		set:    func(f unsafe.Pointer, v Value) error { *(*[16]byte)(f) = [16]byte(v.Bytes()); return nil },
		get:    func(f unsafe.Pointer, _ Kind) (Value, error) { return UUID((*[16]byte)(f)), nil },
	}
}

// bytesCodec is for a slice, whose nil is NULL.
func bytesCodec(kind Kind) codec {
	return codec{
		column: Column{Kind: kind}, nullable: true,
		set: func(f unsafe.Pointer, v Value) error {
			if *(*[]byte)(f) = nil; !v.IsNull() {
				*(*[]byte)(f) = append([]byte{}, v.Bytes()...)
			}
			return nil
		},
		get: func(f unsafe.Pointer, _ Kind) (Value, error) {
			if b := *(*[]byte)(f); b != nil {
				return Bytes(b), nil // the converter checks JSON
			}
			return Value{}, nil
		},
	}
}

func marshalerCodec(t reflect.Type) codec {
	return codec{
		column: Column{Kind: KindText}, holds: printable,
		set: func(f unsafe.Pointer, v Value) error {
			return address[encoding.TextUnmarshaler](t, f).UnmarshalText(v.Bytes())
		},
		get: func(f unsafe.Pointer, _ Kind) (Value, error) {
			text, err := address[encoding.TextMarshaler](t, f).MarshalText()
			if err != nil {
				return Value{}, err
			}
			return checkedText(string(text))
		},
	}
}

func valuerCodec(t reflect.Type) codec {
	return codec{
		column: Column{Kind: KindText}, holds: func(Kind) bool { return true }, verbatim: true, nullable: true,
		set: func(f unsafe.Pointer, v Value) error { return address[scanner](t, f).Scan(toDriver(v)) },
		get: func(f unsafe.Pointer, kind Kind) (Value, error) {
			value, err := address[driver.Valuer](t, f).Value()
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
		set: func(f unsafe.Pointer, v Value) error {
			if reflect.NewAt(t, f).Elem().SetZero(); v.IsNull() {
				return nil
			}
			decoder := json.NewDecoder(bytes.NewReader(v.Bytes()))
			decoder.UseNumber() // a float64 would lose the digits of a large number
			return decoder.Decode(address[any](t, f))
		},
		get: func(f unsafe.Pointer, _ Kind) (Value, error) {
			if nullable && reflect.NewAt(t, f).Elem().IsNil() {
				return Value{}, nil
			}
			text, err := json.Marshal(address[any](t, f))
			return JSON(text), err
		},
	}
}
