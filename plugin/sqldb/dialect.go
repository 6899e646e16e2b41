package sqldb

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/sluice-etl/sluice/internal/sqlcore"
	"github.com/sluice-etl/sluice/internal/sqlcore/stdsql"
	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/database"
)

// database describes db to the shared code.
func (db *DB) database() *sqlcore.Database {
	d := &db.Dialect
	out := &sqlcore.Database{Label: cmp.Or(d.Name, "the database"), Dialect: sqlcore.Dialect{
		System: cmp.Or(d.Name, "sqldb"), Quote: d.Quote, Fold: d.Fold, Placeholder: d.Placeholder,
		ColumnType: d.columnType, NoTransactions: !d.Transactions, NoSavepoints: !d.Savepoints, Check: d.checkOrder, CreateLike: createLike,
		NoRefresh: "refresh cannot tell what depends on a table of this database; empty it in preSql",
	}}
	if d.Quote == nil {
		out.Quote = sqlcore.DoubleQuote
	}
	if d.Placeholder == nil {
		out.Placeholder = func(int) string { return "?" }
	}
	if !d.Transactions {
		out.Begin = func(string, bool) []string { return nil }
	}
	if d.Upsert != nil {
		out.Modes = []database.Mode{database.Upsert}
		out.Insert = func(load *sqlcore.Load, rows string) string {
			if load.Mode != database.Upsert || len(load.Key) == 0 {
				return "INSERT " + out.Into(load) + " " + rows
			}
			quoted := func(names []string) (all []string) {
				for _, name := range names {
					all = append(all, out.Quote(name))
				}
				return all
			}
			return d.Upsert(out.QuoteName(load.Table.Name), quoted(load.Names()), quoted(load.Key), rows)
		}
	}
	out.Connect = func(ctx context.Context) (sqlcore.Conn, error) {
		c := &conn{Conn: stdsql.Conn{Classify: d.classify}, dialect: d, spelling: &out.Dialect}
		if err := c.Take(ctx, db.DB); err != nil {
			return nil, err
		}
		return c, nil
	}
	return out
}

func (d *Dialect) classify(err error) error {
	if d.Classify != nil {
		marked := d.Classify(err)
		if plugin.IsBadRecord(marked) || errors.Is(marked, plugin.ErrTransient) {
			return marked
		}
	}
	return stdsql.Classify(err)
}

// checkOrder refuses several tables whose order is unknown, since a row that came before
// its parent's would be a reject.
func (d *Dialect) checkOrder(_ context.Context, _ sqlcore.Conn, loads []*sqlcore.Load) error {
	if d.Parents == nil && len(loads) > 1 {
		return errors.New("the dialect knows no foreign keys, so it cannot tell which table to load first; give it Parents, or load each table in a job of its own")
	}
	return nil
}

// createLike has the database copy its own types, of which the driver may tell too little.
func createLike(_ context.Context, c sqlcore.Conn, name sqlcore.Name, load *sqlcore.Load, _ bool) ([]string, error) {
	d := c.(*conn).spelling
	statements := []string{fmt.Sprintf("CREATE TABLE %s AS SELECT %s FROM %s WHERE 1 = 0", d.QuoteName(name), d.QuoteAll(load.Names()), d.QuoteName(load.Table.Name))}
	if len(load.Key) > 0 {
		statements = append(statements, fmt.Sprintf("ALTER TABLE %s ADD PRIMARY KEY (%s)", d.QuoteName(name), d.QuoteAll(load.Key)))
	}
	return statements, nil
}

// keyLength is that of a string in a key, which most databases want bounded.
const keyLength = 255

func (d *Dialect) columnType(c plugin.Column, key bool) string {
	if d.ColumnType != nil {
		if typ := d.ColumnType(c, key); typ != "" {
			return typ
		}
	}
	if d.Name != "" && c.System == d.Name && c.Type != "" {
		return c.Type
	}
	if key && c.Length == 0 {
		c.Length = keyLength
	}
	switch c.Kind {
	case plugin.KindBool:
		return "BOOLEAN"
	case plugin.KindInt, plugin.KindUint:
		return integerType(c)
	case plugin.KindFloat32:
		return "REAL"
	case plugin.KindFloat64:
		return "DOUBLE PRECISION"
	case plugin.KindDecimal:
		if c.Precision > 0 {
			return fmt.Sprintf("DECIMAL(%d,%d)", c.Precision, c.Scale)
		}
		return "DECIMAL(38,18)" // without a size, it is an integer in many databases
	case plugin.KindDate:
		return "DATE"
	case plugin.KindTime:
		return "TIME(6)"
	case plugin.KindTimestamp:
		return "TIMESTAMP(6)"
	case plugin.KindInstant:
		return "TIMESTAMP(6) WITH TIME ZONE"
	case plugin.KindUUID:
		return "CHAR(36)"
	case plugin.KindBytes:
		return sized("VARBINARY", c.Length, "BLOB")
	default:
		return sized("VARCHAR", c.Length, "CLOB")
	}
}

func integerType(c plugin.Column) string {
	switch bits := sqlcore.SignedBits(c); {
	case bits <= 16:
		return "SMALLINT"
	case bits <= 32:
		return "INTEGER"
	case bits <= 64:
		return "BIGINT"
	default:
		return "DECIMAL(20,0)"
	}
}

func sized(bounded string, length int, unbounded string) string {
	if length == 0 {
		return unbounded
	}
	return fmt.Sprintf("%s(%d)", bounded, length)
}

// saysMissing reports whether an error is that for a table which does not exist.
func saysMissing(err error) bool {
	message := strings.ToLower(err.Error())
	for _, words := range [...]string{"not exist", "n't exist", "no such table", "not found", "unknown table", "invalid object name", "undefined name"} {
		if strings.Contains(message, words) {
			return !errors.Is(err, plugin.ErrTransient)
		}
	}
	return false
}
