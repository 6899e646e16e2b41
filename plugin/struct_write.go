package plugin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"sync"
	"unsafe"
)

// WriteAs writes the host's struct T through a connector. It has a column for each field
// that [ReadAs] would bind, named in snake case unless it is tagged. A column that came
// through ReadAs keeps its name, and its type as far as the field allows. Otherwise a
// time.Time is an instant, and only a field that can be NULL makes a column that can.
func WriteAs[T any](w Writer[Record]) Writer[T] { return structWriter[T]{w} }

// AsRecords makes a connector of a reader of the struct T, so that it can have a [Factory].
// The records have the columns and the key that [WriteAs] gives T.
func AsRecords[T any](r Reader[T]) Reader[Record] {
	return mapReader[T, Record]{r, func(env Env, table Table) (Table, func() mapFunc[T, Record], error) {
		table, bound, err := bindForWriting(env, reflect.TypeFor[T](), table)
		return table, func() mapFunc[T, Record] {
			bound := bound.forAttempt()
			return func(_ context.Context, in *T, out Sender[Record]) error {
				if err := bound.toRecord(out.Next(), table.Schema, unsafe.Pointer(in)); err != nil {
					return err
				}
				return out.Emit()
			}
		}, err
	}}
}

type structWriter[T any] struct{ inner Writer[Record] }

func (w structWriter[T]) Open(ctx context.Context, env Env, tables []Table) (_ Sink[T], err error) {
	tables = slices.Clone(tables)
	bindings := make([]boundFields, len(tables))
	for i, table := range tables {
		if tables[i], bindings[i], err = bindForWriting(env, reflect.TypeFor[T](), table); err != nil {
			return Sink[T]{}, err
		}
	}
	inner, err := w.inner.Open(ctx, env, tables)
	if err != nil {
		return Sink[T]{}, err
	}
	sink := Sink[T]{Promises: inner.Promises, Settle: inner.Settle, Order: inner.Order, Rounds: inner.Rounds, Zone: inner.Zone, Lifecycle: inner.Lifecycle}
	if inner.ReadBack != nil {
		sink.ReadBack = ReadAs[T](inner.ReadBack)
	}
	spare := &sync.Pool{New: func() any { return new([]Record) }}
	sink.Begin = func(ctx context.Context, task Task) (Tx[T], error) {
		tx, err := inner.Begin(ctx, task)
		if err != nil {
			return nil, err
		}
		table := task.Split.Table
		return &structTx[T]{Tx: tx, schema: tables[table].Schema, bound: bindings[table].forAttempt(), spare: spare}, nil
	}
	return sink, nil
}

// bindForWriting returns the table that a struct of type t makes of the one that it came from.
func bindForWriting(env Env, t reflect.Type, table Table) (_ Table, bound boundFields, err error) {
	fields, err := structFields(t)
	if err != nil {
		return table, nil, err
	}
	var key []string
	for position, f := range fields {
		var origin Column
		if i := f.find(table.Schema); i >= 0 {
			origin = table.Schema[i]
		}
		kind := f.kindFor(origin.Kind)
		column := f.natural(kind)
		from := column
		if column.Kind = kind; kind == origin.Kind {
			column = origin
		}
		column.Name, column.NotNull = cmp.Or(f.tagName, origin.Name, snakeCase(f.goName)), !f.nullable
		b := boundField{field: f, position: position, column: column, conversion: Conversion{From: from, To: Column{Name: column.Name, Kind: kind}, Formats: env.Formats}}
		if _, err := NewConverter(b.conversion); err != nil {
			return table, nil, fmt.Errorf("write %s: field %s: %w", t, f.goName, err)
		}
		if i := slices.IndexFunc(bound, func(other boundField) bool { return other.column.Name == column.Name }); i >= 0 {
			return table, nil, fmt.Errorf("write %s: fields %s and %s are both the column %q", t, bound[i].goName, f.goName, column.Name)
		}
		if bound = append(bound, b); f.key {
			key = append(key, column.Name)
		}
	}
	if key != nil {
		table.Key = key
	}
	return bound.describe(table), bound, nil
}

type structTx[T any] struct {
	Tx[Record]
	schema  Schema
	bound   boundFields
	spare   *sync.Pool // of *[]Record, whose buffers outlast a short task
	origins []int      // each record's index in the batch
}

func (tx *structTx[T]) Write(ctx context.Context, batch []T) error {
	held := tx.spare.Get().(*[]Record)
	*held = append(*held, make([]Record, max(0, len(batch)-len(*held)))...)
	records := *held
	defer func() {
		for i := range records {
			records[i].Recycle()
		}
		tx.spare.Put(held)
	}()
	var bad BadRecords
	tx.origins = tx.origins[:0]
	for i := range batch {
		if err := tx.bound.toRecord(&records[len(tx.origins)], tx.schema, unsafe.Pointer(&batch[i])); err != nil {
			bad.Add(i, err)
		} else {
			tx.origins = append(tx.origins, i)
		}
	}
	if len(tx.origins) == 0 {
		return bad.Err()
	}
	err := tx.Tx.Write(ctx, records[:len(tx.origins)])
	refused, some := errors.AsType[BadRecords](err)
	if err != nil && !some {
		return err
	}
	for i, cause := range refused {
		bad.Add(tx.origins[i], cause)
	}
	return bad.Err()
}

// toRecord fills rec from the struct at source.
func (bound boundFields) toRecord(rec *Record, schema Schema, source unsafe.Pointer) error {
	rec.Reset(schema)
	for i := range bound {
		b := &bound[i]
		v, err := b.get(unsafe.Add(source, b.offset), b.column.Kind)
		if err != nil {
			return b.bad(err)
		}
		if v, err = b.converter.Convert(v); err != nil {
			return err
		}
		rec.Set(i, v)
	}
	return nil
}
