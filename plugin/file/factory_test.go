package file_test

import (
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"

	"github.com/sluice-etl/sluice/config"
	"github.com/sluice-etl/sluice/container"
	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/file"
	"github.com/sluice-etl/sluice/plugin/file/driver"
	"github.com/sluice-etl/sluice/plugin/file/jsonl"
	"github.com/sluice-etl/sluice/plugin/file/zstd"
)

// memoryStore serves mem://host/a.csv, whose content is a parameter.
func memoryStore() file.Extension {
	type params struct{ Content string }
	return file.StoreExtension("mem", "A test.", []string{"mem"}, func(location *url.URL, p params) (driver.Store, string, error) {
		if p.Content == "" {
			return nil, "", plugin.BadParam("content", "it is missing")
		}
		return file.FS(fstest.MapFS{"a.csv": {Data: []byte(p.Content)}}), location.Path[1:], nil
	})
}

// run runs a job in the current directory. Each side is a plugin's name and its parameters.
func run(t *testing.T, reader, writer, setting string) (container.Report, error) {
	t.Helper()
	registry, err := plugin.NewRegistry(file.Factories(zstd.Extension(), jsonl.Extension(), memoryStore())...)
	if err != nil {
		t.Fatal(err)
	}
	side := func(text string) string {
		name, params, _ := strings.Cut(text, " ")
		return fmt.Sprintf(`{"name": %q, "parameter": {%s}}`, name, params)
	}
	text := fmt.Sprintf(`{"job": {"setting": {%s}, "content": [{"reader": %s, "writer": %s}]}}`, setting, side(reader), side(writer))
	loaded, err := config.Loader{Registry: registry}.Read("job.json", strings.NewReader(text))
	if err != nil {
		return container.Report{}, err
	}
	if len(loaded.Warnings) > 0 {
		t.Errorf("warnings: %v", loaded.Warnings)
	}
	return loaded.Jobs[0].Run(t.Context())
}

func put(t *testing.T, name, text string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(name), 0o777); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(name, []byte(text), 0o666); err != nil {
		t.Fatal(err)
	}
}

func content(t *testing.T, glob string) (text string) {
	t.Helper()
	names, _ := filepath.Glob(glob)
	for _, name := range names {
		data, err := os.ReadFile(name)
		if err != nil {
			t.Fatal(err)
		}
		text += string(data)
	}
	return text
}

const (
	txtReader = `txtfilereader "path": "in.txt"`
	txtWriter = `txtfilewriter "path": "out", "fileName": "o", "writeMode": "truncate"`
)

func TestJobs(t *testing.T) {
	for name, c := range map[string]struct {
		in, reader, writer, want string
		rejected                 int64
	}{
		"own plugins": {
			in:     "Title\n#note\n'a';b\n1,5; NA\n",
			reader: `filereader "path": "in.txt", "skipLines": 1, "comment": "#", "quote": "'", "trimSpace": true, "null": "NA", "decimalSeparator": ",", "maxRecordSize": "1KiB"`,
			writer: `filewriter "path": "out/o.txt", "delimiter": "\\u0001", "null": "\\N", "lineEnd": "\r\n", "names": ["x", "y"]`,
			want:   "x\x01y\r\n1.5\x01\\N\r\n",
		},
		"a store by its URL": {
			reader: `filereader "path": "mem://host/?.csv", "mem": {"content": "k\n01\n"}, "types": {"*": "long"}`,
			writer: `filewriter "path": "out/", "format": "jsonl"`,
			want:   `{"k":1}` + "\n",
		},
		"all fields as text": {
			in: "head\n 1 ,\" a \",\n\n007,b\n", reader: txtReader + `, "skipHeader": true, "column": ["*"]`, writer: txtWriter + `, "fieldDelimiter": "||"`,
			want: "1|| a ||\n007||b||null\n",
		},
		"typed columns and constants": {
			in: "1\t1.50\tTRUE\t2024.03.05\t\\N\n1.9\t1\ttrue\t2024.03.05\tx\n2\t1\ttrue\t2024.02.30\tx\n3\n",
			reader: txtReader + `, "fieldDelimiter": "\t", "nullFormat": "\\N", "column": [{"index": 4, "type": "string"}, {"index": "0", "type": "LONG"}, {"index": 1, "type": "double"},
				{"index": 2, "type": "boolean"}, {"index": 3, "type": "date", "format": "yyyy.MM.dd"}, {"value": 7, "type": "long"}, {"value": "", "type": "string"}]`,
			writer: txtWriter + `, "header": ["a", "b"]`,
			want:   "a,b\nnull,1,1.50,true,2024-03-05 00:00:00,7,\n", rejected: 3,
		},
		"instants in DataX's zone": {
			in: "t\n2024-03-05T20:00:00Z\n", reader: `filereader "path": "in.txt"`, writer: txtWriter + `, "format": "yyyyMMdd HH"`, want: "20240306 04\n",
		},
		"text has no quotes": {
			in: "a\n\"x,y\"\nnull\nz\n", reader: `filereader "path": "in.txt"`, writer: txtWriter, want: "z\n", rejected: 2,
		},
		"csv keeps values": {
			in: "a,b\n\" x\r\",null\n,\\x00ff\n", reader: `filereader "path": "in.txt"`, writer: txtWriter + `, "fileFormat": "csv", "lineDelimiter": "\r\n"`,
			want: "\" x\r\",\"null\"\r\nnull,\\x00ff\r\n",
		},
		"bytes": {
			in: "a\n\\x00ff\n", reader: `filereader "path": "in.txt"`, writer: txtWriter + `, "byteEncoding": "base64"`, want: "AP8=\n",
		},
		"options of the syntax": {
			in: "#c\n'a\\'b'; x\n", reader: txtReader + `, "csvReaderConfig": {"delimiter": ";", "textQualifier": "'", "escapeMode": 2, "useComments": true, "trimWhitespace": false, "safetySwitch": false}`,
			writer: txtWriter + `, "fileFormat": "csv", "csvWriterConfig": {"forceQualifier": true}`, want: "\"a'b\",\" x\"\n",
		},
		"statements in UTF-16": {
			in: "a\n", reader: `filereader "path": "in.txt"`, writer: txtWriter + `, "fileFormat": "sql", "table": "t", "header": ["a"], "encoding": "UTF-16"`,
			want: "\xFE\xFF\x00c\x00o\x00m\x00m\x00i\x00t\x00;\x00\n",
		},
		"statements": {
			in: "a,b\n1,\\'\n2,\n", reader: `filereader "path": "in.txt"`, writer: txtWriter + ", \"fileFormat\": \"sql\", \"table\": \"t\", \"quoteChar\": \"`\", \"header\": [\"a\", \"b`\"], \"commitSize\": 1",
			want: "INSERT INTO t (`a`,`b```) VALUES('1','\\\\''');\ncommit;\nINSERT INTO t (`a`,`b```) VALUES('2',NULL);\ncommit;\n",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Chdir(t.TempDir())
			put(t, "in.txt", c.in)
			report, err := run(t, c.reader, c.writer, `"errorLimit": {"record": 10}`)
			if diff := cmp.Diff(c.want, content(t, "out/*")); diff != "" || err != nil || report.Rejected != c.rejected {
				t.Errorf("%v, rejects %v (-want +got):\n%s", err, report.FirstRejects, diff)
			}
		})
	}
}

func TestTruncateDeletesOnlyItsOwnFilesAndOnlyAfterSuccess(t *testing.T) {
	t.Chdir(t.TempDir())
	others := []string{"order", "order__notes", "orders_2023", "orders__0f8fad5b_d9cb_469f_a165_70867728950e", "order__0f8fad5b_d9cb_469f_a165_70867728950e.bak"}
	for _, name := range others {
		put(t, "out/"+name, "other\n")
	}
	put(t, "out/order__0f8fad5b_d9cb_469f_a165_70867728950e", "by DataX\n")
	const writer = `txtfilewriter "path": "out", "fileName": "order", "writeMode": `
	for _, step := range []struct{ in, mode, want string }{
		{"1\n", "nonConflict", "by DataX\n"}, {"1\n\"open\n", "truncate", "by DataX\n"}, {"1\n", "truncate", "1\n"}, {"1\n", "append", "1\n1\n"}, {"2\n", "truncate", "2\n"},
	} {
		put(t, "in.txt", step.in)
		_, err := run(t, txtReader+`, "column": {"index": 0, "type": "long"}`, writer+`"`+step.mode+`"`, "")
		all := content(t, "out/*")
		if got := strings.ReplaceAll(all, "other\n", ""); got != step.want || strings.Count(all, "other") != len(others) || (err != nil) != (step.want == "by DataX\n") {
			t.Errorf("%v: got %q, %v", step, all, err)
		}
	}
	names, _ := filepath.Glob("out/order__*_*_*")
	if !regexp.MustCompile(`order__[0-9a-f]{8}(_[0-9a-f]{4}){3}_[0-9a-f]{12}( |$)`).MatchString(strings.Join(names, " ")) {
		t.Errorf("the names are %q", names)
	}
}

func TestCompressionsByNameAndByKey(t *testing.T) {
	t.Chdir(t.TempDir())
	put(t, "in.txt", "k\n1\n")
	for _, sides := range [][2]string{
		{`filereader "path": "in.txt"`, `filewriter "path": "a.csv.zst"`},
		{`filereader "path": "a.csv.zst"`, `txtfilewriter "path": "b", "fileName": "b", "compress": "GZIP", "header": ["k"]`},
		{`txtfilereader "path": "b", "compress": "gzip"`, `filewriter "path": "c", "compress": "zip", "header": false`},
		{`filereader "path": "c", "compress": "zip"`, `filewriter "path": "d.csv"`},
	} {
		if _, err := run(t, sides[0], sides[1], ""); err != nil {
			t.Fatal(err)
		}
	}
	if got := content(t, "d.csv"); got != "k\n1\n" {
		t.Errorf("got %q", got)
	}
}

func TestTheRejectsFileCanBeLoadedAgain(t *testing.T) {
	t.Chdir(t.TempDir())
	put(t, "in.txt", "k,v\n1,a\n2.50,😀\n")
	_, err := run(t, `filereader "path": "in.txt"`, `filewriter "path": "gbk.csv", "encoding": "GBK"`, `"errorLimit": {"record": 1}, "rejects": "rejects.jsonl"`)
	if err == nil {
		_, err = run(t, `filereader "path": "rejects.jsonl"`, `filewriter "path": "again.csv"`, "")
	}
	if got := content(t, "again.csv"); err != nil || got != "k,v\n2.50,😀\n" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestEveryFaultHasItsKey(t *testing.T) {
	for sides, keys := range map[[2]string]string{
		{
			`filereader "path": ["mem://u:canary@host/a", "gopher://x", "mem://u:can/ary@host/a"], "format": "doc", "compress": "rar", "encoding": "x", "quoting": "some", "delimiter": "\"", "emptyRows": "x"`,
			`filewriter "path": "o", "writeMode": "x", "compress": "bzip2", "maxFileSize": "1 mile", "fileName": "../x", "null": ","`,
		}: "mem.content gopher malformed format compress encoding quoting delimiter emptyRows writeMode bzip2 maxFileSize fileName null",
		{
			txtReader + `, "column": [{"type": "long"}, {"index": 0, "type": "money"}, {"index": 0, "type": "date", "format": "qq"}, "*"], "csvReaderConfig": {"escapeMode": 3}, "compress": "lzo"`,
			txtWriter + `, "fileFormat": "sql", "dateFormat": "qq", "byteEncoding": "hex"`,
		}: "column[0] column[1].type column[2].format column[3] csvReaderConfig.escapeMode compress fileFormat dateFormat byteEncoding",
	} {
		_, err := run(t, sides[0], sides[1], "")
		for key := range strings.FieldsSeq(keys) {
			if text := fmt.Sprint(err); !strings.Contains(text, key) || strings.Contains(text, "ary@") {
				t.Errorf("%s is not in:\n%v", key, err)
			}
		}
	}
}
