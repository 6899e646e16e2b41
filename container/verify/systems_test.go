package verify_test

import (
	"database/sql"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	_ "github.com/ncruces/go-sqlite3/driver"

	"github.com/sluice-etl/sluice/container"
	"github.com/sluice-etl/sluice/container/verify"
	"github.com/sluice-etl/sluice/internal/testserver"
	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/file"
	"github.com/sluice-etl/sluice/plugin/file/csv"
	"github.com/sluice-etl/sluice/plugin/file/driver"
	"github.com/sluice-etl/sluice/plugin/file/excel"
	"github.com/sluice-etl/sluice/plugin/file/jsonl"
	"github.com/sluice-etl/sluice/plugin/file/parquet"
	"github.com/sluice-etl/sluice/plugin/mysql"
	"github.com/sluice-etl/sluice/plugin/postgres"
	"github.com/sluice-etl/sluice/plugin/sqlite"
	"github.com/sluice-etl/sluice/plugin/stream"
)

type writer = plugin.Writer[plugin.Record]

// A system stores tables by name.
type system struct {
	read  func(table string) reader
	write func(table string) writer
	// touch changes the timestamp 03:04:05.678901 by a microsecond, where it can.
	touch func(t *testing.T, table string)
}

func exec(t *testing.T, db *sql.DB, statements ...string) {
	t.Helper()
	for _, statement := range statements {
		if _, err := db.ExecContext(t.Context(), statement); err != nil {
			t.Fatal(err)
		}
	}
}

func touching(db *sql.DB) func(*testing.T, string) {
	return func(t *testing.T, table string) {
		exec(t, db, "update "+table+" set created = '2024-01-02 03:04:05.678902' where id = 2")
	}
}

func postgresSystem(db *testserver.Database) system {
	return system{
		func(table string) reader { return postgres.NewReader(postgres.ReaderConfig{URL: db.URL, Table: table}) },
		func(table string) writer {
			return postgres.NewWriter(postgres.WriterConfig{URL: db.URL, Table: table, CreateTable: true})
		},
		touching(db.DB),
	}
}

func mysqlSystem(db *testserver.Database) system {
	return system{
		func(table string) reader { return mysql.NewReader(mysql.ReaderConfig{URL: db.URL, Table: table}) },
		func(table string) writer {
			return mysql.NewWriter(mysql.WriterConfig{URL: db.URL, Table: table, CreateTable: true})
		},
		touching(db.DB),
	}
}

func newSQLite(t *testing.T) (url string, db *sql.DB) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "test.db")
	db, err := sql.Open("sqlite3", path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { db.Close() })
	return "sqlite:" + path, db
}

func sqliteSystem(url string, db *sql.DB) system {
	return system{
		func(table string) reader { return sqlite.NewReader(sqlite.ReaderConfig{URL: url, Table: table}) },
		func(table string) writer {
			return sqlite.NewWriter(sqlite.WriterConfig{URL: url, Table: table, CreateTable: true})
		},
		touching(db),
	}
}

func rewrite(t *testing.T, path, old, with string) {
	t.Helper()
	data, err := os.ReadFile(path)
	if err == nil {
		err = os.WriteFile(path, []byte(strings.Replace(string(data), old, with, 1)), 0o600)
	}
	if err != nil {
		t.Fatal(err)
	}
}

func fileSystem(t *testing.T, format driver.Format, editable bool) system {
	dir := t.TempDir()
	s := system{
		read: func(table string) reader {
			return file.NewReader(file.ReaderConfig{Path: filepath.Join(dir, table), Format: format})
		},
		write: func(table string) writer {
			return file.NewWriter(file.WriterConfig{Path: filepath.Join(dir, table), Format: format})
		},
	}
	if editable {
		s.touch = func(t *testing.T, table string) { rewrite(t, filepath.Join(dir, table), ".678901", ".678902") }
	}
	return s
}

func load[T any](t *testing.T, job container.Job[T]) {
	t.Helper()
	if _, err := job.Run(t.Context()); err != nil {
		t.Fatal(err)
	}
}

func TestEveryCopyBetweenSystemsPassesAndOneMicrosecondFailsIt(t *testing.T) {
	pg := testserver.NewDatabase(t, testserver.Postgres)
	pg.Exec(t, `create table origin (id int primary key, flag boolean, big bigint, amount numeric(12,2), huge numeric(38,8), single real,
			ratio double precision, day date, clock time(6), created timestamp(6), seen timestamptz, code char(5), name varchar(20), note text,
			token uuid, doc jsonb, tags text[], raw bytea)`,
		`insert into origin values
			(1, true, -9223372036854775808, 1.50, 123456789012345678901234567890.01234567, 1234567.9, 0.1, '1000-01-01', '23:59:59.999999',
				'9999-12-31 23:59:59', '2024-03-05 10:00:00+08', 'ab', '北京😀', E'a,"b"\r\n\t\\ ', '123e4567-e89b-12d3-a456-426614174000',
				'{"n": 9007199254740993, "a": [1.50, "é"]}', '{"p,q",NULL,""}', '\x00ff'),
			(2, false, 0, 100, 0, 0.1, 1e-300, '2024-02-29', '00:00', '2024-01-02 03:04:05.678901', '1999-12-31 23:59:59.5-03:30', '', '', '00501',
				'00000000-0000-0000-0000-000000000000', '[]', '{}', '\x')`,
		`insert into origin (id) values (3)`)
	systems := map[string]system{
		"postgres": postgresSystem(pg),
		"mariadb":  mysqlSystem(testserver.NewDatabase(t, testserver.MariaDB)),
		"sqlite":   sqliteSystem(newSQLite(t)),
		"csv":      fileSystem(t, csv.Format{}, true),
		"jsonl":    fileSystem(t, jsonl.Format{}, true),
		"parquet":  fileSystem(t, parquet.Format{}, false),
	}
	for fromName, from := range systems {
		load(t, job{Reader: systems["postgres"].read("origin"), Writer: from.write("seed")})
		for toName, to := range systems {
			t.Run(fromName+" to "+toName, func(t *testing.T) {
				table := "from_" + fromName
				j := job{Reader: from.read("seed"), Writer: to.write(table), Channels: 2}
				load(t, j)
				if result := run(t, j, verify.Options{}); !result.Equal() || result.Tables[0].TargetRows != 3 {
					t.Fatal(result)
				}
				if to.touch != nil {
					to.touch(t, table)
					result := run(t, j, verify.Options{Key: []string{"id"}})
					expect(t, result, result.Tables[0].Name+": DIFFERENT, 3 rows on each side, with other values in created", "  id=2: differs in created")
				}
			})
		}
	}
}

func TestTargetsWithTypesOfTheirOwn(t *testing.T) {
	pg := testserver.NewDatabase(t, testserver.Postgres)
	pg.Exec(t, `create table t (doc jsonb, price numeric(10,4), code char(6), flag boolean, id numeric primary key, extra text default 'x')`)
	for _, kind := range []testserver.Kind{testserver.MariaDB, testserver.MySQL} {
		t.Run(string(kind), func(t *testing.T) {
			my := testserver.NewDatabase(t, kind)
			my.Exec(t, `create table t (id bigint unsigned primary key, flag tinyint, code char(3), price double, doc json)`,
				`insert into t values (18446744073709551614, 1, 'a', 1.5, '{"bb":1e2,  "a":"\\u00e9"}'), (1, 0, '', 2, '[ ]')`)
			pg.Exec(t, "truncate t")
			j := job{Reader: mysqlSystem(my).read("t"), Writer: postgresSystem(pg).write("t")}
			load(t, j)
			expect(t, run(t, j, verify.Options{}), "public.t: equal, 2 rows")
			my.Exec(t, "update t set flag = 2 where flag = 1")
			expect(t, run(t, j, verify.Options{}), "public.t: DIFFERENT, 2 rows on each side, with other values in flag", "  id=18446744073709551614: differs in flag")
		})
	}
}

func TestManyTablesAndManySourcesOfOne(t *testing.T) {
	fromURL, from := newSQLite(t)
	toURL, to := newSQLite(t)
	exec(t, from, `create table a (id integer primary key, v text)`, `create table b (v text, id integer primary key)`,
		`insert into a values (1, 'x'), (2, 'y')`, `insert into b values ('z', 3)`)
	both := sqlite.NewReader(sqlite.ReaderConfig{URL: fromURL, Table: "*"})
	each := job{Reader: both, Writer: sqlite.NewWriter(sqlite.WriterConfig{URL: toURL, CreateTable: true}), Channels: 2}
	merged := job{Reader: both, Writer: sqlite.NewWriter(sqlite.WriterConfig{URL: toURL, Table: "merged"})}
	if _, err := verify.Run(t.Context(), each, verify.Options{}); err == nil || len(testserver.Rows(t, to, "select name from sqlite_schema")) > 0 {
		t.Errorf("a missing table gave %v, or was created", err)
	}
	exec(t, to, `create table merged (id integer primary key, v text)`)
	load(t, each)
	load(t, merged)
	expect(t, run(t, each, verify.Options{}), "a: equal, 2 rows", "b: equal, 1 row")
	expect(t, run(t, merged, verify.Options{}), "merged: equal, 3 rows")

	exec(t, from, `update b set v = 'Z'`)
	expect(t, run(t, each, verify.Options{}), "a: equal, 2 rows", "b: DIFFERENT, 1 row on each side, with other values in v", "  id=3: differs in v")
	expect(t, run(t, merged, verify.Options{}), "merged: DIFFERENT, 3 rows on each side, with other values in v", "  id=3: differs in v")
}

func TestAHostsOwnTypeAndADamagedFile(t *testing.T) {
	type order struct {
		ID      int64
		Amount  float64
		Created time.Time
	}
	path := filepath.Join(t.TempDir(), "orders.csv")
	j := container.Job[order]{
		Reader: stream.FromSlice([]order{{1, 0.1, time.Unix(17e8, 5)}, {2, 2.5, time.Unix(0, 0)}}),
		Writer: plugin.WriteAs[order](file.NewWriter(file.WriterConfig{Path: path})),
	}
	load(t, j)
	options := verify.Options{Key: []string{"id"}}
	expect(t, run(t, j, options), "the table: equal, 2 rows")
	rewrite(t, path, "2.5", "two and a half")
	expect(t, run(t, j, options), "the table: DIFFERENT, 2 rows in the source and 2 in the target, of which 1 cannot be read", "  id=2: missing from the target")
}

func TestWhatAWriterRoundedIsNoDifference(t *testing.T) {
	db := testserver.NewDatabase(t, testserver.Postgres)
	exec(t, db.DB, "create table prices (price numeric(5,2))")
	schema := plugin.Schema{{Name: "price", Kind: plugin.KindDecimal}}
	config := postgres.WriterConfig{URL: db.URL, Table: "prices", Round: true}
	j := job{Reader: stream.FromSlice([]plugin.Record{plugin.NewRecord(schema, plugin.Decimal("1.005"))}), Writer: postgres.NewWriter(config)}
	if _, err := j.Run(t.Context()); err != nil {
		t.Fatal(err)
	}
	for _, config.Round = range []bool{true, false} {
		j.Writer = postgres.NewWriter(config)
		if result := run(t, j, verify.Options{}); result.Equal() != config.Round {
			t.Errorf("round %t: %s", config.Round, result)
		}
	}
}

func TestEndlessDatesAreNoDifference(t *testing.T) {
	pg := testserver.NewDatabase(t, testserver.Postgres)
	pg.Exec(t, `create table t (id int primary key, day date, created timestamp, seen timestamptz)`,
		`insert into t values (1, 'infinity', '-infinity', 'infinity'), (2, '2024-02-29', '2024-01-02 03:04:05', '2024-01-02 03:04:05Z')`)
	for name, to := range map[string]system{
		"csv": fileSystem(t, csv.Format{}, false), "jsonl": fileSystem(t, jsonl.Format{}, false),
		"excel": fileSystem(t, excel.Format{}, false), "sqlite": sqliteSystem(newSQLite(t)),
	} {
		j := job{Reader: postgresSystem(pg).read("t"), Writer: to.write("t")}
		load(t, j)
		if result := run(t, j, verify.Options{}); !result.Equal() {
			t.Errorf("%s: %s", name, result)
		}
	}
}

func TestAMySQLTimeEqualsItsInterval(t *testing.T) {
	my, pg := testserver.NewDatabase(t, testserver.MariaDB), testserver.NewDatabase(t, testserver.Postgres)
	my.Exec(t, `create table t (id int primary key, span time(6))`,
		`insert into t values (1, '-838:59:59'), (2, '100:00:00.5'), (3, '-00:00:00.25'), (4, '24:00:00'), (5, '01:02:03.10'), (6, '00:00:00')`)
	pg.Exec(t, `create table t (id int primary key, span interval)`)
	j := job{Reader: mysqlSystem(my).read("t"), Writer: postgresSystem(pg).write("t")}
	load(t, j)
	expect(t, run(t, j, verify.Options{}), "public.t: equal, 6 rows")
	pg.Exec(t, `update t set span = span + '1 microsecond' where id = 1`, `update t set span = '100:00:00.05' where id = 2`)
	expect(t, run(t, j, verify.Options{}), "public.t: DIFFERENT, 6 rows on each side, with other values in span", "  id=1: differs in span", "  id=2: differs in span")
}
