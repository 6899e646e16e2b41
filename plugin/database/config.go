// Package database holds the configuration that the SQL connectors share.
//
// Packages postgres, mysql, sqlite and sqldb name these types for their own kind of pool,
// so that a job reads postgres.ReaderConfig{URL: url, Table: "orders"}.
package database

import (
	"time"

	"github.com/sluice-etl/sluice/plugin"
)

// A ReaderConfig says what to read. It needs URL or Pool, and Table or Query.
type ReaderConfig[Pool comparable] struct {
	// URL names the database, in its own form or JDBC's.
	URL string
	// Username and Password, if set, replace those of the URL.
	Username string
	Password plugin.Secret
	// Pool is the host's own pool, in place of URL. It is never closed.
	Pool Pool

	// Table is a name as SQL would have it, a range such as "t_[00-31]", a glob such as
	// "sales.*", or several of these with commas between. "*" is the whole database.
	Table string
	// Query is a statement whose result is read, in place of Table. It is never split, and
	// cannot go with Columns, ExcludeColumns or Where.
	Query string

	// Shards are read as well as, or in place of, the above.
	Shards []Shard[Pool]

	// Columns are names or SQL expressions. None, or "*", means every column.
	Columns []string
	// ExcludeColumns are left out of every column, in place of Columns.
	ExcludeColumns []string
	// Where is a SQL condition on the rows of each table.
	Where string

	// SplitKey names the column, or the columns with commas between, by whose ranges a
	// large table is divided into tasks; [AutoKey] finds them. Without it a table is
	// divided only where the tasks share one snapshot, as they do in PostgreSQL.
	SplitKey string

	// Incremental, if it names a column, reads only what earlier runs have not.
	Incremental Incremental

	// Session holds statements to run on each new connection. They are refused behind a
	// pooler that shares sessions between transactions.
	Session []string
}

// AutoKey is the [ReaderConfig.SplitKey] that stands for each table's own key.
const AutoKey = "auto"

// Incremental reads the rows beyond a cursor, which the job keeps in its state.
type Incremental struct {
	// Column grows with every new or changed row: an id, or a time of change.
	Column string

	// Lookback, for a column of dates or times, and LookbackCount, for one of integers,
	// start each run so far before the cursor, to catch transactions that committed late.
	// Rows are then read more than once, so the writer must upsert. Without either, a run
	// waits for the transactions that are writing to the table.
	Lookback      time.Duration
	LookbackCount int64
}

// A Shard is one more database of a reader or writer. Its fields are those of
// [ReaderConfig], whose Username and Password it uses.
type Shard[Pool comparable] struct {
	URL string
	// Fallbacks are tried in order if URL cannot be reached.
	Fallbacks []string
	Pool      Pool

	Table string
	// Query is for readers only.
	Query string
}

// A WriterConfig says where and how to write. It needs URL or Pool.
type WriterConfig[Pool comparable] struct {
	// URL names the database, in its own form or JDBC's.
	URL string
	// Username and Password, if set, replace those of the URL.
	Username string
	Password plugin.Secret
	// Pool is the host's own pool, in place of URL. It is never closed.
	Pool Pool

	// Table takes the records of every table of the source. A list or a range pairs with
	// those tables in order. Empty, or a glob, gives each a table of its own name.
	Table string

	// Shards are written to as well as, or in place of, the above.
	Shards []Shard[Pool]

	// Columns take a record's values by position. None, or "*", matches them by name.
	Columns []string

	// Mode is [Insert] if empty.
	Mode Mode
	// Key names the unique columns that [Upsert] goes by, and the primary key of a table
	// that is created. None means the table's own key, or else the source's.
	Key []string

	// CreateTable creates a missing table from the source's columns and key.
	CreateTable bool

	// PreSQL runs once before the first record and PostSQL once after the last, each
	// statement committed by itself. One that holds "@table" runs for each table.
	PreSQL, PostSQL []string
	// Session is as in [ReaderConfig].
	Session []string

	// Round rounds numbers and times to what their columns hold, as an INSERT would, and
	// counts them as "rounded". Otherwise they are rejected. A JDBC URL implies it.
	Round bool
	// EmptyAsNull stores empty text as NULL in columns of numbers.
	EmptyAsNull bool
}

// A Mode says what becomes of the rows that a table already has.
type Mode string

// The modes.
const (
	// Insert adds rows. One whose key is taken is a reject.
	Insert Mode = "insert"
	// Upsert updates the row that has the same key. The last in source order wins.
	Upsert Mode = "upsert"
	// Refresh replaces all rows in one transaction, after the last has been read.
	Refresh Mode = "refresh"
	// Replace deletes the row that has the same key first. It is MySQL's and SQLite's.
	Replace Mode = "replace"
	// InsertIgnore keeps the row that has the same key.
	InsertIgnore Mode = "insert ignore"
)
