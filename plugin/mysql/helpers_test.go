package mysql_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/sluice-etl/sluice/container"
	"github.com/sluice-etl/sluice/exchanger"
	"github.com/sluice-etl/sluice/internal/assert"
	"github.com/sluice-etl/sluice/internal/testserver"
	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/mysql"
	"github.com/sluice-etl/sluice/plugin/stream"
)

type (
	db     = testserver.Database
	job    = container.Job[plugin.Record]
	reader = plugin.Reader[plugin.Record]
	writer = plugin.Writer[plugin.Record]
)

// awkward gives a server the settings under which a careless client goes wrong. Its zone is
// six hours behind UTC, and five from 2024-03-10 08:00 to 2024-11-03 07:00 UTC.
const awkward = `
	insert ignore into mysql.time_zone values (900, 'N');
	insert ignore into mysql.time_zone_name values ('Test/Central', 900);
	insert ignore into mysql.time_zone_transition_type values (900, 0, -21600, 0, 'CST'), (900, 1, -18000, 1, 'CDT');
	insert ignore into mysql.time_zone_transition values (900, 1710057600, 1), (900, 1730617200, 0);
	set global time_zone = 'Test/Central', global sql_mode = 'NO_BACKSLASH_ESCAPES', global character_set_server = utf8mb3,
		global max_allowed_packet = 4194304, global net_write_timeout = 1, global net_read_timeout = 1, global local_infile = %t`

// onServers runs a test on MariaDB and on MySQL. No test here runs in parallel with another,
// so they can change the servers' settings.
func onServers(t *testing.T, test func(t *testing.T, d *db)) {
	for _, kind := range []testserver.Kind{testserver.MariaDB, testserver.MySQL} {
		t.Run(string(kind), func(t *testing.T) { test(t, newDatabase(t, kind, true)) })
	}
}

// onPaths runs a test on both servers, each once allowing LOAD DATA and once forbidding it.
func onPaths(t *testing.T, test func(t *testing.T, d *db)) {
	onServers(t, func(t *testing.T, d *db) {
		t.Run("load data", func(t *testing.T) { test(t, d) })
		t.Run("insert", func(t *testing.T) { test(t, newDatabase(t, d.Server.Kind, false)) })
	})
}

func newDatabase(t *testing.T, kind testserver.Kind, loadData bool) *db {
	t.Helper()
	testserver.NewDatabase(t, kind).Exec(t, fmt.Sprintf(awkward, loadData))
	return testserver.NewDatabase(t, kind)
}

func isMariaDB(d *db) bool { return d.Server.Kind == testserver.MariaDB }

// mergesHours reports whether the server is a MySQL before 8.0.26.
func mergesHours(t *testing.T, d *db) bool {
	return d.Value(t, "select version() rlike '^8[.]0[.](1[0-9]|2[0-5])'") == "1"
}

func from(d *db, table string) reader {
	return mysql.NewReader(mysql.ReaderConfig{URL: d.URL, Table: table})
}

func query(d *db, text string) reader {
	return mysql.NewReader(mysql.ReaderConfig{URL: d.URL, Query: text})
}

func into(d *db, table string) writer {
	return mysql.NewWriter(mysql.WriterConfig{URL: d.URL, Table: table, CreateTable: true})
}

// records is a source of rows whose columns, with commas between their names, may hold anything.
func records(names string, rows ...[]plugin.Value) reader {
	var schema plugin.Schema
	for name := range strings.SplitSeq(names, ",") {
		schema = append(schema, plugin.Column{Name: name})
	}
	recs := make([]plugin.Record, len(rows))
	for i, row := range rows {
		recs[i] = plugin.NewRecord(schema, row...)
	}
	return stream.WithSchema(stream.FromSlice(recs), schema)
}

// row makes values of ints, strings, nil and values.
func row(fields ...any) []plugin.Value {
	values := make([]plugin.Value, len(fields))
	for i, field := range fields {
		switch field := field.(type) {
		case int:
			values[i] = plugin.Int(int64(field))
		case string:
			values[i] = plugin.Text(field)
		case plugin.Value:
			values[i] = field
		}
	}
	return values
}

// series fills a table with rows made of i, which counts from 1 to n.
func series(t *testing.T, d *db, table, columns string, n int) {
	t.Helper()
	d.Exec(t, "create table if not exists digits as select 0 d union select 1 union select 2 union select 3 union select 4 "+
		"union select 5 union select 6 union select 7 union select 8 union select 9")
	tables, sum := "digits d1", "1 + d1.d"
	for unit := 10; unit < n; unit *= 10 {
		tables, sum = fmt.Sprintf("%s, digits d%d", tables, unit), fmt.Sprintf("%s + %d * d%[2]d.d", sum, unit)
	}
	d.Exec(t, fmt.Sprintf("insert into %s select %s from (select %s i from %s) s where i <= %d order by i", table, columns, sum, tables, n))
}

// run runs a job that must succeed at the first attempt, since a second would hide a fault
// of the streaming path.
func run(t *testing.T, j job) container.Report {
	t.Helper()
	j.Hooks = append(j.Hooks, container.Hooks{TaskEnd: func(_ context.Context, _ container.TaskStatus, err error) {
		if err != nil {
			t.Errorf("an attempt failed: %v", err)
		}
	}})
	return runRetrying(t, j)
}

func runRetrying(t *testing.T, j job) container.Report {
	t.Helper()
	j.Retry.Delay = time.Millisecond
	report, err := j.Run(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return report
}

// runRejecting runs a job that allows any number of rejects, and returns them.
func runRejecting(t *testing.T, j job) (rejects []exchanger.Reject) {
	t.Helper()
	j.ErrorLimit.Records = 1 << 30
	j.Hooks = append(j.Hooks, container.Hooks{Reject: func(_ context.Context, r exchanger.Reject) error {
		rejects = append(rejects, r)
		return nil
	}})
	runRetrying(t, j)
	return rejects
}

// read returns what a reader gives, each value as its kind and text.
func read(t *testing.T, r reader) (rows []string) {
	t.Helper()
	sink := stream.NewCollector[plugin.Record]()
	run(t, job{Reader: r, Writer: sink})
	for _, rec := range sink.Records() {
		fields := make([]string, rec.Len())
		for i := range fields {
			if v := rec.Get(i); v.IsNull() {
				fields[i] = "NULL"
			} else {
				fields[i] = v.Kind().String() + " " + v.String()
			}
		}
		rows = append(rows, strings.Join(fields, "|"))
	}
	return rows
}

// holds checks a query's rows, each written with "|" between its values.
func holds(t *testing.T, d *db, query string, want ...string) {
	t.Helper()
	var got []string
	for _, row := range d.Rows(t, query) {
		got = append(got, strings.Join(row, "|"))
	}
	assert.Equal(t, got, want)
}

// newUser creates an account with the grants, such as "select on t", and returns its URL.
func newUser(t *testing.T, d *db, grants ...string) string {
	t.Helper()
	name := "u" + d.Name
	d.Exec(t, "drop user if exists "+name, "create user "+name+" identified by 'x'")
	for _, grant := range grants {
		d.Exec(t, "grant "+grant+" to "+name)
	}
	return d.URLAs(name, "x")
}
