package sqlcore

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/database"
)

// match fits the columns of each of a target's sources to those of table.
func (s *sink) match(t *target, table *Table) error {
	t.load = Load{Table: table, Mode: s.mode}
	if s.mode == database.Refresh {
		t.load.Mode = database.Insert
	}
	first := t.routes[0]
	for _, r := range t.routes {
		var err error
		if r.matched, err = s.matchColumns(t, table, r.source.Schema); err != nil {
			return err
		}
		if r == first {
			t.load.Columns = slices.DeleteFunc(slices.Clone(r.matched), func(c Column) bool { return c.Generated })
		} else if err := checkShard(first, r); err != nil {
			return err
		}
	}
	if s.env.Verifying {
		return nil
	}

	written := t.load.Names()
	if len(written) == 0 {
		return errors.New("every column of the source is one that the table generates")
	}
	for _, c := range table.Columns {
		if c.NotNull && !c.HasDefault && !c.Generated && !c.FillsNull && !slices.Contains(written, c.Name) {
			return fmt.Errorf("column %s is NOT NULL and has no default, and the source has nothing for it", c.Name)
		}
	}
	if len(t.routes) == 1 {
		t.load.Unique = first.sourceKey()
	}
	if err := s.chooseConflictKey(t, table); err != nil {
		return err
	}
	for _, r := range t.routes {
		if err := s.checkConversions(r); err != nil {
			return err
		}
	}
	for i, field := range first.fields {
		from := &first.source.Schema[field]
		if slices.ContainsFunc(t.routes, func(r *route) bool { return r.source.Schema[r.fields[i]].Type != from.Type }) {
			from = new(plugin.Column)
		}
		t.load.Columns[i].From = from
	}
	return nil
}

// matchColumns returns the column of table that each field of source goes to.
func (s *sink) matchColumns(t *target, table *Table, source plugin.Schema) ([]Column, error) {
	names := columnNames(table.Columns)
	at := make([]int, len(source))
	if listed := s.listedColumns(); listed != nil {
		if len(listed) != len(source) {
			return nil, fmt.Errorf("the writer lists %d columns and the source has %d: %s", len(listed), len(source), strings.Join(source.Names(), ", "))
		}
		for i, written := range listed {
			if at[i] = t.findColumn(names, written); at[i] < 0 {
				return nil, noColumn(written, names)
			}
		}
	} else {
		inPlace := len(s.columns) > 0 && len(source) == len(names)
		for i, c := range source {
			at[i] = indexAnyCase(names, c.Name)
			inPlace = inPlace && (at[i] < 0 || at[i] == i)
		}
		if i := slices.Index(at, -1); i >= 0 && !inPlace {
			return nil, fmt.Errorf("the source has a column %q, and the table only %s; list the writer's columns to match them by position", source[i].Name, strings.Join(names, ", "))
		} else if i >= 0 { // "*" goes by position, as in DataX, where no name says otherwise
			return table.Columns, nil
		}
	}
	matched, inOrder := make([]Column, len(at)), true
	for i, column := range at {
		if slices.Contains(at[:i], column) {
			return nil, fmt.Errorf("column %s would be written twice", names[column])
		}
		matched[i], inOrder = table.Columns[column], inOrder && column == i
	}
	if inOrder { // a job of many tables keeps no copy
		return table.Columns[:len(at)], nil
	}
	return matched, nil
}

// listedColumns returns the columns that the job lists, or nil.
func (o *options) listedColumns() []string {
	if everyColumn(o.columns) {
		return nil
	}
	return SplitList(strings.Join(o.columns, ","))
}

// checkShard checks that two sources of one table write the same columns.
func checkShard(first, other *route) error {
	want, got := columnNames(first.matched), columnNames(other.matched)
	same := len(want) == len(got) && subset(want, got)
	for i, c := range other.source.Schema {
		if j := first.source.Schema.Index(c.Name); same && j >= 0 && want[j] != got[i] && first.source.Schema[i].Name != c.Name {
			same = false
		}
	}
	if !same {
		return fmt.Errorf("its sources differ: %s has the columns %s, and %s has %s", first.source.Name,
			strings.Join(first.source.Schema.Names(), ", "), other.source.Name, strings.Join(other.source.Schema.Names(), ", "))
	}
	return nil
}

// chooseConflictKey finds the key that the mode goes by.
func (s *sink) chooseConflictKey(t *target, table *Table) error {
	if t.repeats = false; !s.merges() {
		return nil
	}
	written, wanted := t.load.Names(), []string(nil)
	for _, entry := range s.key {
		i := t.findColumn(written, entry)
		if i < 0 {
			return fmt.Errorf("key: %w", noColumn(entry, written))
		}
		wanted = append(wanted, written[i])
	}
	i := slices.IndexFunc(table.keys(), func(key []string) bool {
		return subset(key, written) && (wanted == nil || subset(key, wanted) && subset(wanted, key))
	})
	switch {
	case i >= 0 && slices.ContainsFunc(table.DeferrableKeys, func(key []string) bool { return s.mode == database.InsertIgnore || slices.Equal(key, table.keys()[i]) }):
		return fmt.Errorf("%s cannot go by a key that is DEFERRABLE; use refresh, or make the key NOT DEFERRABLE", s.mode)
	case i >= 0:
		t.load.Key = table.keys()[i]
	case wanted != nil:
		return fmt.Errorf("no primary key or unique index is on exactly %s, so %s cannot go by that", strings.Join(wanted, ", "), s.mode)
	case s.mode == database.Upsert && !s.dataX:
		return errors.New("upsert needs a primary key or a unique index whose columns are all written; for a table that the job creates, set key")
	default:
		t.repeats = true
		return nil
	}
	t.load.Distinct = subset(t.load.Unique, t.load.Key)
	return nil
}

// sourceKey returns the columns that the source's key is written to.
func (r *route) sourceKey() []string {
	var key []string
	for _, name := range r.source.Key {
		i := r.source.Schema.Index(name)
		if i < 0 {
			return nil
		}
		key = append(key, r.matched[i].Name)
	}
	return key
}
