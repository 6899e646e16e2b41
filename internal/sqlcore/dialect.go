package sqlcore

import (
	"cmp"
	"context"

	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/database"
)

// A Dialect is how one kind of database spells things, and what it can do.
// System, Quote, Placeholder and ColumnType are required.
type Dialect struct {
	// System is the [plugin.Column.System] of its columns.
	System string

	// Quote makes any text an identifier.
	Quote func(name string) string
	// Fold returns the name that an identifier without quotes stands for. Nil keeps it.
	Fold func(name string) string
	// FoldColumn returns what the names of one column have in common. Nil keeps it.
	FoldColumn func(name string) string
	// Placeholder returns the mark of the nth argument, counting from 1.
	Placeholder func(n int) string
	// Compare returns the term that compares a column with the argument at mark, which it
	// may change. Nil puts the operator between the two.
	Compare func(c Column, operator, mark string, arg *plugin.Value) string
	// Offset returns the clause that keeps only the row after the first n.
	// Nil makes splitting read every key.
	Offset func(n int64) string
	// CreateSchema returns the statement that makes a schema unless it exists.
	// Nil says that a database has no schemas.
	CreateSchema func(name string) string
	// ZoneName is the expression for the name of the session's time zone, and ZoneOffset
	// returns that for its offset in seconds at a Unix time. Nil says that it has none.
	ZoneName   string
	ZoneOffset func(unix int64) string
	// AfterSession follows a job's session statements, if it has any, to take back what the
	// connector cannot work under.
	AfterSession []string
	// Loose says that a column holds values of any kind and size. Those from a column of
	// the same system and type are then stored unconverted.
	Loose bool

	// ColumnType returns the type that holds every value of a source's column, as CREATE
	// TABLE wants it. key says that the column is part of the primary key.
	ColumnType func(c plugin.Column, key bool) string
	// Fit changes the types of a new table's columns where together they would pass a limit
	// on the size of a row or a key. key says which columns are part of the primary key.
	Fit func(types []string, key []bool)
	// MissingTypes returns those of a like system's types that this database lacks. Their
	// columns are then created by their kind. Nil means that it has them all.
	MissingTypes func(ctx context.Context, c Conn, types []string) ([]string, error)
	// TableOptions follows the columns in CREATE TABLE.
	TableOptions string
	// CheckName reports a name that CREATE TABLE would refuse or cut.
	CheckName func(name string) error
	// TransactionalDDL says that tables can be created and renamed inside a transaction.
	TransactionalDDL bool
	// KeyAfterLoad says that a new table fills faster if it gets its primary key last.
	KeyAfterLoad bool
	// MayCreate reports whether the user may create tables beside the named one, which may
	// be missing. Nil means yes.
	MayCreate func(ctx context.Context, c Conn, beside Name) (bool, error)
	// CreateLike returns the statements that create an empty table with load's columns,
	// which refuses the rows that load's table would, foreign keys aside. It has no
	// triggers. Unless durable, it need not survive a crash. Nil copies only the columns.
	CreateLike func(ctx context.Context, c Conn, name Name, load *Load, durable bool) ([]string, error)

	// Modes lists those that it has besides insert and refresh.
	Modes []database.Mode
	// NoRefresh says why the mode refresh is refused.
	NoRefresh string
	// Insert returns the statement that stores rows, a VALUES list or a SELECT that ends
	// in a WHERE clause, as load says. Nil means a plain INSERT.
	Insert func(load *Load, rows string) string
	// Receive returns the column to which a source's values are converted for a target's,
	// where that depends on the source's type. Nil means the target's.
	Receive func(from, to plugin.Column) plugin.Column
	// Special is asked about a value that could not be converted for a column. It returns
	// what to store if the database has such a value all the same, as with a zero date.
	Special func(c *Column, v plugin.Value) (plugin.Value, bool)
	// Check, if set, reports what keeps a load from working, such as a missing privilege.
	// It changes nothing.
	Check func(ctx context.Context, c Conn, loads []*Load) error
	// AfterLoad runs once the loads' rows are in their tables, to move sequences forward.
	// It may be repeated.
	AfterLoad func(ctx context.Context, c Conn, loads []*Load) error

	// Begin returns the statements that start a transaction which writes. If tag is not
	// empty they label it for Probe and Evict, until it ends or the next Begin. Unless
	// stream is set, they have deferred constraints checked by each statement.
	// Nil means BEGIN. COMMIT, ROLLBACK and the savepoint statements are standard SQL.
	Begin func(tag string, stream bool) []string
	// NoTransactions says that no write can be undone, not even to a table that we create.
	NoTransactions bool
	// NoSavepoints says that a refused batch cannot be undone alone.
	NoSavepoints bool
	// LoaderUndoes says that a [Loader] sees to that itself, unless it streams.
	LoaderUndoes bool
	// OneWriter says that only one transaction can write at a time.
	OneWriter bool
	// TasksPerChannel is the [plugin.Promises.TasksPerChannel] of tasks that run at once.
	TasksPerChannel int
	// Together returns the statements that run the given ones, inside a transaction, with
	// foreign keys checked after the last or not at all: they are checked again after it.
	// Nil runs them as they are.
	Together func(statements []string) []string
	// TogetherChecks says that the database does check them, so nothing else need.
	TogetherChecks bool
	// TogetherScans says that it searches for the children of each row that they touch, so
	// foreign keys get an index while they run.
	TogetherScans bool
	// Lock returns the statement that keeps other writers, but no reader, from tables.
	// It follows the first statement of Begin.
	Lock func(names []Name) string

	// Outcome is called before the transaction on c commits. The func that it returns
	// finds out, on another connection, whether it did. Without it only a durable run,
	// which keeps a ledger, can settle a commit whose answer was lost.
	Outcome func(c Conn) func(ctx context.Context, other Conn) (committed bool, err error)
	// Evict ends the other sessions that are labelled tag, so that a frozen process or a
	// half-open connection does not hold a task's locks for ever.
	Evict func(ctx context.Context, c Conn, tag string) error
	// Probe says what the session labelled tag is doing.
	Probe func(ctx context.Context, c Conn, tag string) (plugin.Activity, error)
	// Blocker says whose lock busy, which is in a call, waits for. It returns "" if there is
	// none, or it cannot tell.
	Blocker func(ctx context.Context, c, busy Conn) (string, error)

	// Uncommitted describes the writes under way that may add to the rows of latest, which
	// selects one column, greatest first. Each keeps its description until it ends. It locks
	// no row. Nil says that rows commit in order, or that the database cannot tell.
	Uncommitted func(ctx context.Context, c Conn, latest string, args []plugin.Value) ([]string, error)

	// Snapshot makes c hold a snapshot, until it is closed, that scans can share.
	Snapshot func(ctx context.Context, c Conn) (string, error)
	// Pages returns n conditions that divide a table by where its rows lie, under one
	// snapshot, or nil if it cannot.
	Pages func(t *Table, n int) []string
	// Sample returns the clause after a table's name that reads about this share of it.
	Sample func(share float64) string
}

// SignedBits returns how wide a signed integer must be to hold every value of c.
func SignedBits(c plugin.Column) int {
	bits := cmp.Or(c.Bits, 64)
	if c.Kind == plugin.KindUint {
		return bits + 1
	}
	return bits
}
