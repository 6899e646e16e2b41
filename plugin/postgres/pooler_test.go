package postgres_test

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/sluice-etl/sluice/container"
	"github.com/sluice-etl/sluice/container/state"
	. "github.com/sluice-etl/sluice/internal/sqlcore/sqltest"
	"github.com/sluice-etl/sluice/internal/testserver"
	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/database"
	"github.com/sluice-etl/sluice/plugin/postgres"
	"github.com/sluice-etl/sluice/plugin/stream"
)

// pgbouncer returns the address of a PgBouncer for every database of the server at addr.
func pgbouncer(t *testing.T, addr, settings string) string {
	t.Helper()
	program := testserver.NeedProgram(t, "pgbouncer")
	host, serverPort, err := net.SplitHostPort(addr)
	if err != nil {
		t.Fatal(err)
	}
	return testserver.Run(t, testserver.Program{Command: func(dir string, port int) (*exec.Cmd, error) {
		config, users := filepath.Join(dir, "pgbouncer.ini"), filepath.Join(dir, "users")
		cmd := exec.Command(program, config)
		if os.Geteuid() == 0 {
			cmd.Args = append(cmd.Args, "--user=nobody")
		}
		return cmd, errors.Join(os.Chmod(dir, 0o755),
			os.WriteFile(users, fmt.Appendf(nil, "%q %q\n", testserver.User, testserver.Password), 0o644),
			os.WriteFile(config, fmt.Appendf(nil, "[databases]\n* = host=%[1]s port=%s\n[pgbouncer]\nlisten_addr = %[1]s\nlisten_port = %[3]d\n"+
				"unix_socket_dir =\nauth_type = scram-sha-256\nauth_file = %s\nserver_tls_sslmode = disable\n%s\n", host, serverPort, port, users, settings), 0o644))
	}}).Addr
}

// forgetful has each transaction find a session with no setting of an earlier one.
const forgetful = "pool_mode = transaction\nserver_reset_query_always = 1"

func TestTransactionPoolingChangesNoValue(t *testing.T) {
	const create = "CREATE TABLE t (id integer PRIMARY KEY, floats float8[], span interval, days date[], text text)"
	source, target := newDatabase(t, create, `INSERT INTO t SELECT id, ARRAY[0.1::float8 + 0.2], interval '-1 day -2 hours', ARRAY[date '2024-03-04'], 'é'
		FROM generate_series(1, 12000) id; ANALYZE t`), newDatabase(t, create)
	for _, setting := range []string{"extra_float_digits = -3", "IntervalStyle = sql_standard", "DateStyle = 'SQL, DMY'", "client_encoding = LATIN1"} {
		source.Exec(t, "ALTER DATABASE "+source.Name+" SET "+setting)
	}
	addr := pgbouncer(t, source.Server.Addr, forgetful)
	for _, mode := range []database.Mode{database.Insert, database.Upsert, database.Refresh} {
		job := Job{Reader: from(source.URLAt(addr)), Writer: into(target.URLAt(addr), mode), Channels: 2}
		if mode != database.Insert {
			job.State = container.State{Store: state.Dir(t.TempDir()), Key: "test"}
		}
		if report := Run(t, job); report.Tasks != 2 {
			t.Errorf("%s: %d tasks", mode, report.Tasks)
		}
		expect(t, target, "SELECT count(*), floats::text, span::text, days::text, text FROM t GROUP BY 2, 3, 4, 5",
			"12000|{0.30000000000000004}|-1 days -02:00:00|{2024-03-04}|é")
	}
}

func TestSessionStatementsNeedSessionPooling(t *testing.T) {
	db := newDatabase(t)
	through := func(settings string) Job {
		return Job{Writer: stream.Discard[plugin.Record](), Reader: postgres.NewReader(postgres.ReaderConfig{
			URL: db.URLAt(pgbouncer(t, db.Server.Addr, settings)), Query: "SELECT current_setting('work_mem')", Session: []string{"SET work_mem = '7MB'"},
		})}
	}
	Equal(t, Read(t, through("pool_mode = session")), "7MB")
	Fail(t, through("pool_mode = transaction"), "session pooling")
	Fail(t, through("pool_mode = transaction\nserver_round_robin = 1\nmin_pool_size = 3"), "session pooling")

	// Two sessions that take turns give each of two clients the same one again and again.
	url := db.URLAt(pgbouncer(t, db.Server.Addr, "pool_mode = transaction\nserver_round_robin = 1\ndefault_pool_size = 2"))
	var sessions [2]*pgconn.PgConn
	for i := range sessions {
		var err error
		if sessions[i], err = pgconn.Connect(t.Context(), url); err != nil {
			t.Fatal(err)
		}
		defer sessions[i].Close(t.Context())
	}
	for _, statement := range []string{"BEGIN", "COMMIT"} {
		for _, session := range sessions {
			if err := session.Exec(t.Context(), statement).Close(); err != nil {
				t.Fatal(err)
			}
		}
	}
	reader := postgres.NewReader(postgres.ReaderConfig{URL: url, Query: "SELECT 1", Session: []string{"SET work_mem = '7MB'"}})
	Fail(t, Job{Reader: reader, Writer: stream.Discard[plugin.Record]()}, "session pooling")
}

func TestPoolerThatCannotServeAJobSaysWhy(t *testing.T) {
	db := newDatabase(t, numbers("10"))
	through := func(settings string) Job {
		url := db.URLAt(pgbouncer(t, db.Server.Addr, settings))
		return Job{Reader: from(url), Writer: into(url, ""), Retry: container.Retry{Attempts: 1}}
	}
	Fail(t, through("pool_mode = statement"), "statement pooling")
	Fail(t, through("pool_mode = transaction\ndefault_pool_size = 1\nquery_wait_timeout = 0.2"), "one for each channel")
	expectEachOnce(t, db, "10")
}

func TestCommitLostBehindAPoolerIsSettled(t *testing.T) {
	for _, action := range []testserver.Action{testserver.Cut, testserver.CutAfter} {
		db := newDatabase(t, keyless)
		proxy, _ := proxied(t, db)
		url := db.URLAt(pgbouncer(t, proxy.Addr, "pool_mode = transaction"))
		proxy.MustStrike(t, testserver.Fault{Action: action, Pattern: "COMMIT", Following: "COPY"})
		if report := Run(t, Job{Reader: Text("id", Lines(100, "%d")...), Writer: into(url, "")}); report.Written != 100 {
			t.Errorf("%d written", report.Written)
		}
		expectEachOnce(t, db, "100")
	}
}
