package acceptance

import (
	"strings"
	"testing"

	verifier "github.com/sluice-etl/sluice/container/verify"
	"github.com/sluice-etl/sluice/internal/assert"
	"github.com/sluice-etl/sluice/internal/sqlcore/sqltest"
	"github.com/sluice-etl/sluice/internal/testserver"
	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/mysql"
	"github.com/sluice-etl/sluice/plugin/postgres"
)

func TestAJDBCWriterRelatesWallClocksAndInstantsByItsServersZone(t *testing.T) {
	schema := plugin.Schema{{Name: "instant", Kind: plugin.KindTimestamp}, {Name: "wall", Kind: plugin.KindInstant}}
	for _, c := range []struct{ system, zone, want string }{
		{pg, "UTC", "1988-07-01 12:00:00|1988-07-01 12:00:00"},
		{pg, "America/Chicago", "1988-07-01 12:00:00|1988-07-01 07:00:00"},
		{pg, "PRC", "1988-07-01 12:00:00|1988-07-01 21:00:00"},
		{pg, "GMT+8", "1988-07-01 12:00:00|1988-07-01 04:00:00"}, // as POSIX has it
		{pg, "AAA3BBB,M3.2.0,M11.1.0", ""},
		{mariaDB, "+08:00", "1988-07-01 12:00:00|1988-07-01 20:00:00"},
		{mySQL, "+05:30", "1988-07-01 12:00:00|1988-07-01 17:30:00"},
	} {
		t.Run(c.system+" "+c.zone, func(t *testing.T) {
			d := newDatabase(t, c.system)
			job := sqltest.Job{Reader: sqltest.Typed(schema, "1988-07-01 12:00:00|1988-07-01T12:00:00Z")}
			set := "set time_zone = '" + c.zone + "'"
			if d.family == pg {
				set = "set timezone = '" + c.zone + "'"
				d.Exec(t, "create table t (instant timestamptz, wall timestamp)")
				job.Writer = postgres.NewWriter(postgres.WriterConfig{URL: d.JDBC(), Username: testserver.User, Password: testserver.Password, Table: "t", Session: []string{set}})
			} else {
				d.Exec(t, "create table t (instant timestamp null, wall datetime)")
				job.Writer = mysql.NewWriter(mysql.WriterConfig{URL: d.JDBC(), Username: testserver.User, Password: testserver.Password, Table: "t", Session: []string{set}})
			}
			if c.want == "" {
				sqltest.Fail(t, job, "column instant", "common.column.timeZone")
				return
			}
			sqltest.Run(t, job)
			shown := d.client(t, set+"; select concat(left(concat(instant), 19), '|', wall) from t")
			assert.Equal(t, strings.TrimSpace(shown), c.want, "in the server's zone")
			if result, err := verifier.Run(t.Context(), job, verifier.Options{}); err != nil || !result.Equal() {
				t.Errorf("verify: %v, %v", result, err)
			}
		})
	}
}
