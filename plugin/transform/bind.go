package transform

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/transform/internal/columns"
)

type (
	binder      = plugin.Binder[plugin.Record]
	binding     = plugin.Binding[plugin.Record]
	transformer = plugin.Transformer[plugin.Record]
	step        = plugin.TransformerFunc[plugin.Record]
)

// An edit changes the values of a column, before it knows which column.
type edit struct {
	// fault is what is wrong with the arguments, if anything.
	fault error
	// plan says how the values of a column are converted on their way in, and what they become.
	plan func(formats plugin.Formats, from plugin.Column) (in plugin.Conversion, result plugin.Column)
	// start returns the change itself, for one attempt. Nil leaves it at the conversion.
	start func() change
}

// A change returns the new value of a column, which is valid until its next call.
type change func(v plugin.Value) (plugin.Value, error)

func faulty(format string, args ...any) edit { return edit{fault: fmt.Errorf(format, args...)} }

// A target is a column as the user named it.
type target struct {
	name string
	// DataX gives a position instead, and has its own way to show instants.
	index int
	datax bool
}

func (t target) find(env plugin.Env, schema plugin.Schema) (index int, formats plugin.Formats, err error) {
	if t.datax {
		return t.index, env.Formats.DataX(), columns.Check(schema, t.index)
	}
	index, err = columns.Find(schema, t.name)
	return index, env.Formats, err
}

// A columnEdit is an edit and the column that it is for.
type columnEdit struct {
	target
	edit
}

func (e edit) on(what, column string) binder {
	return editing(what, columnEdit{target{name: column}, e})
}

// editing binds edits of different columns. what names the transformer in errors.
func editing(what string, edits ...columnEdit) binder {
	return explained(what, func(env plugin.Env, table plugin.Table) (binding, error) {
		indexes, conversions := make([]int, len(edits)), make([]plugin.Conversion, len(edits))
		for i, e := range edits {
			index, formats, err := e.find(env, table.Schema)
			if err = cmp.Or(e.fault, err); err != nil {
				return binding{}, err
			}
			from := table.Schema[index]
			if slices.Contains(indexes[:i], index) {
				return binding{}, fmt.Errorf("column %q is named twice", from.Name)
			}
			in, result := e.plan(formats, from)
			in.From, in.To.Name = from, from.Name
			if _, err := plugin.NewConverter(in); err != nil {
				return binding{}, err
			}
			indexes[i], conversions[i], table = index, in, columns.Replace(table, index, result)
		}
		return binding{Table: table, New: func() transformer {
			e := &editor{schema: table.Schema, fields: make([]field, len(edits))}
			for i := range edits {
				e.fields[i] = field{index: indexes[i], in: converter(conversions[i])}
				if edits[i].start != nil {
					e.fields[i].change = edits[i].start()
				}
			}
			return e
		}}, nil
	})
}

// converter returns the converter of rules that were accepted when they were bound.
func converter(rules plugin.Conversion) *plugin.Converter {
	c, _ := plugin.NewConverter(rules)
	return c
}

func explained(what string, bind binder) binder {
	return func(env plugin.Env, table plugin.Table) (binding, error) {
		b, err := bind(env, table)
		if err != nil {
			return binding{}, fmt.Errorf("%s: %w", what, err)
		}
		return b, nil
	}
}

// An editor applies edits to the records of one attempt.
type editor struct {
	schema plugin.Schema
	fields []field
}

type field struct {
	index  int
	in     *plugin.Converter
	change change
	next   plugin.Value
}

func (e *editor) Transform(_ context.Context, rec *plugin.Record) error {
	for i := range e.fields {
		f := &e.fields[i]
		v, err := f.in.Convert(rec.Get(f.index))
		if err != nil {
			return err
		}
		if f.change != nil {
			if v, err = f.change(v); err != nil {
				return plugin.BadRecord(e.schema[f.index].Name, err)
			}
		}
		f.next = v
	}
	// Nothing is set before all has gone well, so that a reject is the record that came in.
	for i := range e.fields {
		rec.Set(e.fields[i].index, e.fields[i].next)
	}
	rec.Extend(e.schema)
	return nil
}
