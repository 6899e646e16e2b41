package sqlcore_test

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"

	"github.com/sluice-etl/sluice/container"
	"github.com/sluice-etl/sluice/internal/sqlcore"
	. "github.com/sluice-etl/sluice/internal/sqlcore/sqltest"
	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/plugintest"
	"github.com/sluice-etl/sluice/plugin/stream"
)

func TestReaderConforms(t *testing.T) {
	for name, newStore := range map[string]func(*testing.T) *store{"sqlite": newSQLite, "postgres": newPostgres} {
		t.Run(name, func(t *testing.T) {
			plugintest.TestReader(t, plugintest.ReaderHarness[plugin.Record]{
				Unordered: true,
				New: func(t *testing.T, n int) (plugin.Reader[plugin.Record], []plugin.Record) {
					s := newStore(t)
					s.exec("CREATE TABLE t (id integer PRIMARY KEY, name text)")
					var want []plugin.Record
					for i := range n {
						want = append(want, plugin.NewRecord(plugin.Schema{{Name: "id"}, {Name: "name"}}, plugin.Int(int64(i+1)), plugin.Text(fmt.Sprint("n", i+1))))
					}
					if n > 0 {
						s.fill("t", n, "i, 'n' || i")
					}
					return s.reader(reading{Table: list{"t"}, SplitPk: "id"}), want
				},
			})
		})
	}
}

func TestColumnsNeedNoQuotesAndExpressionsStay(t *testing.T) {
	each(t, func(s *store, another func() *store) {
		s.exec(`CREATE TABLE "Order Lines" ("group" integer, "key" text, "Unit Cost" numeric(6,2))`, `INSERT INTO "Order Lines" VALUES (1, 'a', 2.5), (2, 'b', 3)`)
		target := another()
		Run(s, job{Reader: s.reader(reading{Table: list{"Order Lines"}, Column: list{"*"}}), Writer: target.writer(writing{CreateTable: true})})
		target.expect(`SELECT "group", "key", CAST("Unit Cost" * 2 AS integer) FROM "Order Lines" ORDER BY 1`, "1|a|5", "2|b|6")

		Equal(s, Read(s, job{Reader: s.reader(reading{
			Table: list{`"Order Lines"`}, Column: list{"group", "`Unit Cost`", `upper("key"), 7`, "'x,y'", "null"}, Where: `"group" = 1 -- the first;`,
		})}), "1|2.50|A|7|x,y|NULL")
		Equal(s, Read(s, job{Reader: s.reader(reading{Table: list{"Order Lines"}, ExcludeColumn: list{"KEY"}})}), "1|2.50", "2|3.00")
		Equal(s, Read(s, job{Reader: s.reader(reading{Query: `SELECT count(*) AS n FROM "Order Lines"; `})}), "2")
		Equal(s, Read(s, job{Reader: s.reader(reading{Table: list{`"Order Lines" a JOIN "Order Lines" b ON a."group" < b."group"`}, Column: list{"a.key", "b.key"}})}), "a|b")
	})
}

func TestWrongReadsAreExplainedAndNotRetried(t *testing.T) {
	each(t, func(s *store, _ func() *store) {
		s.exec("CREATE TABLE orders (id integer, doc json)")
		for want, p := range map[string]reading{
			"has no table order, only orders": {Table: list{"order"}},
			"matches x*":                      {Table: list{"x*"}},
			"nope":                            {Query: "SELECT nope FROM orders"},
			"nada":                            {Table: list{"orders"}, Where: "nada > 1"},
			"no column di, only id, doc":      {Table: list{"orders"}, SplitPk: "di"},
			"no dependable order":             {Table: list{"orders"}, SplitPk: "doc"},
			"gives no columns":                {Query: "DELETE FROM orders"},
			"belongs in it":                   {Query: "SELECT * FROM orders", ExcludeColumn: list{"doc"}},
			"out of the list":                 {Table: list{"orders"}, Column: list{"*", "1"}, ExcludeColumn: list{"doc"}},
			"set state":                       {Table: list{"orders"}, Incremental: &sqlcore.IncrementalParams{Column: "id"}},
		} {
			if report := Fail(s, job{Reader: s.reader(p), Writer: stream.Discard[plugin.Record]()}, want); report.Retries > 0 {
				s.Errorf("%s: retried", want)
			}
		}
	})
}

// taskSizes reads a table with four channels, checks that each row came once, and returns
// how many each task read. Its column n must count from 1.
func taskSizes(s *store, key string, rows int) []int64 {
	s.Helper()
	var mu sync.Mutex
	var sizes []int64
	got := Read(s, job{Reader: s.reader(reading{Table: list{"t"}, Column: list{"n"}, SplitPk: key}), Channels: 4,
		Hooks: []container.Hooks{{TaskEnd: func(_ context.Context, task container.TaskStatus, _ error) {
			mu.Lock()
			defer mu.Unlock()
			sizes = append(sizes, task.Read)
		}}}})
	Equal(s, got, slices.Sorted(slices.Values(Lines(rows, "%d")))...)
	return sizes
}

func TestEveryKindOfKeySplitsEvenly(t *testing.T) {
	const rows = 20_000
	for _, c := range []struct{ name, columns, values, key string }{
		{"skewed", "k bigint PRIMARY KEY", "CASE i WHEN 7 THEN 1700000000000000000 ELSE i END", "k"},
		{"text with quotes", "k text PRIMARY KEY", `substr('0Bc''é\', 1 + i % 6, 1) || i`, "auto"},
		{"composite", "a integer, b text, PRIMARY KEY (a, b)", "i % 3, 'b' || i", "auto"},
		{"nullable", "k integer", "nullif(i % 100, 0)", "k"},
		{"nullable composite", "a integer, b integer", "nullif(i % 7, 0), nullif(i % 1000, 0)", "a, b"},
		{"real", "k real", "i / 7.0", "k"},
		{"decimal", "k numeric(10,2) UNIQUE", "i / 100.0", "auto"},
	} {
		t.Run(c.name, func(t *testing.T) {
			each(t, func(s *store, _ func() *store) {
				s.exec("CREATE TABLE t (n integer, " + c.columns + ")")
				s.fill("t", rows, "i, "+c.values)
				if sizes := taskSizes(s, c.key, rows); len(sizes) < 3 || slices.Max(sizes) > rows/2 {
					s.Errorf("the tasks read %v rows", sizes)
				}
			})
		})
	}
}

func TestKeyWithFewValuesRepeatsNoRange(t *testing.T) {
	each(t, func(s *store, _ func() *store) {
		s.exec("CREATE TABLE t (n integer, k integer NOT NULL)")
		s.fill("t", 20_000, "i, i % 2")
		if sizes := taskSizes(s, "k", 20_000); len(sizes) != 2 {
			s.Errorf("the tasks read %v rows; want one for each value", sizes)
		}
	})
}

func TestSmallTableIsOneTask(t *testing.T) {
	each(t, func(s *store, _ func() *store) {
		s.exec("CREATE TABLE t (n integer, k integer)", "INSERT INTO t VALUES (1, 1), (2, 50), (3, NULL)")
		if sizes := taskSizes(s, "k", 3); len(sizes) != 1 {
			s.Errorf("%d tasks", len(sizes))
		}
	})
}

func TestCaseBlindAndMixedKeysCoverEachRowOnce(t *testing.T) {
	s := newSQLite(t)
	s.exec("CREATE TABLE t (n integer, k COLLATE NOCASE)")
	s.fill("t", 20_000, "i, CASE i % 5 WHEN 0 THEN i WHEN 1 THEN i / 3.0 WHEN 2 THEN CAST(i AS blob) ELSE substr('aAbB', 1 + i % 4, 1) || (i % 9) END")
	if sizes := taskSizes(s, "k", 20_000); len(sizes) < 4 {
		t.Errorf("the tasks read %v rows", sizes)
	}
}

func TestShardsGoIntoOneTableOrPairUp(t *testing.T) {
	each(t, func(s *store, another func() *store) {
		second, target := another(), another()
		s.exec("CREATE TABLE t_08 (id integer, v text)", "CREATE TABLE t_09 (v text, id integer)", "INSERT INTO t_08 VALUES (8, 'a')", "INSERT INTO t_09 VALUES ('b', 9)")
		second.exec("CREATE TABLE t_10 (id integer, v text)", "INSERT INTO t_10 VALUES (10, 'c')", "CREATE TABLE odd (id integer)")
		source := func(last string) plugin.Reader[plugin.Record] {
			return s.reader(reading{Connection: []sqlcore.ReaderConnection{
				{JdbcURL: []plugin.Secret{"nowhere:", s.url}, Table: list{"t_[09-08]"}},
				{JdbcURL: []plugin.Secret{second.url}, Table: list{last}},
			}})
		}
		Run(s, job{Reader: source("t_10"), Writer: target.writer(writing{Table: list{"whole"}, CreateTable: true})})
		target.expect("SELECT id, v FROM whole ORDER BY 1", "8|a", "9|b", "10|c")

		Fail(s, job{Reader: source("odd"), Writer: target.into("whole")}, "its sources differ", "odd")
		Fail(s, job{Reader: source("t_10"), Writer: target.writer(writing{Table: list{"whole"}, Column: list{"id", "v"}})}, "its sources differ", "t_09")
		Fail(s, job{Reader: source("t_10"), Writer: target.into("a,b")}, "names 2 tables and the source has 3")

		Run(s, job{Reader: source("t_10"), Writer: target.writer(writing{
			Table: list{"p[0-2]"}, CreateTable: true, PostSQL: list{"UPDATE @table SET v = v || '@table'", "CREATE TABLE @table_done (x integer)"},
		})})
		target.expect("SELECT v FROM p1", "bp1")
		target.expect(target.tables, "p0", "p0_done", "p1", "p1_done", "p2", "p2_done", "whole")
	})
}

func TestReaderPreSQLChoosesTheDatabase(t *testing.T) {
	each(t, func(s *store, another func() *store) {
		ready := another()
		s.exec("CREATE TABLE t (id integer)", "INSERT INTO t VALUES (1)")
		ready.exec("CREATE TABLE t (id integer)", "INSERT INTO t VALUES (0)")
		Equal(s, Read(s, job{Reader: s.reader(reading{
			PreSQL: list{"SELECT id FROM t"}, Connection: []sqlcore.ReaderConnection{{JdbcURL: []plugin.Secret{s.url, ready.url}, Table: list{"t"}}},
		})}), "0")
	})
}

func TestColumnAndWhereAreIgnoredBesideQuerySQL(t *testing.T) {
	s := newSQLite(t)
	connection := []sqlcore.ReaderConnection{{JdbcURL: []plugin.Secret{s.url}, QuerySQL: list{"SELECT 1, 2"}}}
	Equal(s, Read(s, job{Reader: s.reader(reading{Connection: connection, Column: list{"id"}, Where: "1 = 0"})}), "1|2")
}
