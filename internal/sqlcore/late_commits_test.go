package sqlcore_test

import (
	"bytes"
	"database/sql"
	"fmt"
	"log/slog"
	"testing"
	"time"

	"github.com/sluice-etl/sluice/internal/assert"
	"github.com/sluice-etl/sluice/internal/testserver"
	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/mysql"
)

// onServers runs a test on each database that has concurrent writers.
func onServers(t *testing.T, test func(s *store)) {
	t.Run("postgres", func(t *testing.T) { test(newPostgres(t)) })
	for _, kind := range []testserver.Kind{testserver.MariaDB, testserver.MySQL} {
		t.Run(string(kind), func(t *testing.T) {
			db := testserver.NewDatabase(t, kind)
			test(&store{T: t, url: plugin.Secret(db.URL), db: db.DB, factories: mysql.Factories()})
		})
	}
}

// begin leaves a statement uncommitted.
func (s *store) begin(statement string) *sql.Tx {
	s.Helper()
	tx, err := s.db.BeginTx(s.Context(), nil)
	assert.NoError(s, err)
	_, err = tx.Exec(statement)
	assert.NoError(s, err)
	return tx
}

// onWait is a log that is called when a job has begun to wait for commits.
type onWait func()

func (do onWait) Write(line []byte) (int, error) {
	if bytes.Contains(line, []byte("waiting for commits")) {
		do()
	}
	return len(line), nil
}

func whenWaiting(j job, do onWait) job {
	j.Logger, j.Timeout = slog.New(slog.NewTextHandler(do, &slog.HandlerOptions{Level: slog.LevelDebug})), time.Minute
	return j
}

func TestCursorWaitsForTheWritesUnderWayAndNoOthers(t *testing.T) {
	onServers(t, func(s *store) {
		s.exec("CREATE TABLE t (id integer PRIMARY KEY)", "CREATE TABLE other (id integer)")
		s.begin("INSERT INTO other VALUES (0)")
		target := newSQLite(s.T)
		j := s.sync(target, "id", "", "insert")
		insert := func(id int) string { return fmt.Sprintf("INSERT INTO t VALUES (%d)", id) }
		slow := s.begin(insert(1))
		for id := 2; id <= 4; id += 2 {
			s.exec(insert(id))
			s.expectRead(whenWaiting(j, func() {
				next := s.begin(insert(id + 1))
				assert.NoError(s, slow.Commit())
				slow = next
			}), 2)
		}
		s.exec(insert(6))
		s.expectRead(whenWaiting(j, func() { assert.NoError(s, slow.Rollback()) }), 1)
		target.expect("SELECT id FROM t ORDER BY 1", "1", "2", "3", "4", "6")
	})
}

func TestCursorWaitsForAnUpdateUnderAView(t *testing.T) {
	onServers(t, func(s *store) {
		s.exec("CREATE TABLE base (id integer PRIMARY KEY, changed integer)", "CREATE VIEW t AS SELECT * FROM base",
			"INSERT INTO base VALUES (1, 1), (2, 2), (3, 9)")
		slow, target := s.begin("UPDATE base SET changed = 5 WHERE id = 1"), newSQLite(s.T)
		target.exec("CREATE TABLE t (id integer PRIMARY KEY, changed integer)")
		s.expectRead(whenWaiting(s.sync(target, "changed", "", "upsert"), func() { assert.NoError(s, slow.Commit()) }), 3)
		target.expect("SELECT changed FROM t ORDER BY id", "5", "2", "9")
	})
}

func TestCursorWaitsForAWriteToAPartition(t *testing.T) {
	s := newPostgres(t)
	s.exec("CREATE TABLE t (id integer) PARTITION BY RANGE (id)", "CREATE TABLE part PARTITION OF t DEFAULT", "INSERT INTO t VALUES (2)")
	slow := s.begin("INSERT INTO part VALUES (1)")
	s.expectRead(whenWaiting(s.sync(newSQLite(t), "id", "", "insert"), func() { assert.NoError(s, slow.Commit()) }), 2)
}

func TestLookbackWaitsForNothing(t *testing.T) {
	onServers(t, func(s *store) {
		s.exec("CREATE TABLE t (id integer PRIMARY KEY)", "INSERT INTO t VALUES (2)")
		slow := s.begin("INSERT INTO t VALUES (1)")
		j := whenWaiting(s.sync(newSQLite(s.T), "id", "5", "upsert"), func() { s.Error("it waits") })
		s.expectRead(j, 1)
		assert.NoError(s, slow.Commit())
		s.expectRead(j, 2)
	})
}
