package mysql

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sluice-etl/sluice/internal/sqlcore"
	"github.com/sluice-etl/sluice/plugin"
)

var errNoDatabase = errors.New("no database is chosen; name one in the URL, or before the table")

func (c *conn) Tables(ctx context.Context, schema string) (names []sqlcore.Name, err error) {
	database := cmp.Or(schema, c.database)
	if database == "" {
		return nil, errNoDatabase
	}
	const query = "SELECT table_name FROM information_schema.tables " +
		"WHERE table_schema = ? AND table_type IN ('BASE TABLE', 'SYSTEM VERSIONED')"
	err = c.ask(ctx, query, []any{database}, func(row []plugin.Value) error {
		names = append(names, sqlcore.Name{Schema: schema, Table: row[0].String()})
		return nil
	})
	slices.SortFunc(names, func(a, b sqlcore.Name) int { return strings.Compare(a.Table, b.Table) })
	return names, err
}

// An inspection gathers what the catalog says of some tables of one database.
type inspection struct {
	*conn
	schema string
	// tables has an entry for each name that is wanted, as fold gives it.
	tables map[string]*sqlcore.Table
	names  []string
}

func (c *conn) Inspect(ctx context.Context, names []sqlcore.Name) ([]*sqlcore.Table, error) {
	bySchema := map[string]*inspection{}
	for _, name := range names {
		schema := cmp.Or(name.Schema, c.database)
		if schema == "" {
			return nil, errNoDatabase
		}
		if bySchema[schema] == nil {
			bySchema[schema] = &inspection{conn: c, schema: schema, tables: map[string]*sqlcore.Table{}}
		}
		if checkName(name.Table) == nil { // else it cannot exist, nor be compared with those that do
			in := bySchema[schema]
			in.tables[c.fold(name.Table)], in.names = nil, append(in.names, name.Table)
		}
	}
	for _, in := range bySchema {
		if err := in.run(ctx); err != nil {
			return nil, fmt.Errorf("reading the catalog: %w", err)
		}
	}
	tables := make([]*sqlcore.Table, len(names))
	for i, name := range names {
		tables[i] = bySchema[cmp.Or(name.Schema, c.database)].tables[c.fold(name.Table)]
	}
	return tables, nil
}

// fold returns what a table's name has in common with all others for the same table.
func (f *facts) fold(name string) string {
	if f.foldsNames {
		return strings.ToLower(name)
	}
	return name
}

func (in *inspection) run(ctx context.Context) error {
	if len(in.names) == 0 {
		return nil
	}
	steps := []func(context.Context) error{in.readTables, in.readColumns, in.readKeys}
	if in.mariaDB {
		steps = append(steps, in.readJSONChecks)
	}
	if in.server.writing {
		steps = append(steps, in.readForeignKeys, in.readTriggers, in.readViews)
	}
	for _, step := range steps {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

// literal spells text so that no sql_mode reads it otherwise. It saves the round trip of
// preparing a statement, and lets MariaDB open only the tables that are named.
func literal(text string) string { return fmt.Sprintf("_utf8mb4 X'%x'", text) }

// wanted returns the condition on the columns that hold a row's database and table.
func (in *inspection) wanted(schema, table string) string {
	names := make([]string, len(in.names))
	for i, name := range in.names {
		names[i] = literal(name)
	}
	return schema + " = " + literal(in.schema) + " AND " + table + " IN (" + strings.Join(names, ", ") + ")"
}

// eachRow runs a query whose first column is a table's name, and passes on the rest of the
// rows of the tables that were found. The catalog may have matched names loosely.
func (in *inspection) eachRow(ctx context.Context, query string, each func(t *sqlcore.Table, row []plugin.Value)) error {
	return in.ask(ctx, query, nil, func(row []plugin.Value) error {
		if t := in.tables[in.fold(row[0].String())]; t != nil {
			each(t, row[1:])
		}
		return nil
	})
}

func (in *inspection) readTables(ctx context.Context) error {
	query := "SELECT table_name, table_schema, table_type, table_rows, data_length, engine, " +
		"(SELECT transactions FROM information_schema.engines e WHERE e.engine = t.engine) " +
		"FROM information_schema.tables t WHERE " + in.wanted("table_schema", "table_name")
	return in.ask(ctx, query, nil, func(row []plugin.Value) error {
		name, engine := row[0].String(), row[5].String()
		if _, ok := in.tables[in.fold(name)]; !ok {
			return nil
		}
		t := &sqlcore.Table{
			Name: sqlcore.Name{Schema: row[1].String(), Table: name},
			View: strings.HasSuffix(row[2].String(), "VIEW"), Rows: integer(row[3]), Bytes: integer(row[4]),
		}
		// Aria counts as transactional for surviving a crash, but undoes nothing.
		if !t.View && (row[6].String() == "NO" || engine == "Aria") {
			t.NoRollback = "its engine is " + engine
		}
		if engine == "MEMORY" {
			t.Volatile = "its engine is " + engine
		}
		if !t.View {
			in.server.baseTables.Store(spelling.QuoteName(t.Name), nil)
		}
		in.tables[in.fold(name)] = t
		return nil
	})
}

func (in *inspection) readColumns(ctx context.Context) error {
	query := "SELECT table_name, column_name, column_type, is_nullable, column_default IS NOT NULL, LOWER(extra), " +
		"IFNULL(character_set_name, ''), IFNULL(collation_name, '') FROM information_schema.columns WHERE " +
		in.wanted("table_schema", "table_name") + " ORDER BY ordinal_position"
	return in.eachRow(ctx, query, func(t *sqlcore.Table, row []plugin.Value) {
		typ, extra := row[1].String(), row[4].String()
		if collation := row[6].String(); collation != "" && !in.server.writing {
			typ += " COLLATE " + collation // for a table that is created from this one
		}
		c := sqlcore.Column{
			Column:    column(row[0].String(), typ),
			Base:      parseType(typ).base,
			Charset:   row[5].String(),
			Generated: strings.Contains(extra, "virtual generated") || strings.Contains(extra, "stored generated"),
			FillsNull: strings.Contains(extra, "auto_increment"),
		}
		c.NotNull, c.ReadsNull = row[2].String() == "NO", in.zeroAsNull() && isMoment(c.Kind)
		c.HasDefault = !c.NotNull || c.FillsNull || integer(row[3]) != 0 || strings.Contains(extra, "default_generated") || c.Base == "enum"
		// Long strings are sorted by their first kilobyte only.
		c.Unordered = c.Base == "enum" || c.Base == "set" || c.Kind == plugin.KindJSON ||
			(c.Kind == plugin.KindText || c.Kind == plugin.KindBytes) && c.Length == 0
		if mayLackMapping(c.Column) {
			in.server.lacksMappings.Store(true)
		}
		t.Columns = append(t.Columns, c)
	})
}

// readJSONChecks finds MariaDB's JSON columns, which are LONGTEXT with a check.
func (in *inspection) readJSONChecks(ctx context.Context) error {
	query := "SELECT table_name, check_clause FROM information_schema.check_constraints WHERE " + in.wanted("constraint_schema", "table_name")
	return in.eachRow(ctx, query, func(t *sqlcore.Table, row []plugin.Value) {
		for i := range t.Columns {
			if c := &t.Columns[i]; c.Base == "longtext" && row[0].String() == "json_valid("+quote(c.Name)+")" {
				c.Kind, c.Type = plugin.KindJSON, "json"
			}
		}
	})
}

func (in *inspection) readKeys(ctx context.Context) error {
	query := "SELECT table_name, index_name, IFNULL(column_name, ''), seq_in_index FROM information_schema.statistics WHERE non_unique = 0 AND " +
		in.wanted("table_schema", "table_name") + " ORDER BY CAST(table_name AS BINARY), index_name, seq_in_index"
	err := in.eachRow(ctx, query, func(t *sqlcore.Table, row []plugin.Value) {
		key := &t.PrimaryKey
		if row[0].String() != "PRIMARY" {
			if integer(row[2]) == 1 {
				t.UniqueKeys = append(t.UniqueKeys, nil)
			}
			key = &t.UniqueKeys[len(t.UniqueKeys)-1]
		}
		*key = append(*key, row[1].String())
	})
	for _, t := range in.tables {
		if t != nil { // a part without a name is an expression
			t.UniqueKeys = slices.DeleteFunc(t.UniqueKeys, func(key []string) bool { return slices.Contains(key, "") })
		}
	}
	return err
}

// readForeignKeys looks in every database, since a key to our tables can be in any.
func (in *inspection) readForeignKeys(ctx context.Context) error {
	query := "SELECT table_schema, table_name, referenced_table_schema, referenced_table_name, column_name, referenced_column_name, ordinal_position " +
		"FROM information_schema.key_column_usage WHERE table_schema NOT IN ('mysql', 'sys', 'performance_schema', 'information_schema') " +
		"AND referenced_table_name IS NOT NULL AND (" + in.wanted("table_schema", "table_name") + " OR " + in.wanted("referenced_table_schema", "referenced_table_name") + ") " +
		"ORDER BY CAST(table_schema AS BINARY), CAST(table_name AS BINARY), constraint_name, ordinal_position"
	var keys []sqlcore.ForeignKey
	err := in.ask(ctx, query, nil, func(row []plugin.Value) error {
		if integer(row[6]) == 1 {
			keys = append(keys, sqlcore.ForeignKey{
				Child:  sqlcore.Name{Schema: row[0].String(), Table: row[1].String()},
				Parent: sqlcore.Name{Schema: row[2].String(), Table: row[3].String()},
			})
		}
		key := &keys[len(keys)-1]
		key.Columns, key.ParentColumns = append(key.Columns, row[4].String()), append(key.ParentColumns, row[5].String())
		return nil
	})
	for _, key := range keys {
		for _, name := range slices.Compact([]sqlcore.Name{key.Child, key.Parent}) {
			if t := in.tables[in.fold(name.Table)]; t != nil && in.fold(name.Schema) == in.fold(in.schema) {
				t.ForeignKeys = append(t.ForeignKeys, key)
			}
		}
	}
	return err
}

// readTriggers lets a row leave out any column of a table whose trigger may fill it in.
func (in *inspection) readTriggers(ctx context.Context) error {
	query := "SELECT event_object_table FROM information_schema.triggers WHERE event_manipulation = 'INSERT' AND action_timing = 'BEFORE' AND " +
		in.wanted("event_object_schema", "event_object_table")
	return in.eachRow(ctx, query, func(t *sqlcore.Table, _ []plugin.Value) {
		for i := range t.Columns {
			t.Columns[i].HasDefault = true
		}
	})
}
