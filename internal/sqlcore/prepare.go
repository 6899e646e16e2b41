package sqlcore

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/sluice-etl/sluice/plugin"
)

// design returns the table that is created for a target.
func (s *sink) design(t *target) (*Table, error) {
	source := t.routes[0].source
	listed := s.listedColumns()
	if listed != nil && len(listed) != len(source.Schema) {
		listed = nil // match reports it
	}
	table := &Table{Name: t.name, Columns: make([]Column, 0, len(source.Schema))}
	names, byFolded := source.Schema.Names(), map[string]string{}
	for i, c := range source.Schema {
		if listed != nil {
			names[i] = t.meaning(parseIdentifier(listed[i]))
		}
		if names[i] == "" || slices.Contains(names[:i], names[i]) {
			return nil, fmt.Errorf("column %d of the source, %q, needs a name of its own; list the writer's columns", i+1, names[i])
		}
		if t.FoldColumn != nil {
			folded := t.FoldColumn(names[i])
			if other, taken := byFolded[folded]; taken {
				return nil, fmt.Errorf("column %d of the source, %q, needs a name of its own, since the database does not tell it from %q; list the writer's columns", i+1, names[i], other)
			}
			byFolded[folded] = names[i]
		}
		if c.System == t.System && slices.Contains(t.missingTypes, c.Type) {
			c.System, c.Type = "", ""
		}
		c.Name, c.NotNull = names[i], c.NotNull && c.Override == ""
		table.Columns = append(table.Columns, Column{Column: c})
	}
	for _, name := range append([]string{t.name.Table}, names...) {
		if t.CheckName != nil {
			if err := t.CheckName(name); err != nil {
				return nil, err
			}
		}
	}

	var key []int
	for _, entry := range s.key {
		i := t.findColumn(names, entry)
		if i < 0 {
			return nil, fmt.Errorf("key: %w", noColumn(entry, names))
		}
		key = append(key, i)
	}
	if key == nil {
		for _, name := range source.Key {
			key = append(key, source.Schema.Index(name))
		}
	}
	if !slices.Contains(key, -1) {
		for _, i := range key {
			table.Columns[i].NotNull = true
			table.PrimaryKey = append(table.PrimaryKey, names[i])
		}
	}
	return table, nil
}

func (s *sink) findMissingTypes(ctx context.Context) error {
	return s.eachServer(func(server *server, targets []*target) error {
		var types []string
		for _, t := range targets {
			for _, c := range t.routes[0].source.Schema {
				if t.table == nil && c.System == server.System && c.Type != "" && !slices.Contains(types, c.Type) {
					types = append(types, c.Type)
				}
			}
		}
		if server.MissingTypes == nil || len(types) == 0 {
			return nil
		}
		return server.with(ctx, func(c Conn) (err error) {
			server.missingTypes, err = server.MissingTypes(ctx, c, types)
			return err
		})
	})
}

// createTable returns the statement that creates a table under the given name.
func (d *Dialect) createTable(name Name, table *Table, withKey bool) string {
	types, key := make([]string, len(table.Columns)), make([]bool, len(table.Columns))
	for i, c := range table.Columns {
		key[i] = slices.Contains(table.PrimaryKey, c.Name)
		types[i] = d.ColumnType(c.Column, key[i])
	}
	if d.Fit != nil {
		d.Fit(types, key)
	}
	var lines []string
	for i, c := range table.Columns {
		line := strings.TrimSpace(d.Quote(c.Name) + " " + types[i])
		if c.NotNull {
			line += " NOT NULL"
		}
		lines = append(lines, line)
	}
	if withKey && len(table.PrimaryKey) > 0 {
		lines = append(lines, "PRIMARY KEY ("+d.QuoteAll(table.PrimaryKey)+")")
	}
	return strings.TrimSpace("CREATE TABLE " + d.QuoteName(name) + " (\n  " + strings.Join(lines, ",\n  ") + "\n) " + d.TableOptions)
}

func (d *Dialect) dropTable(name Name) string { return "DROP TABLE IF EXISTS " + d.QuoteName(name) }

func (s *sink) prepare(ctx context.Context) error {
	for _, server := range s.shards.servers() {
		if server.Create != nil {
			server.closeIdle()
			if err := server.Create(); err != nil {
				return err
			}
		}
	}
	if len(s.pre) > 0 {
		if err := s.runPreSQL(ctx); err != nil {
			return err
		}
	}
	if slices.ContainsFunc(s.targets, func(t *target) bool { return t.table == nil || t.Via != direct }) {
		if err := s.createTables(ctx, func(*target) bool { return true }); err != nil {
			return err
		}
		if err := s.bind(ctx); err != nil {
			return err
		}
	}
	if err := s.checkPromises(); err != nil {
		return err
	}
	return s.createLedgers(ctx)
}

func (s *sink) runPreSQL(ctx context.Context) error {
	// On the first run too, preSql finds the tables that it means to empty.
	err := s.createTables(ctx, func(t *target) bool {
		early := t.Created && slices.ContainsFunc(s.pre, func(statement string) bool {
			return strings.Contains(statement, tableMark) || strings.Contains(strings.ToLower(statement), strings.ToLower(t.name.Table))
		})
		if early {
			t.Via, t.LateKey = direct, nil
		}
		return early
	})
	if err != nil {
		return err
	}
	err = s.eachServer(func(server *server, targets []*target) error {
		return server.with(ctx, func(c Conn) error {
			statements, err := expand(s.pre, targets)
			for _, statement := range statements {
				if _, err := c.Exec(ctx, statement); err != nil {
					return fmt.Errorf("preSql %s: %w", excerpt(statement), fatal(err))
				}
			}
			return err
		})
	})
	if err != nil {
		return err
	}
	for _, server := range s.shards.servers() {
		server.closeIdle() // whatever preSql set must not reach one task and miss another
	}
	if err := s.lookUp(ctx); err != nil {
		return err
	}
	return s.validate(ctx, false)
}

// createTables creates, for some targets, the table if it is missing, or its staging table.
func (s *sink) createTables(ctx context.Context, among func(*target) bool) error {
	return s.eachServer(func(server *server, targets []*target) error {
		var statements []string
		var made []*target
		schemas := map[string]bool{"": true}
		for _, t := range targets {
			if !among(t) {
				continue
			}
			if t.table == nil && server.CreateSchema != nil && !schemas[t.name.Schema] {
				schemas[t.name.Schema] = true
				statements = append(statements, server.CreateSchema(t.name.Schema))
			}
			if t.Via != direct { // an earlier Prepare of this run may have crashed
				statements = append(statements, server.dropTable(t.stagingName()))
			}
			switch {
			case t.Via == byCopy:
				more, err := s.createStaging(ctx, t)
				if err != nil {
					return err
				}
				statements = append(statements, more...)
			case t.Via == byRename:
				statements = append(statements, server.createTable(t.stagingName(), t.load.Table, t.LateKey == nil))
			case t.table == nil:
				statements = append(statements, server.createTable(t.name, t.load.Table, true))
				made = append(made, t)
			}
		}
		if err := server.exec(ctx, statements); err != nil {
			return fmt.Errorf("create tables in %s: %w", server.Label, err)
		}
		for _, t := range made {
			t.Made = true
		}
		return nil
	})
}

func (s *sink) createStaging(ctx context.Context, t *target) (statements []string, err error) {
	if t.CreateLike == nil {
		return []string{t.createTable(t.stagingName(), &Table{Columns: t.load.Columns, PrimaryKey: t.load.Key}, true)}, nil
	}
	err = t.with(ctx, func(c Conn) error {
		statements, err = t.CreateLike(ctx, c, t.stagingName(), &t.load, s.env.Durable)
		return err
	})
	return statements, err
}

// checkPromises fails if the tables, as Prepare left them, cannot keep what Open promised.
func (s *sink) checkPromises() error {
	now, was := s.promises(), s.promised
	if was.Rollback && !now.Rollback || was.Idempotent && !now.Idempotent {
		return fmt.Errorf("the target has %w: it now has a table with no transactions, or no key; create the table before the job runs", plugin.ErrChanged)
	}
	return nil
}
