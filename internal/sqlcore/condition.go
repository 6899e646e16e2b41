package sqlcore

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sluice-etl/sluice/plugin"
)

// A literal is a value as plans and cursors store it.
type literal struct {
	Kind plugin.Kind `json:"kind"`
	Text string      `json:"text"`
}

func literals(row []plugin.Value) []literal {
	stored := make([]literal, len(row))
	for i, v := range row {
		if v.Kind() == plugin.KindFloat32 {
			v = plugin.Float64(v.Float()) // its shortest digits are another number to SQL
		}
		stored[i] = literal{v.Kind(), v.String()}
	}
	return stored
}

func (l literal) value() (plugin.Value, error) {
	v, ok := plugin.Parse(l.Kind, []byte(l.Text))
	if !ok {
		return v, fmt.Errorf("the bound %q is not a valid %s", l.Text, l.Kind)
	}
	return v, nil
}

// A filter builds a WHERE clause whose values are bound as arguments. Its methods must be
// called in the order in which their results stand in the clause.
type filter struct {
	dialect *Dialect
	terms   []string
	args    []plugin.Value
	err     error
}

func (f *filter) and(term string) { f.terms = append(f.terms, term) }

// compare returns the term that compares a column with a value.
func (f *filter) compare(c Column, operator string, bound literal) string {
	v, err := bound.value()
	if err != nil {
		f.err = err
	}
	f.args = append(f.args, v)
	mark := f.dialect.Placeholder(len(f.args))
	if f.dialect.Compare != nil {
		return f.dialect.Compare(c, operator, mark, &f.args[len(f.args)-1])
	}
	return f.dialect.Quote(c.Name) + " " + operator + " " + mark
}

// compareRow compares several columns in dictionary order. It spells that out, since not
// every database has row values, or uses an index for them.
func (f *filter) compareRow(key []Column, operator string, bound []literal) string {
	if len(key) == 1 {
		return f.compare(key[0], operator, bound[0])
	}
	strictly := operator[:1]
	return "(" + f.compare(key[0], strictly+"=", bound[0]) + " AND (" + f.compare(key[0], strictly, bound[0]) +
		" OR " + f.compareRow(key[1:], operator, bound[1:]) + "))"
}

// whole keeps the rows in which no column of key is NULL.
func (f *filter) whole(key []Column) {
	for _, c := range key {
		if !c.NotNull {
			f.and(f.dialect.Quote(c.Name) + " IS NOT NULL")
		}
	}
}

// partlyNull keeps the rows that whole leaves out.
func (f *filter) partlyNull(key []Column) {
	terms := make([]string, len(key))
	for i, c := range key {
		terms[i] = f.dialect.Quote(c.Name) + " IS NULL"
	}
	f.and("(" + strings.Join(terms, " OR ") + ")")
}

func (f *filter) clause() string {
	if len(f.terms) == 0 {
		return ""
	}
	return " WHERE " + strings.Join(f.terms, " AND ")
}

func columnNames(columns []Column) []string {
	names := make([]string, len(columns))
	for i, c := range columns {
		names[i] = c.Name
	}
	return names
}

// subset reports whether some has names, and all has each of them.
func subset(some, all []string) bool {
	return len(some) > 0 && !slices.ContainsFunc(some, func(name string) bool { return !slices.Contains(all, name) })
}
