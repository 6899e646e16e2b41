package main

import (
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"net/url"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sluice-etl/sluice/internal/assert"
	"github.com/sluice-etl/sluice/internal/testserver"
)

const canary = "canary-9@x/"

// expectNoCanary runs the command in the current folder, and searches all that it printed and wrote there.
func expectNoCanary(t *testing.T, wantStatus int, stdin string, args ...string) {
	t.Helper()
	stdout, stderr, status := sluice(t, stdin, args...)
	all := stdout + stderr
	err := filepath.WalkDir(".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			all += path + readFile(t, path)
		}
		return err
	})
	if err != nil || status != wantStatus || strings.Contains(all, "canary") || strings.Contains(all, "9@x") {
		t.Errorf("%v on %s: %v, status %d\n%s", args, stdin, err, status, all)
	}
}

func TestPasswordIsInNoOutput(t *testing.T) {
	for kind, system := range map[testserver.Kind]string{testserver.Postgres: "postgresql", testserver.MariaDB: "mysql"} {
		t.Run(system, func(t *testing.T) {
			db := testserver.NewDatabase(t, kind)
			db.Exec(t, "create table t (id int primary key)", "insert into t values (1)")
			t.Chdir(t.TempDir())
			job := func(login string) string {
				return fmt.Sprintf(`{"job": {"content": {"reader": {"name": "%sreader", "parameter": {"table": "t", %s}},
					"writer": {"name": "filewriter", "parameter": {"path": "out.csv", "writeMode": "truncate"}}}}}`, system, login)
			}
			verbose := []string{"run", "-", "--loglevel=debug", "--report=report.json", "--state=state"}
			escaped := db.URLAs(db.Name, canary)
			typed := strings.Replace(escaped, url.UserPassword("", canary).String(), ":"+canary, 1)
			logins := []string{
				fmt.Sprintf(`"url": %q, "username": %q, "password": %q`, db.URL, db.Name, canary),
				fmt.Sprintf(`"url": %q`, escaped),
				fmt.Sprintf(`"url": "%s?user=%s&password=%s"`, db.JDBC(), db.Name, url.QueryEscape(canary)),
			}

			// The user does not exist yet, so each login is refused.
			for _, login := range append(logins, fmt.Sprintf(`"url": %q`, typed), fmt.Sprintf(`"url": "%s%%zz:x"`, typed)) {
				expectNoCanary(t, 1, job(login), verbose...)
				expectNoCanary(t, 1, job(login), "-")
				expectNoCanary(t, 1, job(login+` "oops"`), verbose...)
				expectNoCanary(t, 1, job(login+`, "autoPk": "`+typed+`", "session": {"password": "`+canary+`"}`), "check", "-")
			}
			expectNoCanary(t, 1, "", "copy", typed, "out.csv", "--table=t")
			expectNoCanary(t, 0, "", "copy", typed, "out.csv", "--table=t", "--print-job")
			expectNoCanary(t, 1, job(fmt.Sprintf(`"url": %q`, db.URL)), "run", "-", "--state", escaped)
			expectNoCanary(t, 1, "", "run", typed)

			create := "create user " + db.Name + " password '" + canary + "'"
			if kind == testserver.MariaDB {
				create = "create user " + db.Name + " identified by '" + canary + "'"
			}
			db.Exec(t, create, "grant select on t to "+db.Name)
			for i, login := range logins {
				expectNoCanary(t, 0, job(login), append(verbose, "--dry-run")...)
				expectNoCanary(t, 0, job(login), verbose...)
				expectNoCanary(t, 0, job(login), "plan", "-", fmt.Sprint("run", i))
			}
		})
	}
}

func TestJobFromAURL(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != canary || r.URL.Path != "/job.yaml" {
			http.NotFound(w, r)
			return
		}
		fmt.Fprint(w, "{job: {content: {reader: {name: streamreader, parameter: {sliceRecordCount: 1, column: {value: fetched}}}, writer: {name: streamwriter}}}}")
	}))
	defer server.Close()
	base := "http://" + url.UserPassword("me", canary).String() + "@" + server.Listener.Addr().String()
	assert.Equal(t, mustSluice(t, "", "run", base+"/job.yaml?token=canary"), "fetched\n")

	t.Chdir(t.TempDir())
	expectNoCanary(t, 0, "", "check", base+"/job.yaml?token=canary")
	expectNoCanary(t, 1, "", "run", base+"/other.json?token=canary")
}
