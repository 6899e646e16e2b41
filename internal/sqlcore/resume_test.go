package sqlcore_test

import (
	"context"
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/sluice-etl/sluice/container"
	"github.com/sluice-etl/sluice/internal/sqlcore"
	. "github.com/sluice-etl/sluice/internal/sqlcore/sqltest"
	"github.com/sluice-etl/sluice/plugin"
)

var errCrash = errors.New("crash")

// failingAt returns a job whose reader fails in the task with that id.
func failingAt(j job, id int) job {
	j.Reader = editedReader{j.Reader, func(source *plugin.Source[plugin.Record]) {
		read := source.Read
		source.Read = func(ctx context.Context, task plugin.Task, out plugin.Sender[plugin.Record]) error {
			if err := read(ctx, task, out); err != nil || task.ID != id {
				return err
			}
			return errCrash
		}
	}}
	j.Hooks = append(j.Hooks, OneAtATime())
	return j
}

type editedReader struct {
	plugin.Reader[plugin.Record]
	edit func(*plugin.Source[plugin.Record])
}

func (r editedReader) Open(ctx context.Context, env plugin.Env) (plugin.Source[plugin.Record], error) {
	source, err := r.Reader.Open(ctx, env)
	r.edit(&source)
	return source, err
}

// keylessCopy returns a job of four tasks into a table with no key, with preSql and postSql.
func keylessCopy(s, target *store, mode string) job {
	s.exec("CREATE TABLE t (id integer PRIMARY KEY)")
	s.fill("t", 20_000, "i")
	target.exec("CREATE TABLE t (id integer)", "CREATE TABLE log (what text)")
	return job{
		Reader: s.reader(reading{Table: list{"t"}, SplitPk: "id"}),
		Writer: target.writer(writing{
			WriteMode: mode,
			PreSQL:    list{"DELETE FROM t", "INSERT INTO log VALUES ('pre')"},
			PostSQL:   list{"INSERT INTO log VALUES ('post')", "CREATE INDEX by_id ON t (id)", "INSERT INTO log SELECT 'gate' FROM gate"},
		}),
		Channels: 4,
	}
}

func (s *store) expectCopiedOnce() {
	s.Helper()
	s.expect("SELECT count(*), count(DISTINCT id) FROM t", "20000|20000")
	s.expect("SELECT what FROM log ORDER BY 1", "post", "pre")
	s.expect(s.tables, "gate", "log", "t")
}

func TestResumeRepeatsNoRowAndNoStatement(t *testing.T) {
	for _, mode := range []string{"insert", "refresh"} {
		t.Run(mode, func(t *testing.T) {
			each(t, func(s *store, another func() *store) {
				target := another()
				j := keylessCopy(s, target, mode)
				j.State = s.state()
				Fail(s, failingAt(j, 2), "crash")
				if report := Fail(s, j, "postSql", "gate"); report.TasksResumed != 2 {
					s.Errorf("%d tasks were resumed", report.TasksResumed)
				}
				target.exec("CREATE TABLE gate (x integer)")
				if report := Run(s, j); report.Written != 20_000 {
					s.Errorf("%d written", report.Written)
				}
				target.expectCopiedOnce()
			})
		})
	}
}

func TestNewTableSurvivesAFailedPost(t *testing.T) {
	each(t, func(s *store, another func() *store) {
		s.exec("CREATE TABLE t (id integer PRIMARY KEY)", "INSERT INTO t VALUES (1)")
		target := another()
		j := job{Reader: s.from("t"), State: s.state(), Writer: target.writer(writing{CreateTable: true, WriteMode: "refresh", PostSQL: list{"DROP TABLE gate"}})}
		Fail(s, j, "gate")
		target.exec("CREATE TABLE gate (x integer)")
		Run(s, j)
		target.expect("SELECT * FROM t", "1")
		target.expect(target.tables, "t")
	})
}

func TestStaleOrForeignStateIsNotPassedOff(t *testing.T) {
	each(t, func(s *store, another func() *store) {
		target := another()
		target.exec("CREATE TABLE gate (x integer)")
		monday := keylessCopy(s, target, "insert")
		monday.State = s.state()
		Fail(s, failingAt(monday, 2), "crash")

		tuesday := monday
		tuesday.State.MaxAge = time.Nanosecond
		if _, err := tuesday.Run(t.Context()); !errors.Is(err, container.ErrCannotResume) {
			s.Fatalf("a stale run: %v", err)
		}
		target.exec("DELETE FROM log")
		tuesday.State.Policy = container.StartOver
		if report := Run(s, tuesday); report.TasksResumed > 0 {
			s.Errorf("%d tasks were resumed", report.TasksResumed)
		}
		target.expectCopiedOnce()
	})
}

func TestGroupThatRunsTwiceAtOnceLandsOnce(t *testing.T) {
	each(t, func(s *store, another func() *store) {
		target := another()
		target.exec("CREATE TABLE gate (x integer)")
		j := keylessCopy(s, target, "insert")
		j.Retry = container.Retry{Attempts: 20, Delay: 10 * time.Millisecond}
		plan, err := j.Plan(t.Context())
		if err != nil || !plan.ExactlyOnce {
			s.Fatal(err)
		}
		var results []container.TaskResult
		for _, group := range plan.Groups {
			var twin sync.WaitGroup
			twin.Go(func() {
				if _, err := j.RunGroup(t.Context(), plan, group); err != nil {
					s.Error(err)
				}
			})
			some, err := j.RunGroup(t.Context(), plan, group)
			if twin.Wait(); err != nil {
				s.Fatal(err)
			}
			results = append(results, some...)
		}
		if report, err := j.Finish(t.Context(), plan, results); err != nil || report.Written != 20_000 {
			s.Fatalf("%d written: %v", report.Written, err)
		}
		// A worker that wakes after the run is over can commit nothing.
		j.Retry.Attempts = 1
		if _, err := j.RunGroup(t.Context(), plan, plan.Groups[0]); err == nil {
			s.Error("a group ran after its run was over")
		}
		target.expectCopiedOnce()
	})
}

func TestLateUpsertPutsNoOlderValueOverANewer(t *testing.T) {
	each(t, func(s *store, another func() *store) {
		s.exec("CREATE TABLE t1 (id integer, v text)", "CREATE TABLE t2 (id integer, v text)",
			"INSERT INTO t1 VALUES (1, 'older'), (2, 'bad')", "INSERT INTO t2 VALUES (1, 'newer')")
		target := another()
		target.exec("CREATE TABLE t (id integer PRIMARY KEY, v text CHECK (v <> 'bad'))")
		j := job{Reader: s.from("t[1-2]"), Writer: target.writer(writing{Table: list{"t"}, WriteMode: "upsert"}), Retry: container.Retry{Attempts: 1}}
		j.ErrorLimit.Share = 1
		plan, err := j.Plan(t.Context())
		if err != nil {
			s.Fatal(err)
		}
		var results []container.TaskResult
		for _, group := range []int{0, 1, 0} {
			some, err := j.RunGroup(t.Context(), plan, plan.Groups[group])
			if err != nil {
				s.Fatal(err)
			}
			results = append(results, some...)
		}
		target.expect("SELECT * FROM t", "1|newer")
		if report, err := j.Finish(t.Context(), plan, results[1:]); err != nil || report.Rejected != 1 {
			s.Fatalf("%d rejected: %v", report.Rejected, err)
		}

		target.exec("UPDATE t SET v = 'newest'")
		if _, err := j.RunGroup(t.Context(), plan, plan.Groups[1]); err == nil {
			s.Error("a group ran after its run was over")
		}
		target.expect("SELECT * FROM t", "1|newest")
		target.expect(target.tables, "t")

		if plan, err = j.Plan(t.Context()); err == nil {
			_, err = j.RunGroup(t.Context(), plan, plan.Groups[1])
		}
		if _, early := j.RunGroup(t.Context(), plan, plan.Groups[0]); err != nil || early == nil {
			s.Errorf("stages out of order gave %v, and then %v", err, early)
		}
	})
}

// shardedCopy returns a copy of the tables t1 and t2, of one row each, to two URLs.
func shardedCopy(s *store, first, second plugin.Secret, p writing) job {
	s.exec("CREATE TABLE t1 (id integer PRIMARY KEY)", "CREATE TABLE t2 (id integer PRIMARY KEY)", "INSERT INTO t1 VALUES (1)", "INSERT INTO t2 VALUES (2)")
	p.Connection = []sqlcore.WriterConnection{{JdbcURL: []plugin.Secret{first}, Table: list{"t1"}}, {JdbcURL: []plugin.Secret{second}, Table: list{"t2"}}}
	return job{Reader: s.from("t[1-2]"), Writer: s.writer(p)}
}

func TestShardThatRefusesItsRowsLeavesTheOthersAsTheyWere(t *testing.T) {
	for _, firstExists := range []bool{true, false} {
		each(t, func(s *store, another func() *store) {
			first, second := another(), another()
			if firstExists {
				first.exec("CREATE TABLE t1 (id integer)", "INSERT INTO t1 VALUES (7)")
			}
			second.exec("CREATE TABLE parent (id integer PRIMARY KEY)", "CREATE TABLE t2 (id integer REFERENCES parent)")
			if report := Fail(s, shardedCopy(s, first.url, second.url, writing{WriteMode: "refresh", CreateTable: true}), "publish"); report.Written > 0 {
				s.Errorf("%d written", report.Written)
			}
			if firstExists {
				first.expect("SELECT * FROM t1", "7")
			} else {
				first.expect(first.tables)
			}
		})
	}
}

func TestTwoURLsOfOneDatabaseAreBothPublished(t *testing.T) {
	s, target := newPostgres(t), newPostgres(t)
	target.exec("CREATE TABLE t1 (id integer)", "CREATE TABLE t2 (id integer)")
	j := shardedCopy(s, target.url, target.url+"?application_name=second", writing{WriteMode: "refresh"})
	j.State = s.state()
	Run(s, j)
	target.expect("SELECT * FROM t1, t2", "1|2")
}

func TestLengthThatSQLiteOnlyDeclaresIsNotEnforced(t *testing.T) {
	s, target := newSQLite(t), newPostgres(t)
	s.exec("CREATE TABLE t (v varchar(3))", "INSERT INTO t VALUES ('longer')")
	Run(s, job{Reader: s.from("t"), Writer: target.writer(writing{CreateTable: true})})
	target.expect("SELECT * FROM t", "longer")
}

func TestRefusedLedgerRowIsNotTakenForACommit(t *testing.T) {
	for _, refused := range []string{"task <> -1", "task <> 3"} {
		s := newPostgres(t)
		s.exec("CREATE TABLE t (id integer)")
		j := job{Reader: Text("id", Lines(4000, "%d")...), Writer: s.writer(writing{Table: list{"t"}, WriteMode: "refresh"}), Channels: 4, State: s.state()}
		j.Hooks = append(BeforeTask(0, func() {
			s.exec("ALTER TABLE " + s.rows("SELECT tablename FROM pg_tables WHERE tablename LIKE 'sluice%ledger%'")[0] + " ADD CHECK (" + refused + ")")
		}), OneAtATime())
		Fail(t, j, "check constraint")
	}
}
