package sqlcore_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/sluice-etl/sluice/internal/sqlcore"
	. "github.com/sluice-etl/sluice/internal/sqlcore/sqltest"
)

// sync returns an incremental job from table t to a table t that it creates.
func (s *store) sync(target *store, column, lookback, mode string) job {
	in := &sqlcore.IncrementalParams{Column: column}
	if lookback != "" {
		if err := json.Unmarshal([]byte(lookback), &in.Lookback); err != nil {
			s.Fatal(err)
		}
	}
	return job{Reader: s.reader(reading{Table: list{"t"}, Incremental: in}), Writer: target.writer(writing{CreateTable: true, WriteMode: mode}), State: s.state()}
}

func (s *store) expectRead(j job, want int64) {
	s.Helper()
	if report := Run(s, j); report.Read != want {
		s.Fatalf("read %d rows, want %d", report.Read, want)
	}
}

func TestTiesAndNullsArriveOnceWithoutAKey(t *testing.T) {
	each(t, func(s *store, another func() *store) {
		s.exec("CREATE TABLE t (at integer, v integer)")
		target := another()
		j, random, now := s.sync(target, "at", "", "insert"), rand.New(rand.NewPCG(1, 2)), 0
		for range 20 {
			added := random.IntN(5)
			for range added {
				now += random.IntN(4) / 3
				s.exec(fmt.Sprintf("INSERT INTO t VALUES (CASE WHEN %d > 0 THEN %d END, %d)", random.IntN(4), now, random.IntN(2)))
			}
			s.expectRead(j, int64(added))
		}
		const all = "SELECT at, v FROM t ORDER BY 1, 2"
		target.expect(all, s.rows(all)...)
	})
}

func TestCursorKeepsMicrosecondsInAnyZone(t *testing.T) {
	s, target := newPostgres(t), newPostgres(t)
	s.exec("CREATE TABLE t (wall timestamp, at timestamptz)", "INSERT INTO t VALUES ('2024-03-05 12:00:00.250750', '2024-03-05 12:00:00.250750Z')")
	for _, column := range []string{"wall", "at"} {
		j := s.sync(target, column, "", "insert")
		for i, zone := range []string{"Asia/Shanghai", "America/Chicago", "UTC"} {
			t.Setenv("TZ", zone)
			t.Setenv("PGTZ", zone)
			s.expectRead(j, int64(1-min(i, 1)))
		}
	}
}

func TestRowThatChangesOnTheCursorReachesOnlyAnUpsert(t *testing.T) {
	each(t, func(s *store, another func() *store) {
		s.exec("CREATE TABLE t (id integer PRIMARY KEY, day date NOT NULL, v text)", "INSERT INTO t VALUES (1, '2024-01-01', 'a'), (2, '2024-01-01', 'b')")
		inserted, upserted := another(), another()
		insert, upsert := s.sync(inserted, "day", "", "insert"), s.sync(upserted, "day", "", "upsert")
		s.expectRead(insert, 2)
		s.expectRead(upsert, 2)
		s.exec("UPDATE t SET v = 'c' WHERE id = 2")
		s.expectRead(insert, 0)
		s.expectRead(upsert, 1)
		upserted.expect("SELECT v FROM t ORDER BY id", "a", "c")
	})
}

func TestSelectedExpressionsDoNotDisturbTies(t *testing.T) {
	each(t, func(s *store, _ func() *store) {
		s.exec("CREATE TABLE t (at integer, v text)", "INSERT INTO t VALUES (1, 'a'), (2, 'b'), (2, 'x')")
		j := job{State: s.state(), Reader: s.reader(reading{
			Table: list{"t"}, Column: list{"upper(v)", "random() IS NULL"}, Where: "v <> 'x'", Incremental: &sqlcore.IncrementalParams{Column: "at"},
		})}
		if got := Read(s, j); len(got) != 2 || got[1][:2] != "B|" {
			s.Fatalf("the first run read %q", got)
		}
		s.exec("INSERT INTO t VALUES (2, 'c')")
		if got := Read(s, j); len(got) != 1 || got[0][:2] != "C|" {
			s.Fatalf("the second run read %q", got)
		}
	})
}

func TestLookbackCatchesALateCommit(t *testing.T) {
	each(t, func(s *store, another func() *store) {
		s.exec("CREATE TABLE t (id integer PRIMARY KEY, at timestamp)", "INSERT INTO t VALUES (0, '2024-01-01 09:00:00'), (12, '2024-01-01 10:00:05')")
		Fail(s, s.sync(another(), "at", `"1m"`, "insert"), "upsert")
		Fail(s, s.sync(another(), "at", `5`, "upsert"), "a duration such as 5m")
		Fail(s, s.sync(another(), "at", "", "refresh"), "only the new rows")

		target := another()
		byTime, byID := s.sync(target, "at", `"1m"`, "upsert"), s.sync(another(), "id", `5`, "upsert")
		s.expectRead(byTime, 2)
		s.expectRead(byID, 2)
		s.exec("INSERT INTO t VALUES (11, '2024-01-01 10:00:00')")
		s.expectRead(byTime, 2)
		s.expectRead(byID, 2)
		target.expect("SELECT id FROM t ORDER BY 1", "0", "11", "12")
	})
}

func TestCursorMovesOnlyAfterSuccess(t *testing.T) {
	each(t, func(s *store, another func() *store) {
		s.exec("CREATE TABLE t (id integer PRIMARY KEY)", "INSERT INTO t VALUES (1)")
		target := another()
		j := s.sync(target, "id", "", "insert")
		s.expectRead(j, 1)
		s.exec("INSERT INTO t VALUES (2)")
		Fail(s, failingAt(j, 0), "crash")
		s.exec("INSERT INTO t VALUES (3)")
		s.expectRead(j, 1) // the resumed run keeps its bounds
		s.expectRead(j, 1)
		target.expect("SELECT id FROM t ORDER BY 1", "1", "2", "3")
	})
}

func TestTooManyTiesAreSummarized(t *testing.T) {
	s := newSQLite(t)
	s.exec("CREATE TABLE t (id integer PRIMARY KEY, day integer NOT NULL)")
	s.fill("t", 50_001, "i, 1")
	j := s.sync(newSQLite(t), "day", "", "insert")
	s.expectRead(j, 50_001)
	s.expectRead(j, 0)
	s.exec("INSERT INTO t VALUES (-1, 1)")
	Fail(t, j, "upsert")
	s.exec("UPDATE t SET day = 2 WHERE id = -1")
	s.expectRead(j, 1)
}
