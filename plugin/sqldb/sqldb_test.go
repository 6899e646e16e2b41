package sqldb_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/ncruces/go-sqlite3"
	_ "github.com/ncruces/go-sqlite3/driver"

	"github.com/sluice-etl/sluice/container"
	"github.com/sluice-etl/sluice/container/state"
	"github.com/sluice-etl/sluice/internal/assert"
	"github.com/sluice-etl/sluice/internal/sqlcore"
	"github.com/sluice-etl/sluice/internal/testserver"
	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/database"
	"github.com/sluice-etl/sluice/plugin/mysql"
	"github.com/sluice-etl/sluice/plugin/plugintest"
	"github.com/sluice-etl/sluice/plugin/sqldb"
	"github.com/sluice-etl/sluice/plugin/stream"
)

type job = container.Job[plugin.Record]

// postgres is a full dialect, for a database that the package knows nothing of.
func postgres(db *sql.DB) *sqldb.DB {
	return &sqldb.DB{DB: db, Dialect: sqldb.Dialect{
		Name: "test", Fold: strings.ToLower, Placeholder: func(n int) string { return fmt.Sprint("$", n) },
		MaxArguments: 999, Transactions: true, Savepoints: true,
		ColumnType: func(c plugin.Column, _ bool) string {
			if c.Kind == plugin.KindText && c.Length == 0 {
				return "text"
			}
			return ""
		},
		Tables: func(ctx context.Context, conn *sql.Conn, _ string) ([]string, error) {
			return list(ctx, conn, "select string_agg(tablename, ' ') from pg_tables where schemaname = 'public'")
		},
		PrimaryKey: func(ctx context.Context, conn *sql.Conn, _, table string) ([]string, error) {
			return list(ctx, conn, "select string_agg(column_name, ' ') from information_schema.key_column_usage where table_name = $1 and constraint_name like '%pkey'", table)
		},
		Parents: func(ctx context.Context, conn *sql.Conn, _, table string) ([]string, error) {
			return list(ctx, conn, "select string_agg(confrelid::regclass::text, ' ') from pg_constraint where contype = 'f' and conrelid::regclass::text = $1", table)
		},
		Upsert: func(table string, columns, key []string, rows string) string {
			all := strings.Join(columns, ", ")
			return fmt.Sprintf("insert into %s (%s) %s on conflict (%s) do update set (%s) = row (excluded.%s)",
				table, all, rows, strings.Join(key, ", "), all, strings.Join(columns, ", excluded."))
		},
	}}
}

func list(ctx context.Context, conn *sql.Conn, query string, args ...any) ([]string, error) {
	var words sql.NullString
	err := conn.QueryRowContext(ctx, query, args...).Scan(&words)
	return strings.Fields(words.String), err
}

func sqlite(t *testing.T, statements string) *sql.DB {
	db, err := sql.Open("sqlite3", filepath.Join(t.TempDir(), "db"))
	if err == nil {
		t.Cleanup(func() { _ = db.Close() })
		_, err = db.Exec(statements)
	}
	if err != nil {
		t.Fatal(err)
	}
	return db
}

func from(db *sqldb.DB, table string) plugin.Reader[plugin.Record] {
	return sqldb.NewReader(sqldb.ReaderConfig{Pool: db, Table: table})
}

func into(db *sqldb.DB, table string, mode database.Mode) plugin.Writer[plugin.Record] {
	return sqldb.NewWriter(sqldb.WriterConfig{Pool: db, Table: table, Mode: mode, CreateTable: true})
}

func run(t *testing.T, j job) container.Report {
	t.Helper()
	j.Retry.Delay = time.Millisecond
	report, err := j.Run(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return report
}

var schema = plugin.Schema{{Name: "id", Kind: plugin.KindInt}, {Name: "name", Kind: plugin.KindText}}

func record(i int) plugin.Record {
	return plugin.NewRecord(schema, plugin.Int(int64(i)), plugin.Text(fmt.Sprint("n", i)))
}

func records(ids ...int) plugin.Reader[plugin.Record] {
	var recs []plugin.Record
	for i, id := range ids {
		recs = append(recs, plugin.NewRecord(schema, plugin.Int(int64(id)), plugin.Text(fmt.Sprint("n", i))))
	}
	return stream.WithSchema(stream.FromSlice(recs), schema)
}

func stored(t *testing.T, db *sql.DB) (recs []plugin.Record) {
	for _, row := range testserver.Rows(t, db, "select id, name from t") {
		id, _ := plugin.Parse(plugin.KindInt, []byte(row[0]))
		recs = append(recs, plugin.NewRecord(schema, id, plugin.Text(row[1])))
	}
	return recs
}

func TestReaderConforms(t *testing.T) {
	d := testserver.NewDatabase(t, testserver.Postgres)
	d.DB.SetMaxIdleConns(0)
	plugintest.TestReader(t, plugintest.ReaderHarness[plugin.Record]{Unordered: true, New: func(t *testing.T, n int) (plugin.Reader[plugin.Record], []plugin.Record) {
		d.Exec(t, "drop table if exists t", fmt.Sprintf("create table t as select id, 'n' || id as name from generate_series(1, %d) id", n))
		return sqldb.NewReader(sqldb.ReaderConfig{Pool: postgres(d.DB), Table: "t", SplitKey: "id"}), stored(t, d.DB)
	}})
}

func TestWriterConforms(t *testing.T) {
	d := testserver.NewDatabase(t, testserver.Postgres)
	d.DB.SetMaxIdleConns(0)
	full, plain := postgres(d.DB), &sqldb.DB{DB: d.DB, Dialect: sqldb.Dialect{Placeholder: postgres(nil).Dialect.Placeholder, MaxArguments: 500}}
	for name, db := range map[string]*sqldb.DB{"full": full, "plain": plain} {
		t.Run(name, func(t *testing.T) {
			h := plugintest.WriterHarness[plugin.Record]{Record: record, New: func(t *testing.T) (plugin.Writer[plugin.Record], func() []plugin.Record) {
				d.Exec(t, "drop table if exists t", "create table t (id bigint check (id >= 0), name text)")
				return into(db, "t", ""), func() []plugin.Record { return stored(t, d.DB) }
			}}
			if db == full {
				h.Bad = func(i int) plugin.Record { return record(-1 - i) }
			}
			plugintest.TestWriter(t, h)
		})
	}
}

func TestValuesAndTheirTypesAreKept(t *testing.T) {
	src, dst := testserver.NewDatabase(t, testserver.Postgres), testserver.NewDatabase(t, testserver.Postgres)
	src.Exec(t, `create table "Order" (id bigint primary key, ok bool, f real, d float8, n numeric(30,2), "Unit Cost" varchar(5), b bytea,
		day date, at timestamp(6), tz timestamptz(6), clock time(6), u uuid, j jsonb, span interval, tags text[])`,
		`insert into "Order" values (-9223372036854775808, true, 1234567.9, 5e-324, 1234567890123456789012345678.91, '😀 ', '\x00ff', '0001-01-01',
		'2024-01-02 03:04:05.678901', '2024-03-05 10:00+08', '23:59:59.999999', gen_random_uuid(), '{"n":9007199254740993}', '1 mon', '{"p,q",NULL}')`,
		`insert into "Order" (id, b, "Unit Cost") values (1, '', ''), (2, null, null)`)
	run(t, job{Reader: from(postgres(src.DB), "*"), Writer: into(postgres(dst.DB), "", "")})
	for _, query := range []string{
		`select o::text from "Order" o order by id`,
		`select attname, format_type(atttypid, atttypmod), attnotnull from pg_attribute where attrelid = '"Order"'::regclass and attnum > 0 order by attnum`,
	} {
		assert.Equal(t, dst.Rows(t, query), src.Rows(t, query))
	}
}

func TestParentsAreLoadedFirstOrTheJobIsRefused(t *testing.T) {
	src, dst := testserver.NewDatabase(t, testserver.Postgres), testserver.NewDatabase(t, testserver.Postgres)
	const tables = "create table b (id int primary key); create table a (id int primary key references b, span interval); " +
		"create table tree (id int primary key, up int references tree, at timestamp(6))"
	src.Exec(t, tables, "insert into b values (1)", "insert into a values (1, '1 day')",
		"insert into tree select i, nullif(i + 1, 2001), '2024-01-02 03:04:05.678901' from generate_series(1, 2000) i")
	dst.Exec(t, tables)

	blind := postgres(dst.DB)
	blind.Dialect.Parents = nil
	if _, err := (job{Reader: from(postgres(src.DB), "a,b"), Writer: into(blind, "", "")}).Run(t.Context()); err == nil || !strings.Contains(err.Error(), "Parents") {
		t.Errorf("got %v", err)
	}
	run(t, job{Reader: from(postgres(src.DB), "a,b"), Writer: into(postgres(dst.DB), "", "")})
	for _, mode := range []database.Mode{database.Insert, database.Upsert} {
		run(t, job{Reader: from(postgres(src.DB), "tree"), Writer: into(postgres(dst.DB), "", mode)})
	}
	for _, table := range []string{"a", "b", "tree"} {
		assert.Equal(t, dst.Rows(t, "select * from "+table+" order by id"), src.Rows(t, "select * from "+table+" order by id"))
	}
}

func TestTheZeroDialectCopiesATable(t *testing.T) {
	db := sqlite(t, "create table src (id integer, name text, other); insert into src values (1, 'a', 1.5), (2, null, x'ff'); create table dst (other, name text, id integer)")
	db.SetMaxOpenConns(2)
	pool := &sqldb.DB{DB: db}
	run(t, job{Reader: from(pool, "src"), Writer: into(pool, "dst", "")})
	assert.Equal(t, testserver.Rows(t, db, "select id, name, quote(other) from dst"), [][]string{{"1", "a", "1.5"}, {"2", "NULL", "X'FF'"}})
	run(t, job{Reader: sqldb.NewReader(sqldb.ReaderConfig{Pool: pool, Query: "select id, name from src order by id desc;"}), Writer: into(pool, "made", "")})
	assert.Equal(t, testserver.Rows(t, db, "select * from made"), [][]string{{"2", "NULL"}, {"1", "a"}})

	for word, j := range map[string]job{
		"no table":    {Reader: from(pool, "nothing"), Writer: into(pool, "dst", "")},
		"cannot list": {Reader: from(pool, "*"), Writer: into(pool, "dst", "")},
		"write mode":  {Reader: from(pool, "src"), Writer: into(pool, "dst", database.Upsert)},
		"refresh":     {Reader: from(pool, "src"), Writer: into(&sqldb.DB{DB: db, Dialect: sqldb.Dialect{Transactions: true}}, "dst", database.Refresh)},
		"in preSql":   {Reader: from(pool, "src"), Writer: into(&sqldb.DB{DB: db, Dialect: sqldb.Dialect{Transactions: true}}, "missing", database.Refresh)},
		"Pool":        {Reader: sqldb.NewReader(sqldb.ReaderConfig{URL: "jdbc:dm://127.0.0.1", Table: "t"}), Writer: into(pool, "dst", "")},
	} {
		if _, err := j.Run(t.Context()); err == nil || !strings.Contains(err.Error(), word) {
			t.Errorf("got %v; want an error with %q", err, word)
		}
	}
	assert.Equal(t, db.Stats().InUse, 0)
}

func TestADialectsOwnErrorsBecomeRejects(t *testing.T) {
	db := sqlite(t, "create table t (id integer primary key, name text)")
	pool := &sqldb.DB{DB: db, Dialect: sqldb.Dialect{Transactions: true, Savepoints: true, MaxArguments: 100, Classify: func(err error) error {
		if errors.Is(err, sqlite3.CONSTRAINT) {
			return plugin.BadRecord("", err)
		}
		return err
	}}}
	report := run(t, job{Reader: records(0, 1, 1, 3), Writer: into(pool, "t", ""), ErrorLimit: container.ErrorLimit{Records: 1}})
	assert.Equal(t, report.Rejected, 1)
	assert.Equal(t, stored(t, db), []plugin.Record{record(0), record(1), record(3)})
}

func TestUpsertKeepsTheLastRowOfAKey(t *testing.T) {
	d := testserver.NewDatabase(t, testserver.Postgres)
	d.Exec(t, "create table t (id bigint primary key, name text)", "insert into t values (1, 'old')")
	run(t, job{Reader: records(1, 2, 1), Writer: into(postgres(d.DB), "t", database.Upsert)})
	assert.Equal(t, d.Rows(t, "select * from t order by id"), [][]string{{"1", "n2"}, {"2", "n1"}})
}

func TestALostCommitIsSettledAndSessionsDoNotLeak(t *testing.T) {
	d := testserver.NewDatabase(t, testserver.Postgres)
	d.Exec(t, "create table t (id bigint, name text)")
	p := testserver.NewProxy(t, d.Server.Addr)
	db, err := sql.Open("pgx", d.URLAt(p.Addr))
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	p.MustStrike(t, testserver.Fault{Action: testserver.CutAfter, Pattern: "commit", Following: `INSERT INTO "t"`})
	run(t, job{
		Name: "once", Reader: records(0, 1), State: container.State{Store: state.Dir(t.TempDir())},
		Writer: sqldb.NewWriter(sqldb.WriterConfig{Pool: postgres(db), Table: "t", Session: []string{"set application_name = 'job'"}}),
	})
	assert.Equal(t, stored(t, db), []plugin.Record{record(0), record(1)})
	assert.Equal(t, testserver.Rows(t, db, "show application_name"), [][]string{{""}})
}

func TestJobFilesChooseADriverByTheURL(t *testing.T) {
	d := testserver.NewDatabase(t, testserver.MariaDB)
	d.Exec(t, "create table src (id int, name text)", "insert into src values (7, 'n7')")
	path := filepath.Join(t.TempDir(), "db")
	var opened *sql.DB
	factories := sqldb.Factories(
		sqldb.Driver{Schemes: []string{"mysql"}, Connector: mysql.Factories()},
		sqldb.Driver{Schemes: []string{"own"}, Open: func(context.Context, string, string, plugin.Secret) (_ *sqldb.DB, err error) {
			opened, err = sql.Open("sqlite3", path)
			return &sqldb.DB{DB: opened}, err
		}})
	newReader := func(url string) (plugin.Reader[plugin.Record], error) {
		return factories[0].NewReader(func(params any) error {
			p := params.(*sqlcore.ReaderParams)
			p.Username, p.Password = testserver.User, testserver.Password
			p.Connection = []sqlcore.ReaderConnection{{JdbcURL: []plugin.Secret{plugin.Secret(url)}, Table: []string{"src"}}}
			return nil
		})
	}
	r, readerErr := newReader(d.JDBC())
	w, writerErr := factories[1].NewWriter(func(params any) error {
		p := params.(*sqlcore.WriterParams)
		p.URL, p.Table, p.CreateTable = "jdbc:own://here", []string{"t"}, true
		return nil
	})
	if err := errors.Join(readerErr, writerErr); err != nil {
		t.Fatal(err)
	}
	run(t, job{Reader: r, Writer: w})
	assert.Equal(t, stored(t, sqlite(t, "attach '"+path+"' as other")), []plugin.Record{record(7)})
	if opened.Ping() == nil {
		t.Error("the job left its pool open")
	}

	_, err := newReader("jdbc:dm://user:canary@127.0.0.1")
	if err == nil || !strings.Contains(err.Error(), "no driver for dm") || strings.Contains(err.Error(), "canary") {
		t.Errorf("got %v", err)
	}
}
