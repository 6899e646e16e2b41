package sqlcore_test

import (
	"context"
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/sluice-etl/sluice/container"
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
