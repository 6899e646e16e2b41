package plugin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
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
		b := boundField{f, position, from, Conversion{From: from, To: to, Formats: env.Formats}}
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

func (bound boundFields) converters() []*Converter {
	converters := make([]*Converter, len(bound))
	for i, b := range bound {
		converters[i], _ = NewConverter(b.conversion) // binding has tried it
	}
	return converters
}

func newStructReader[T any](bound boundFields) mapFunc[Record, T] {
	converters := bound.converters()
	return func(_ context.Context, in *Record, out Sender[T]) error {
		target := reflect.ValueOf(out.Next()).Elem()
		for i := range bound {
			b := &bound[i]
			v, err := converters[i].Convert(in.Get(b.position))
			if err != nil {
				return err
			}
			if err := b.store(target.FieldByIndex(b.index), v); err != nil {
				return BadRecord(b.column.Name, fmt.Errorf("field %s: %w", b.goName, err))
			}
		}
		return out.Emit()
	}
}

// WriteAs writes the host's struct T through a connector. It has a column for each field
// that [ReadAs] would bind, named in snake case unless it is tagged. A column that came
// through ReadAs keeps its name, and its type as far as the field allows. Otherwise a
// time.Time is an instant, and only a field that can be NULL makes a column that can.
func WriteAs[T any](w Writer[Record]) Writer[T] { return structWriter[T]{w} }

type structWriter[T any] struct{ inner Writer[Record] }

func (w structWriter[T]) Open(ctx context.Context, env Env, tables []Table) (Sink[T], error) {
	fields, err := structFields(reflect.TypeFor[T]())
	if err != nil {
		return Sink[T]{}, err
	}
	tables = slices.Clone(tables)
	bindings := make([]boundFields, len(tables))
	for i, table := range tables {
		if bindings[i], err = bindForWriting(env, fields, table); err != nil {
			return Sink[T]{}, fmt.Errorf("write %s: %w", reflect.TypeFor[T](), err)
		}
		if key := bindings[i].taggedKey(); key != nil {
			table.Key = key
		}
		tables[i] = bindings[i].describe(table)
	}
	inner, err := w.inner.Open(ctx, env, tables)
	if err != nil {
		return Sink[T]{}, err
	}
	sink := Sink[T]{Promises: inner.Promises, Settle: inner.Settle, Order: inner.Order, Rounds: inner.Rounds, Zone: inner.Zone, Lifecycle: inner.Lifecycle}
	if inner.ReadBack != nil {
		sink.ReadBack = ReadAs[T](inner.ReadBack)
	}
	sink.Begin = func(ctx context.Context, task Task) (Tx[T], error) {
		tx, err := inner.Begin(ctx, task)
		if err != nil {
			return nil, err
		}
		bound := bindings[task.Split.Table]
		return &structTx[T]{Tx: tx, schema: tables[task.Split.Table].Schema, bound: bound, converters: bound.converters()}, nil
	}
	return sink, nil
}

func bindForWriting(env Env, fields []field, table Table) (bound boundFields, err error) {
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
		b := boundField{f, position, column, Conversion{From: from, To: Column{Name: column.Name, Kind: kind}, Formats: env.Formats}}
		if _, err := NewConverter(b.conversion); err != nil {
			return nil, fmt.Errorf("field %s: %w", f.goName, err)
		}
		if i := slices.IndexFunc(bound, func(other boundField) bool { return other.column.Name == column.Name }); i >= 0 {
			return nil, fmt.Errorf("fields %s and %s are both the column %q", bound[i].goName, f.goName, column.Name)
		}
		bound = append(bound, b)
	}
	return bound, nil
}

func (bound boundFields) taggedKey() (key []string) {
	for _, b := range bound {
		if b.key {
			key = append(key, b.column.Name)
		}
	}
	return key
}

type structTx[T any] struct {
	Tx[Record]
	schema     Schema
	bound      boundFields
	converters []*Converter
	records    []Record
	origins    []int // each record's index in the batch
}

func (tx *structTx[T]) Write(ctx context.Context, batch []T) error {
	if missing := len(batch) - len(tx.records); missing > 0 {
		tx.records = append(tx.records, make([]Record, missing)...)
	}
	var bad BadRecords
	tx.origins = tx.origins[:0]
	for i := range batch {
		if err := tx.fill(&tx.records[len(tx.origins)], &batch[i]); err != nil {
			bad.Add(i, err)
		} else {
			tx.origins = append(tx.origins, i)
		}
	}
	if len(tx.origins) == 0 {
		return bad.Err()
	}
	err := tx.Tx.Write(ctx, tx.records[:len(tx.origins)])
	for i := range tx.records {
		tx.records[i].Recycle()
	}
	refused, some := errors.AsType[BadRecords](err)
	if err != nil && !some {
		return err
	}
	for i, cause := range refused {
		bad.Add(tx.origins[i], cause)
	}
	return bad.Err()
}

func (tx *structTx[T]) fill(rec *Record, from *T) error {
	source := reflect.ValueOf(from).Elem()
	rec.Reset(tx.schema)
	for i := range tx.bound {
		b := &tx.bound[i]
		v, err := b.get(source.FieldByIndex(b.index), b.column.Kind)
		if err != nil {
			return BadRecord(b.column.Name, fmt.Errorf("field %s: %w", b.goName, err))
		}
		if v, err = tx.converters[i].Convert(v); err != nil {
			return err
		}
		rec.Set(i, v)
	}
	return nil
}
