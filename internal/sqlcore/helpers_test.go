package sqlcore_test

import (
	"database/sql"
	"fmt"
	"path/filepath"
	"reflect"
	"testing"

	_ "github.com/ncruces/go-sqlite3/driver"

	"github.com/sluice-etl/sluice/container"
	"github.com/sluice-etl/sluice/container/state"
	"github.com/sluice-etl/sluice/internal/sqlcore"
	"github.com/sluice-etl/sluice/internal/sqlcore/sqltest"
	"github.com/sluice-etl/sluice/internal/testserver"
	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/postgres"
	"github.com/sluice-etl/sluice/plugin/sqlite"
)

type (
	job     = sqltest.Job
	reading = sqlcore.ReaderParams
	writing = sqlcore.WriterParams
	list    = []string
)

// A store is an empty database, with its connector and an independent client.
type store struct {
	*testing.T
	url       plugin.Secret
	db        *sql.DB
	factories []plugin.Factory
	// tables is the query that lists its tables.
	tables string
}

func newSQLite(t *testing.T) *store {
	path := filepath.Join(t.TempDir(), "test.db")
	db, err := sql.Open("sqlite3", path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { db.Close() })
	s := &store{t, plugin.Secret("sqlite:" + path), db, sqlite.Factories(), "SELECT name FROM sqlite_master WHERE type = 'table' ORDER BY 1"}
	s.exec("VACUUM")
	return s
}

func newPostgres(t *testing.T) *store {
	db := testserver.NewDatabase(t, testserver.Postgres)
	return &store{t, plugin.Secret(db.URL), db.DB, postgres.Factories(), "SELECT tablename FROM pg_tables WHERE schemaname = 'public' ORDER BY 1"}
}

// each runs a test on each kind of database. another returns a second one of that kind.
func each(t *testing.T, test func(s *store, another func() *store)) {
	for name, newStore := range map[string]func(*testing.T) *store{"sqlite": newSQLite, "postgres": newPostgres} {
		t.Run(name, func(t *testing.T) { test(newStore(t), func() *store { return newStore(t) }) })
	}
}

func (s *store) exec(statements ...string) {
	s.Helper()
	for _, statement := range statements {
		if _, err := s.db.Exec(statement); err != nil {
			s.Fatalf("%s: %v", statement, err)
		}
	}
}

// fill inserts a row for each i from 1 to n.
func (s *store) fill(table string, n int, values string) {
	s.Helper()
	s.exec(fmt.Sprintf("WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < %d) INSERT INTO %s SELECT %s FROM n", n, table, values), "ANALYZE "+table)
}

func (s *store) rows(query string) []string {
	s.Helper()
	return sqltest.Join(testserver.Rows(s.T, s.db, query))
}

func (s *store) expect(query string, want ...string) {
	s.Helper()
	sqltest.Equal(s.T, s.rows(query), want...)
}

func decoder(params any) plugin.Decoder {
	return func(into any) error {
		reflect.ValueOf(into).Elem().Set(reflect.ValueOf(params))
		return nil
	}
}

func (s *store) reader(p reading) plugin.Reader[plugin.Record] {
	s.Helper()
	if p.Connection == nil {
		p.URL = s.url
	}
	r, err := s.factories[0].NewReader(decoder(p))
	if err != nil {
		s.Fatal(err)
	}
	return r
}

func (s *store) writer(p writing) plugin.Writer[plugin.Record] {
	s.Helper()
	if p.Connection == nil {
		p.URL = s.url
	}
	w, err := s.factories[1].NewWriter(decoder(p))
	if err != nil {
		s.Fatal(err)
	}
	return w
}

func (s *store) from(table string) plugin.Reader[plugin.Record] {
	return s.reader(reading{Table: list{table}})
}

func (s *store) into(table string) plugin.Writer[plugin.Record] {
	return s.writer(writing{Table: list{table}})
}

func (s *store) state() container.State {
	return container.State{Store: state.Dir(s.TempDir()), Key: "test"}
}
