package postgres_test

import (
	"context"
	"testing"
	"time"

	"github.com/sluice-etl/sluice/container"
	"github.com/sluice-etl/sluice/container/state"
	. "github.com/sluice-etl/sluice/internal/sqlcore/sqltest"
	"github.com/sluice-etl/sluice/internal/testserver"
	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/postgres"
	"github.com/sluice-etl/sluice/plugin/stream"
)

// interrupted returns a copy in four tasks, between the first two of which do is called.
func interrupted(source, target string, do func()) Job {
	return Job{Reader: from(source), Writer: into(target, ""), Channels: 4, Hooks: append(BeforeTask(1, do), OneAtATime())}
}

// divisible returns a database whose table t has 20,000 rows, and a key only if splitting needs one.
func divisible(t *testing.T) *testserver.Database {
	t.Helper()
	db := newDatabase(t, numbers("20000"))
	if version(t) < 14 {
		db.Exec(t, "ALTER TABLE t ADD PRIMARY KEY (id)")
	}
	return db
}

func TestTasksShareOneSnapshot(t *testing.T) {
	source, target := divisible(t), newDatabase(t)
	report := Run(t, interrupted(source.URL, target.URL, func() {
		source.Exec(t, "UPDATE t SET v = 'new' WHERE id % 2 = 0", "DELETE FROM t WHERE id % 3 = 0", "VACUUM t")
	}))
	expect(t, target, "SELECT count(*), count(DISTINCT id), count(DISTINCT v) FROM t", "20000|20000|1")
	if report.Tasks != 4 {
		t.Errorf("%d tasks", report.Tasks)
	}
}

func TestRewrittenSourceIsNoShortSuccess(t *testing.T) {
	for _, change := range []string{"TRUNCATE t", "ALTER TABLE t ALTER id TYPE bigint", "ALTER TABLE t ALTER id TYPE real", "ALTER TABLE t RENAME TO old; " + numbers("5")} {
		t.Run(change, func(t *testing.T) {
			source, target := divisible(t), newDatabase(t)
			// The change would time out if the job held a lock between its tasks.
			Fail(t, interrupted(source.URL, target.URL, func() { source.Exec(t, "SET lock_timeout = '5s'; "+change) }), "read")
		})
	}
}

func TestSnapshotOutlastsTheIdleTimeout(t *testing.T) {
	source, target := divisible(t), newDatabase(t)
	Run(t, interrupted(source.URL+"?idle_in_transaction_session_timeout=300", target.URL, func() { time.Sleep(500 * time.Millisecond) }))
	expectEachOnce(t, target, "20000")
}

func TestLostSnapshotEndsPageRangesButNotKeyRanges(t *testing.T) {
	source, target := newDatabase(t, numbers("20000"), "ALTER TABLE t ADD PRIMARY KEY (id)"), newDatabase(t, keyless)
	job := interrupted(source.URL, target.URL, func() {
		const end = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = current_database() AND state = 'idle in transaction'"
		for len(source.Rows(t, end)) > 0 {
			time.Sleep(10 * time.Millisecond)
		}
	})
	Fail(t, job, "snapshot")

	target.Exec(t, "TRUNCATE t")
	job.State = container.State{Store: state.Dir(t.TempDir()), Key: "test"}
	if report := Run(t, job); report.Retries != 1 {
		t.Errorf("%d retries", report.Retries)
	}
	expectEachOnce(t, target, "20000")
}

func TestKeylessTableResumesWholeAfterItsRowsHaveMoved(t *testing.T) {
	source, target := newDatabase(t, numbers("20000")), newDatabase(t, keyless)
	job := Job{Reader: from(source.URL), Writer: into(target.URL, ""), Channels: 4, State: container.State{Store: state.Dir(t.TempDir()), Key: "test"}}
	failing := job
	failing.Reader = stream.FaultyReader(job.Reader, stream.Fault{At: stream.Send, Nth: 15000, Err: context.DeadlineExceeded})
	Fail(t, failing)
	source.Exec(t, "UPDATE t SET v = 'new' WHERE id < 9000", "VACUUM FULL t")
	Run(t, job)
	expectEachOnce(t, target, "20000")
}

func TestPostSQLDoesNotWaitForTheSnapshot(t *testing.T) {
	db := newDatabase(t, numbers("20000"))
	Run(t, Job{Reader: from(db.URL), Channels: 4, Timeout: 30 * time.Second, Writer: postgres.NewWriter(postgres.WriterConfig{
		URL: db.URL, Table: "u", CreateTable: true, PostSQL: []string{"CREATE INDEX CONCURRENTLY ON @table (id)"},
	})})
	expect(t, db, "SELECT indisvalid FROM pg_index WHERE indrelid = 'u'::regclass", "true")
}

func TestKeysOfEveryTypeSplitASample(t *testing.T) {
	db := newDatabase(t)
	collation := `(provider = icu, locale = 'und-u-ks-level2', deterministic = false)`
	if db.Value(t, "SELECT count(*) FROM pg_collation WHERE collprovider = 'i'") == "0" { // it was built without ICU
		collation = `FROM "C"`
	}
	db.Exec(t, "CREATE COLLATION blind "+collation,
		`CREATE TABLE t AS SELECT id, md5(id::text)::uuid AS u, date '0005-01-01' - id % 5000 AS d, (substr('aAbB', 1 + id % 4, 1) || id % 50) COLLATE blind AS s,
			timestamptz '1900-01-01' + id * interval '1.000001 day' AS at, ARRAY[id] AS list, int8send(id) AS b, id % 2 = 0 AS even FROM generate_series(1, 60000) id; ANALYZE t`)
	for _, key := range []string{"u", "d", "s", "at", "list", "b", "even, id"} {
		report := Run(t, Job{Channels: 4, Writer: stream.Discard[plugin.Record](), Reader: postgres.NewReader(postgres.ReaderConfig{
			URL: db.URL + "?TimeZone=Europe/Amsterdam", Table: "t", Columns: []string{"id"}, SplitKey: key,
		})})
		if report.Read != 60000 || report.Tasks != 5 {
			t.Errorf("key %s: %d tasks read %d rows", key, report.Tasks, report.Read)
		}
	}
}
