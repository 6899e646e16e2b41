package mysql_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sluice-etl/sluice/container"
	"github.com/sluice-etl/sluice/container/state"
	"github.com/sluice-etl/sluice/internal/assert"
	"github.com/sluice-etl/sluice/internal/sqlcore/sqltest"
	"github.com/sluice-etl/sluice/internal/testserver"
	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/mysql"
	"github.com/sluice-etl/sluice/plugin/stream"
)

// proxied returns a proxy to the server, and a URL through it that it can read.
func proxied(t *testing.T, d *db) (*testserver.Proxy, string) {
	p := testserver.NewProxy(t, d.Server.Addr)
	return p, d.URLAt(p.Addr) + "?ssl-mode=DISABLED"
}

func keyless(t *testing.T, d *db, rows int) (check func()) {
	d.Exec(t, "create table src (id int, v text)", "create table dst like src")
	series(t, d, "src", "i, repeat('x', 50)", rows)
	return func() {
		t.Helper()
		holds(t, d, "select count(*), count(distinct id) from dst", fmt.Sprintf("%d|%[1]d", rows))
	}
}

func TestConnectionsThatBreakHalfwayLeaveEachRowOnce(t *testing.T) {
	onPaths(t, func(t *testing.T, d *db) {
		once := keyless(t, d, 20000)
		p, url := proxied(t, d)
		p.MustStrike(t, testserver.Fault{Direction: testserver.ToClient, Bytes: 900_000})
		p.MustStrike(t, testserver.Fault{Direction: testserver.ToServer, Bytes: 1_000_000})
		report := runRetrying(t, job{Reader: mysql.NewReader(mysql.ReaderConfig{URL: url, Table: "src"}), Writer: writing(url, "dst", "")})
		once()
		assert.Equal(t, report.Written, 20000)
	})
}

func TestAJobOutlivesACrashOfTheServer(t *testing.T) {
	d := testserver.Dedicated(t, testserver.MariaDB).NewDatabase(t)
	once := keyless(t, d, 20000)
	var crash sync.Once
	halfway := plugin.TransformerFunc[plugin.Record](func(_ context.Context, rec *plugin.Record) (err error) {
		if rec.Get(0).Int() == 15000 {
			crash.Do(func() { err = d.Server.Restart() })
		}
		return err
	})
	report := runRetrying(t, job{
		Name: "crash", Reader: from(d, "src"), Transformers: []plugin.Transformer[plugin.Record]{halfway}, Writer: into(d, "dst"),
		State: container.State{Store: state.Dir(t.TempDir())},
	})
	once()
	if report.Retries == 0 {
		t.Error("the job never noticed the crash")
	}
}

func TestACommitWhoseAnswerIsLostDoublesNothing(t *testing.T) {
	onPaths(t, func(t *testing.T, d *db) {
		once := keyless(t, d, 100)
		for name, fault := range map[string]testserver.Fault{
			"before": {Action: testserver.Cut},
			"after":  {Action: testserver.CutAfter},
			"slow":   {Action: testserver.CutAfter, Wait: 300 * time.Millisecond},
		} {
			t.Run(name, func(t *testing.T) {
				p, url := proxied(t, d)
				fault.Pattern, fault.Following = "COMMIT", "START TRANSACTION"
				d.Exec(t, "truncate dst")
				p.MustStrike(t, fault)
				report := runRetrying(t, job{Name: name, Reader: from(d, "src"), Writer: writing(url, "dst", ""), State: container.State{Store: state.Dir(t.TempDir())}})
				time.Sleep(fault.Wait)
				once()
				assert.Equal(t, report.Written, 100)
				holds(t, d, "show tables", "digits", "dst", "src")

				d.Exec(t, "truncate dst")
				p.MustStrike(t, fault)
				sqltest.Fail(t, job{Reader: from(d, "src"), Writer: writing(url, "dst", "")}, "outcome unknown")
				holds(t, d, "select count(*) - count(distinct id) from dst", "0")
			})
		}
	})
}

func TestAHalfOpenConnectionDoesNotKeepItsLocksFromTheRetry(t *testing.T) {
	onServers(t, func(t *testing.T, d *db) {
		d.Exec(t, "create table t (id int primary key)")
		p, url := proxied(t, d)
		p.MustStrike(t, testserver.Fault{Action: testserver.Freeze, Pattern: "COMMIT", Following: "START TRANSACTION"})
		runRetrying(t, job{
			Name: "frozen", Reader: records("id", row(1)), Writer: writing(url, "t", ""),
			State: container.State{Store: state.Dir(t.TempDir())}, StallTimeout: 1500 * time.Millisecond,
		})
		p.Thaw() // the old COMMIT arrives at last
		holds(t, d, "select id from t", "1")
	})
}

func TestPermanentFaultsAreNotRetried(t *testing.T) {
	onServers(t, func(t *testing.T, d *db) {
		d.Exec(t, "create table t (id int)")
		p, url := proxied(t, d)
		for word, config := range map[string]mysql.ReaderConfig{
			"nothing":       {URL: url, Query: "select nothing from t"},
			"ambiguous":     {URL: url, Query: "select id from t a, t b"},
			"syntax":        {URL: url, Query: "select from"},
			"Access denied": {URL: url, Table: "t", Password: "wrong"},
		} {
			_, before := p.Connections()
			sqltest.Fail(t, job{Reader: mysql.NewReader(config), Writer: stream.Discard[plugin.Record]()}, word)
			if _, after := p.Connections(); after-before != 1 {
				t.Errorf("%s: it connected %d times", word, after-before)
			}
		}
	})
}

func TestAStatementThatIsNoQueryIsNotRun(t *testing.T) {
	onServers(t, func(t *testing.T, d *db) {
		d.Exec(t, "create table t (id int)", "insert into t values (1)")
		for _, statement := range []string{"delete from t", "delete from t limit 5", "truncate t", "select 1; delete from t"} {
			sqltest.Fail(t, job{Reader: query(d, statement), Writer: stream.Discard[plugin.Record]()})
			holds(t, d, "select id from t", "1")
		}
	})
}

func TestStallsNameTheirSideAndCause(t *testing.T) {
	const patience = 400 * time.Millisecond
	once := container.Retry{Attempts: 1}
	onServers(t, func(t *testing.T, d *db) {
		keyless(t, d, 20000)
		p, url := proxied(t, d)
		p.MustStrike(t, testserver.Fault{Action: testserver.Freeze, Direction: testserver.ToClient, Bytes: 500_000})
		sqltest.Fail(t, job{Reader: mysql.NewReader(mysql.ReaderConfig{URL: url, Table: "src"}), Writer: into(d, "dst"), StallTimeout: patience, Retry: once}, "reader")
		p.MustStrike(t, testserver.Fault{Action: testserver.Freeze, Direction: testserver.ToServer, Bytes: 500_000})
		sqltest.Fail(t, job{Reader: from(d, "src"), Writer: writing(url, "dst", ""), StallTimeout: patience, Retry: once, Timeout: 20 * time.Second}, "writer", "network")
		p.CutAll()

		run(t, job{Reader: query(d, "select sleep(1)"), Writer: stream.Discard[plugin.Record](), StallTimeout: patience})

		d.Exec(t, "create table locked (id int primary key)")
		rival, err := d.DB.Begin()
		if err != nil {
			t.Fatal(err)
		}
		defer func() { _ = rival.Rollback() }()
		if _, err := rival.Exec("insert into locked values (1)"); err != nil {
			t.Fatal(err)
		}
		sqltest.Fail(t, job{Reader: records("id", row(1)), Writer: into(d, "locked"), StallTimeout: patience, Retry: once}, "blocked by connection")
	})
}

func TestBlockedPreSQLStallsAndASlowOneDoesNot(t *testing.T) {
	onServers(t, func(t *testing.T, d *db) {
		d.Exec(t, "create table t (id int primary key)")
		preparing := func(statement string) job {
			return job{Reader: records("id", row(1)), StallTimeout: 300 * time.Millisecond, Timeout: 20 * time.Second,
				Writer: mysql.NewWriter(mysql.WriterConfig{URL: d.URL, Table: "t", PreSQL: []string{statement}})}
		}
		run(t, preparing("do sleep(0.8)"))

		rival, err := d.DB.Begin()
		if err != nil {
			t.Fatal(err)
		}
		defer func() { _ = rival.Rollback() }()
		if _, err := rival.Exec("select id from t for update"); err != nil {
			t.Fatal(err)
		}
		sqltest.Fail(t, preparing("delete from t"), "blocked by connection")
		sqltest.Fail(t, preparing("truncate t"), "metadata lock")
	})
}

func TestACancelledJobLeavesNoRowAndNoConnection(t *testing.T) {
	onPaths(t, func(t *testing.T, d *db) {
		keyless(t, d, 20000)
		p, url := proxied(t, d)
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		halfway := plugin.TransformerFunc[plugin.Record](func(_ context.Context, rec *plugin.Record) error {
			if rec.Get(0).Int() == 15000 {
				cancel()
			}
			return nil
		})
		j := job{Reader: mysql.NewReader(mysql.ReaderConfig{URL: url, Table: "src"}), Transformers: []plugin.Transformer[plugin.Record]{halfway}, Writer: writing(url, "dst", "")}
		if _, err := j.Run(ctx); err == nil {
			t.Error("the job succeeded")
		}
		for deadline := time.Now().Add(20 * time.Second); ; time.Sleep(20 * time.Millisecond) {
			if open, _ := p.Connections(); open == 0 {
				break
			} else if time.Now().After(deadline) {
				t.Fatalf("%d connections are left", open)
			}
		}
		holds(t, d, "select count(*) from dst", "0")
	})
}

func TestAPasswordAppearsNowhere(t *testing.T) {
	const password = "canary-9@x/"
	onServers(t, func(t *testing.T, d *db) {
		d.Exec(t, "create table src (v text)", "insert into src values ('1'), ('x')", "create table dst (v int)")
		url := newUser(t, d, "all on "+d.Name+".*")
		user, at := "u"+d.Name, d.Server.Addr+"/"+d.Name
		d.Exec(t, "alter user "+user+" identified by '"+password+"'")

		var seen bytes.Buffer
		dir := t.TempDir()
		for want, configs := range map[string][]mysql.ReaderConfig{
			"not a number": {
				{URL: url, Password: password}, {URL: d.URLAs(user, password)}, {URL: "mysql://" + user + ":" + password + "@" + at},
				{URL: "jdbc:mysql://" + at + "?user=" + user + "&password=" + password},
			},
			"Access denied": {{URL: "mysql://" + user + ":" + password + "!@" + at}},
			"URL":           {{URL: "mysql://" + user + ":" + password + "@127.0.0.1:port/db"}, {URL: "mysql:/u:" + password + "@" + at}, {URL: url + "?password=x&" + password}},
		} {
			for i, config := range configs {
				config.Table = "src"
				j := job{
					Name: fmt.Sprint(want, i), Reader: mysql.NewReader(config), State: container.State{Store: state.Dir(dir)},
					Writer: mysql.NewWriter(mysql.WriterConfig{URL: config.URL, Password: config.Password, Table: "dst"}),
					Logger: slog.New(slog.NewTextHandler(&seen, &slog.HandlerOptions{Level: slog.LevelDebug})),
				}
				report, err := j.Run(t.Context())
				if err == nil || !strings.Contains(err.Error(), want) {
					t.Errorf("%s: got %v", j.Name, err)
				}
				data, _ := json.Marshal(report)
				fmt.Fprintf(&seen, "%+v %s", err, data)
			}
		}
		_ = filepath.WalkDir(dir, func(path string, _ fs.DirEntry, _ error) error {
			data, _ := os.ReadFile(path)
			seen.Write(data)
			return nil
		})
		if strings.Contains(seen.String(), "canary") {
			t.Errorf("the password is in:\n%s", &seen)
		}
	})
}
