package jobfile_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/sluice-etl/sluice/container"
	"github.com/sluice-etl/sluice/internal/jobfile"
	"github.com/sluice-etl/sluice/plugin"
)

type login struct {
	Username string
	Password plugin.Secret
}

// A column is "*" or an object.
type column struct {
	All    bool   `param:"-"`
	Format string `doc:"A pattern."`
}

func (c *column) UnmarshalText(text []byte) error {
	c.All = string(text) == "*"
	return nil
}

// params has every shape that a plugin may use.
type params struct {
	login
	URL        string   `param:"url"`
	Path       []string `example:"[\"in.csv\"]" doc:"Files to read."`
	SplitPk    string
	WriteMode  string
	Where      string
	BatchSize  int8
	FetchSize  int `doc:"Ignored: rows are streamed."`
	Limit      *uint
	Ratio      float64
	Print      *bool
	Wait       time.Duration
	Kind       plugin.Kind
	Phrase     plugin.Secret
	Types      map[string]plugin.Kind
	Set        json.RawMessage
	Extra      any
	Column     []column
	Connection []struct {
		JdbcURL  []string `param:"jdbcUrl,required"`
		QuerySQL []string `param:"querySql"`
	}
}

// A made plugin keeps the parameters that it was made from.
type made struct {
	plugin.ReaderFunc[plugin.Record]
	params params
}

func registry(t testing.TB) plugin.Registry {
	t.Helper()
	check := func(p params) (err error) {
		if p.WriteMode == "panic" {
			panic("as asked")
		}
		if p.WriteMode == "bad" {
			err = errors.Join(plugin.BadParam("writeMode", "is bad"), plugin.BadParam("connection[0].jdbcUrl[0]", "is worse"))
		}
		if p.WriteMode == "leak" {
			err = fmt.Errorf("cannot use %q, %s or %s", p.URL, string(p.Password), string(p.Phrase))
		}
		return err
	}
	r, err := plugin.NewRegistry(
		plugin.ReaderFactory("testreader", "Reads.", func(p params) (plugin.Reader[plugin.Record], error) { return made{params: p}, check(p) }),
		plugin.WriterFactory("testwriter", "Writes.", func(p params) (plugin.Writer[plugin.Record], error) {
			return plugin.WriterFunc[plugin.Record](nil), check(p)
		}))
	if err != nil {
		t.Fatal(err)
	}
	return r
}

// jobText returns a job whose reader's parameters are on line 2, its settings on line 4
// and any further top-level members on line 5.
func jobText(parameters, setting, top string) string {
	return `{"job": {"content": [{"reader": {"name": "testreader", "parameter": {` + "\n" + parameters +
		"\n" + `}}, "writer": {"name": "testwriter"}}], "setting": {` + "\n" + setting + "}},\n" + top + "}"
}

func read(t testing.TB, loader jobfile.Loader, text string) (*jobfile.File, error) {
	t.Helper()
	if loader.Registry.Names() == nil {
		loader.Registry = registry(t)
	}
	return loader.Read("job.json", strings.NewReader(text))
}

func mustRead(t testing.TB, loader jobfile.Loader, text string) container.Job[plugin.Record] {
	t.Helper()
	file, err := read(t, loader, text)
	if err != nil {
		t.Fatal(err)
	}
	return file.Jobs[0]
}

// brief renders notes as "line key: message", with keys relative to the reader's parameters.
func brief(notes []jobfile.Note) (lines []string) {
	for _, n := range notes {
		lines = append(lines, fmt.Sprintf("%d %s: %s", n.Line, strings.TrimPrefix(n.Key, "job.content[0].reader.parameter."), n.Message))
	}
	return lines
}

func faults(t *testing.T, loader jobfile.Loader, text string) []string {
	t.Helper()
	_, err := read(t, loader, text)
	list, ok := errors.AsType[jobfile.Faults](err)
	if !ok {
		t.Fatalf("got %v, want faults", err)
	}
	return brief(list)
}

func environment(values map[string]string) func(string) (string, bool) {
	return func(name string) (string, bool) { value, ok := values[name]; return value, ok }
}

func TestParametersDecodeExactly(t *testing.T) {
	job := mustRead(t, jobfile.Loader{}, jobText(`
		"username": 12345678901234567890.10, "password": "${$}ecret", "path": "one.csv", "batchSize": "010", "limit": 0, "ratio": "0.5",
		"print": "FALSE", "wait": "1m", "kind": "DATE", "types": {"zip": "text"}, "set": {"z": 1.50, "a": "<"}, "extra": [1.10],
		"where": null, "column": ["*", {"format": 5}], "connection": {"jdbcUrl": "u", "querySql": ""}`, "", ""))
	want := params{
		login: login{"12345678901234567890.10", "$ecret"}, Path: []string{"one.csv"}, BatchSize: 10, Limit: new(uint(0)), Ratio: 0.5,
		Print: new(false), Wait: time.Minute, Kind: plugin.KindDate, Types: map[string]plugin.Kind{"zip": plugin.KindText},
		Set: json.RawMessage(`{"z":1.50,"a":"<"}`), Extra: []any{json.Number("1.10")}, Column: []column{{All: true}, {Format: "5"}},
	}
	want.Connection = append(want.Connection, struct {
		JdbcURL  []string `param:"jdbcUrl,required"`
		QuerySQL []string `param:"querySql"`
	}{JdbcURL: []string{"u"}})
	if diff := cmp.Diff(want, job.Reader.(made).params, cmp.AllowUnexported(params{})); diff != "" {
		t.Error(diff)
	}
}

func TestEveryFaultIsReportedAtOnce(t *testing.T) {
	got := faults(t, jobfile.Loader{}, `{
"job": {
  "setting": {"speed": 1048576, "errorLimit": {"percentage": 2}, "timeout": 60},
  "content": [{
    "reader": {"name": "testreader", "parameter": {
      "splitPK": "id",
      "writerMode": "insert",
      "batchSize": 300,
      "limit": 1.9,
      "print": "yes",
      "where": "day = ${day}",
      "path": ["a", null],
      "querySql": "select 1",
      "types": {"a": "blob"},
      "connection": [{"where": "a = 1"}],
      "url": "a", "url": "b"}},
    "transformer": [{"name": "dx_groovy"}, {"name": "testwriter"}],
    "writer": {"name": "testwriter", "parameter": {
      "writeMode": "bad", "ratio": "NaN",
      "connection": {"jdbcUrl": "u"}}}}]},
"core": {"transport": {"channel": {"capacity": 0}}},
"common": {"column": {"timeZone": "Asia/Beijing", "encoding": "GBK"}}}`)
	want := []string{
		`3 job.setting.speed: want an object with keys such as channel, record, byte, not a number`,
		`3 job.setting.errorLimit.percentage: is a share from 0 to 1: write 0.02 for 2%`,
		`3 job.setting.timeout: want a duration with its unit, such as "90s" or "2h", not "60"`,
		`6 splitPK: unknown key; did you mean "splitPk"?`,
		`7 writerMode: unknown key; did you mean "writeMode"?`,
		`8 batchSize: "300" is out of range`,
		`9 limit: want a whole number, not "1.9"`,
		`10 print: want true or false, not "yes"`,
		`11 where: the variable day is not defined; pass -Dday=VALUE, or write ${env:day} to read the environment`,
		`12 path[1]: want text, not null`,
		`13 querySql: has no effect here; it belongs inside connection`,
		`14 types.a: unknown type "blob"; use one of bool, int, uint, float32, float64, date, time, timestamp, instant, decimal, text, bytes, uuid, json, native`,
		`15 connection[0].jdbcUrl: is required`,
		`15 connection[0].where: has no effect here; it belongs one level up, beside connection`,
		`16 url: is also set on line 16, to something else; keep one`,
		`17 job.content[0].transformer[0].name: dx_groovy is not supported; write it with the expr transformer, whose "filter" keeps records and whose "set" computes columns`,
		`17 job.content[0].transformer[1].name: testwriter is a writer, not a transformer`,
		`19 job.content[0].writer.parameter.writeMode: is bad`,
		`19 job.content[0].writer.parameter.ratio: "NaN" is out of range`,
		`20 job.content[0].writer.parameter.connection.jdbcUrl: is worse`,
		`21 core.transport.channel.capacity: must be positive`,
		`22 common.column.timeZone: unknown time zone "Asia/Beijing"; write a name such as Asia/Shanghai or an offset such as GMT+8`,
		`22 common.column.encoding: bytes become text only as UTF-8; for a file in another encoding, set the plugin's own encoding`,
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestOneMistakeIsOneFault(t *testing.T) {
	plain := jobText("", "", "")
	for _, c := range []struct{ text, want string }{
		{`[]`, "want an object"},
		{`{}`, "job: is required"},
		{`{"job": {"content": []}}`, "job.content: is required"},
		{`{"job": {"content": [7]}}`, "job.content[0]: want an object"},
		{`{"jbo": {}}`, `did you mean "job"`},
		{strings.Replace(plain, `"reader"`, `"Reader"`, 1), `did you mean "reader"`},
		{strings.Replace(plain, "testwriter", "testWriter", 1), `did you mean "testwriter"`},
		{strings.Replace(plain, "testwriter", "${w}", 1), "variable w is not defined"},
		{strings.Replace(plain, "testwriter", "magicwriter", 1), "this program has testwriter"},
		{strings.Replace(plain, "testreader", "oraclereader", 1), "oraclereader is not supported; use rdbmsreader"},
		{strings.Replace(plain, "testwriter", "hdfswriter", 1), "hdfswriter is not supported; use filewriter"},
		{jobText(`"whereSql": "a = 1"`, "", ""), `did you mean "where"`},
		{jobText(`"column": [{"fromat": "yyyy"}]`, "", ""), `did you mean "format"`},
		{strings.Replace(plain, `"writer"`, `"writer": null, "writer"`, 1), "is also set on line 3"},
		{jobText(`"mode": "upsert"`, "", ""), `did you mean "writeMode"`},
		{jobText(`"batchSize": ${n}`, "", ""), "variable n is not defined"},
		{jobText(`"password": "${env:PW}"`, "", ""), "no environment variables"},
		{jobText(`"password": "${enc:AAAA}"`, "", ""), "encrypted passwords are not supported"},
		{jobText(`"*password": "AAAA"`, "", ""), "encrypted values are not supported"},
		{jobText(`"writeMode": "panic"`, "", ""), "the plugin panicked: as asked"},
		{jobText("", `"keyVersion": "v1"`, ""), "encrypted values are not supported"},
		{jobText("", `"speed": {"bytes": 100}`, ""), `did you mean "byte"`},
		{jobText("", `"channel": 4`, ""), "belongs inside speed"},
		{jobText("", `"speed": {"channel": 100000}`, ""), "at most 4096"},
		{jobText("", `"errorLimit": {"record": -1}`, ""), "must not be negative"},
		{jobText("", `"state": "postgres://db/state"`, ""), "only in a directory"},
		{jobText("", "", `"setting": {"speed": {"channel": 4}}`), "belongs inside job"},
		{jobText("", "", `"common": {"column": {"timeZone": "Local"}}`), "unknown time zone"},
		{jobText("", "", `"common": {"column": {"extraFormats": ["yyyy", "'open"]}}`), "extraFormats[1]: "},
		{strings.Replace(plain, `"content"`, `"preHandler": {"pluginType": "writer"}, "content"`, 1), "handlers are not supported"},
	} {
		if got := faults(t, jobfile.Loader{}, c.text); len(got) != 1 || !strings.Contains(got[0], c.want) {
			t.Errorf("%s\ngot %q, want one fault with %q", c.text, got, c.want)
		}
	}
}

func TestWhatIsIgnoredIsAWarning(t *testing.T) {
	file, err := read(t, jobfile.Loader{}, jobText(`"owner": "me", "path": "$day", "where": "v$session", "set": "$env[0]", "where2": "old"`,
		`"speed": {"bytes": -1, "channel": ""}`, `"setting": {}, "$schema": "job.schema.json"`))
	if err != nil {
		t.Fatal(err)
	}
	want := []string{"2 owner: unknown key, ignored", "2 path: $day is not a defined variable, and stays as written", "2 where2: unknown key, ignored"}
	if diff := cmp.Diff(want, brief(file.Warnings)); diff != "" {
		t.Error(diff)
	}
}

func TestAnUndefinedVariableNeverReachesSQL(t *testing.T) {
	text := jobText(`"where": "d = '$day' and c = '${$}USD'", "connection": {"jdbcUrl": "u", "querySql": ["select $1, $body$, $id"]}`, "", "")
	want := []string{
		"2 where: the variable day is not defined; pass -Dday=VALUE, or write ${$} for a dollar sign",
		"2 connection.querySql[0]: the variable id is not defined; pass -Did=VALUE, or write ${$} for a dollar sign",
	}
	if diff := cmp.Diff(want, faults(t, jobfile.Loader{}, text)); diff != "" {
		t.Error(diff)
	}
}

func TestDifferencesFromDataXFollowTheFile(t *testing.T) {
	for text, want := range map[string][]string{
		jobText("", `"errorLimit": {"record": 0, "percentage": 0.02}`, ""): nil,
		jobText(`"fetchSize": {"any": "thing"}`, "", ""): {
			"2 fetchSize: ignored: rows are streamed",
			"3 job.setting: with no errorLimit, the first bad record fails the job; DataX drops any number of them",
		},
		jobText("", `"speed": {"byte": 9}, "errorLimit": {"record": 1, "percentage": 0.02}`, ""): {
			"4 job.setting.speed.byte: limits the job as a whole; DataX refuses it without a limit for each channel",
			"4 job.setting.errorLimit.percentage: applies as well as record; DataX ignores it",
		},
	} {
		file, err := read(t, jobfile.Loader{}, text)
		if err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(want, brief(file.Differences)); diff != "" {
			t.Error(diff)
		}
	}
}

func TestSeveralEntriesRunOnlyWhenAsked(t *testing.T) {
	const entry = `{"reader": {"name": "testreader", "parameter": {"where": "%d"}}, "writer": {"name": "testwriter"}}`
	text := fmt.Sprintf(`{"job": {"setting": {"allContent": ${all}}, "content": [`+entry+",\n"+entry+`]}}`, 1, 2)

	got := faults(t, jobfile.Loader{Vars: map[string]string{"all": "false"}}, text)
	if len(got) != 1 || !strings.HasPrefix(got[0], "2 job.content[1]:") || !strings.Contains(got[0], "allContent") {
		t.Errorf("got %q", got)
	}
	all := jobfile.Loader{Vars: map[string]string{"all": "true"}}
	if file, err := read(t, all, text); err != nil || len(file.Jobs) != 2 || file.Jobs[1].Reader.(made).params.Where != "2" {
		t.Errorf("got %+v, %v", file, err)
	}
	all.State = "state"
	if got := faults(t, all, text); !strings.Contains(got[0], "cannot go with a state") {
		t.Errorf("got %q", got)
	}
}

func TestPasswordsAreInNoFaultOrWarning(t *testing.T) {
	loader := jobfile.Loader{LookupEnv: environment(map[string]string{"PW": "canary-9@x/"})}
	for _, parameters := range []string{
		`"password": "canary-9@x/" "url": "u"`,
		`"password": ["canary-9@x/"]`,
		`"password": "x${canary}"`,
		`"phrase": "x${canary}y$canary"`,
		`"passwrod": "canary-9@x/"`,
		`"connection": "postgres://u:canary-9@x/@db/shop"`,
		`"batchSize": "postgres://u:canary-9@x/@db/shop"`,
		`"kind": "postgres://u:canary-9@x/@db/shop"`,
		`"url": "postgres://u:${canary}x@db/shop", "limit": -1, "password": "$canary"`,
		`"writeMode": "leak", "url": "postgres://u:${env:PW}@db/shop", "password": "canary-9@x/", "phrase": "canary 2"`,
	} {
		got := strings.Join(faults(t, loader, jobText(parameters, "", "")), "\n")
		if strings.Contains(got, "canary") {
			t.Errorf("%s: %s", parameters, got)
		}
	}
	if file, err := read(t, loader, jobText(`"phrase": "$canary", "url": "mysql://u:$canary@db/"`, "", "")); err != nil || file.Warnings != nil {
		t.Errorf("got %+v, %v", file, err)
	}
}

func TestYAMLFaultsHaveTheirLines(t *testing.T) {
	path := filepath.Join(t.TempDir(), "job.yaml")
	text := "job:\n  content:\n    reader:\n      name: testreader\n      parameter:\n        batchSize: 0x10\n    writer: {name: testwriter}\n"
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	_, err := jobfile.Loader{Registry: registry(t)}.Load(path)
	if want := path + `:6:9: job.content.reader.parameter.batchSize: want a whole number, not "0x10"`; err == nil || err.Error() != want {
		t.Errorf("got %v, want %s", err, want)
	}
}

func FuzzRead(f *testing.F) {
	f.Add(jobText(`"path": [${v}], "connection": {"jdbcUrl": "a://b:c@d"}, "types": {"a": "int"}, "set": {"a": 1}, "writeMode": "bad"`,
		`"speed": {"byte": 10, "channel": 2}, "errorLimit": {"record": 1, "percentage": 1}, "rejects": "r.jsonl"`,
		`"core": {"transport": {"channel": {"speed": {"byte": 2}}}}, "common": {"column": {"timeZone": "GMT+8"}}`), "1, 2")
	f.Add(jobText(`"where": "$v"`, `"speed": [{"record": 1}]`, ""), "")
	plugins := registry(f)
	f.Fuzz(func(t *testing.T, text, value string) {
		file, err := read(t, jobfile.Loader{Registry: plugins, Vars: map[string]string{"v": value}}, text)
		if list, ok := errors.AsType[jobfile.Faults](err); err != nil && (!ok || list[0].Line < 1) {
			t.Fatalf("an error with no place: %v", err)
		} else if err != nil {
			return
		}
		for _, job := range file.Jobs {
			if job.Reader == nil || job.Writer == nil || job.Channels < 1 {
				t.Fatalf("accepted, and gave %+v", job)
			}
		}
		if len(file.Jobs) == 0 {
			t.Fatal("accepted, and gave no job")
		}
	})
}
