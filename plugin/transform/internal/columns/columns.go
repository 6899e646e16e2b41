// Package columns finds and replaces the columns of a table, for the transformers.
package columns

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sluice-etl/sluice/plugin"
)

// Find returns the position of the column called name.
func Find(schema plugin.Schema, name string) (int, error) {
	i := schema.Index(name)
	switch {
	case i < 0:
		return 0, fmt.Errorf("there is no column %q; %s", name, list(schema))
	case slices.ContainsFunc(schema[i+1:], func(c plugin.Column) bool { return c.Name == name }):
		return 0, fmt.Errorf("several columns are called %q; give them different names in the source", name)
	}
	return i, nil
}

// Check fails unless schema has a column at index.
func Check(schema plugin.Schema, index int) error {
	if index < 0 || index >= len(schema) {
		return fmt.Errorf("there is no column at index %d, counting from 0; %s", index, list(schema))
	}
	return nil
}

func list(schema plugin.Schema) string {
	const most = 40
	names := schema.Names()
	if len(names) == 0 {
		return "the source has none"
	}
	if len(names) > most {
		names = append(names[:most], "...")
	}
	return fmt.Sprintf("the columns are %s", strings.Join(names, ", "))
}

// Replace returns table with new values at index, which column describes. The name stays,
// and the key is lost if it included that column.
func Replace(table plugin.Table, index int, column plugin.Column) plugin.Table {
	if slices.ContainsFunc(table.Key, func(name string) bool { return table.Schema.Index(name) == index }) {
		table.Key = nil
	}
	column.Name = table.Schema[index].Name
	table.Schema = slices.Clone(table.Schema)
	table.Schema[index] = column
	return table
}

// Untyped reports whether nothing is known of a column's values: it has no kind, or one
// that was inferred from a sample that held only NULL.
func Untyped(c plugin.Column) bool {
	return c.Kind == plugin.KindNull || c.Kind == plugin.KindText && c.Override != ""
}
