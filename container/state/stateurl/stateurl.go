// Package stateurl opens the state store in the database that a URL names. It links the
// drivers of PostgreSQL, MySQL and SQLite; a host that has a pool uses package sqlstate.
package stateurl

import (
	"context"
	"database/sql"
	"errors"
	"strings"

	"github.com/jackc/pgx/v5/stdlib"
	sqlite "github.com/ncruces/go-sqlite3/driver"

	"github.com/sluice-etl/sluice/container/state"
	"github.com/sluice-etl/sluice/container/state/sqlstate"
	"github.com/sluice-etl/sluice/internal/mysqlurl"
	"github.com/sluice-etl/sluice/internal/pgurl"
)

// Open returns the store at a URL such as a connector takes: postgres://, mysql://,
// sqlite:PATH or a JDBC one. It checks the URL, and connects only while a job is locked.
func Open(url string) (state.Store, error) {
	scheme, rest, _ := strings.Cut(strings.TrimPrefix(url, "jdbc:"), ":")
	var s store
	switch strings.ToLower(scheme) {
	case "postgres", "postgresql":
		s = store{sqlstate.Postgres, func() (*sql.DB, error) {
			config, err := pgurl.Parse(url, "", "")
			if err != nil {
				return nil, err
			}
			return stdlib.OpenDB(*config), nil
		}}
	case "mysql", "mariadb":
		s = store{sqlstate.MySQL, func() (*sql.DB, error) {
			address, err := mysqlurl.Parse(url, "", "")
			if err != nil {
				return nil, err
			}
			return address.OpenDB()
		}}
	case "sqlite":
		s = store{sqlstate.SQLite, func() (*sql.DB, error) { return sqlite.Open(strings.TrimPrefix(rest, "//")) }}
	default:
		return nil, errors.New("state is kept in a directory, or at postgres://HOST/DB, mysql://HOST/DB or sqlite:PATH")
	}
	db, err := s.open()
	if err != nil {
		return nil, err
	}
	return s, db.Close()
}

type store struct {
	in   func(*sql.DB) state.Store
	open func() (*sql.DB, error)
}

func (s store) Lock(ctx context.Context, key string) (state.Journal, error) {
	db, err := s.open()
	if err != nil {
		return nil, err
	}
	locked, err := s.in(db).Lock(ctx, key)
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return journal{locked, db}, nil
}

// A journal closes its pool when it is unlocked.
type journal struct {
	state.Journal
	db *sql.DB
}

func (j journal) Unlock(ctx context.Context) error {
	return errors.Join(j.Journal.Unlock(ctx), j.db.Close())
}
