// Package mysql reads and writes the tables of MySQL 8 and later, and of MariaDB.
//
// Rows are streamed in through the binary protocol. They go out through LOAD DATA LOCAL,
// whose every warning is treated as a fault, and through multi-row INSERT where the server
// forbids that or the write mode needs it. A value arrives unchanged or is a reject.
//
// A URL is mysql://user:password@host:3306/database or a JDBC one, with these parameters:
//
//	ssl-mode                DISABLED, PREFERRED (the default), REQUIRED, VERIFY_CA, VERIFY_IDENTITY
//	ssl-ca                  a PEM file; it makes VERIFY_CA the default
//	ssl-cert, ssl-key       the client's certificate, as PEM files
//	socket                  a Unix socket, in place of host and port
//	connectTimeout          milliseconds, or a duration such as 5s; 15s by default
//	socketTimeout           the same, for each read and write; none by default
//	useCompression          true or false
//	sessionVariables        assignments for each session, as in sql_mode='',innodb_lock_wait_timeout=5
//	initSql                 a statement for each session
//	zeroDateTimeBehavior    convertToNull reads 0000-00-00 as NULL, and counts it as "zero dates";
//	                        it is the default of JDBC URLs only, where exception turns it off
//	allowCleartextPasswords true for accounts that PAM, LDAP or a cloud's IAM checks
//
// Without a password, that in the variable MYSQL_PWD is used.
//
// A host's pool must use the driver github.com/go-sql-driver/mysql, with any options.
// The connections that a job takes from it are closed afterwards, so that none returns with
// the job's settings.
package mysql

import (
	"database/sql"

	"github.com/sluice-etl/sluice/internal/sqlcore"
	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/database"
)

type (
	// A ReaderConfig says what to read. MySQL's connections share no snapshot, so a table
	// is divided among tasks only if SplitKey is set.
	ReaderConfig = database.ReaderConfig[*sql.DB]
	// A WriterConfig says where and how to write.
	WriterConfig = database.WriterConfig[*sql.DB]
	// A Shard is one more database of a reader or writer.
	Shard = database.Shard[*sql.DB]
)

// NewReader returns a reader of tables or of a query's result.
func NewReader(config ReaderConfig) plugin.Reader[plugin.Record] {
	return sqlcore.NewReader(open, config)
}

// NewWriter returns a writer to tables.
func NewWriter(config WriterConfig) plugin.Writer[plugin.Record] {
	return sqlcore.NewWriter(open, config)
}

// Factories returns mysqlreader and mysqlwriter, for job files.
func Factories() []plugin.Factory {
	return sqlcore.Factories("mysql", "MySQL or MariaDB", open)
}
