// Package sqldb reads and writes any database that has a database/sql driver.
//
// The host opens the pool, and says in a [Dialect] where the database departs from
// standard SQL. Packages postgres, mysql and sqlite are faster for their databases, and know
// more: this one has only what the driver tells of a column's type, so the database may
// still round or cut a value of which the driver declares no limit.
//
// It refuses the mode refresh, whose DELETE might cascade.
package sqldb

import (
	"context"
	"database/sql"

	"github.com/sluice-etl/sluice/internal/sqlcore"
	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/database"
)

// A DB is a pool with its dialect. It is the Pool of a config.
type DB struct {
	*sql.DB
	Dialect Dialect
}

// A Dialect says how a database departs from standard SQL, and what it can promise.
// The zero value quotes with " and marks arguments with ?, and promises nothing.
type Dialect struct {
	// Name is the [plugin.Column.System] of its columns. Between databases of the same
	// name, a table is created with the source's own types. Empty matches none.
	Name string

	// Quote makes any text an identifier. Nil uses double quotes.
	Quote func(name string) string
	// Fold returns the name that an identifier without quotes stands for, such as
	// [strings.ToUpper]. Nil keeps it.
	Fold func(name string) string
	// Placeholder returns the mark of the nth argument, counting from 1. Nil means "?".
	Placeholder func(n int) string
	// MaxArguments is the most arguments of a statement, for a database whose INSERT takes
	// several rows. Zero sends one row at a time.
	MaxArguments int

	// Transactions says that a rollback undoes an INSERT. A task is then one transaction,
	// and may be retried and resumed. Otherwise each batch is committed by itself.
	Transactions bool
	// Savepoints says that SAVEPOINT, ROLLBACK TO SAVEPOINT and RELEASE SAVEPOINT work too.
	// Without them, a row that the database refuses fails the job whatever its error limit.
	Savepoints bool
	// Classify marks the driver's errors with [plugin.Transient] or [plugin.BadRecord], and
	// returns the others as they are. Lost connections, and errors that have a method
	// SQLState, are known without it.
	Classify func(error) error

	// Column corrects what was made of a column's type, as for a DATE that holds a time.
	Column func(typ *sql.ColumnType, c *plugin.Column)
	// ColumnType returns the type with which a column is created, or nothing for that of
	// standard SQL. key says that the column is part of the primary key.
	ColumnType func(c plugin.Column, key bool) string

	// Tables lists the tables of a schema, or of the default one if that is empty. Nil
	// allows no glob, and takes a table to be missing if the error in reading it says so.
	Tables func(ctx context.Context, conn *sql.Conn, schema string) ([]string, error)
	// PrimaryKey returns a table's. Nil knows of none, so a reader must name its split key.
	PrimaryKey func(ctx context.Context, conn *sql.Conn, schema, table string) ([]string, error)
	// Parents lists the tables, in the same schema, to which a table has foreign keys. They
	// are loaded before it; a cycle needs CREATE TABLE AS, for staging. Nil lets a job load
	// only one table that already exists.
	Parents func(ctx context.Context, conn *sql.Conn, schema, table string) ([]string, error)
	// Upsert returns the statement that stores rows, a VALUES list, and updates those that
	// have the same key. All names are quoted. It needs PrimaryKey; nil means no upsert.
	Upsert func(table string, columns, key []string, rows string) string
}

type (
	// A ReaderConfig says what to read. It needs a Pool; see [database.ReaderConfig].
	ReaderConfig = database.ReaderConfig[*DB]
	// A WriterConfig says where and how to write. It needs a Pool; see [database.WriterConfig].
	WriterConfig = database.WriterConfig[*DB]
	// A Shard is one more database of either.
	Shard = database.Shard[*DB]
)

// NewReader returns a reader of tables or of a query.
func NewReader(config ReaderConfig) plugin.Reader[plugin.Record] {
	return sqlcore.NewReader(drivers(nil).open, config)
}

// NewWriter returns a writer to tables.
func NewWriter(config WriterConfig) plugin.Writer[plugin.Record] {
	return sqlcore.NewWriter(drivers(nil).open, config)
}
