package transform

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/transform/internal/columns"
)

// Select keeps only the named columns, in this order.
func Select(names ...string) plugin.Binder[plugin.Record] {
	names = slices.Clone(names)
	return explained("select", func(_ plugin.Env, table plugin.Table) (binding, error) {
		from, err := findAll(table.Schema, names)
		if err != nil {
			return binding{}, err
		}
		return rearranged(table, from, table.Schema.Names())
	})
}

// Drop removes the named columns.
func Drop(names ...string) plugin.Binder[plugin.Record] {
	names = slices.Clone(names)
	return explained("drop", func(_ plugin.Env, table plugin.Table) (binding, error) {
		dropped, err := findAll(table.Schema, names)
		if err != nil {
			return binding{}, err
		}
		from := slices.DeleteFunc(inOrder(table.Schema), func(i int) bool { return slices.Contains(dropped, i) })
		return rearranged(table, from, table.Schema.Names())
	})
}

// Rename maps the names of columns to new ones, all at once, so that two can be swapped.
func Rename(names map[string]string) plugin.Binder[plugin.Record] {
	names = maps.Clone(names)
	return explained("rename", func(_ plugin.Env, table plugin.Table) (binding, error) {
		old := slices.Sorted(maps.Keys(names))
		indexes, err := findAll(table.Schema, old)
		if err != nil {
			return binding{}, err
		}
		renamed := table.Schema.Names()
		for i, index := range indexes {
			renamed[index] = names[old[i]]
		}
		for i, index := range indexes {
			name := renamed[index]
			if name == "" {
				return binding{}, fmt.Errorf("the new name of %q is empty", old[i])
			}
			if slices.Contains(renamed[:index], name) || slices.Contains(renamed[index+1:], name) {
				return binding{}, fmt.Errorf("two columns would be called %q", name)
			}
		}
		return rearranged(table, inOrder(table.Schema), renamed)
	})
}

// Cast converts a column to a type. A value that the type cannot hold exactly is rejected.
func Cast(column string, to plugin.Type) plugin.Binder[plugin.Record] {
	return cast(to).on("cast", column)
}

func cast(to plugin.Type) edit {
	if to.Kind == plugin.KindNull {
		return faulty("no type was given")
	}
	return edit{plan: func(formats plugin.Formats, from plugin.Column) (plugin.Conversion, plugin.Column) {
		if to.Pattern != "" {
			formats = plugin.Formats{Zone: formats.Zone, Timestamp: to.Pattern}
		}
		result := to.Column(from.Name)
		result.NotNull = from.NotNull
		return plugin.Conversion{To: result, Formats: formats}, result
	}}
}

func findAll(schema plugin.Schema, names []string) ([]int, error) {
	indexes := make([]int, len(names))
	for i, name := range names {
		var err error
		if indexes[i], err = columns.Find(schema, name); err != nil {
			return nil, err
		}
		if slices.Contains(indexes[:i], indexes[i]) {
			return nil, fmt.Errorf("column %q is named twice", name)
		}
	}
	return indexes, nil
}

func inOrder(schema plugin.Schema) []int {
	indexes := make([]int, len(schema))
	for i := range indexes {
		indexes[i] = i
	}
	return indexes
}

// rearranged binds a table whose column i is the old column from[i], called names[from[i]].
func rearranged(table plugin.Table, from []int, names []string) (binding, error) {
	if len(from) == 0 {
		return binding{}, errors.New("no column would be left")
	}
	schema := make(plugin.Schema, len(from))
	for i, index := range from {
		schema[i] = table.Schema[index]
		schema[i].Name = names[index]
	}
	var key []string
	for _, name := range table.Key {
		index := table.Schema.Index(name)
		if !slices.Contains(from, index) {
			key = nil
			break
		}
		key = append(key, names[index])
	}
	unmoved := slices.Equal(from, inOrder(table.Schema))
	table.Schema, table.Key = schema, key
	reshape := step(func(_ context.Context, rec *plugin.Record) error {
		rec.Reshape(schema, from)
		return nil
	})
	if unmoved {
		reshape = func(_ context.Context, rec *plugin.Record) error {
			rec.Extend(schema)
			return nil
		}
	}
	return binding{Table: table, New: func() transformer { return reshape }}, nil
}
