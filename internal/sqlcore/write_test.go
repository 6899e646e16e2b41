package sqlcore_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/sluice-etl/sluice/container"
	. "github.com/sluice-etl/sluice/internal/sqlcore/sqltest"
	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/plugintest"
)

func TestWriterConforms(t *testing.T) {
	schema := plugin.Schema{{Name: "id", Kind: plugin.KindInt}, {Name: "name", Kind: plugin.KindText}}
	record := func(id int, name string) plugin.Record {
		return plugin.NewRecord(schema, plugin.Int(int64(id)), plugin.Text(name))
	}
	for name, newStore := range map[string]func(*testing.T) *store{"sqlite": newSQLite, "postgres": newPostgres} {
		for _, mode := range []string{"insert", "upsert", "refresh", "create"} {
			t.Run(name+" "+mode, func(t *testing.T) {
				h := plugintest.WriterHarness[plugin.Record]{
					Key:    list{"id"},
					Record: func(i int) plugin.Record { return record(i, fmt.Sprint("n", i)) },
					New: func(t *testing.T) (plugin.Writer[plugin.Record], func() []plugin.Record) {
						s, p := newStore(t), writing{Table: list{"t"}, CreateTable: true}
						if mode != "create" {
							p.WriteMode = mode
							s.exec("CREATE TABLE t (id integer PRIMARY KEY, name text CHECK (name <> 'bad'))")
						}
						return s.writer(p), func() (stored []plugin.Record) {
							if !slices.Contains(s.rows(s.tables), "t") {
								return nil
							}
							for _, row := range s.rows("SELECT id, name FROM t") {
								id, name, _ := strings.Cut(row, "|")
								n, _ := strconv.Atoi(id)
								stored = append(stored, record(n, name))
							}
							return stored
						}
					},
				}
				if mode != "create" {
					h.Bad = func(i int) plugin.Record { return record(-1-i, "bad") }
				}
				plugintest.TestWriter(t, h)
			})
		}
	}
}

func TestColumnsMatchByNameUnlessListed(t *testing.T) {
	each(t, func(s *store, _ func() *store) {
		s.exec("CREATE TABLE t (hi integer, lo integer)")
		write := func(header string, columns ...string) job {
			return job{Reader: Text(header, "1|2"), Writer: s.writer(writing{Table: list{"T"}, Column: columns, PreSQL: list{"DELETE FROM @table"}})}
		}
		for want, j := range map[string]job{
			"2|1": write("LO|hi", "*"), "2|1 ": write("lo|hi"), "1|2": write("lo|hi", `"hi"`, "`lo`"), "1|2 ": write("c1|c2", "*"),
		} {
			Run(s, j)
			s.expect("SELECT hi, lo FROM t", strings.TrimSpace(want))
		}
		Fail(s, write("lo|x", "*"), `a column "x"`)
		Fail(s, write("a|b"), `a column "a"`, "hi, lo")
		Fail(s, write("a|b", "hi"), "lists 1 columns and the source has 2")
		Fail(s, write("a|b", "hi", "HI"), "written twice")
		s.expect("SELECT count(*) FROM t", "1") // none of them reached preSql
	})
}

func TestPreSQLMayDefineTheTable(t *testing.T) {
	each(t, func(s *store, _ func() *store) {
		s.exec("CREATE TABLE other (id integer, must text NOT NULL)", "INSERT INTO other VALUES (1, 'x')")
		write := func(table string, create bool, pre ...string) job {
			return job{Reader: Text("id", "5"), Writer: s.writer(writing{Table: list{table}, CreateTable: create, PreSQL: pre})}
		}
		Fail(s, write("typo", false, "DELETE FROM other"), "no table typo", "createTable")
		Fail(s, write("other", false, "DELETE FROM other"), "column must is NOT NULL")
		Fail(s, write("other", false, "CREATE TABLE IF NOT EXISTS other (id integer)", "CREATE TABLE saved AS SELECT * FROM other", "DELETE FROM other"), "column must")
		s.expect("SELECT count(*) FROM other", "1")

		Run(s, write("a", false, " ", "CREATE TABLE a (id integer)"))
		Run(s, write("other", false, "DROP TABLE other", "CREATE TABLE other (id integer)"))
		for range 2 {
			Run(s, write("b", true, "DELETE FROM b"))
			Run(s, write("c", true, "DROP TABLE IF EXISTS c"))
		}
		s.expect("SELECT count(*) FROM a, other, b, c", "1")
	})
}

func TestNamesFromTheSourceStayNames(t *testing.T) {
	each(t, func(s *store, _ func() *store) {
		s.exec("CREATE TABLE t (id integer)")
		for _, mode := range []string{"insert", "upsert", "refresh"} {
			Run(s, job{Reader: Text(`a"; drop table t; --|$1 ?`, mode+"|x"), Writer: s.writer(writing{
				Table: list{"new-table"}, CreateTable: true, WriteMode: mode, Key: list{`"a""; drop table t; --"`},
			})})
		}
		s.expect(`SELECT "a""; drop table t; --" FROM "new-table"`, "refresh")
		s.expect(s.tables, "new-table", "t")
		Fail(s, job{Reader: Text("a|a", "1|2"), Writer: s.writer(writing{Table: list{"u"}, CreateTable: true})}, "needs a name of its own")
	})
}

func TestCreatedTableKeepsKeyAndNotNull(t *testing.T) {
	each(t, func(s *store, another func() *store) {
		s.exec("CREATE TABLE t (a integer, b text, c text NOT NULL, d text, PRIMARY KEY (b, a))", "INSERT INTO t VALUES (1, 'b', 'c', NULL)")
		target := another()
		Run(s, job{Reader: s.from("t"), Writer: target.writer(writing{CreateTable: true})})
		rejects := Rejects(s, job{Reader: Text("a|b|c|d", "1|b|again|x", "2|b|NULL|x", "3|b|c|NULL"), Writer: target.into("t")})
		if len(rejects) != 2 {
			s.Errorf("rejects: %v", rejects)
		}
		target.expect("SELECT a FROM t ORDER BY 1", "1", "3")
	})
}

func TestTableOfInferredTypesIsNeverHalfFilled(t *testing.T) {
	each(t, func(s *store, _ func() *store) {
		schema := plugin.Schema{{Name: "n", Kind: plugin.KindInt, Override: "types"}}
		rows := append(Lines(5000, "%d"), "1.5")
		for _, pre := range []list{nil, {"DELETE FROM t"}} {
			j := job{Reader: Typed(schema, rows...), Writer: s.writer(writing{Table: list{"t"}, CreateTable: true, Round: true, PreSQL: pre}), Channels: 4}
			j.ErrorLimit.Records = 10
			Fail(s, j, `"1.5"`, "declare it with types")
			s.expect(s.tables)
		}
	})
}

func TestOnlyTheBadRowsAreRejected(t *testing.T) {
	each(t, func(s *store, _ func() *store) {
		s.exec("CREATE TABLE parent (id integer PRIMARY KEY)", "INSERT INTO parent VALUES (1), (2)",
			"CREATE TABLE t (id integer PRIMARY KEY, p integer NOT NULL REFERENCES parent DEFERRABLE INITIALLY DEFERRED CHECK (p <> 2))")
		rows := Lines(3000, "%d|1")
		rows[10], rows[1500], rows[1501], rows[2000], rows[2999] = "11|abc", "1501|99", "1502|NULL", "7|1", "3000|2"
		var got []string
		for _, r := range Rejects(s, job{Reader: Text("id|p", rows...), Writer: s.into("t")}) {
			got = append(got, string(r.Record))
		}
		slices.Sort(got)
		Equal(s, got, `{"id":"11","p":"abc"}`, `{"id":"1501","p":"99"}`, `{"id":"1502","p":null}`, `{"id":"3000","p":"2"}`, `{"id":"7","p":"1"}`)
		s.expect("SELECT count(*) FROM t", "2995")

		Fail(s, job{Reader: Text("id|p", "5000|1", "7|1"), Writer: s.into("t")}, `column "id"`, "record 2")
		s.expect("SELECT count(*) FROM t", "2995")
	})
}

func TestLastRowOfARepeatedKeyWins(t *testing.T) {
	each(t, func(s *store, _ func() *store) {
		s.exec("CREATE TABLE t (id integer PRIMARY KEY, n integer, kept text)", "INSERT INTO t VALUES (1, 0, 'mine')")
		rows := make([]string, 40_000)
		for i := range rows {
			rows[i] = fmt.Sprint(i*7919%500, "|", i)
		}
		upsert := job{Reader: Text("id|n", rows...), Writer: s.writer(writing{Table: list{"t"}, WriteMode: "update (id)"}), Channels: 8}
		if report := Run(s, upsert); report.Retries > 0 {
			s.Errorf("%d retries", report.Retries)
		}
		s.expect("SELECT count(*), min(n), max(kept) FROM t", "500|39500|mine")

		s.exec("DELETE FROM t")
		upsert.Writer = s.writer(writing{Table: list{"t"}, WriteMode: "INSERT  IGNORE"})
		Run(s, upsert)
		s.expect("SELECT count(*), max(n) FROM t", "500|499")
	})
}

func TestUpsertNeedsAKeyThatIsNeverNull(t *testing.T) {
	each(t, func(s *store, _ func() *store) {
		s.exec("CREATE TABLE loose (id integer)", "CREATE TABLE t (id integer UNIQUE, v text)")
		Fail(s, job{Reader: Text("id", "1"), Writer: s.writer(writing{Table: list{"loose"}, WriteMode: "upsert"})}, "needs a primary key")
		Fail(s, job{Reader: Text("id|v", "1|a"), Writer: s.writer(writing{Table: list{"t"}, WriteMode: "update(v)"})}, "is on exactly v")
		Fail(s, job{Reader: Text("id|v", "NULL|a"), Writer: s.writer(writing{Table: list{"t"}, WriteMode: "upsert"})}, `column "id"`, "NULL")
	})
}

func TestRefreshIsAllOrNothing(t *testing.T) {
	each(t, func(s *store, _ func() *store) {
		s.exec("CREATE TABLE t (id integer PRIMARY KEY, v text)", "INSERT INTO t VALUES (1, 'old'), (2, 'old'), (3, 'old')", "CREATE VIEW seen AS SELECT count(*) AS n, max(v) AS v FROM t")
		refresh := func(rows ...string) job {
			return job{Reader: Text("id|v", rows...), Writer: s.writer(writing{Table: list{"t"}, WriteMode: "refresh"}), MinRecords: 1,
				Hooks: []container.Hooks{{TaskEnd: func(context.Context, container.TaskStatus, error) { s.expect("SELECT * FROM seen", "3|old") }}}}
		}
		if report := Fail(s, refresh("7|new", "7|new", "9|new"), "record 2"); report.Written != 0 {
			s.Errorf("%d written", report.Written)
		}
		if _, err := refresh().Run(s.Context()); !errors.Is(err, container.ErrTooFewRecords) {
			s.Errorf("an empty source: %v", err)
		}
		s.expect("SELECT * FROM seen", "3|old")
		Run(s, refresh("1|new", "9|new"))
		s.expect("SELECT * FROM seen", "2|new")
		s.expect(s.tables, "t")

		s.exec("CREATE TABLE child (t integer REFERENCES t ON DELETE CASCADE)", "INSERT INTO child VALUES (1)")
		Fail(s, refresh("1|newer"), "child (t) refers to")
		s.expect("SELECT count(*) FROM child", "1")
	})
}

const family = `CREATE TABLE z_parent (id integer PRIMARY KEY);
	CREATE TABLE m_child (id integer PRIMARY KEY, parent integer REFERENCES z_parent);
	CREATE TABLE a_grandchild (child integer REFERENCES m_child ON DELETE CASCADE)`

func TestWholeDatabaseLoadsParentsFirst(t *testing.T) {
	each(t, func(s *store, another func() *store) {
		target := another()
		s.exec(family)
		target.exec(family)
		s.fill("z_parent", 100, "i")
		s.fill("m_child", 100, "i, i")
		s.fill("a_grandchild", 100, "i")
		for _, mode := range []string{"insert", "refresh"} {
			Run(s, job{Reader: s.from("*"), Writer: target.writer(writing{Table: list{"*"}, WriteMode: mode}), Channels: 4})
			target.expect("SELECT count(*) FROM a_grandchild", "100")
		}
	})
}

func TestTableThatRefersToItselfLoads(t *testing.T) {
	each(t, func(s *store, _ func() *store) {
		s.exec("CREATE TABLE t (id integer PRIMARY KEY, boss integer REFERENCES t)")
		rows := make([]string, 20_000)
		for i := range rows {
			rows[i] = fmt.Sprint(i, "|", len(rows)-1-i)
		}
		for _, mode := range []string{"insert", "upsert"} {
			Run(s, job{Reader: Text("id|boss", rows...), Writer: s.writer(writing{Table: list{"t"}, WriteMode: mode}), Channels: 4})
			s.expect("SELECT count(*) FROM t", "20000")
		}
		Fail(s, job{Reader: Text("id|boss", "-1|-2"), Writer: s.into("t")}, "foreign key")
		s.expect(s.tables, "t")
	})
}

func TestGeneratedColumnsAreLeftToTheTable(t *testing.T) {
	each(t, func(s *store, another func() *store) {
		const create = "CREATE TABLE t (n integer PRIMARY KEY, twice integer GENERATED ALWAYS AS (2 * n) STORED)"
		target := another()
		s.exec(create, "INSERT INTO t (n) VALUES (4)")
		target.exec(create)
		for _, mode := range []string{"insert", "upsert", "refresh"} {
			Run(s, job{Reader: s.from("t"), Writer: target.writer(writing{WriteMode: mode})})
			target.expect("SELECT * FROM t", "4|8")
		}
	})
}

func TestCopyWithinOneDatabase(t *testing.T) {
	each(t, func(s *store, _ func() *store) {
		s.exec("CREATE TABLE a (id integer PRIMARY KEY, v text)")
		s.fill("a", 60_000, "i, '"+strings.Repeat("x", 200)+"'")
		for _, mode := range []string{"insert", "upsert"} {
			Run(s, job{Reader: s.from("a"), Writer: s.writer(writing{Table: list{"b"}, CreateTable: true, WriteMode: mode}), Channels: 4})
		}
		s.expect("SELECT count(*) FROM b", "60000")
	})
}

func TestMemoryDoesNotGrowWithTheRows(t *testing.T) {
	each(t, func(s *store, another func() *store) {
		s.exec("CREATE TABLE t (id integer, amount numeric(12,2), at timestamp, note text)")
		s.fill("t", 100_000, "i, i / 100.0, '2024-01-02 03:04:05.678901', '"+strings.Repeat("x", 100)+"'")
		writer := another().writer(writing{CreateTable: true})
		allocated := func(where string) int64 {
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			Run(s, job{Reader: s.reader(reading{Table: list{"t"}, Where: where}), Writer: writer})
			runtime.ReadMemStats(&after)
			return int64(after.Mallocs - before.Mallocs)
		}
		if few, many := allocated("id <= 20000"), allocated("id > 0"); many-few > 80_000/4 {
			s.Errorf("80,000 more rows took %d more allocations", many-few)
		}
	})
}
