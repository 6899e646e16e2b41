package postgres_test

import (
	"strconv"
	"strings"
	"testing"

	. "github.com/sluice-etl/sluice/internal/sqlcore/sqltest"
	"github.com/sluice-etl/sluice/internal/testserver"
	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/database"
	"github.com/sluice-etl/sluice/plugin/postgres"
)

func newDatabase(t *testing.T, statements ...string) *testserver.Database {
	t.Helper()
	db := testserver.NewDatabase(t, testserver.Postgres)
	db.Exec(t, statements...)
	return db
}

// numbers creates the table t, with n rows whose ids count from 1.
func numbers(n string) string {
	return "CREATE TABLE t AS SELECT id, repeat('x', 100) AS v FROM generate_series(1, " + n + ") id; ANALYZE t"
}

const keyless = "CREATE TABLE t (id integer, v text)"

func from(url string) plugin.Reader[plugin.Record] {
	return postgres.NewReader(postgres.ReaderConfig{URL: url, Table: "t"})
}

func into(url string, mode database.Mode) plugin.Writer[plugin.Record] {
	return postgres.NewWriter(postgres.WriterConfig{URL: url, Table: "t", Mode: mode, CreateTable: true})
}

func expect(t *testing.T, db *testserver.Database, query string, want ...string) {
	t.Helper()
	Equal(t, Join(db.Rows(t, query)), want...)
}

func expectEachOnce(t *testing.T, db *testserver.Database, n string) {
	t.Helper()
	expect(t, db, "SELECT count(*), count(DISTINCT id) FROM t", n+"|"+n)
}

// newRole returns the URL of a user with no privileges but the given ones, in which
// "@role" stands for its name.
func newRole(t *testing.T, db *testserver.Database, grants ...string) string {
	t.Helper()
	role := "user_" + db.Name
	db.Exec(t, "CREATE ROLE "+role+" LOGIN PASSWORD 'pw'", "REVOKE ALL ON DATABASE "+db.Name+" FROM PUBLIC",
		"REVOKE CREATE ON SCHEMA public FROM PUBLIC", "GRANT CONNECT ON DATABASE "+db.Name+" TO "+role)
	for _, grant := range grants {
		db.Exec(t, strings.ReplaceAll(grant, "@role", role))
	}
	return db.URLAs(role, "pw")
}

// version returns the major version of the server.
func version(t *testing.T) int {
	t.Helper()
	number, err := strconv.Atoi(newDatabase(t).Value(t, "SHOW server_version_num"))
	if err != nil {
		t.Fatal(err)
	}
	return number / 10000
}
