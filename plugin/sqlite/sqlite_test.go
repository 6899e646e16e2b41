package sqlite_test

import (
	"database/sql"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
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
	for _, config := range []sqlite.WriterConfig{{URL: url, Table: "t"}, {Pool: db, Table: "t"}} {
		job := Job{Reader: Text("id", "1", "2", "1", "3"), Writer: sqlite.NewWriter(config)}
		job.ErrorLimit.Records = 5
		Fail(t, job, "UNIQUE")
		expect(t, db, "SELECT id FROM t")
	}
}

func TestARefusedRowAmongManyLeavesEachOtherOnce(t *testing.T) {
	rows := Lines(1000, "%d")
	rows[40], rows[41], rows[700] = "-1", "x", "-2"
	for _, statements := range [][]string{
		{"CREATE TABLE t (id INTEGER CHECK (id >= 0))"},
		{"CREATE TABLE t (id INTEGER, sign AS (nullif(id >= 0, 0)) NOT NULL ON CONFLICT FAIL)"},
		{"CREATE TABLE t (id INTEGER)", "CREATE TRIGGER picky BEFORE INSERT ON T WHEN new.id < 0 BEGIN SELECT RAISE(FAIL, 'no'); END"},
	} {
		url, db := newFile(t, statements...)
		for _, config := range []sqlite.WriterConfig{{URL: url}, {Pool: db}} {
			config.Table, config.PreSQL = "t", []string{"DELETE FROM t"}
			if rejects := Rejects(t, Job{Reader: Text("id", rows...), Writer: sqlite.NewWriter(config)}); len(rejects) != 3 {
				t.Errorf("%s: rejects: %v", statements, rejects)
			}
			expect(t, db, "SELECT count(*), count(DISTINCT id), min(id) >= 0 FROM t", "997|997|1")
		}
	}
}

func TestAPoolReadsADatabaseInUTF16(t *testing.T) {
	db := openPool(t, ":memory:", "PRAGMA encoding = 'UTF-16le'", "CREATE TABLE t (v TEXT)", "INSERT INTO t VALUES ('abc'), ('北京'), ('')")
	Equal(t, Read(t, Job{Reader: sqlite.NewReader(sqlite.ReaderConfig{Pool: db, Table: "t"})}), "", "abc", "北京")
}

func TestTypeAnyKeepsTextOnlyInAStrictTable(t *testing.T) {
	url, db := newFile(t, "CREATE TABLE t (v ANY) STRICT")
	Run(t, Job{Reader: Text("v", "007"), Writer: into(url)})
	expect(t, db, "SELECT v FROM t", "007")
	copied, target := newFile(t)
	Run(t, Job{Reader: sqlite.NewReader(sqlite.ReaderConfig{URL: url, Query: "SELECT v FROM t"}), Writer: into(copied)})
	expect(t, target, "SELECT v FROM t", "007")

	loose, _ := newFile(t, "CREATE TABLE t (v ANY)")
	Fail(t, Job{Reader: from(url), Writer: into(loose)}, `"007"`)
}

func TestTextThatLooksLikeANumberIsKeptOrRejected(t *testing.T) {
	random, texts := rand.New(rand.NewPCG(1, 2)), []string{"1e999", "1e99999999999", "5\x00x", "0x10", "-0", "9223372036854775808", "1e18", "1e+21"}
	for range 5000 {
		const alphabet = "001159..eE+- \t\v\x00"
		text := make([]byte, 1+random.IntN(6))
		for i := range text {
			text[i] = alphabet[random.IntN(len(alphabet))]
		}
		texts = append(texts, string(text))
	}
	for i, text := range texts {
		texts[i] = text + "|" + text
	}
	url, _ := newFile(t, "CREATE TABLE t (sent TEXT, kept MONEY)")
	Rejects(t, Job{Reader: Text("sent|kept", texts...), Writer: into(url)})
	rows := Read(t, Job{Reader: from(url)})
	for _, row := range rows {
		if sent, kept, _ := strings.Cut(row, "|"); sent != kept {
			t.Errorf("%q became %q", sent, kept)
		}
	}
	if len(rows) < len(texts)/2 {
		t.Errorf("only %d texts were stored", len(rows))
	}
}

func TestWideDecimalsCompareAsNumbers(t *testing.T) {
	schema := plugin.Schema{{Name: "id", Kind: plugin.KindUint}, {Name: "amount", Kind: plugin.KindDecimal, Precision: 19, Scale: 4}}
	rows := []string{"9|-20.5000", "10|9.0000", "100|100.2500", "18446744073709551615|123456789012345.6789"}
	url, db := newFile(t)
	Run(t, Job{Reader: Typed(schema, rows...), Writer: into(url)})
	Equal(t, Read(t, Job{Reader: from(url)}), slices.Sorted(slices.Values(rows))...)
	expect(t, db, "SELECT id FROM t WHERE amount > 10 ORDER BY id DESC", "18446744073709551615", "100")
}

func TestNegativeZeroIsRejectedUnlessItIsTextOrTheJobRounds(t *testing.T) {
	url, db := newFile(t, "CREATE TABLE t (v REAL)")
	floats := Typed(plugin.Schema{{Name: "v", Kind: plugin.KindFloat64}}, "-0")
	Fail(t, Job{Reader: floats, Writer: into(url)}, `column "v"`, "-0 as 0")
	Run(t, Job{Reader: floats, Writer: sqlite.NewWriter(sqlite.WriterConfig{URL: url, Table: "t", Round: true})})
	Run(t, Job{Reader: Text("v", "-0.0"), Writer: into(url)})
	expect(t, db, "SELECT v FROM t", "0", "0")
}

func TestColumnsThatDifferOnlyInCaseAreExplained(t *testing.T) {
	url, _ := newFile(t)
	Fail(t, Job{Reader: Text("id|ID", "1|2"), Writer: into(url)}, `"ID"`, "name of its own")
}

func TestURLParametersAreObeyed(t *testing.T) {
	url, db := newFile(t, "CREATE TABLE t (v INTEGER)")
	write := func(url string) Job { return Job{Reader: Text("v", "1"), Writer: into(url)} }
	Fail(t, write(url+"?mode=ro"), "only reading")
	Fail(t, write("jdbc:"+url+"?open_mode=1"), "only reading")
	Fail(t, write(url+".new?mode=rw"), "no such file")
	Fail(t, write(url+"?journal_mode=off"), "journal_mode=memory")
	Fail(t, write(url+".new?journal_mode=OFF"), "journal_mode=memory")
	expect(t, db, "SELECT v FROM t")

	Run(t, write("sqlite:file:"+strings.NewReplacer("sqlite:", "", " ", "%20", "#", "%23", "%", "%25").Replace(url)))
	expect(t, db, "SELECT v FROM t", "1")

	expect(t, db, "BEGIN EXCLUSIVE")
	impatient := write(url + "?busy_timeout=10")
	impatient.Retry.Attempts, impatient.Timeout = 1, 20*time.Second
	Fail(t, impatient, "locked")
}

func TestCommitsToAWALAreSynced(t *testing.T) {
	const full = 2
	url, db := newFile(t, "PRAGMA journal_mode = wal", "CREATE TABLE t (v INTEGER)")
	Run(t, Job{Reader: Text("v"), Writer: sqlite.NewWriter(sqlite.WriterConfig{URL: url, Table: "t", PostSQL: []string{"INSERT INTO t SELECT * FROM pragma_synchronous"}})})
	expect(t, db, "SELECT v FROM t", fmt.Sprint(full))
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

func TestRowThatATriggerFailsIsNotLeftInTheTable(t *testing.T) {
	url, db := newFile(t, "CREATE TABLE t (id INTEGER)", "CREATE TRIGGER late AFTER INSERT ON t WHEN NEW.id = 2 BEGIN SELECT RAISE(FAIL, 'no'); END")
	if rejects := Rejects(t, Job{Reader: Text("id", "1", "2", "3"), Writer: into(url)}); len(rejects) != 1 {
		t.Errorf("rejects: %v", rejects)
	}
	expect(t, db, "SELECT id FROM t", "1", "3")
}

func TestWaitForAPoolEndsUnlessTheJobWillFreeAConnection(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db := openPool(t, ":memory:", "CREATE TABLE t (id INTEGER PRIMARY KEY)",
			"WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 20000) INSERT INTO t SELECT i FROM n")
		job := Job{Reader: sqlite.NewReader(sqlite.ReaderConfig{Pool: db, Table: "t", SplitKey: "id"}), Writer: stream.Discard[plugin.Record](), Channels: 2}
		job.Limits.RecordsPerSecond = 50
		if report := Run(t, job); report.Tasks != 2 || report.Retries != 0 {
			t.Errorf("%d tasks, %d retries", report.Tasks, report.Retries)
		}

		held, err := db.Conn(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		defer held.Close()
		Fail(t, job, "all 1 connections of the pool")
	})
}
