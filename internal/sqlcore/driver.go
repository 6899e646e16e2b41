// Package sqlcore is the reader and the writer of every SQL connector.
//
// A connector supplies a [Driver]: how to connect, what its catalog says, how its SQL is
// spelt, and its fastest ways in and out. Everything else is here: finding tables,
// splitting, cursors, matching columns, write modes, staging and the commit ledger.
package sqlcore

import (
	"context"
	"database/sql"
	"errors"
	"log/slog"

	"github.com/sluice-etl/sluice/plugin"
)

// A Driver checks an endpoint and returns its database. It need not connect.
type Driver[Pool comparable] func(ctx context.Context, at Endpoint[Pool]) (*Database, error)

// An Endpoint is where a database is. Either URL or Pool is set.
type Endpoint[Pool comparable] struct {
	URL      string
	Username string
	Password plugin.Secret
	Pool     Pool

	// Writing says that the database is a target. One that is a file may then be missing.
	Writing bool
	Logger  *slog.Logger
}

// A Database is an opened [Endpoint]. None of its errors, nor those of its connections,
// holds a password.
type Database struct {
	Dialect

	// Label names the database in plans and errors, as in "db1:5432/shop".
	Label string

	// Connect returns a connection in auto-commit mode. It is called concurrently.
	Connect func(ctx context.Context) (Conn, error)
	// CheckSessions, if set, reports why a statement run on a new connection would not hold
	// for all that follows on it.
	CheckSessions func(ctx context.Context) error
	// Borrowed is the host's pool, if connections come from one and go back to it. None is kept idle.
	Borrowed *sql.DB

	// Create, if set, brings a target that is missing into being, as the run's first change.
	// Until then its connections show an empty database.
	Create func() error
	// Close, if set, is called after every connection has been closed.
	Close func() error
}

// A Conn is one connection, whose calls never overlap and end when their context does.
//
// It classifies its errors: [plugin.Transient] for a lost connection, a deadlock or a
// restarting server, and [plugin.BadRecord] for values that a table refuses, a repeated
// key among them. After any error but a BadRecord it is closed, and never used again.
type Conn interface {
	// Exec runs statements in order until one fails, in one round trip if it can, and
	// returns the number of rows that the last one changed. What users wrote comes alone.
	Exec(ctx context.Context, statements ...string) (int64, error)

	// Query lends each row of a result to each. A value that it gives, when passed back
	// among args, compares as equal to the stored one.
	Query(ctx context.Context, query string, args []plugin.Value, each func(row []plugin.Value) error) error

	// Tables lists the base tables of a schema, by name. The empty schema stands for the
	// whole database, where only names that need a schema have one.
	Tables(ctx context.Context, schema string) ([]Name, error)

	// Inspect describes the tables or views of those names, with nil for a missing one.
	// There may be hundreds, so it takes a fixed number of round trips if it can.
	Inspect(ctx context.Context, names []Name) ([]*Table, error)

	// Describe returns the columns of a query without reading its rows.
	Describe(ctx context.Context, query string) (plugin.Schema, error)

	// Read streams the rows of a scan. A value that the column's kind cannot hold, such
	// as a zero date, is sent as [plugin.Native]. A result whose columns no longer fit
	// the scan's schema is an error.
	Read(ctx context.Context, scan Scan, out plugin.Sender[plugin.Record]) error

	// Load returns the loader of one transaction, which has begun.
	Load(ctx context.Context, load *Load) (Loader, error)

	// Close ends the connection and its transaction without waiting for the server.
	// A borrowed one must not return to its pool inside a transaction.
	Close() error
}

// ErrNoColumns is what [Conn.Describe] returns for a statement that is no query.
var ErrNoColumns = errors.New("the statement gives no columns")

// A Scan is a query whose rows become records.
type Scan struct {
	Query  string
	Args   []plugin.Value
	Schema plugin.Schema

	// Snapshot is what [Dialect.Snapshot] returned, or empty.
	Snapshot string
	// Tag is for [Dialect.Probe].
	Tag string
}

// A Loader stores batches in one table. Transactions are not its concern, nor are savepoints
// except under [Dialect.LoaderUndoes].
type Loader interface {
	// Write stores the rows of batch, except those that it gives to [Batch.Reject].
	// If the server refuses some, it returns a [plugin.BadRecord] and the batch is undone.
	// Under [Load.Stream] it may return before the server has answered.
	Write(ctx context.Context, batch *Batch) error

	// Flush waits for the server to accept every row. It comes once, before the commit.
	Flush(ctx context.Context) error

	// Close releases the loader. It always comes last. If a statement is still open,
	// the only calls that can follow are a ROLLBACK, which may fail, and the connection's Close.
	Close()
}
