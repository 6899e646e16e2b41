// Package expr filters records and computes their columns with expressions.
//
// The syntax is that of github.com/expr-lang/expr, and the meaning is SQL's: NULL makes
// NULL, decimals are exact, and a result that overflows or cannot be written exactly
// rejects its record. An expression is checked against the schema before the job changes
// anything. docs/transformers.md lists the operators and functions.
package expr

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/transform/internal/columns"
)

// Filter keeps the records for which condition is true, and so not those for which it is NULL.
func Filter(condition string) plugin.Binder[plugin.Record] {
	filter, err := parse(condition)
	return program{filter: filter, fault: err}.bind
}

// Set gives a column the value of an expression. A new column comes after the others.
func Set(column, expression string) plugin.Binder[plugin.Record] {
	value, err := parse(expression)
	return program{set: []assignment{{column, value}}, fault: err}.bind
}

// A program is a filter, or nil, and the assignments for the records that pass it.
type program struct {
	filter *expression
	set    []assignment
	fault  error
}

type assignment struct {
	column string
	value  *expression
}

func (p program) bind(env plugin.Env, table plugin.Table) (plugin.Binding[plugin.Record], error) {
	// A microsecond is what databases hold.
	s := setting{formats: env.Formats, now: time.Now().Truncate(time.Microsecond)}
	err := errors.Join(p.fault, s.formats.Validate())
	var first *machine
	if err == nil {
		first, err = p.compile(s, table)
	}
	if err != nil {
		return plugin.Binding[plugin.Record]{}, fmt.Errorf("expr: %w", err)
	}
	return plugin.Binding[plugin.Record]{Table: first.table, New: func() plugin.Transformer[plugin.Record] {
		m, _ := p.compile(s, table) // as it did above
		m.table = first.table       // so that all records share one schema
		return m
	}}, nil
}

// A machine is a compiled program. It holds the buffers of one attempt.
type machine struct {
	table      plugin.Table
	filter     evaluator
	outputs    []output
	filterText string

	// fault is the first thing that has gone wrong with the record in hand.
	fault error
}

type output struct {
	index int
	eval  evaluator
	text  string
	value plugin.Value
}

func (p program) compile(s setting, table plugin.Table) (*machine, error) {
	m := &machine{table: table, outputs: make([]output, len(p.set))}
	c := compiler{setting: s, schema: table.Schema, machine: m}
	if p.filter != nil {
		m.filter, m.filterText = c.condition(c.compileRoot(p.filter)).eval, p.filter.excerpt()
		if c.err != nil {
			return nil, fmt.Errorf("filter: %w", c.err)
		}
	}
	for i, a := range p.set {
		n := c.settled(c.compileRoot(a.value))
		if c.err != nil {
			return nil, fmt.Errorf("set %q: %w", a.column, c.err)
		}
		index, err := m.place(a.column, n.column())
		if err != nil {
			return nil, err
		}
		if slices.ContainsFunc(m.outputs[:i], func(o output) bool { return o.index == index }) {
			return nil, fmt.Errorf("column %q is set twice", a.column)
		}
		m.outputs[i] = output{index: index, eval: n.eval, text: a.value.excerpt()}
		if index >= len(table.Schema) {
			c.variables = append(c.variables, variable{a.column, n.heldIn(&m.outputs[i].value)})
		}
	}
	return m, nil
}

// place puts a column into m's table, and returns its position.
func (m *machine) place(name string, column plugin.Column) (index int, err error) {
	switch {
	case name == "":
		return 0, errors.New("a column to set has no name")
	case m.table.Schema.Index(name) < 0:
		column.Name = name
		m.table.Schema = append(slices.Clip(m.table.Schema), column)
		return len(m.table.Schema) - 1, nil
	}
	if index, err = columns.Find(m.table.Schema, name); err != nil {
		return 0, err
	}
	if column.Kind == plugin.KindNull && column.Name == "" {
		column = m.table.Schema[index] // a column of NULLs may as well keep its type
		column.NotNull = false
	}
	m.table = columns.Replace(m.table, index, column)
	return index, nil
}

func (m *machine) Transform(_ context.Context, rec *plugin.Record) error {
	if m.filter != nil {
		keep := m.filter(rec)
		if m.fault != nil {
			return m.reject("", m.filterText)
		}
		if keep.IsNull() || !keep.Bool() {
			return plugin.ErrSkip
		}
	}
	for i := range m.outputs {
		o := &m.outputs[i]
		if o.value = o.eval(rec); m.fault != nil {
			return m.reject(m.table.Schema[o.index].Name, o.text)
		}
	}
	rec.Extend(m.table.Schema)
	for i := range m.outputs {
		rec.Set(m.outputs[i].index, m.outputs[i].value)
	}
	return nil
}

// fail notes that the record is bad, and returns NULL, which every evaluator can take.
func (m *machine) fail(err error) plugin.Value {
	if m.fault == nil {
		m.fault = err
	}
	return plugin.Value{}
}

func (m *machine) check(v plugin.Value, err error) plugin.Value {
	if err != nil {
		return m.fail(err)
	}
	return v
}

func (m *machine) reject(column, expression string) error {
	cause := m.fault
	m.fault = nil
	if bad, ok := errors.AsType[*plugin.RecordError](cause); ok && (column == "" || column == bad.Column) {
		column, cause = bad.Column, bad.Err
	}
	return plugin.BadRecord(column, fmt.Errorf("in %s: %w", expression, cause))
}
