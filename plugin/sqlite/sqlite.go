// Package sqlite reads and writes SQLite databases, without cgo.
//
// A URL is "sqlite:PATH" or "jdbc:sqlite:PATH"; a writer creates a file that is missing.
// Its parameters are journal_mode, synchronous, foreign_keys, cache_size and temp_store, which
// set those pragmas, busy_timeout in milliseconds, a minute by default, and mode=ro or mode=rw.
//
// A Pool is a [sql.DB] of any driver of SQLite 3.37 or later. A program that has the file open
// through a driver gives its Pool, since closing a file drops the locks that C's SQLite holds
// on it in the same process. The package registers no driver of its own.
//
// SQLite has one writer at a time, so a job's tasks write in turn, in source order, and
// wait for other programs that hold the file.
package sqlite

import (
	"database/sql"

	"github.com/sluice-etl/sluice/internal/sqlcore"
	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/database"
)

type (
	// A ReaderConfig says what to read. See [database.ReaderConfig] for its fields.
	ReaderConfig = database.ReaderConfig[*sql.DB]
	// A WriterConfig says where and how to write. See [database.WriterConfig] for its fields.
	WriterConfig = database.WriterConfig[*sql.DB]
	// A Shard is one more database of either.
	Shard = database.Shard[*sql.DB]
)

// NewReader returns a reader of tables or of a query.
func NewReader(config ReaderConfig) plugin.Reader[plugin.Record] {
	return sqlcore.NewReader(open, config)
}

// NewWriter returns a writer to tables.
func NewWriter(config WriterConfig) plugin.Writer[plugin.Record] {
	return sqlcore.NewWriter(open, config)
}

// Factories returns sqlitereader and sqlitewriter, for job files.
func Factories() []plugin.Factory {
	return sqlcore.Factories("sqlite", "SQLite", open)
}
