package acceptance

import (
	"compress/gzip"
	"context"
	"encoding/csv"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/sluice-etl/sluice/container"
	"github.com/sluice-etl/sluice/exchanger"
	"github.com/sluice-etl/sluice/internal/assert"
	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/file"
)

func TestATableGoesThroughTheHostsStructIntoAFile(t *testing.T) {
	type Order struct {
		ID      int64
		Amount  float64
		Placed  time.Time `sluice:"created"`
		Comment *string
	}
	for _, system := range systems {
		t.Run(system, func(t *testing.T) {
			d, path := newDatabase(t, system), filepath.Join(t.TempDir(), "orders.csv.gz")
			moment := map[string]string{pg: "timestamptz", mySQL: "timestamp(6) null", lite: "timestamptz"}[d.family]
			d.Exec(t, "create table orders (id bigint primary key, amount decimal(12,2), created "+moment+", comment text)",
				`insert into orders values (1, 12.5, '2024-01-02 03:04:05.678901', 'a, "b"'), (2, 0.1, '2024-03-05 10:00:00', null)`)

			src := d.reader("orders")
			dst := file.NewWriter(file.WriterConfig{Path: path})
			job := container.Job[Order]{Reader: plugin.ReadAs[Order](src), Writer: plugin.WriteAs[Order](dst)}
			_, err := job.Run(t.Context())
			assert.NoError(t, err)

			f, err := os.Open(path)
			assert.NoError(t, err)
			defer f.Close()
			text, err := gzip.NewReader(f)
			assert.NoError(t, err)
			rows, err := csv.NewReader(text).ReadAll()
			assert.NoError(t, err)
			assert.Equal(t, rows, [][]string{
				{"id", "amount", "created", "comment"},
				{"1", "12.5", "2024-01-02T03:04:05.678901Z", `a, "b"`},
				{"2", "0.1", "2024-03-05T10:00:00Z", ""},
			}, "the file")

		})
	}
}

func TestTheHostsZoneMovesNoValue(t *testing.T) {
	for _, system := range []string{mariaDB, mySQL} {
		t.Run(system, func(t *testing.T) {
			src := newDatabase(t, system)
			src.Exec(t, "create table t (ts timestamp null, day date, at datetime(6))",
				"set time_zone = '+08:00'; insert into t values ('2024-03-05 10:00:00', '2024-03-10', '2024-03-10 02:30:00.678901')")
			for _, zone := range []string{"UTC", "Asia/Shanghai", "America/Chicago"} {
				dst := newDatabase(t, pg)
				cmd := sluice(t, "copy", src.URL, dst.URL, "--table", "t")
				cmd.Env = append(os.Environ(), "TZ="+zone)
				output(t, cmd)
				assert.Equal(t, dst.client(t, "select * from t"), "2024-03-05 02:00:00+00|2024-03-10|2024-03-10 02:30:00.678901\n", zone)
			}
		})
	}
}

func TestAnIncrementalJobFindsItsCursorInAnyZoneAndStore(t *testing.T) {
	for _, system := range systems {
		t.Run(system, func(t *testing.T) {
			src, dst, store := newDatabase(t, system), newDatabase(t, lite), newDatabase(t, system)
			moment := map[string]string{pg: "timestamptz", mySQL: "timestamp(6) null", lite: "datetime"}[src.family]
			src.Exec(t, "create table t (at "+moment+")", "insert into t values ('2024-01-01 12:00:00.250750')")
			for _, zone := range []string{"Asia/Shanghai", "America/Chicago"} {
				cmd := sluice(t, "copy", src.URL, dst.URL, "--table", "t", "--from", `incremental={"column":"at"}`, "--state", store.URL)
				cmd.Env = append(os.Environ(), "TZ="+zone)
				output(t, cmd)
				assert.Equal(t, dst.Value(t, "select count(*) from t"), "1", zone)
			}
		})
	}
}

func TestValuesThatMeanSomethingElseInAnotherSystem(t *testing.T) {
	for _, c := range []struct {
		from, fromType, value, to, toType string
		// want is the stored text, or nothing for a reject.
		want string
	}{
		{mariaDB, "bigint unsigned", "18446744073709551614", pg, "numeric(20,0)", "18446744073709551614"},
		{mariaDB, "bigint unsigned", "18446744073709551614", pg, "bigint", ""},
		{mariaDB, "tinyint(1)", "5", pg, "boolean", ""},
		{mariaDB, "bit(1)", "1", pg, "boolean", "t"},
		{mariaDB, "bit(4)", "10", pg, "bit(4)", "1010"},
		{mariaDB, "date", "'0000-00-00'", pg, "date", ""},
		{mariaDB, "double(10,2)", "1.14", pg, "numeric(10,2)", "1.14"},
		{mariaDB, "time", "'-100:00:01'", pg, "interval", "-100:00:01"},
		{pg, "bit(4)", "'0101'", mariaDB, "bit(4)", "\x05"},
		{pg, "char(4)", "'ab'", mariaDB, "char(8)", "ab"},
		{pg, "varchar(4)", "'ab '", mariaDB, "char(8)", ""},
		{pg, "boolean", "true", mariaDB, "bit(1)", "\x01"},
		{pg, "uuid", "'41414141-4141-4141-4141-414141414141'", mariaDB, "binary(16)", "AAAAAAAAAAAAAAAA"},
		{pg, "text[]", `'{"p,q",NULL,""}'`, mariaDB, "text", `{"p,q",NULL,""}`},
	} {
		t.Run(c.fromType+" to "+c.toType, func(t *testing.T) {
			src, dst := newDatabase(t, c.from), newDatabase(t, c.to)
			src.Exec(t, "create table t (v "+c.fromType+")", "insert into t values ("+c.value+")")
			dst.Exec(t, "create table t (v "+c.toType+")")
			rejects := copyRejecting(t, src.reader("t"), dst.writer("t"))
			assert.Equal(t, strings.TrimSpace(dst.client(t, "select v from t")), c.want, "the value")
			if c.want == "" && (len(rejects) != 1 || rejects[0].Column != "v") {
				t.Errorf("the rejects are %v; want one that names the column", rejects)
			}
		})
	}
}

// copyRejecting runs a job that allows any number of rejects, and returns them.
func copyRejecting(t *testing.T, r plugin.Reader[plugin.Record], w plugin.Writer[plugin.Record]) (rejects []exchanger.Reject) {
	t.Helper()
	job := container.Job[plugin.Record]{
		Reader: r, Writer: w, Channels: 2, ErrorLimit: container.ErrorLimit{Records: 1 << 30},
		Hooks: []container.Hooks{{Reject: func(_ context.Context, reject exchanger.Reject) error {
			rejects = append(rejects, reject)
			return nil
		}}},
	}
	_, err := job.Run(t.Context())
	assert.NoError(t, err)
	return rejects
}
