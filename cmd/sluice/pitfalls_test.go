package main

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/sluice-etl/sluice/internal/assert"
	"github.com/sluice-etl/sluice/internal/testserver"
)

// On a machine that is not in GMT+8, DataX moves such timestamps by hours and such dates by
// a day. It also reads these NULLs as false and 0.
func TestDataXJobsKeepValuesInAnyZoneOfTheMachine(t *testing.T) {
	source, target := testserver.NewDatabase(t, testserver.MariaDB), testserver.NewDatabase(t, testserver.Postgres)
	source.Exec(t, "create table t (at datetime(6), day date, instant timestamp, flag bit(1), yr year)",
		"set time_zone = '+00:00'; insert into t values ('2024-03-05 00:30:00.678901', '2024-03-05', '2024-03-05 02:00:00', null, null)")
	target.Exec(t, "create table t (at timestamp, day date, instant timestamptz, flag boolean, yr int)")
	t.Chdir(t.TempDir())
	login := fmt.Sprintf(`"username": %q, "password": %q, "column": ["*"]`, testserver.User, testserver.Password)
	export := fmt.Sprintf(`{"job": {"content": [{
		"reader": {"name": "mysqlreader", "parameter": {%s, "connection": [{"jdbcUrl": [%q], "table": ["t"]}]}},
		"writer": {"name": "txtfilewriter", "parameter": {"path": "out", "fileName": "t", "writeMode": "truncate"}}}]}}`, login, source.JDBC())
	load := fmt.Sprintf(`{"job": {"content": [{
		"reader": {"name": "txtfilereader", "parameter": {"path": "out", "nullFormat": "null", "column": [
			{"index": 0, "type": "date"}, {"index": 1, "type": "date"}, {"index": 2, "type": "date"}, {"index": 3, "type": "boolean"}, {"index": 4, "type": "long"}]}},
		"writer": {"name": "postgresqlwriter", "parameter": {%s, "preSql": ["delete from t"], "connection": [{"jdbcUrl": %q, "table": ["t"]}]}}}]}}`, login, target.JDBC())

	for _, zone := range []string{"UTC", "Asia/Shanghai", "America/Chicago"} {
		t.Setenv("TZ", zone)
		run(t, export)
		assert.Equal(t, linesIn(t, "out/*"), []string{"2024-03-05 00:30:00.678901,2024-03-05,2024-03-05 10:00:00,null,null"})
		run(t, load)
		assert.Equal(t, target.Rows(t, "select at::text, day::text, (instant at time zone 'UTC')::text, flag, yr from t"), [][]string{{"2024-03-05 00:30:00.678901", "2024-03-05", "2024-03-05 02:00:00", testserver.Null, testserver.Null}})

	}
}

// DataX closes its ranges at the least and the greatest key that it saw, and looks for
// them without the job's session.
func TestRangesTakeLateRowsAndFollowTheSession(t *testing.T) {
	db := testserver.NewDatabase(t, testserver.MariaDB)
	db.Exec(t, "create table t (k int primary key, v text)", "insert into t select seq, seq from seq_1_to_20000")
	t.Chdir(t.TempDir())
	writeFile(t, "job.json", fmt.Sprintf(`{"core": {"container": {"taskGroup": {"channel": 1}}}, "job": {
		"setting": {"speed": {"channel": 2}}, "content": [{
		"reader": {"name": "mysqlreader", "parameter": {"username": %q, "password": %q,
			"column": ["k", "v"], "splitPk": "k", "session": ["set @floor = -9"], "where": "k > @floor",
			"connection": [{"jdbcUrl": [%q], "table": ["t"]}]}},
		"writer": {"name": "txtfilewriter", "parameter": {"path": "out", "fileName": "t", "writeMode": "truncate"}}}]}}`,
		testserver.User, testserver.Password, db.JDBC()))
	groups := strings.Fields(mustSluice(t, "", "plan", "job.json", "run"))
	assert.Equal(t, groups, []string{"0", "1"})
	db.Exec(t, "insert into t values (-1, 'below'), (99999, 'above')")
	for _, group := range groups {
		mustSluice(t, "", "group", "job.json", "run", group)
	}
	mustSluice(t, "", "finish", "job.json", "run")
	lines := linesIn(t, "out/*")
	assert.Equal(t, len(lines), 20002)
	assert.Equal(t, slices.DeleteFunc(lines, func(line string) bool {
		k, v, _ := strings.Cut(line, ",")
		return k == v
	}), []string{"-1,below", "99999,above"})

}
