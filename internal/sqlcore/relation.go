package sqlcore

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/database"
)

// A relation is one table or query that is read.
type relation struct {
	*server
	out plugin.Table

	// table describes what from gives. Only for a table of the catalog has it a name.
	table *Table
	from  string
	// query, if set, is read as it is.
	query string
	// selected is the list of columns, or empty for all of table's.
	selected string
	where    string

	// key is what it is split by, if anything. keyNamed says that the job chose it.
	key      []Column
	keyNamed bool

	// increment is nil unless the read is incremental.
	increment *increment
}

// A selection is what a reader wants of each of its relations.
type selection struct {
	columns, excluded []string
	where, splitKey   string
	incremental       database.Incremental
}

// findRelations returns the relations that a shard names, without their columns selected.
func findRelations(ctx context.Context, c Conn, s shard) ([]*relation, error) {
	switch {
	case (s.table == "") == (s.query == ""):
		return nil, errors.New("a reader needs either a table or a query")
	case s.query != "":
		query := trimStatement(s.query)
		return []*relation{{server: s.server, out: plugin.Table{Name: "query"}, query: query, from: enclose(query) + " q"}}, nil
	}
	entries, err := expandTables(s.table)
	if err != nil {
		return nil, err
	}
	var relations []*relation
	var spellings [][]Name
	for _, entry := range entries {
		schema, pattern, isGlob := s.parseGlob(entry)
		if !isGlob {
			relations = append(relations, &relation{server: s.server, from: entry})
			spellings = append(spellings, s.spellings(entry))
			continue
		}
		names, err := glob(ctx, c, schema, pattern)
		if err != nil {
			return nil, err
		}
		if len(names) == 0 {
			return nil, fmt.Errorf("no table in %s matches %s", s.Label, entry)
		}
		for _, name := range names {
			r := &relation{server: s.server, from: s.QuoteName(name)}
			if schema != "" {
				name.Schema = schema
			} else if name.Schema != "" {
				r.out.Name = name.String()
			}
			relations, spellings = append(relations, r), append(spellings, []Name{name})
		}
	}

	tables, err := inspectAny(ctx, c, spellings)
	if err != nil {
		return nil, err
	}
	var distinct []*relation
	seen := map[Name]bool{}
	for i, r := range relations {
		switch t := tables[i]; {
		case t != nil && seen[t.Name]:
			continue
		case t != nil:
			seen[t.Name] = true
			r.table, r.from = t, s.QuoteName(t.Name)
			if r.out.Name == "" {
				r.out.Name = t.Name.Table
			}
		case strings.ContainsAny(r.from, " (\n") || len(splitOutside(r.from, '.')) > 2:
			r.out.Name = "query" // DataX pastes the text after FROM, so jobs put joins there
		default:
			return nil, missingTable(ctx, c, s.server, spellings[i][0])
		}
		distinct = append(distinct, r)
	}
	return distinct, nil
}

// missingTable returns the error for a table that does not exist, with those that do.
func missingTable(ctx context.Context, c Conn, s *server, name Name) error {
	const most = 12
	others, err := glob(ctx, c, name.Schema, "*")
	if err != nil || len(others) == 0 {
		return fmt.Errorf("%s has no table %s", s.Label, name)
	}
	var listed []string
	for _, other := range others {
		if strings.EqualFold(other.Table, name.Table) {
			return fmt.Errorf("%s has no table %s; did you mean %s?", s.Label, name, s.QuoteName(other))
		}
		listed = append(listed, other.String())
	}
	if len(listed) > most {
		listed = append(listed[:most], "...")
	}
	return fmt.Errorf("%s has no table %s, only %s", s.Label, name, strings.Join(listed, ", "))
}

// describe learns the relation's columns and keys, and checks the job's SQL against it.
func (r *relation) describe(ctx context.Context, c Conn, want selection) error {
	if r.table == nil {
		query := r.query
		if query == "" {
			query = "SELECT * FROM " + r.from
		}
		schema, err := c.Describe(ctx, query)
		if err != nil {
			return err
		}
		r.table = &Table{View: true}
		for _, column := range schema {
			r.table.Columns = append(r.table.Columns, Column{Column: column})
		}
	}
	r.out.Schema, r.out.Key = r.table.Schema(), r.table.key()
	defer r.forgetDeclaredLengths()
	if r.query != "" {
		return nil
	}
	if err := r.trustPrimaryKey(ctx, c); err != nil {
		return err
	}
	r.where = trimStatement(want.where)
	if err := r.selectColumns(ctx, c, want); err != nil {
		return err
	}
	return r.chooseKey(want.splitKey)
}

// forgetDeclaredLengths keeps a target from enforcing lengths that the source does not.
func (r *relation) forgetDeclaredLengths() {
	if r.Loose {
		for i := range r.out.Schema {
			r.out.Schema[i].Length = 0
		}
	}
}

// trustPrimaryKey takes a primary key that allows NULL, as SQLite's do, for the relation's
// key if it holds none.
func (r *relation) trustPrimaryKey(ctx context.Context, c Conn) error {
	primary := r.table.PrimaryKey
	if len(primary) == 0 || slices.Equal(r.out.Key, primary) {
		return nil
	}
	f, key := r.filter(), make([]Column, len(primary))
	for i, name := range primary {
		key[i] = r.table.column(name)
	}
	f.partlyNull(key)
	n, err := count(ctx, c, r.selectFrom("COUNT(*)", f))
	if n == 0 {
		r.out.Key = primary
	}
	return err
}

func (r *relation) inCatalog() bool { return r.table.Name.Table != "" }

func everyColumn(columns []string) bool {
	return len(columns) == 0 || len(columns) == 1 && strings.TrimSpace(columns[0]) == "*"
}

func (r *relation) selectColumns(ctx context.Context, c Conn, want selection) error {
	names := columnNames(r.table.Columns)
	var entries []string
	if !everyColumn(want.columns) {
		entries = SplitList(strings.Join(want.columns, ","))
	} else if len(want.excluded) > 0 {
		kept := slices.Clone(names)
		for _, written := range want.excluded {
			i := r.findColumn(kept, written)
			if i < 0 {
				return noColumn(written, kept)
			}
			kept = slices.Delete(kept, i, i+1)
		}
		entries = SplitList(r.QuoteAll(kept))
	}

	// An entry that is a column's name needs no quotes from the user, even for "group".
	plain := make([]int, len(entries))
	for i, entry := range entries {
		if plain[i] = -1; r.inCatalog() && !isConstant(entry) {
			plain[i] = r.findColumn(names, entry)
		}
		if plain[i] >= 0 {
			entries[i] = r.Quote(names[plain[i]])
		}
	}
	r.selected = strings.Join(entries, ", ")

	schema := make(plugin.Schema, len(entries))
	if r.where != "" || slices.Contains(plain, -1) || r.table.Restricted {
		var err error
		if schema, err = c.Describe(ctx, r.selectFrom(r.columnList(), r.filter())); err != nil {
			return err
		}
	}
	if len(entries) == 0 {
		return nil
	}
	var kept []string
	for i := range plain {
		if plain[i] >= 0 && len(schema) == len(plain) {
			schema[i] = r.table.Columns[plain[i]].asRead()
			kept = append(kept, schema[i].Name)
		}
	}
	if r.out.Schema = schema; !subset(r.out.Key, kept) {
		r.out.Key = nil
	}
	return nil
}

// isConstant reports whether an entry of a column list is a number or NULL to SQL.
func isConstant(entry string) bool {
	return strings.Trim(entry, "0123456789") == "" || strings.EqualFold(entry, "null")
}

func noColumn(written string, names []string) error {
	return fmt.Errorf("there is no column %s, only %s", written, strings.Join(names, ", "))
}

// orderedColumn returns the column that a user wrote, if ranges of it can be read.
func (r *relation) orderedColumn(written string) (Column, error) {
	names := columnNames(r.table.Columns)
	i := r.findColumn(names, written)
	if parts := splitOutside(written, '.'); i < 0 {
		i = r.findColumn(names, parts[len(parts)-1])
	}
	if i < 0 {
		return Column{}, noColumn(written, names)
	}
	c := r.table.Columns[i]
	if !ordered(c) {
		return Column{}, fmt.Errorf("column %s is of type %s, which has no dependable order", c.Name, c.Type)
	}
	return c, nil
}

func ordered(c Column) bool { return !c.Unordered && c.Kind != plugin.KindJSON }

func (r *relation) chooseKey(written string) error {
	if written != "" && !strings.EqualFold(written, database.AutoKey) {
		r.keyNamed = true
		for _, entry := range SplitList(written) {
			c, err := r.orderedColumn(entry)
			if err != nil {
				return fmt.Errorf("split key: %w", err)
			}
			r.key = append(r.key, c)
		}
		return nil
	}
	if written == "" && r.Snapshot == nil || len(r.table.keys()) == 0 {
		return nil
	}
	names := r.table.key()
	if names == nil {
		names = r.table.keys()[0]
	}
	for _, name := range names {
		c := r.table.column(name)
		if !ordered(c) {
			break
		}
		r.key = append(r.key, c)
	}
	return nil
}

func (r *relation) columnList() string {
	switch {
	case r.selected != "":
		return r.selected
	case r.inCatalog():
		return r.QuoteAll(columnNames(r.table.Columns))
	default:
		return "*"
	}
}

// filter returns a new filter that holds the job's own condition.
func (r *relation) filter() *filter {
	f := &filter{dialect: &r.Dialect}
	if r.where != "" {
		f.and(enclose(r.where))
	}
	return f
}

func (r *relation) selectFrom(columns string, f *filter) string {
	if r.query != "" && columns == "*" && len(f.terms) == 0 {
		return r.query
	}
	return "SELECT " + columns + " FROM " + r.from + f.clause()
}

// firstRow returns the one row of a query, or nil if it has none or starts with NULL.
func firstRow(ctx context.Context, c Conn, query string, f *filter) (row []literal, err error) {
	if f.err != nil {
		return nil, f.err
	}
	err = c.Query(ctx, query, f.args, func(values []plugin.Value) error {
		if !values[0].IsNull() {
			row = literals(values)
		}
		return nil
	})
	return row, err
}
