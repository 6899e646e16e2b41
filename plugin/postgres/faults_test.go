package postgres_test

import (
	"bytes"
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"go.uber.org/goleak"

	"github.com/sluice-etl/sluice/container"
	"github.com/sluice-etl/sluice/container/state"
	. "github.com/sluice-etl/sluice/internal/sqlcore/sqltest"
	"github.com/sluice-etl/sluice/internal/testserver"
	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/database"
	"github.com/sluice-etl/sluice/plugin/postgres"
	"github.com/sluice-etl/sluice/plugin/stream"
)

func proxied(t *testing.T, db *testserver.Database) (*testserver.Proxy, string) {
	proxy := testserver.NewProxy(t, db.Server.Addr)
	return proxy, db.URLAt(proxy.Addr) + "?sslmode=disable"
}

func TestConnectionLostHalfwayIsRetried(t *testing.T) {
	source := newDatabase(t, numbers("100000"))
	for _, direction := range []testserver.Direction{testserver.ToClient, testserver.ToServer} {
		target := newDatabase(t, keyless)
		proxy, _ := proxied(t, source)
		proxy.MustStrike(t, testserver.Fault{Action: testserver.Cut, Direction: direction, Bytes: 3 << 20})
		report := Run(t, Job{Reader: from(source.URLAt(proxy.Addr)), Writer: into(target.URLAt(proxy.Addr), ""), Channels: 2})
		if expectEachOnce(t, target, "100000"); report.Retries != 1 || report.Read != 100000 {
			t.Errorf("%d retries read %d rows", report.Retries, report.Read)
		}
	}
}

func TestCommitWhoseAnswerIsLostIsSettled(t *testing.T) {
	const slowCommit = `CREATE FUNCTION slow() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN PERFORM pg_sleep(0.2); RETURN NULL; END $$;
		CREATE CONSTRAINT TRIGGER slow AFTER INSERT ON t INITIALLY DEFERRED FOR EACH ROW WHEN (NEW.id = 1) EXECUTE FUNCTION slow()`
	for name, c := range map[string]struct {
		fault testserver.Fault
		setup string
	}{
		"before":         {testserver.Fault{Action: testserver.Cut}, "SELECT"},
		"after":          {testserver.Fault{Action: testserver.CutAfter}, "SELECT"},
		"arriving late":  {testserver.Fault{Action: testserver.CutAfter, Wait: 200 * time.Millisecond}, "SELECT"},
		"never arriving": {testserver.Fault{Action: testserver.CutAfter, Wait: time.Hour}, "SELECT"},
		"while it lasts": {testserver.Fault{Action: testserver.CutAfter}, slowCommit},
	} {
		for _, durable := range []bool{false, true} {
			t.Run(fmt.Sprint(name, " durable=", durable), func(t *testing.T) {
				db := newDatabase(t, keyless, c.setup)
				proxy, url := proxied(t, db)
				c.fault.Pattern, c.fault.Following = "COMMIT", "COPY"
				proxy.MustStrike(t, c.fault)
				job := Job{Reader: Text("id", Lines(100, "%d")...), Writer: into(url, "")}
				if durable {
					job.State = container.State{Store: state.Dir(t.TempDir()), Key: "test"}
				}
				if report := Run(t, job); report.Written != 100 {
					t.Errorf("%d written", report.Written)
				}
				if c.fault.Wait < time.Second {
					time.Sleep(2 * c.fault.Wait)
				}
				expectEachOnce(t, db, "100")
			})
		}
	}
}

func TestFrozenWorkerDoesNotHoldItsTask(t *testing.T) {
	source, target := newDatabase(t, numbers("20000")), newDatabase(t, "CREATE TABLE t (id integer PRIMARY KEY, v text)")
	job := Job{Reader: from(source.URL), Writer: into(target.URL, ""), Retry: container.Retry{Delay: time.Millisecond}}
	plan, err := job.Plan(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	proxy, url := proxied(t, target)
	frozen, struck := job, proxy.Inject(testserver.Fault{Action: testserver.Freeze, Bytes: 1 << 20})
	frozen.Writer = into(url, "")
	var wg sync.WaitGroup
	wg.Go(func() {
		if _, err := frozen.RunGroup(t.Context(), plan, plan.Groups[0]); err != nil {
			t.Error(err)
		}
	})
	<-struck
	results, err := job.RunGroup(t.Context(), plan, plan.Groups[0])
	proxy.Thaw()
	if wg.Wait(); err != nil {
		t.Fatal(err)
	}
	if report, err := job.Finish(t.Context(), plan, results); err != nil || report.Written != 20000 {
		t.Errorf("%d written: %v", report.Written, err)
	}
	expectEachOnce(t, target, "20000")
}

func TestStallsNameTheirCause(t *testing.T) {
	db := newDatabase(t, numbers("50000"), "CREATE TABLE u (id integer PRIMARY KEY)")
	brief := func(reader plugin.Reader[plugin.Record], writer plugin.Writer[plugin.Record]) Job {
		return Job{Reader: reader, Writer: writer, StallTimeout: 200 * time.Millisecond, Retry: container.Retry{Attempts: 1}}
	}
	Run(t, brief(postgres.NewReader(postgres.ReaderConfig{URL: db.URL, Query: "SELECT pg_sleep(0.6)"}), stream.Discard[plugin.Record]()))

	hold(t, db, "INSERT INTO u VALUES (1)")
	Fail(t, brief(Text("id", "1"), postgres.NewWriter(postgres.WriterConfig{URL: db.URL, Table: "u"})), "writer", "blocked by process")

	proxy, url := proxied(t, db)
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent(), goleak.IgnoreAnyFunction("github.com/sluice-etl/sluice/internal/testserver.(*Proxy).forward"))
	defer proxy.CutAll()
	proxy.MustStrike(t, testserver.Fault{Action: testserver.Freeze, Direction: testserver.ToClient, Bytes: 1 << 20})
	Fail(t, brief(from(url), stream.Discard[plugin.Record]()), "reader", "stall")
}

func TestDeadlockingUpsertsRejectNothing(t *testing.T) {
	// The source claims a key that it does not have, so its tasks run at once and collide.
	const keys = 40_000
	schema := plugin.Schema{{Name: "id", Kind: plugin.KindInt}, {Name: "v", Kind: plugin.KindInt}}
	source := stream.Generate(8*keys, func(i int64, rec *plugin.Record) {
		rec.Reset(schema)
		rec.Set(0, plugin.Int(i*[...]int64{1, keys - 1, 7, 11, 13, 17, 19, 23}[i/keys]%keys))
		rec.Set(1, plugin.Int(i))
	})
	db := newDatabase(t, "CREATE TABLE t (id integer PRIMARY KEY, v integer)")
	report := Run(t, Job{Reader: stream.WithSchema(source, schema, "id"), Writer: into(db.URL+"?deadlock_timeout=20", database.Upsert), Channels: 8})
	if expectEachOnce(t, db, "40000"); report.Written != 8*keys || report.Retries == 0 {
		t.Errorf("%d written, after %d retries", report.Written, report.Retries)
	}
}

func TestServerCrashLosesNoRowsUnnoticed(t *testing.T) {
	server := testserver.Dedicated(t, testserver.Postgres)
	db := server.NewDatabase(t)
	db.Exec(t, keyless, "CREATE UNLOGGED TABLE u (id integer)")
	crashing := func(table string) Job {
		return Job{Reader: Text("id", Lines(4000, "%d")...), Writer: postgres.NewWriter(postgres.WriterConfig{URL: db.URL, Table: table}), Channels: 4,
			Hooks: append(BeforeTask(2, func() {
				if err := server.Restart(); err != nil {
					t.Error(err)
				}
			}), OneAtATime())}
	}
	durable := crashing("u")
	durable.State = container.State{Store: state.Dir(t.TempDir()), Key: "test"}
	Fail(t, durable, "UNLOGGED", "without state")
	Fail(t, crashing("u"), "UNLOGGED", "may have crashed")
	Run(t, crashing("t"))
	Equal(t, Read(t, Job{Reader: postgres.NewReader(postgres.ReaderConfig{URL: db.URL, Query: "SELECT count(*), count(DISTINCT id) FROM t"})}), "4000|4000")
}

func TestPasswordIsInNoOutput(t *testing.T) {
	const password = "canary-9@x/"
	db := newDatabase(t, keyless, "INSERT INTO t VALUES (1, 'a')")
	role := "user_" + db.Name
	db.Exec(t, "CREATE ROLE "+role+" SUPERUSER LOGIN PASSWORD '"+password+"'")
	place := db.Server.Addr + "/" + db.Name
	for text, works := range map[string]bool{
		"postgres://" + role + ":" + password + "@" + place:                                   true,
		"postgresql://" + role + ":" + url.QueryEscape(password) + "@" + place:                true,
		"jdbc:postgresql://" + place + "?user=" + role + "&password=" + password + "&x=1":     true,
		"postgres://nobody:" + password + "@" + place:                                         false,
		"postgres://" + role + ":" + password + "@" + place + "?sslmode=maybe":                false,
		"postgres://" + role + ":" + password + "@127.0.0.1:port/db":                          false,
		"postgre://" + role + ":" + password + "@" + place:                                    false,
		"host=127.0.0.1 password='" + password:                                                false,
		"postgres://" + role + ":" + password + "@" + place + "?sslpassword=canary&sslmode=x": false,
	} {
		var out bytes.Buffer
		job := Job{Reader: from(text), Writer: into(text, ""), Logger: slog.New(slog.NewTextHandler(&out, &slog.HandlerOptions{Level: slog.LevelDebug})),
			Hooks: []container.Hooks{{Schedule: func(_ context.Context, plan *container.Plan) error { return json.NewEncoder(&out).Encode(plan) }}}}
		report, err := job.Run(t.Context())
		fmt.Fprintf(&out, "%+v %+v", report, err)
		if (err == nil) != works || report.Retries > 0 || strings.Contains(out.String(), "canary") {
			t.Errorf("%s: %s", text, &out)
		}
	}
}

func TestSmallTablesTakeFewRoundTrips(t *testing.T) {
	const tables = 50
	source, target := newDatabase(t, Lines(tables, "CREATE TABLE t%d (id integer PRIMARY KEY)")...), newDatabase(t)
	source.Exec(t, Lines(tables, "INSERT INTO t%d VALUES (1)")...)
	proxy, _ := proxied(t, source)
	// The server ends each round trip with ReadyForQuery. A table takes one to read, and
	// one each to begin, copy and commit.
	struck := proxy.Inject(testserver.Fault{Action: testserver.Delay, Direction: testserver.ToClient, Pattern: "Z\x00\x00\x00\x05", Skip: 4*tables + 40})
	Run(t, Job{
		Reader: postgres.NewReader(postgres.ReaderConfig{URL: source.URLAt(proxy.Addr) + "?sslmode=disable", Table: "*"}),
		Writer: postgres.NewWriter(postgres.WriterConfig{URL: target.URLAt(proxy.Addr) + "?sslmode=disable", CreateTable: true}),
	})
	select {
	case <-struck:
		t.Error("the job took more than four round trips a table")
	default:
	}
}

func TestBlockedPreSQLStallsAndSlowOneDoesNot(t *testing.T) {
	db := newDatabase(t, keyless)
	preparing := func(statement string) Job {
		return Job{Reader: Text("id", "1"), StallTimeout: 200 * time.Millisecond,
			Writer: postgres.NewWriter(postgres.WriterConfig{URL: db.URL, Table: "t", PreSQL: []string{statement}})}
	}
	Run(t, preparing("SELECT pg_sleep(0.6)"))
	hold(t, db, "SELECT FROM t")
	Fail(t, preparing("TRUNCATE t"), "blocked by process")
}

// hold runs a statement in a transaction that stays open.
func hold(t *testing.T, db *testserver.Database, statement string) *sql.Tx {
	t.Helper()
	tx, err := db.DB.Begin()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = tx.Rollback() })
	if _, err := tx.Exec(statement); err != nil {
		t.Fatal(err)
	}
	return tx
}

func TestRefreshDeletesTheRowsOfAWriterThatItWaitedFor(t *testing.T) {
	db := newDatabase(t, keyless)
	other := hold(t, db, "INSERT INTO t VALUES (7)")
	var wg sync.WaitGroup
	defer wg.Wait()
	wg.Go(func() {
		for waiting := false; !waiting && !t.Failed(); time.Sleep(10 * time.Millisecond) {
			_ = db.DB.QueryRow("SELECT EXISTS (SELECT FROM pg_locks WHERE relation = 't'::regclass AND NOT granted)").Scan(&waiting)
		}
		_ = other.Commit()
	})
	Run(t, Job{Reader: Text("id", "1"), Writer: into(db.URL+"?default_transaction_isolation=serializable", database.Refresh)})
	expect(t, db, "SELECT id FROM t", "1")
}

func TestFailedPreSQLKeepsTheServersError(t *testing.T) {
	db := newDatabase(t, keyless)
	job := Job{Reader: Text("id", "1"), Writer: postgres.NewWriter(postgres.WriterConfig{URL: db.URL, Table: "t", PreSQL: []string{"SELECT 1 / 0"}})}
	_, err := job.Run(t.Context())
	if server, ok := errors.AsType[*pgconn.PgError](err); !ok || server.Code != "22012" || plugin.IsBadRecord(err) {
		t.Errorf("%#v", err)
	}
}
