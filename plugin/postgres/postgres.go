// Package postgres reads and writes PostgreSQL, versions 12 to 18, directly or through PgBouncer.
//
// Rows are read in the binary format, by tasks that share one snapshot, and written with
// COPY. A URL is libpq's or JDBC's. From a Pool, connections are taken for good and closed
// when the run ends, so that a job neither starves the host nor changes its sessions.
//
// The fields of the configs, the write modes and [database.Incremental] are in package
// [database], which all SQL connectors share.
package postgres

import (
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/sluice-etl/sluice/internal/sqlcore"
	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/database"
)

type (
	// A ReaderConfig says what to read. See [database.ReaderConfig] for its fields.
	ReaderConfig = database.ReaderConfig[*pgxpool.Pool]
	// A WriterConfig says where and how to write. See [database.WriterConfig] for its fields.
	WriterConfig = database.WriterConfig[*pgxpool.Pool]
	// A Shard is one more database of either.
	Shard = database.Shard[*pgxpool.Pool]
)

// NewReader returns a reader of tables or of a query.
func NewReader(config ReaderConfig) plugin.Reader[plugin.Record] {
	return sqlcore.NewReader(open, config)
}

// NewWriter returns a writer to tables.
func NewWriter(config WriterConfig) plugin.Writer[plugin.Record] {
	return sqlcore.NewWriter(open, config)
}

// Factories returns postgresqlreader and postgresqlwriter, for job files.
func Factories() []plugin.Factory {
	return sqlcore.Factories("postgresql", "PostgreSQL", open)
}
