package sqlite_test

import (
	"database/sql"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	_ "github.com/ncruces/go-sqlite3/driver"

	. "github.com/sluice-etl/sluice/internal/sqlcore/sqltest"
	"github.com/sluice-etl/sluice/internal/testserver"
	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/database"
	"github.com/sluice-etl/sluice/plugin/sqlite"
	"github.com/sluice-etl/sluice/plugin/stream"
)

func openPool(t *testing.T, name string, statements ...string) *sql.DB {
	t.Helper()
	db, err := sql.Open("sqlite3", name)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { db.Close() })
	db.SetMaxOpenConns(1)
	for _, statement := range statements {
		if _, err := db.Exec(statement); err != nil {
			t.Fatal(err)
		}
	}
	return db
}

func newFile(t *testing.T, statements ...string) (url string, db *sql.DB) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "a b#%.db")
	return "sqlite:" + path, openPool(t, path, statements...)
}

func expect(t *testing.T, db *sql.DB, query string, want ...string) {
	t.Helper()
	Equal(t, Join(testserver.Rows(t, db, query)), want...)
}

func from(url string) plugin.Reader[plugin.Record] {
	return sqlite.NewReader(sqlite.ReaderConfig{URL: url, Table: "t"})
}

func into(url string) plugin.Writer[plugin.Record] {
	return sqlite.NewWriter(sqlite.WriterConfig{URL: url, Table: "t", CreateTable: true})
}

// anything creates a table t that has every sort of value in a column of every type.
func anything() (create []string, dump string) {
	types := []string{"", "INTEGER", "REAL", "VARCHAR(2)", "BLOB", "NUMERIC(10,2)", "BOOLEAN", "DATE", "DATETIME", "TIMESTAMPTZ", "TIME", "UUID", "JSON", "MONEY", "DECIMAL TEXT"}
	values := []string{"NULL", "0", "1", "-9223372036854775808", "0.1 + 0.2", "1e300", "9e999", "1e-300", "''", "'NaN'", "'true'", "'a' || char(0) || 'é'", "x''", "x'00ff'",
		"'007'", "'1.10'", "'2024-01-02'", "'2024-01-02T03:04:05Z'", "'2024-01-02 03:04:05.600'", "'2024-01-02 03:04:05'", "'A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11'"}
	var columns, dumped []string
	for i, name := range Lines(len(types), "c%d") {
		columns, dumped = append(columns, name+" "+types[i]), append(dumped, "quote("+name+") || hex("+name+")")
	}
	create = []string{"CREATE TABLE t (" + strings.Join(columns, ", ") + ")"}
	for _, v := range values {
		create = append(create, "INSERT INTO t VALUES ("+strings.Join(slices.Repeat([]string{v}, len(types)), ", ")+")")
	}
	return create, "SELECT " + strings.Join(dumped, ", ") + " FROM t"
}

func TestCopyKeepsEveryValueWhateverItsColumn(t *testing.T) {
	create, dump := anything()
	sourceURL, source := newFile(t, create...)
	want := Join(testserver.Rows(t, source, dump))
	url, target := newFile(t)
	for _, mode := range []database.Mode{database.Insert, database.Refresh} {
		Run(t, Job{Reader: from(sourceURL), Writer: sqlite.NewWriter(sqlite.WriterConfig{URL: url, Mode: mode, CreateTable: true})})
		expect(t, target, dump, want...)
	}

	t.Run("between pools in memory", func(t *testing.T) {
		source, target := openPool(t, ":memory:", create...), openPool(t, ":memory:")
		Run(t, Job{Channels: 4,
			Reader: sqlite.NewReader(sqlite.ReaderConfig{Pool: source, Table: "*", SplitKey: "c2"}),
			Writer: sqlite.NewWriter(sqlite.WriterConfig{Pool: target, CreateTable: true}),
		})
		expect(t, target, dump, want...)
	})
}

func TestPoolInMemorySurvivesAFailedJob(t *testing.T) {
	db := openPool(t, ":memory:", "CREATE TABLE t (id INTEGER PRIMARY KEY)", "INSERT INTO t VALUES (1)")
	job := Job{Reader: Text("id", "2", "1", "3"), Writer: sqlite.NewWriter(sqlite.WriterConfig{Pool: db, Table: "t"})}
	Fail(t, job, `column "id"`, "UNIQUE")
	expect(t, db, "SELECT id FROM t", "1")
	Rejects(t, job)
	expect(t, db, "SELECT id FROM t", "1", "2", "3")
}

func TestDecimalsKeepTheirDigits(t *testing.T) {
	schema := plugin.Schema{
		{Name: "money", Kind: plugin.KindDecimal, Precision: 12, Scale: 2}, {Name: "wide", Kind: plugin.KindDecimal, Precision: 20, Scale: 2},
		{Name: "free", Kind: plugin.KindDecimal}, {Name: "id", Kind: plugin.KindUint},
	}
	rows := []string{"9999999999.90|123456789012345678.91|" + strings.Repeat("1234567890", 6) + "|18446744073709551614", "NaN|-0.10|0.000000100|1"}
	url, db := newFile(t)
	Run(t, Job{Reader: Typed(schema, rows...), Writer: into(url)})
	Equal(t, Read(t, Job{Reader: from(url)}), rows...)
	expect(t, db, "SELECT typeof(money), wide FROM t LIMIT 1", "real|123456789012345678.91")
}

func TestValueThatItsColumnWouldChangeIsRejected(t *testing.T) {
	for declared, rows := range map[string][]string{
		"DECIMAL(20,2)": {"123456789012345678.91", "123456789012345678.00"},
		"INTEGER":       {"1.5", "7"},
		"REAL":          {"9007199254740993", "0.25"},
		"STRING":        {"007", "7"},
		"JSON":          {"1.10", "[1.10]"},
		"DATE":          {"2024-02-30", "2024-02-29"},
	} {
		url, _ := newFile(t, "CREATE TABLE t (v "+declared+")")
		if rejects := Rejects(t, Job{Reader: Text("v", rows...), Writer: into(url)}); len(rejects) != 1 || rejects[0].Column != "v" {
			t.Errorf("%s: rejects: %v", declared, rejects)
		}
		Equal(t, Read(t, Job{Reader: from(url)}), rows[1])
	}
}

func TestTextThatIsNotUTF8IsRejected(t *testing.T) {
	url, _ := newFile(t, "CREATE TABLE t (v TEXT)", "INSERT INTO t VALUES (CAST(x'b1b1' AS TEXT)), ('ok')")
	if rejects := Rejects(t, Job{Reader: from(url), Writer: stream.Discard[plugin.Record]()}); len(rejects) != 1 || rejects[0].Column != "v" {
		t.Errorf("rejects: %v", rejects)
	}
}

func TestJobsWaitForEachOtherAndForOtherPrograms(t *testing.T) {
	url, db := newFile(t, "CREATE TABLE t (id INTEGER)", "BEGIN EXCLUSIVE")
	var wg sync.WaitGroup
	for range 4 {
		wg.Go(func() {
			job := Job{Reader: Text("id", Lines(5000, "%d")...), Writer: into(url), Channels: 8}
			job.Retry.Attempts = 1
			if _, err := job.Run(t.Context()); err != nil {
				t.Error(err)
			}
		})
	}
	time.Sleep(100 * time.Millisecond)
	if _, err := db.Exec("COMMIT"); err != nil {
		t.Error(err)
	}
	wg.Wait()
	expect(t, db, "SELECT count(*) FROM t", "20000")
}

func TestRowsKeepTheirOrder(t *testing.T) {
	url, db := newFile(t)
	Run(t, Job{Reader: Text("id", Lines(5000, "%d")...), Writer: into(url), Channels: 8})
	expect(t, db, "SELECT count(*) FROM t WHERE rowid = id", "5000")
}

func TestTableThatRollsBackOnConflictFailsTheJob(t *testing.T) {
	url, db := newFile(t, "CREATE TABLE t (id INTEGER UNIQUE ON CONFLICT ROLLBACK)")
	job := Job{Reader: Text("id", "1", "2", "1", "3"), Writer: into(url)}
	job.ErrorLimit.Records = 5
	Fail(t, job, "UNIQUE")
	expect(t, db, "SELECT id FROM t")
}

func TestWrongFilesAreExplainedAndNoneIsMade(t *testing.T) {
	dir := t.TempDir()
	text := filepath.Join(dir, "text.db")
	if err := os.WriteFile(text, []byte(strings.Repeat("id,name\n", 100)), 0o600); err != nil {
		t.Fatal(err)
	}
	discard := stream.Discard[plugin.Record]()
	Fail(t, Job{Reader: from("sqlite:" + filepath.Join(dir, "new.db")), Writer: discard}, "new.db", "no such file")
	Fail(t, Job{Reader: from("sqlite:" + dir), Writer: discard}, "is a directory")
	Fail(t, Job{Reader: from("sqlite::memory:"), Writer: discard}, "Pool")
	Fail(t, Job{Reader: Text("a", "1"), Writer: into("sqlite:" + text)}, "text.db", "not a database")
	Fail(t, Job{Reader: Text("a", "1"), Writer: into("sqlite:" + filepath.Join(dir, "sub", "new.db"))}, "sub")
	Fail(t, Job{Reader: Text("a|a", "1|2"), Writer: into("sqlite:" + filepath.Join(dir, "new.db"))}, "name of its own")
	if _, err := (Job{Reader: Text("a", "1"), Writer: into("sqlite:" + filepath.Join(dir, "new.db"))}).DryRun(t.Context()); err != nil {
		t.Error(err)
	}
	if entries, _ := os.ReadDir(dir); len(entries) != 1 {
		t.Errorf("the directory holds %v", entries)
	}
}

func TestGlobLeavesOutOnlyAVirtualTableAndItsOwn(t *testing.T) {
	source, _ := newFile(t, "CREATE TABLE search_log (n)", "CREATE TABLE search_data (n)", "PRAGMA writable_schema = ON",
		"INSERT INTO sqlite_master VALUES ('table', 'search', 'search', 0, 'CREATE VIRTUAL TABLE search USING fts5(body)')")
	url, target := newFile(t)
	var log strings.Builder
	Run(t, Job{
		Reader: sqlite.NewReader(sqlite.ReaderConfig{URL: source, Table: "*"}),
		Writer: sqlite.NewWriter(sqlite.WriterConfig{URL: url, CreateTable: true}),
		Logger: slog.New(slog.NewTextHandler(&log, nil)),
	})
	if expect(t, target, "SELECT name FROM sqlite_master", "search_log"); !strings.Contains(log.String(), "table=search\n") {
		t.Errorf("the log does not name the virtual table:\n%s", &log)
	}
}

func TestRowsCountAsWrittenThoughPostSQLFails(t *testing.T) {
	for _, config := range []sqlite.WriterConfig{{Table: "new", CreateTable: true}, {Table: "old", Mode: database.Refresh}} {
		url, db := newFile(t, "create table old (id text)", "insert into old values ('0')")
		config.URL, config.PostSQL = url, []string{"delete from missing"}
		report := Fail(t, Job{Reader: Text("id", "1", "2"), Writer: sqlite.NewWriter(config)}, "the records are published", "postSql")
		if report.Written != 2 || report.Staged != 0 {
			t.Errorf("table %s: %d written and %d staged", config.Table, report.Written, report.Staged)
		}
		expect(t, db, "select id from "+config.Table, "1", "2")
	}
}
