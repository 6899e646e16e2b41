package main

import (
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/sluice-etl/sluice/internal/assert"
	"github.com/sluice-etl/sluice/internal/testserver"
)

func TestVerdictsOnPublishedJobs(t *testing.T) {
	jobs := testserver.NeedData(t, "datax", "jobs")
	verdicts, _, status := sluice(t, "", "check", "--quiet", jobs, "-Dsdb=shop", "-Dstable=orders")
	if status != 1 {
		t.Errorf("exit status %d", status)
	}
	verdicts = strings.ReplaceAll(verdicts, jobs+string(filepath.Separator), "")
	verdicts = regexp.MustCompile(`(?m)^(  \w+: )[^:]+:`).ReplaceAllString(verdicts, "$1")
	expectFile(t, "testdata/verdicts.txt", verdicts)
}

// published returns one of DataX's or Addax's example jobs, with each of its addresses,
// logins and paths replaced by the text that follows it.
func published(t *testing.T, name string, replacements ...string) string {
	t.Helper()
	job := readFile(t, testserver.NeedData(t, "datax", "jobs", name+".json"))
	for pair := range slices.Chunk(replacements, 2) {
		if !strings.Contains(job, pair[0]) {
			t.Fatalf("%s has no %s", name, pair[0])
		}
	}
	return strings.NewReplacer(replacements...).Replace(job)
}

// onServer points a job at db: every JDBC URL that begins with prefix, and every login.
func onServer(job, prefix string, db *testserver.Database) string {
	job = regexp.MustCompile(prefix+`://[^"?]*`).ReplaceAllString(job, db.JDBC())
	job = regexp.MustCompile(`"username":\s*"[^"]*"`).ReplaceAllString(job, `"username": "`+testserver.User+`"`)
	return regexp.MustCompile(`"password":\s*"[^"]*"`).ReplaceAllString(job, `"password": "`+testserver.Password+`"`)
}

// run runs a job, and returns the lines that it printed, sorted.
func run(t *testing.T, job string) []string {
	t.Helper()
	return sortedLines(mustSluice(t, job, "run", "-"))
}

func sortedLines(text string) []string {
	return slices.Sorted(slices.Values(strings.FieldsFunc(text, func(c rune) bool { return c == '\n' })))
}

// linesIn returns the lines of all files that match pattern, sorted.
func linesIn(t *testing.T, pattern string) []string {
	t.Helper()
	paths, _ := filepath.Glob(pattern)
	var text string
	for _, path := range paths {
		text += readFile(t, path)
	}
	return sortedLines(text)
}

func expectFailure(t *testing.T, job, want string) {
	t.Helper()
	if _, stderr, status := sluice(t, job, "run", "-"); status != 1 || !regexp.MustCompile(want).MatchString(stderr) {
		t.Errorf("exit status %d and %q, want 1 and %s", status, stderr, want)
	}
}

func TestPublishedStreamJobs(t *testing.T) {
	t.Parallel()
	for name, want := range map[string][]string{
		"datax-streamreader-to-streamwriter-3": slices.Repeat([]string{"10\thello，你好，世界-DataX"}, 50),
		"addax-streamreader-to-streamwriter-1": slices.Repeat([]string{"addax\t19890604\t1989-06-04 00:00:00\ttrue\ttest"}, 10),
		"addax-streamreader-to-streamwriter-3": slices.Repeat([]string{"addax\t19890604\t1989-06-04 00:00:00\ttrue"}, 10),
	} {
		assert.Equal(t, run(t, published(t, name)), want)
	}
	if report := mustSluice(t, published(t, "datax-streamreader-to-streamwriter-1"), "run", "-", "--report", "-"); !strings.Contains(report, `"written": 200,`) {
		t.Error(report)
	}

	// Its filter keeps a random half of ten records.
	var rows []string
	for len(rows) == 0 {
		rows = run(t, published(t, "addax-streamreader-to-streamwriter-2"))
	}
	for _, row := range rows {
		if !regexp.MustCompile("^My name is wgzhao\tpassword is \t395636127484816\t1989-06-04 00:00:00\ttrue\ttest\t([5-9]|10)$").MatchString(row) {
			t.Errorf("got %q", row)
		}
	}
}

func TestPublishedFileJobs(t *testing.T) {
	t.Parallel()
	dir := filepath.ToSlash(t.TempDir())
	writeFile(t, dir+"/data/a", "1,true,1.50,\"x y\",2024.03.05\n")
	writeFile(t, dir+"/data/deeper/b", "2,FALSE,-0.1, 北京 ,1999.12.31\n")
	typed := []string{"1,true,1.50,x y,2024-03-05", "2,false,-0.1,北京,1999-12-31"}

	job := published(t, "datax-txtfilereader-to-txtfilewriter-1", "/home/haiwei.luo/case00", dir)
	run(t, job)
	run(t, job) // and truncates
	assert.Equal(t, linesIn(t, dir+"/result/luohw__*"), typed)

	run(t, published(t, "addax-txtfilereader-to-txtfilewriter-1", "/tmp", dir))
	assert.Equal(t, linesIn(t, dir+"/result/txt_*"), typed)

	writeFile(t, dir+"/test.csv", "1,Ann,30\n2,Bo,41\n")
	run(t, published(t, "addax-txtfilereader-to-txtfilewriter-2", "/tmp", dir))
	assert.Equal(t, linesIn(t, dir+"/result.csv/result*"), []string{"1,Ann,30", "2,Bo,41"})

	writeFile(t, dir+"/input.txt", "007\ta,b\n2\t\n")
	run(t, published(t, "addax-txtfilereader-to-txtfilewriter-3", "/tmp", dir))
	assert.Equal(t, linesIn(t, dir+"/output/result.txt*"), []string{"007\ta,b", "2\t"})

	writeFile(t, dir+"/test1.json", `{"id": 9007199254740993, "name": "Ann", "age": 30, "score": {"math": 88.5, "english": 70}, "pubdate": "2020-09-05"}`+"\n")
	assert.Equal(t, run(t, published(t, "addax-jsonfilereader-to-streamwriter-1", "/tmp", dir)), []string{"9007199254740993\tAnn\t30\t88.5\t70\t2020-09-05 00:00:00\tconstant string"})

	run(t, published(t, "addax-streamreader-to-excelwriter-1", "/tmp/out", dir+"/sheets"))
	assert.Equal(t, run(t, published(t, "addax-excelreader-to-streamwriter-1", "/tmp/in", dir+"/sheets")), slices.Repeat([]string{"DataX\t19890604\t1989-06-04 11:22:33\ttrue\ttest"}, 1000))

}

func TestPublishedS3Jobs(t *testing.T) {
	t.Parallel()
	endpoint := "http://" + testserver.MinIO(t, "test").Addr
	job := func(name string) string {
		return published(t, name, "https://s3.example.com", endpoint, `"xxxxxxxxxxxx"`, `"`+testserver.MinIOAccessID+`"`, `"xxxxxxxxxxxxxxxxxxxxxxx"`, `"`+testserver.MinIOAccessKey+`"`)
	}
	run(t, job("addax-streamreader-to-s3writer-1"))
	run(t, job("addax-streamreader-to-s3writer-1")) // and truncates
	// Of the objects that the reader lists, the writer has made those of one pattern.
	read := regexp.MustCompile(`"(1|aa|bb_\?\?)\.csv"`).ReplaceAllString(job("addax-s3reader-to-streamwriter-1"), `"upload_*.csv"`)
	assert.Equal(t, run(t, read), slices.Repeat([]string{"Addax\t19890604\t1989-06-04 11:22:33\ttrue\ttest"}, 10))
}

func TestPublishedSQLiteJobs(t *testing.T) {
	t.Parallel()
	client, path := testserver.NeedProgram(t, "sqlite3"), filepath.Join(t.TempDir(), "test.sqlite3")
	query := func(statements string) string {
		out, err := exec.CommandContext(t.Context(), client, path, statements).CombinedOutput()
		if err != nil {
			t.Fatalf("%v: %s", err, out)
		}
		return string(out)
	}
	query(`create table test (id integer, name text); insert into test values (1, '北京'), (2, null);
		create table addax_tbl (a text, b integer, c datetime, d boolean, e blob); insert into addax_tbl (a) values ('old')`)

	assert.Equal(t, run(t, published(t, "addax-sqlitereader-to-streamwriter-1", "/tmp/test.sqlite3", path)), []string{"1\t北京", "2\tnull"})
	run(t, published(t, "addax-streamreader-to-sqlitewriter-1", "/tmp/writer.sqlite3", path))
	assert.Equal(t, query("select *, count(*) from addax_tbl group by 1, 2, 3, 4, 5"), "Addax|19880808|1988-08-08 08:08:08|1|test|1000\n")
}

func TestPublishedMySQLJobs(t *testing.T) {
	t.Parallel()
	db := testserver.NewDatabase(t, testserver.MariaDB)
	job := func(name string) string { return onServer(published(t, name), "jdbc:mysql", db) }
	db.Exec(t, "create table `table` (db_id int, id int, name text)", "insert into `table` values (1, 7, 'a'), (50, 8, null), (null, 9, '北京')",
		"create table addax_tbl (a varchar(9), b int, c datetime, d boolean, e varbinary(9))", "insert into addax_tbl (a) values ('old')",
		"create table test (id text, name text)", "insert into test values ('old', 'row')")

	assert.Equal(t, run(t, job("datax-mysqlreader-to-streamwriter-1")), []string{"7\ta", "8\tnull", "9\t北京"})

	run(t, job("addax-streamreader-to-mysqlwriter-1"))
	assert.Equal(t, db.Rows(t, "select *, count(*) from addax_tbl group by 1, 2, 3, 4, 5"), [][]string{{"Addax", "19880808", "1988-08-08 08:08:08", "1", "test", "1000"}})

	// It sends five columns into two. DataX finds that after preSql has emptied the table.
	expectFailure(t, job("datax-streamreader-to-mysqlwriter-1"), `\b2\b.*\b5\b|\b5\b.*\b2\b`)
	assert.Equal(t, db.Rows(t, "select * from test"), [][]string{{"old", "row"}})
}

func TestPublishedPostgreSQLJobs(t *testing.T) {
	t.Parallel()
	db := testserver.NewDatabase(t, testserver.Postgres)
	job := func(name string) string { return onServer(published(t, name), "jdbc:postgresql", db) }
	db.Exec(t, `create table "table" (id int, name text); insert into "table" values (1, 'a'), (2, null);
		create table users (id int, username text, email text, age int, created_at timestamp);
		insert into users values (1, 'ann', 'ann@example.com', null, '2024-01-02 03:04:05.678901');
		create table addax_tbl (id int, subid int, msg text, primary key (id, subid)); insert into addax_tbl values (1, 2, 'first');
		create table addax_tbl1 (like addax_tbl); insert into addax_tbl1 values (0, 0, 'old');
		create table test (id text, name text); insert into test values ('old', 'row');
		create table db_info (db_id int, on_line_flag bool)`)

	assert.Equal(t, run(t, job("datax-postgresqlreader-to-streamwriter-1")), []string{"1\ta", "2\tnull"})
	assert.Equal(t, run(t, job("addax-postgresqlreader-to-streamwriter-1")), []string{"1\t2\tfirst"})
	assert.Equal(t, run(t, job("addax-postgresqlreader-to-streamwriter-2")), []string{"1\tann\tann@example.com\tnull\t2024-01-02 03:04:05.678901"})

	run(t, job("addax-postgresqlreader-to-postgresqlwriter-1"))
	assert.Equal(t, db.Rows(t, "select * from addax_tbl1"), [][]string{{"1", "2", "first"}})

	run(t, job("addax-streamreader-to-postgresqlwriter-1"))
	assert.Equal(t, db.Value(t, "select count(*) from addax_tbl where id between 100 and 1000 and subid between 110 and 1100 and msg = 'update'"), "1")

	expectFailure(t, job("datax-streamreader-to-postgresqlwriter-1"), `\b2\b.*\b5\b|\b5\b.*\b2\b`)
	assert.Equal(t, db.Rows(t, "select * from test"), [][]string{{"old", "row"}})
}

func TestPublishedMySQLToPostgreSQLJobs(t *testing.T) {
	t.Parallel()
	source, target := testserver.NewDatabase(t, testserver.MariaDB), testserver.NewDatabase(t, testserver.Postgres)
	source.Exec(t, "create table users (id int primary key, name text, email text, created_time datetime(6))",
		"insert into users values (1, '北京😀', null, '2024-01-02 03:04:05.678901'), (2, '', 'b@example.com', null)",
		"create table user_events (id bigint, amount decimal(20,2))", "insert into user_events values (1, 123456789012345678.91)")
	target.Exec(t, "create table users (id int, name text, email text, created_time timestamp); create table user_events (id bigint, amount numeric)")
	for _, name := range []string{"addax-mysqlreader-to-postgresqlwriter-1", "addax-mysqlreader-to-postgresqlwriter-2"} {
		run(t, onServer(onServer(published(t, name), "jdbc:mysql", source), "jdbc:postgresql", target))
	}
	assert.Equal(t, target.Rows(t, "select * from user_events"), [][]string{{"1", "123456789012345678.91"}})
	assert.Equal(t, target.Rows(t, "select id, name, email, created_time::text from users order by id"), [][]string{{"1", "北京😀", testserver.Null, "2024-01-02 03:04:05.678901"}, {"2", "", "b@example.com", testserver.Null}})

}
