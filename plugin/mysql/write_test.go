package mysql_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/sluice-etl/sluice/container"
	"github.com/sluice-etl/sluice/container/state"
	"github.com/sluice-etl/sluice/internal/assert"
	"github.com/sluice-etl/sluice/internal/sqlcore/sqltest"
	"github.com/sluice-etl/sluice/internal/testserver"
	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/database"
	"github.com/sluice-etl/sluice/plugin/mysql"
	"github.com/sluice-etl/sluice/plugin/stream"
)

func writing(url, table string, mode database.Mode) writer {
	return mysql.NewWriter(mysql.WriterConfig{URL: url, Table: table, Mode: mode})
}

func statements(t *testing.T, d *db, kind string) int {
	t.Helper()
	n, _ := strconv.Atoi(d.Rows(t, "show global status like 'Com_"+kind+"'")[0][1])
	return n
}

func TestRowsGoThroughLoadDataUnlessTheServerForbidsIt(t *testing.T) {
	onPaths(t, func(t *testing.T, d *db) {
		d.Exec(t, "create table src (id int primary key)", "create table dst like src")
		series(t, d, "src", "i", 5000)
		loads, inserts := statements(t, d, "load"), statements(t, d, "insert")
		run(t, job{Reader: from(d, "src"), Writer: into(d, "dst")})
		loads, inserts = statements(t, d, "load")-loads, statements(t, d, "insert")-inserts
		if allowed := d.Value(t, "select @@local_infile") == "1"; allowed && (loads != 1 || inserts != 0) || !allowed && (inserts == 0 || inserts > 50) {
			t.Errorf("it took %d LOAD DATA and %d INSERT", loads, inserts)
		}
		holds(t, d, "select count(*), sum(id) from dst", "5000|12502500")
	})
}

func TestExactlyTheRowsThatTheTableRefusesAreRejected(t *testing.T) {
	onPaths(t, func(t *testing.T, d *db) {
		d.Exec(t, "create table parent (id int primary key)", "insert into parent values (1)",
			"create table t (id int primary key, p int, n int check (n > 0), v varchar(3), foreign key (p) references parent (id))")
		var rows [][]plugin.Value
		for i := range 1000 {
			r := row(i, 1, 1, "a")
			switch i % 20 { // 200 in all, which is more than MariaDB lists
			case 1:
				r[0] = plugin.Int(0)
			case 2:
				r[1] = plugin.Int(99)
			case 3:
				r[2] = plugin.Int(-1)
			case 4:
				r[3] = plugin.Text("😀")
			}
			rows = append(rows, r)
		}
		sqltest.Fail(t, job{Reader: records("id,p,n,v", rows...), Writer: into(d, "t")}, "record 2", "Duplicate entry")
		holds(t, d, "select count(*) from t", "0")

		columns := map[string]int{}
		for _, reject := range runRejecting(t, job{Reader: records("id,p,n,v", rows...), Writer: into(d, "t")}) {
			columns[reject.Column]++
		}
		assert.Equal(t, columns, map[string]int{"": 100, "p": 50, "v": 50})
		holds(t, d, "select count(*), sum(id % 20 between 1 and 4), max(v) from t", "800|0|a")
	})
}

func TestRefusalsWithRareNumbersAreRejects(t *testing.T) {
	onPaths(t, func(t *testing.T, d *db) {
		d.Exec(t, "create table t (v varchar(9))",
			"create trigger picky before insert on t for each row if new.v = 'bad' then signal sqlstate '45000' set mysql_errno = 30001; end if")
		bad := []any{"bad"}
		if !isMariaDB(d) {
			d.Exec(t, "create index short on t ((cast(v as char(3))))")
			bad = append(bad, "too long")
		}
		for _, v := range bad {
			assert.Equal(t, len(runRejecting(t, job{Reader: records("v", row("a"), row(v)), Writer: into(d, "t")})), 1)
		}
		holds(t, d, "select distinct v from t", "a")
	})
}

func TestAServerThatChainsTransactionsStillCommitsPostSQL(t *testing.T) {
	onServers(t, func(t *testing.T, d *db) {
		d.Exec(t, "create table t (id int)", "create procedure note() insert into t values (2)", "set global completion_type = 'CHAIN'")
		defer d.Exec(t, "set global completion_type = default")
		run(t, job{Reader: records("id", row(1)), Writer: mysql.NewWriter(mysql.WriterConfig{URL: d.URL, Table: "t", PostSQL: []string{"call note()"}})})
		holds(t, d, "select id from t", "1", "2")
	})
}

func TestASessionWithoutAutocommitStillCommitsPostSQL(t *testing.T) {
	onServers(t, func(t *testing.T, d *db) {
		d.Exec(t, "create table t (id int)", "create procedure note() insert into t values (2)")
		for _, config := range []mysql.WriterConfig{{URL: d.URL, Session: []string{"set autocommit = 0"}}, {URL: d.URL + "?sessionVariables=autocommit=0"}} {
			config.Table, config.PreSQL, config.PostSQL = "t", []string{"delete from t"}, []string{"call note()"}
			run(t, job{Reader: records("id", row(1)), Writer: mysql.NewWriter(config)})
			holds(t, d, "select id from t", "1", "2")
		}
	})
}

func TestMariaDBLetsATransactionWaitForItsSource(t *testing.T) {
	d := newDatabase(t, testserver.MariaDB, false)
	d.Exec(t, "create table t (id int)", "set global idle_transaction_timeout = 1")
	defer d.Exec(t, "set global idle_transaction_timeout = 0")
	pause := stream.Fault{At: stream.Write, Nth: 1, Delay: 1500 * time.Millisecond}
	run(t, job{Reader: records("id", row(1)), Writer: stream.FaultyWriter(into(d, "t"), pause)})
	holds(t, d, "select id from t", "1")
}

func TestAWarningCountsEvenIfTheServerListsNone(t *testing.T) {
	onServers(t, func(t *testing.T, d *db) {
		d.Exec(t, "create table t (v varchar(3))")
		w := mysql.NewWriter(mysql.WriterConfig{URL: d.URL, Table: "t", Session: []string{"set max_error_count = 0, sql_notes = 0"}})
		assert.Equal(t, len(runRejecting(t, job{Reader: records("v", row("a"), row("😀")), Writer: w})), 1)
		holds(t, d, "select v from t", "a")
	})
}

func TestWriteModes(t *testing.T) {
	onPaths(t, func(t *testing.T, d *db) {
		for mode, want := range map[database.Mode][]string{
			database.Upsert:       {"1|last|kept", "2|old|kept", "3|new|fresh"},
			database.Replace:      {"1|last|fresh", "2|old|kept", "3|new|fresh"},
			database.InsertIgnore: {"1|old|kept", "2|old|kept", "3|new|fresh"},
		} {
			for _, engine := range []string{"InnoDB", "MyISAM"} {
				d.Exec(t, "drop table if exists t", "create table t (id int primary key, v varchar(5), other varchar(5) default 'fresh') engine = "+engine,
					"insert into t values (1, 'old', 'kept'), (2, 'old', 'kept')")
				rows := [][]plugin.Value{row(3, "new"), row(4, "😀")}
				for range 3000 {
					rows = append(rows, row(1, "early"))
				}
				rejects := runRejecting(t, job{Reader: records("id,v", append(rows, row(1, "last"))...), Writer: writing(d.URL, "t", mode)})
				if len(rejects) != 1 {
					t.Errorf("%s into %s: rejects are %v; want the emoji", mode, engine, rejects)
				}
				holds(t, d, "select * from t order by id", want...)
			}
		}
	})
}

func TestUpsertNeverOverwritesTheRowOfAnotherKey(t *testing.T) {
	onServers(t, func(t *testing.T, d *db) {
		d.Exec(t, "create table t (id varchar(5) primary key, email varchar(9) unique)", "insert into t values ('a', 'x'), ('b', 'y')")
		rejects := runRejecting(t, job{Reader: records("id,email", row("c", "x"), row("B", "z")), Writer: writing(d.URL, "t", database.Upsert)})
		if len(rejects) != 1 || !strings.Contains(rejects[0].Err.Error(), "another key") {
			t.Errorf("rejects are %v", rejects)
		}
		holds(t, d, "select * from t order by id", "a|x", "B|z")
	})
}

func TestUpsertDoesNotMergeKeysThatDifferAtTheSource(t *testing.T) {
	onServers(t, func(t *testing.T, d *db) {
		d.Exec(t, "create table t (id varchar(5) character set latin1 primary key, n int)",
			"create table src (id varchar(5) collate utf8mb4_bin primary key, n int)", "insert into src values ('A', 1), ('a', 2), ('é', 3)")
		for range 2 {
			rejects := runRejecting(t, job{Reader: from(d, "src"), Writer: writing(d.URL, "t", database.Upsert)})
			if len(rejects) != 1 || !strings.Contains(rejects[0].Err.Error(), "collation") {
				t.Errorf("rejects are %v", rejects)
			}
			holds(t, d, "select * from t order by n", "A|1", "é|3")
		}
	})
}

func TestATriggerMayFillAColumnThatIsLeftOut(t *testing.T) {
	onPaths(t, func(t *testing.T, d *db) {
		d.Exec(t, "create table t (id int, v text not null)", "create trigger fill before insert on t for each row set new.v = 'filled'")
		sqltest.Run(t, job{Reader: records("id", row(1)), Writer: into(d, "t")})
		holds(t, d, "select * from t", "1|filled")
	})
}

func TestAViewIsNotRefreshed(t *testing.T) {
	onServers(t, func(t *testing.T, d *db) {
		d.Exec(t, "create table t (id int primary key)", "insert into t values (9)", "create view seen as select * from t")
		sqltest.Fail(t, job{Reader: records("id", row(1)), Writer: writing(d.URL, "seen", database.Refresh)}, "is a view")
		holds(t, d, "select * from t", "9")
	})
}

func TestAnInferredDecimalKeepsItsScale(t *testing.T) {
	onServers(t, func(t *testing.T, d *db) {
		schema := plugin.Schema{{Name: "price", Kind: plugin.KindDecimal, Scale: 2, Override: "types"}}
		run(t, job{Reader: sqltest.Typed(schema, "1.50"), Writer: into(d, "t")})
		holds(t, d, "select * from t", "1.50")
	})
}

func TestNamesNeedNoQuotesAndStayNames(t *testing.T) {
	onPaths(t, func(t *testing.T, d *db) {
		const names = "group,key,Unit Cost,a`\"; drop table t; -- ?,名称"
		d.Exec(t, "create table t (n int)")
		run(t, job{Reader: records(names, row("1", "2", "3", "4", "5")), Writer: into(d, "order")})
		run(t, job{
			Reader: mysql.NewReader(mysql.ReaderConfig{URL: d.URL, Table: "order", Columns: []string{"*"}}),
			Writer: mysql.NewWriter(mysql.WriterConfig{URL: d.URL, Table: "`订单 ?`", CreateTable: true, Key: []string{"group"}, Mode: database.Upsert}),
		})
		holds(t, d, "select column_name from information_schema.columns where table_schema = database() and table_name = '订单 ?' order by ordinal_position",
			strings.Split(names, ",")...)
		holds(t, d, "select * from `订单 ?`", "1|2|3|4|5")
		holds(t, d, "select count(*) from t", "0")
		assert.Equal(t, read(t, mysql.NewReader(mysql.ReaderConfig{URL: d.URL, Table: "order", Columns: []string{"key", "concat(`group`, '!')", "7"}})),
			[]string{"text 2|text 1!|int 7"})

		sqltest.Fail(t, job{Reader: records(strings.Repeat("x", 65), row(1)), Writer: into(d, "long")}, "64 characters")
	})
}

func TestColumnsThatDifferOnlyInCaseAreExplained(t *testing.T) {
	onServers(t, func(t *testing.T, d *db) {
		sqltest.Fail(t, job{Reader: records("id,ID", row(1, 2)), Writer: into(d, "t")}, `"ID"`, "name of its own")
	})
}

func TestColumnsMatchByName(t *testing.T) {
	onPaths(t, func(t *testing.T, d *db) {
		d.Exec(t, "create table src (lo int, hi int, total int as (lo + hi))", "insert into src (lo, hi) values (1, 2)",
			"create table dst (total int as (lo + hi) stored, HI int, lo int, at timestamp not null default current_timestamp)")
		run(t, job{Reader: from(d, "src"), Writer: mysql.NewWriter(mysql.WriterConfig{URL: d.URL, Table: "dst", Columns: []string{"*"}})})
		holds(t, d, "select lo, hi, total from dst", "1|2|3")
	})
}

func TestAutoIncrementKeepsIdsAndMovesOnlyForward(t *testing.T) {
	onPaths(t, func(t *testing.T, d *db) {
		for _, mode := range []database.Mode{database.Insert, database.Refresh} {
			for start, next := range map[int]string{1: "41", 1_000_000: "1000000"} {
				d.Exec(t, "drop table if exists t", fmt.Sprintf("create table t (id int auto_increment primary key) auto_increment = %d", start))
				run(t, job{Reader: records("id", row(0), row(1), row(40)), Writer: writing(d.URL, "t", mode)})
				d.Exec(t, "insert into t values ()")
				holds(t, d, "select id from t order by id", "0", "1", "40", next)
			}
		}
	})
}

func TestTableGrantsSuffice(t *testing.T) {
	onPaths(t, func(t *testing.T, d *db) {
		d.Exec(t, "create table src (id int primary key, v int)", "insert into src values (1, 1), (2, 2)", "create table dst like src")
		url := newUser(t, d, "select on src", "insert, delete on dst")
		source := mysql.NewReader(mysql.ReaderConfig{URL: url, Table: "src", SplitKey: "auto"})
		for _, mode := range []database.Mode{database.Insert, database.InsertIgnore, database.Replace} {
			run(t, job{Reader: source, Writer: writing(url, "dst", mode)})
			holds(t, d, "select id from dst", "1", "2")
		}
		for _, mode := range []database.Mode{database.Upsert, database.Refresh} {
			sqltest.Fail(t, job{Reader: source, Writer: mysql.NewWriter(mysql.WriterConfig{URL: url, Table: "dst", Mode: mode, PreSQL: []string{"delete from dst"}})}, "dst")
			holds(t, d, "select id from dst", "1", "2")
		}

		url = newUser(t, d, "select on src", "select, insert, update on dst")
		run(t, job{Reader: source, Writer: writing(url, "dst", database.Upsert)})
		url = newUser(t, d, "select on src", "select, delete on dst")
		sqltest.Fail(t, job{Reader: source, Writer: mysql.NewWriter(mysql.WriterConfig{URL: url, Table: "dst", PreSQL: []string{"delete from dst"}})}, "INSERT")
		holds(t, d, "select id from dst", "1", "2")
	})
}

func TestATableThatRefersToItselfLoads(t *testing.T) {
	onPaths(t, func(t *testing.T, d *db) {
		d.Exec(t, "create table src (id int primary key, boss int)", "create table dst (id int primary key, boss int, foreign key (boss) references dst (id))")
		series(t, d, "src", "i, 20001 - i", 20000)
		source := mysql.NewReader(mysql.ReaderConfig{URL: d.URL, Table: "src", SplitKey: "id"})
		for _, mode := range []database.Mode{database.Insert, database.Upsert, database.InsertIgnore, database.Refresh} {
			run(t, job{Reader: source, Writer: writing(d.URL, "dst", mode), Channels: 4})
			holds(t, d, "select count(*), sum(id + boss = 20001) from dst", "20000|20000")
		}
		sqltest.Fail(t, job{Reader: records("id,boss", row(-1, -2)), Writer: into(d, "dst")}, "foreign key")
		holds(t, d, "show tables", "digits", "dst", "src")
	})
}

func TestRefreshIsAllOrNothingAndKeepsWhatDependsOnTheTable(t *testing.T) {
	onPaths(t, func(t *testing.T, d *db) {
		d.Exec(t, "create table t (id int primary key, v varchar(3))", "insert into t values (1, 'old'), (2, 'old'), (3, 'old')",
			"create view seen as select * from t", "create trigger up before insert on t for each row set new.v = upper(new.v)")
		old := func() { holds(t, d, "select v from seen", "old", "old", "old") }
		sqltest.Fail(t, job{Reader: records("id,v", row(1, "new"), row(1, "new")), Writer: writing(d.URL, "t", database.Refresh)}, "Duplicate")
		old()
		sqltest.Fail(t, job{Reader: records("id,v"), Writer: writing(d.URL, "t", database.Refresh), MinRecords: 1})
		old()
		run(t, job{
			Reader: records("id,v", row(1, "new"), row(4, "new")), Writer: writing(d.URL, "t", database.Refresh),
			Hooks: []container.Hooks{{TaskEnd: func(context.Context, container.TaskStatus, error) { old() }}},
		})
		holds(t, d, "select * from seen", "1|NEW", "4|NEW")
		holds(t, d, "show tables", "seen", "t")

		other := d.Server.NewDatabase(t)
		other.Exec(t, "create table child (id int, foreign key (id) references "+d.Name+".t (id) on delete cascade)", "insert into child values (1)")
		sqltest.Fail(t, job{Reader: records("id,v", row(1, "a")), Writer: writing(d.URL, "t", database.Refresh)}, "child")
		// The catalog hides the child from this user.
		url := newUser(t, d, "all on "+d.Name+".*")
		run(t, job{Reader: records("id,v", row(1, "a")), Writer: writing(url, "t", database.Refresh)})
		holds(t, other, "select id from child", "1")
	})
}

func TestATableWithoutTransactionsIsNeverWrittenTwice(t *testing.T) {
	onServers(t, func(t *testing.T, d *db) {
		d.Exec(t, "create table src (id int)", "create table dst (id int) engine = MyISAM", "create table mem (id int) engine = MEMORY")
		series(t, d, "src", "i", 20000)
		lost := stream.Fault{At: stream.Write, Nth: 3, Err: plugin.Transient(errors.New("the line went dead"))}
		report := sqltest.Fail(t, job{Reader: from(d, "src"), Writer: stream.FaultyWriter(into(d, "dst"), lost)}, "the line went dead")
		holds(t, d, "select count(*), count(distinct id) from dst", fmt.Sprintf("%d|%[1]d", report.Written))

		d.Exec(t, "truncate dst", "create view near as select id from dst d", "create view far as select id from near")
		sqltest.Fail(t, job{Reader: from(d, "src"), Writer: into(d, "far")}, "MyISAM; name the table under it")
		holds(t, d, "select count(*) from dst", "0")

		sqltest.Fail(t, job{Reader: from(d, "src"), Writer: writing(d.URL, "dst", database.Refresh)}, "MyISAM")
		sqltest.Fail(t, job{Name: "memory", Reader: from(d, "src"), Writer: into(d, "mem"), State: container.State{Store: state.Dir(t.TempDir())}}, "MEMORY")
	})
}

func TestATableWithoutTransactionsGetsExactlyTheGoodRows(t *testing.T) {
	onServers(t, func(t *testing.T, d *db) {
		want := everyType(t, d)
		d.Exec(t, "create table dst like src", "alter table dst engine = MyISAM", "insert into dst select * from src where id in (0, 2, 3, 5)")
		assert.Equal(t, len(runRejecting(t, job{Reader: from(d, "src"), Writer: into(d, "dst")})), 4)
		assert.Equal(t, read(t, query(d, "select * from dst order by id")), read(t, query(d, "select * from src")))
		assert.Equal(t, slices.Sorted(slices.Values(read(t, from(d, "dst")))), want)
	})
}

func TestOverlappingUpsertsSurviveDeadlocks(t *testing.T) {
	onServers(t, func(t *testing.T, d *db) {
		d.Exec(t, "create table src (id int, task int)", "create table dst (id int primary key, task int)")
		series(t, d, "src", "i, 0", 4000)
		var shards []mysql.Shard
		for i := range 8 {
			shards = append(shards, mysql.Shard{URL: d.URL, Query: fmt.Sprintf("select id, %d task from src order by rand(%[1]d)", i)})
		}
		report := runRetrying(t, job{Reader: mysql.NewReader(mysql.ReaderConfig{Shards: shards}), Writer: writing(d.URL, "dst", database.Upsert), Channels: 8})
		assert.Equal(t, report.Written, 32000)
		holds(t, d, "select count(*), min(task) from dst", "4000|7")
	})
}

func TestTheVictimOfADeadlockIsRetriedWhole(t *testing.T) {
	onPaths(t, func(t *testing.T, d *db) {
		d.Exec(t, "create table t (id int primary key)", "create table ballast (id int)")
		series(t, d, "ballast", "i", 1000)
		rival, err := d.DB.Begin()
		if err != nil {
			t.Fatal(err)
		}
		exec := func(statement string) {
			if _, err := rival.Exec(statement); err != nil {
				t.Error(err)
			}
		}
		exec("update ballast set id = -id; insert into t values (2)") // the server spares the larger transaction
		done := make(chan struct{})
		go func() {
			defer close(done)
			for waiting := 0; waiting == 0 && t.Context().Err() == nil; time.Sleep(150 * time.Millisecond) { // the view is cached for 100 ms
				_ = d.DB.QueryRow("select count(*) from information_schema.innodb_trx where trx_state = 'LOCK WAIT'").Scan(&waiting)
			}
			exec("insert into t values (1)")
			_ = rival.Rollback()
		}()
		report := runRetrying(t, job{Reader: records("id", row(1), row(2)), Writer: into(d, "t"), ErrorLimit: container.ErrorLimit{Records: 5}})
		<-done
		assert.Equal(t, []int{report.Retries, int(report.Rejected)}, []int{1, 0})
		holds(t, d, "select id from t", "1", "2")
	})
}

func TestMemoryDoesNotGrowWithTheRows(t *testing.T) {
	const rows, size = 30_000, 1000
	onPaths(t, func(t *testing.T, d *db) {
		d.Exec(t, "create table src (id int, v text)", "create table dst like src")
		series(t, d, "src", fmt.Sprintf("i, repeat('x', %d)", size), rows)
		var heap []int64
		gauge := plugin.TransformerFunc[plugin.Record](func(_ context.Context, rec *plugin.Record) error {
			if id := rec.Get(0).Int(); id == rows/3 || id == rows {
				var stats runtime.MemStats
				runtime.GC()
				runtime.ReadMemStats(&stats)
				heap = append(heap, int64(stats.HeapAlloc))
			}
			return nil
		})
		run(t, job{Reader: from(d, "src"), Transformers: []plugin.Transformer[plugin.Record]{gauge}, Writer: into(d, "dst")})
		if grown := heap[1] - heap[0]; grown > rows*size/4 || heap[0] > rows*size*2/3 {
			t.Errorf("the heap went from %d to %d bytes", heap[0], heap[1])
		}
	})
}

func TestNewTablesStayWithinTheServersLimits(t *testing.T) {
	onServers(t, func(t *testing.T, d *db) {
		for name, shape := range map[string]struct{ columns, length, keys int }{
			"long": {20, 4000, 1}, "many": {300, 255, 1}, "short": {300, 20, 1}, "unbounded": {3, 0, 3}, "huge": {2, 1 << 20, 1},
		} {
			var schema plugin.Schema
			for i := range shape.columns {
				schema = append(schema, plugin.Column{Name: fmt.Sprint("c", i), Kind: plugin.KindText, Length: shape.length})
			}
			var recs []plugin.Record
			for _, key := range []string{"a", "A", "a ", "á"} {
				rec := plugin.NewRecord(schema)
				for i := range schema {
					rec.Set(i, plugin.Text(strings.Repeat("😀", 15)+key))
				}
				recs = append(recs, rec)
			}
			run(t, job{Reader: stream.WithSchema(stream.FromSlice(recs), schema, schema.Names()[:shape.keys]...), Writer: into(d, "t_"+name)})
			holds(t, d, "select count(distinct c0) from t_"+name, "4")
		}
	})
}

func TestValueThatAnExpressionOfTheTableRefusesIsAReject(t *testing.T) {
	onPaths(t, func(t *testing.T, d *db) {
		d.Exec(t, "create table t (v varchar(20), day date as (str_to_date(v, '%d.%m.%Y')) stored)")
		assert.Equal(t, len(runRejecting(t, job{Reader: records("v", row("01.02.2024"), row("soon")), Writer: into(d, "t")})), 1)
		holds(t, d, "select day from t", "2024-02-01")
	})
}

func TestMariaDBsOwnNumberIsNotTakenForMySQLs(t *testing.T) {
	d := newDatabase(t, testserver.MariaDB, true)
	d.Exec(t, "create table t (v int)")
	w := mysql.NewWriter(mysql.WriterConfig{URL: d.URL, Table: "t", PostSQL: []string{"create trigger b before insert on t for each row follows a set new.v = 1"}})
	_, err := job{Reader: records("v", row(1)), Writer: w}.Run(t.Context())
	if err == nil || !strings.Contains(err.Error(), "4031") || strings.Contains(err.Error(), "outcome unknown") {
		t.Error(err)
	}
}
