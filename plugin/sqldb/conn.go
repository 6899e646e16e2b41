package sqldb

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sluice-etl/sluice/internal/sqlcore"
	"github.com/sluice-etl/sluice/internal/sqlcore/stdsql"
	"github.com/sluice-etl/sluice/plugin"
)

// A conn is a [sqlcore.Conn].
type conn struct {
	stdsql.Conn
	dialect  *Dialect
	spelling *sqlcore.Dialect
}

func (c *conn) Exec(ctx context.Context, statements ...string) (int64, error) {
	if !c.dialect.Transactions { // none has begun
		statements = slices.DeleteFunc(slices.Clone(statements), func(s string) bool { return s == "COMMIT" || s == "ROLLBACK" })
	}
	c.Spoiled = c.Spoiled || slices.ContainsFunc(statements, changesSession)
	return c.Conn.Exec(ctx, statements...)
}

// changesSession reports whether a statement leaves the connection unfit for its pool.
func changesSession(statement string) bool {
	words := strings.ToUpper(strings.Join(strings.Fields(statement), " "))
	return slices.ContainsFunc([]string{"SET ", "USE ", "ALTER SESSION "}, func(start string) bool { return strings.HasPrefix(words, start) })
}

func (c *conn) open(ctx context.Context, query string, values []plugin.Value) (*stdsql.Result, plugin.Schema, error) {
	args := make([]any, len(values))
	for i, v := range values {
		args[i] = stdsql.Arg(v)
	}
	result, err := c.Open(ctx, query, args...)
	if err != nil {
		return nil, nil, err
	}
	return result, c.dialect.schema(result.Types), nil
}

func decoders(schema plugin.Schema) []stdsql.Decoder {
	all := make([]stdsql.Decoder, len(schema))
	for i, column := range schema {
		all[i] = stdsql.Decode(column.Kind)
	}
	return all
}

func (c *conn) Query(ctx context.Context, query string, args []plugin.Value, each func(row []plugin.Value) error) error {
	result, schema, err := c.open(ctx, query, args)
	if err != nil {
		return err
	}
	defer result.Close()
	return result.Each(decoders(schema), each)
}

func (c *conn) Read(ctx context.Context, scan sqlcore.Scan, out plugin.Sender[plugin.Record]) error {
	result, schema, err := c.open(ctx, scan.Query, scan.Args)
	if err != nil {
		return err
	}
	defer result.Close()
	for i, now := range schema[:min(len(schema), len(scan.Schema))] {
		if was := scan.Schema[i]; was.Kind != now.Kind && was.Kind != plugin.KindNull && now.Kind != plugin.KindNull {
			return fmt.Errorf("column %q is now of type %s, and was of type %s when the job began", was.Name, now.Type, was.Type)
		}
	}
	return result.Send(scan.Schema, decoders(schema), out)
}

func (c *conn) Describe(ctx context.Context, query string) (plugin.Schema, error) {
	result, schema, err := c.open(ctx, "SELECT * FROM ("+query+"\n) q WHERE 1 = 0", nil)
	if err != nil && !errors.Is(err, plugin.ErrTransient) {
		// Some databases enclose no ORDER BY, WITH or repeated name. Then the query is begun.
		if verb := strings.ToUpper(strings.TrimLeft(query, "( \t\r\n")); strings.HasPrefix(verb, "SELECT") || strings.HasPrefix(verb, "WITH") {
			result, schema, err = c.open(ctx, query, nil)
		}
	}
	if err != nil {
		return nil, err
	}
	defer result.Close()
	return schema, result.Skip()
}

func (c *conn) Tables(ctx context.Context, schema string) ([]sqlcore.Name, error) {
	if c.dialect.Tables == nil {
		return nil, errors.New("the dialect cannot list tables; name each one")
	}
	tables, err := c.dialect.Tables(ctx, c.Raw(), schema)
	slices.Sort(tables)
	names := make([]sqlcore.Name, len(tables))
	for i, table := range tables {
		names[i] = sqlcore.Name{Schema: schema, Table: table}
	}
	return names, err
}

func (c *conn) Inspect(ctx context.Context, names []sqlcore.Name) (tables []*sqlcore.Table, err error) {
	tables = make([]*sqlcore.Table, len(names))
	for i, name := range names {
		if tables[i], err = c.inspect(ctx, name); err != nil {
			return nil, fmt.Errorf("table %s: %w", name, err)
		}
	}
	return tables, nil
}

func (c *conn) inspect(ctx context.Context, name sqlcore.Name) (*sqlcore.Table, error) {
	result, schema, err := c.open(ctx, "SELECT * FROM "+c.spelling.QuoteName(name)+" WHERE 1 = 0", nil)
	if err != nil {
		if c.missing(ctx, name, err) {
			err = nil
		}
		return nil, err
	}
	defer result.Close()
	if err := result.Skip(); err != nil {
		return nil, err
	}
	t := &sqlcore.Table{Name: name}
	if !c.dialect.Transactions {
		t.NoRollback = "the dialect promises none"
	}
	if c.dialect.PrimaryKey != nil {
		if t.PrimaryKey, err = c.dialect.PrimaryKey(ctx, c.Raw(), name.Schema, name.Table); err != nil {
			return nil, err
		}
	}
	if t.ForeignKeys, err = c.foreignKeys(ctx, name); err != nil {
		return nil, err
	}
	for i, column := range schema {
		nullable, known := result.Types[i].Nullable()
		column.NotNull = known && !nullable || slices.Contains(t.PrimaryKey, column.Name)
		// Only the database knows what it does for a column that gets no value.
		t.Columns = append(t.Columns, sqlcore.Column{Column: column, HasDefault: true, FillsNull: true})
	}
	return t, nil
}

// foreignKeys returns as much of a table's as ordering needs.
func (c *conn) foreignKeys(ctx context.Context, name sqlcore.Name) (keys []sqlcore.ForeignKey, err error) {
	if c.dialect.Parents == nil {
		return nil, nil
	}
	parents, err := c.dialect.Parents(ctx, c.Raw(), name.Schema, name.Table)
	for _, parent := range parents {
		keys = append(keys, sqlcore.ForeignKey{Child: name, Parent: sqlcore.Name{Schema: name.Schema, Table: parent}})
	}
	return keys, err
}

// missing reports whether a table that could not be read does not exist.
func (c *conn) missing(ctx context.Context, name sqlcore.Name, cause error) bool {
	if c.dialect.Tables == nil || saysMissing(cause) {
		return saysMissing(cause)
	}
	names, err := c.Tables(ctx, name.Schema)
	return err == nil && !slices.Contains(names, name)
}
