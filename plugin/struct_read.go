package plugin

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"unsafe"
)

// ReadAs reads a connector's records into the host's struct T. Fields are bound to
// columns once, before the first record, and a value that its field cannot hold exactly
// is a reject. Columns without a field are left out.
//
// Each exported field, also of an embedded struct, needs a column: UserID matches
// "user_id" or "User ID". A tag gives another name and options, as in `sluice:"day,date"`:
//
//	"-"         the field is left alone
//	optional    the source need not have the column
//	key         for [WriteAs], the column is part of the key
//	a [Kind]    such as date, timestamp or decimal: the column's kind, where the type leaves it open
//
// A field may be a bool, a number, a string, []byte, [16]byte (a UUID), time.Time,
// time.Duration, json.RawMessage, an sql.Scanner and driver.Valuer, or a type that
// marshals as text; any other is JSON. NULL needs a pointer or an sql.Null. A string or
// a decimal library's type holds any decimal exactly, and a float one whose digits it can
// give back. A wall-clock value becomes the time.Time that shows it in UTC.
func ReadAs[T any](r Reader[Record]) Reader[T] {
	return mapReader[Record, T]{r, func(env Env, table Table) (Table, func() mapFunc[Record, T], error) {
		fields, err := structFields(reflect.TypeFor[T]())
		if err != nil {
			return table, nil, err
		}
		bound, err := bindForReading(env, fields, table)
		if err != nil {
			return table, nil, fmt.Errorf("read %s: %w", reflect.TypeFor[T](), err)
		}
		table = bound.describe(table)
		return table, func() mapFunc[Record, T] { return newStructReader[T](bound) }, nil
	}}
}

// A boundField is a field and the column that it is read from or written to.
type boundField struct {
	field
	position   int // in the record
	column     Column
	conversion Conversion
	converter  *Converter // of one attempt
}

type boundFields []boundField

func bindForReading(env Env, fields []field, table Table) (bound boundFields, err error) {
	for _, f := range fields {
		position := f.find(table.Schema)
		switch {
		case position < 0 && f.optional:
			continue
		case position < 0:
			return nil, fmt.Errorf(`no column for field %s among %q; tag it sluice:"name", sluice:",optional" or sluice:"-"`, f.goName, table.Schema.Names())
		}
		from := table.Schema[position]
		to := f.natural(f.kindFor(from.Kind))
		to.Name = from.Name
		b := boundField{field: f, position: position, column: from, conversion: Conversion{From: from, To: to, Formats: env.Formats}}
		if _, err := NewConverter(b.conversion); err != nil {
			return nil, fmt.Errorf("field %s: %w", f.goName, err)
		}
		bound = append(bound, b)
	}
	return bound, nil
}

// describe returns table with only the bound columns, for a WriteAs further on.
func (bound boundFields) describe(table Table) Table {
	table.Schema = make(Schema, len(bound))
	for i, b := range bound {
		table.Schema[i] = b.column
	}
	if slices.ContainsFunc(table.Key, func(name string) bool { return table.Schema.Index(name) < 0 }) {
		table.Key = nil
	}
	return table
}

// forAttempt returns the fields with converters of their own.
func (bound boundFields) forAttempt() boundFields {
	bound = slices.Clone(bound)
	for i := range bound {
		bound[i].converter, _ = NewConverter(bound[i].conversion) // binding has tried it
	}
	return bound
}

func (b *boundField) bad(cause error) error {
	return BadRecord(b.column.Name, fmt.Errorf("field %s: %w", b.goName, cause))
}

func newStructReader[T any](bound boundFields) mapFunc[Record, T] {
	bound = bound.forAttempt()
	var stringColumns []int
	for _, b := range bound {
		if b.isString {
			stringColumns = append(stringColumns, b.position)
		}
	}
	return func(_ context.Context, in *Record, out Sender[T]) error {
		size := 0
		for _, position := range stringColumns {
			size += len(in.Get(position).data)
		}
		if err := bound.toStruct(unsafe.Pointer(out.Next()), in, size); err != nil {
			return err
		}
		return out.Emit()
	}
}

// toStruct fills the struct at target. Its strings, of about size bytes together, share
// one allocation; one for many records would be quicker, but any string would keep it alive.
func (bound boundFields) toStruct(target unsafe.Pointer, in *Record, size int) error {
	var text strings.Builder
	text.Grow(size)
	for i := range bound {
		b := &bound[i]
		v, err := b.converter.Convert(in.Get(b.position))
		switch {
		case err != nil:
			return err
		case v.IsNull() && !b.nullable:
			return b.bad(errors.New("it cannot hold NULL; make it a pointer or an sql.Null"))
		case b.isString:
			start := text.Len()
			text.WriteString(v.data)
			v.data = text.String()[start:]
		}
		if err := b.set(unsafe.Add(target, b.offset), v); err != nil {
			return b.bad(err)
		}
	}
	return nil
}
