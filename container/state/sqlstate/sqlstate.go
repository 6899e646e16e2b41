// Package sqlstate keeps the state of jobs in a database, for services that have no disk.
//
// The state is in the table sluice_state, which is created if it is missing. A run holds
// a lock of the server, and so one connection, while it lasts; give it a connection
// of its own, and not one that a pooler lends by the transaction. The lock ends at once with
// the run's process, and within about a minute with its machine. A run that loses its
// connection takes the lock again, and fails if another run has had it meanwhile.
//
// The package links no driver. Package stateurl opens a store from a URL.
package sqlstate

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"database/sql"
	"errors"
	"fmt"

	"github.com/sluice-etl/sluice/container/state"
)

// Postgres returns a store in a PostgreSQL database.
func Postgres(db *sql.DB) state.Store {
	const lock = "hashtextextended('sluice_state ' || current_schema() || $1, 0)"
	return store{db, dialect{
		create: createTable + "value bytea NOT NULL, PRIMARY KEY (job, name))",
		mark:   func(n int) string { return fmt.Sprintf("$%d", n) },
		upsert: onConflict,
		session: "SELECT set_config(name, value, false) FROM (VALUES ('synchronous_commit', 'on'), ('tcp_keepalives_idle', '30'), " +
			"('tcp_keepalives_interval', '10'), ('tcp_keepalives_count', '3')) AS settings (name, value)",
		lock:   "SELECT pg_try_advisory_lock(" + lock + ")",
		unlock: "SELECT pg_advisory_unlock(" + lock + ")",
	}}
}

// MySQL returns a store in a MySQL or MariaDB database.
func MySQL(db *sql.DB) state.Store {
	const lock = "CONCAT('sluice_state.', LEFT(SHA2(CONCAT(DATABASE(), ?), 256), 40))" // names are server-wide, and short
	return store{db, dialect{
		create:  createTable + "value longblob NOT NULL, PRIMARY KEY (job, name)) ENGINE=InnoDB",
		mark:    func(int) string { return "?" },
		upsert:  "ON DUPLICATE KEY UPDATE value = VALUES(value)",
		session: "SET autocommit = 1, wait_timeout = 60",
		lock:    "SELECT GET_LOCK(" + lock + ", 0)",
		unlock:  "SELECT RELEASE_LOCK(" + lock + ")",
	}}
}

// SQLite returns a store in a SQLite file, which should not be one that the job writes to.
// Its locks are files in a directory beside it.
func SQLite(db *sql.DB) state.Store {
	return store{db, dialect{
		create: createTable + "value blob NOT NULL, PRIMARY KEY (job, name))",
		mark:   func(int) string { return "?" },
		upsert: onConflict,
	}}
}

const (
	createTable = "CREATE TABLE IF NOT EXISTS sluice_state (job varchar(64) NOT NULL, name varchar(64) NOT NULL, "
	onConflict  = "ON CONFLICT (job, name) DO UPDATE SET value = excluded.value"
)

type dialect struct {
	create, upsert string
	mark           func(n int) string
	// session sets up the connection that holds a lock, so that it ends with its client.
	// lock and unlock take the job, and are empty where there is no server.
	session, lock, unlock string
}

type store struct {
	db *sql.DB
	dialect
}

// Lock implements [state.Store].
func (s store) Lock(ctx context.Context, key string) (state.Journal, error) {
	j := &journal{dialect: s.dialect, job: fmt.Sprintf("%x", sha256.Sum256([]byte(key)))}
	var err error
	if s.lock == "" {
		j.holder, err = lockFile(ctx, s, key)
	} else {
		j.holder, err = lockSession(ctx, s.db, j, []byte(rand.Text()))
	}
	if err != nil {
		return nil, err
	}
	return j, nil
}

// A querier is a pool or a connection.
type querier interface {
	ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
	QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row
}

// ensureTable looks before it creates, since an account may use the table without the right
// to create it, and looks again since two runs may race to.
func ensureTable(ctx context.Context, q querier, create string) error {
	exists := func() bool {
		return errors.Is(q.QueryRowContext(ctx, "SELECT job FROM sluice_state WHERE 1 = 0").Scan(new(string)), sql.ErrNoRows)
	}
	if exists() {
		return nil
	}
	if _, err := q.ExecContext(ctx, create); err != nil && !exists() {
		return fmt.Errorf("creating the table sluice_state: %w", err)
	}
	return nil
}
