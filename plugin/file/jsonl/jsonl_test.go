package jsonl

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/sluice-etl/sluice/exchanger"
	"github.com/sluice-etl/sluice/internal/assert"
	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/file"
	"github.com/sluice-etl/sluice/plugin/file/csv"

	. "github.com/sluice-etl/sluice/plugin/file/internal/formattest"
)

func TestConformance(t *testing.T) {
	for _, format := range []Format{{}, {Array: true}} {
		t.Run(format.Suffix(), func(t *testing.T) { Conform(t, format, nil, (*testing.T).TempDir, nil) })
	}
}

func TestMemoryIsFlat(t *testing.T) {
	FlatMemory(t, Format{}, 20_000)
	FlatMemory(t, Format{Array: true}, 20_000)
}

func BenchmarkOrders(b *testing.B) { Benchmark(b, Format{}) }

func TestSplitAndSinglePassReadsAgreeAndSoDoesDuckDB(t *testing.T) {
	const sums = "SELECT count(*), count(note), sum(hash(t)) FROM read_%s('%s', columns = {id: bigint, amount: 'decimal(12,2)', ratio: double, active: bool, created: timestamp, day: date, note: text}) t"
	csv, _ := WriteFile(t, csv.Format{}, Orders(20_000), 1)
	for _, format := range []Format{{}, {Array: true}} {
		path := t.TempDir() + "/orders"
		assert.Equal(t, RoundTrip(t, format, nil, path, 20_000) > 1, !format.Array)
		assert.Equal(t, DuckDB(t, sums, "json", path), DuckDB(t, sums, "csv", csv))
		assert.Equal(t, json.Valid([]byte(Load(t, path))), format.Array)
	}
}

// read reads text from a file, and checks that a stream of single bytes gives the same.
func read(t *testing.T, format Format, text string) Result {
	t.Helper()
	got := ReadFile(t, Save(t, "a.jsonl", text), format)
	trickled := Read(t, file.NewReader(file.ReaderConfig{From: iotest.OneByteReader(strings.NewReader(text)), Format: format}), 1)
	assert.Equal(t, trickled.Records, got.Records)
	return got
}

func TestLayoutsGiveTheSameRows(t *testing.T) {
	const a, b = `{"id":1,"tags":["x}",{"y":"\""}]}`, `{"id":2,"tags":null}`
	pretty := func(text string) string {
		var out bytes.Buffer
		assert.NoError(t, json.Indent(&out, []byte(text), "", "\t"))
		return out.String()
	}
	utf16 := "\xff\xfe" + strings.Join(strings.Split(a+"\r\n"+b, ""), "\x00") + "\x00"
	for name, text := range map[string]string{
		"lines":                  a + "\n" + b + "\n",
		"Windows":                "\uFEFF" + a + "\r\n\r\n" + b + "\r\n\x1a",
		"appended files":         "\uFEFF" + a + "\n\uFEFF" + b,
		"old Mac":                a + "\r" + b + "\r",
		"UTF-16":                 utf16,
		"blank lines and spaces": "\n \n  " + a + " \n\t" + b,
		"trailing commas":        a + ",\n" + b + ",\n",
		"text sequence":          "\x1e" + a + "\n\x1e" + b + "\n",
		"one line":               a + b,
		"pretty objects":         pretty(a) + "\n" + pretty(b),
		"array":                  "[" + a + "," + b + "]",
		"pretty array":           pretty("[" + a + "," + b + "]"),
		"pages":                  "[" + a + ",]\n[]\n[" + b + "]",
		"reordered and absent":   a + "\n" + `{"tags":null, "\u0069d" : 2}`,
	} {
		t.Run(name, func(t *testing.T) {
			got := read(t, Format{}, text)
			assert.Equal(t, append(got.Rows(), got.Rejects...), []string{`id=1 tags=["x}",{"y":"\""}]`, "id=2 tags=NULL"})
		})
	}
	for _, text := range []string{pretty(`{"n":{"rows":1},"d":{"rows":[` + a + "," + b + `]},"z":2}`), `{"d":{"rows":` + a + "}}\n" + `{"d":{"rows":[` + b + "]}}"} {
		assert.Equal(t, len(read(t, Format{Root: "d.rows"}, text).Records), 2)
	}
}

func TestTypesAreInferredAndValuesKept(t *testing.T) {
	text := `{"big":9007199254740993,"huge":123456789012345678901234567890,"price":1.50,"f":0.1,"zip":"00501","digits":"12","word":"true","day":"2024-03-05","at":"2024-03-05T10:00:00.000Z","mixed":1,"any":[1.10],"none":null}
{"big":-1,"huge":1,"price":2.00,"f":1e-07,"zip":"10001","digits":"13","word":"false","day":"2024-03-06","at":"2024-03-05T10:00:00+08:00","mixed":"1","any":"x","none":null}
`
	got := read(t, Format{}, text)
	assert.Equal(t, got.Kinds(), "big:int huge:decimal price:decimal f:float64 zip:text digits:text word:text day:date at:instant mixed:text any:json none:text")
	path, _ := WriteFile(t, Format{}, Source(got.Schema, got.Records...), 1)
	assert.Equal(t, Load(t, path), text)
	got = read(t, Format{}, `{"a":1E5,"b":"NaN","c":NaN}`+"\n"+`{"a":2.5,"b":1.5,"c":-Infinity}`)
	assert.Equal(t, append(got.Rows(), got.Kinds()), []string{"a=100000 b=NaN c=NaN", "a=2.5 b=1.5 c=-Infinity", "a:float64 b:float64 c:float64"})
}

func TestLateValuesKeepTheirOwnKind(t *testing.T) {
	const text = `{"n":1,"s":"a"}` + "\n" + `{"n":"12","s":3}` + "\n" + `{"n":1.5,"s":{"k":true}}` + "\n" + `{"n":1e+99999,"s":false}` + "\n"
	from := file.NewReader(file.ReaderConfig{Path: Save(t, "a", text+`{"new":null}`+"\n"+`{"new":1}`), Format: Format{}, SampleRows: 1})
	path, rejects := WriteFile(t, Format{}, from, 1)
	assert.Equal(t, Load(t, path), text+`{"n":null,"s":null}`+"\n")
	assert.Mentions(t, rejects, "line 6", `"new"`, "sampleRows")
}

func TestTextFromCSVBecomesNumbersOnlyUnchanged(t *testing.T) {
	from := file.NewReader(file.ReaderConfig{Path: Save(t, "a.csv", "n,f,b\n1,1.5e-05,TRUE\n00501,+1,yes\n"), SampleRows: 1})
	path, _ := WriteFile(t, Format{}, from, 1)
	assert.Equal(t, Load(t, path), `{"n":1,"f":1.5e-05,"b":true}`+"\n"+`{"n":"00501","f":"+1","b":"yes"}`+"\n")
}

func TestABrokenLineIsRejectedAlone(t *testing.T) {
	for line, want := range map[string]string{
		`{"id":`:             "it ends where a value should follow",
		`{"id":"open`:        "closing quote",
		`{"id":01}`:          "character 7",
		`{'id':1}`:           "double quotes",
		`{"id":1,"id":2}`:    `two members called "id"`,
		`{"id":[1,}`:         "in the value at character 7",
		`{"id":"\ud800"}`:    "surrogate",
		"{\"id\":\"\xb1\"}":  `"encoding"`,
		`7`:                  "must be a JSON object",
		`{"id":1} // remark`: "a new line",
	} {
		for number, text := range []string{line + "\n" + `{"id":1}` + "\n" + `{"id":2}`, `{"id":1}` + "\n" + line + "\n" + `{"id":2}`} {
			got := read(t, Format{}, text)
			assert.Equal(t, got.Rows(), []string{"id=1", "id=2"})
			assert.Mentions(t, got.Rejects, fmt.Sprint("a.jsonl line ", number+1), want)
		}
	}
}

func TestABrokenDocumentFailsAtItsLine(t *testing.T) {
	for text, want := range map[string]string{
		"[\n{\"id\":1},\n{\"id\":2}\n":  "line 4: the file ends",
		"[\n{\"id\":1},\n{\"id\":\"2}]": "line 3: the value that starts here has no end",
		"[\n{\"id\":1}\n{\"id\":2}]":    `line 3: it is not JSON: "," or "]"`,
		"[[1,2],[3,4]]":                 "must be a JSON object",
		"id,name\n1,a":                  "must be a JSON object",
		"":                              `declare them in "types"`,
	} {
		assert.Mentions(t, read(t, Format{}, text).Err, "a.jsonl", want)
	}
}

type endless byte

func (e endless) Read(p []byte) (int, error) {
	return copy(p, bytes.Repeat([]byte{byte(e)}, len(p))), nil
}

func TestLimitsRefuseQuickly(t *testing.T) {
	from := io.MultiReader(strings.NewReader(`{"id":1}`+"\n"+`{"id":"`), endless('x'))
	assert.Mentions(t, Read(t, file.NewReader(file.ReaderConfig{From: from, Format: Format{}, SampleRows: 1}), 1).Err, "line 2", "64 MiB")
	assert.Mentions(t, ReadFile(t, Save(t, "a", `{"a":`+strings.Repeat("[", 20_000)+strings.Repeat("]", 20_000)+"}"), Format{}).Err, "depth")
	var wide strings.Builder
	for i := range maxColumns + 1 {
		fmt.Fprintf(&wide, `{"k%d":1}`+"\n", i)
	}
	assert.Mentions(t, ReadFile(t, Save(t, "a", wide.String()), Format{}).Err, "different members")
}

func TestARejectInALaterSplitHasItsLineInTheFile(t *testing.T) {
	line := `{"note":"` + strings.Repeat("x", 1000) + `"}` + "\n"
	got := Read(t, file.NewReader(file.ReaderConfig{Path: Save(t, "a", strings.Repeat(line, 3000)+"oops\n"), Format: Format{}}), 2)
	assert.Equal(t, got.Tasks, 2)
	assert.Mentions(t, got.Rejects, "line 3001")
}

func TestNestedValuesStayOnOneLine(t *testing.T) {
	schema := plugin.Schema{{Name: `a"b`, Kind: plugin.KindJSON}}
	path, _ := WriteFile(t, Format{}, Source(schema, plugin.NewRecord(schema, plugin.JSON("{\r\n \"k\": 1.0\n}"))), 1)
	assert.Equal(t, Load(t, path), `{"a\"b":{"k":1.0}}`+"\n")
}

func TestScalarsOfAJSONColumnComeBackAsJSON(t *testing.T) {
	schema := plugin.Schema{{Name: "j", Kind: plugin.KindJSON}}
	want := []plugin.Record{plugin.NewRecord(schema)}
	for _, text := range []string{`"123"`, `""`, `"NaN"`, `"2024-03-05"`, `null`} {
		want = append(want, plugin.NewRecord(schema, plugin.JSON(text)))
	}
	for _, format := range []Format{{}, {Array: true}, {Columns: []string{"j"}}} {
		got := Result{Schema: schema, Records: want}
		for range 2 {
			path, _ := WriteFile(t, format, Source(got.Schema, got.Records...), 1)
			assert.Equal(t, DuckDB(t, "SELECT count(*), min(j) FILTER (j LIKE '1%%') FROM read_json('%s', columns = {j: text})", path), "6|123")
			got = ReadFile(t, path, format)
			assert.Equal(t, got.Kinds(), "j:json")
			assert.Equal(t, got.Records, want)
		}
	}
	assert.Equal(t, read(t, Format{}, "{ \"a\" :\t\"x\" , \"b\": null\t}").Rows(), []string{"a=x b=NULL"})
}

func TestOnlyTheMarkAsItIsWrittenMakesJSON(t *testing.T) {
	got := read(t, Format{}, "{\n\"a\": \"x\" \t ,\n\"b\":\"y\" \t  ,\n\"c\":null \t \n}")
	assert.Equal(t, got.Rows(), []string{"a=x b=y c=NULL"})
}

func TestAMarkBeyondTheSampleIsWrittenAgain(t *testing.T) {
	const lines = `{"a":{},"b":1}` + "\n" + `{"a":null` + jsonMark + `,"b":"123"` + jsonMark + "}\n"
	path, _ := WriteFile(t, Format{}, file.NewReader(file.ReaderConfig{Path: Save(t, "a", lines), Format: Format{}, SampleRows: 1}), 1)
	assert.Equal(t, Load(t, path), lines)
}

func TestARejectsFileLoadsAgain(t *testing.T) {
	want := Read(t, Orders(20), 1).Records
	lines := []exchanger.Reject{{Op: exchanger.OpRead, Err: errors.New("broken"), Raw: []byte("1,2")}}
	for _, rec := range want {
		record, err := rec.MarshalJSON()
		assert.NoError(t, err)
		lines = append(lines, exchanger.Reject{Table: "orders", Column: "id", Op: exchanger.OpWrite, Err: errors.New("taken"), Record: record})
	}
	var text bytes.Buffer
	for _, line := range lines {
		assert.NoError(t, json.NewEncoder(&text).Encode(line))
	}
	got := read(t, Format{}, text.String())
	assert.Equal(t, got.Rows(), Result{Records: want}.Rows())
	assert.Equal(t, got.Kinds(), Result{Schema: OrderSchema()}.Kinds())
	assert.Mentions(t, got.Rejects, "line 1", `no member "record"`)
	assert.Mentions(t, read(t, Format{Root: "$"}, text.String()).Kinds(), "cause:text")
}

func TestColumnsArePickedByPath(t *testing.T) {
	path := Save(t, "a.ndjson", `{"id":1,"a":{"b":[5,6]},"x.y":"dotted"}`+"\n"+`{"a":"flat","other":0}`)
	params := fmt.Sprintf(`{"path": %q, "jsonl": {"columns": ["id", "$.a.b[1]", "['x.y']"]}}`, path)
	assert.Equal(t, ReadWith(t, file.Factories(Extension()), "filereader", params).Rows(), []string{"id=1 $.a.b[1]=6 x.y=dotted", "id=NULL $.a.b[1]=NULL x.y=NULL"})
	got := read(t, Format{Columns: []string{"a", "a.b", "$"}}, `{"a": {"b":1}}`+"\n"+`{"a":{"b":1,"b":2}}`+"\n"+`{"a":1,"z":}`)
	assert.Equal(t, got.Rows(), []string{`a={"b":1} a.b=1 $={"a":{"b":1}}`})
	assert.Mentions(t, got.Rejects, `two members called "b"`, "line 3")
	for _, path := range []string{"$..id", "a[?(@.b)]", "a[*].b", "a[-1]", "a.length()"} {
		assert.Mentions(t, ReadFile(t, Save(t, "a", "{}"), Format{Columns: []string{path}}).Err, "columns[0]")
	}
}

func TestAddaxReader(t *testing.T) {
	dir := t.TempDir()
	assert.NoError(t, os.WriteFile(filepath.Join(dir, "lines.json"), []byte(`{"id":"7","score":{"math":92.50},"on":"2020-09-05"}`), 0o600))
	assert.NoError(t, os.WriteFile(filepath.Join(dir, "doc.json"), []byte("{\n"+`"result": [{"id":1}, {"id":2,"name":null}, {"id":3,"name":"c"}]}`), 0o600))
	read := func(name, columns string) Result {
		return ReadWith(t, Factories(), "jsonfilereader", fmt.Sprintf(`{"path": %q, "singleLine": false, "column": [%s]}`, filepath.Join(dir, name), columns))
	}
	got := read("l*.json", `{"index": "$.id", "type": "long"}, {"index": "$.score.math", "type": "double"}, {"index": "$.on", "type": "date"}, {"value": 5, "type": "long"}`)
	assert.Equal(t, got.Rows(), []string{"column1=7 column2=92.50 column3=2020-09-05 00:00:00 column4=5"})
	got = read("doc.json", `{"index": "$.result[*].id", "type": "long"}, {"index": "$.result[*].name", "type": "string"}`)
	assert.Equal(t, got.Rows(), []string{"column1=1 column2=NULL", "column1=2 column2=NULL", "column1=3 column2=c"})
	assert.Mentions(t, read("doc.json", `{"index": "$.a[*].id", "type": "long"}, {"index": "$.b[*].id", "type": "long"}`).Err, "column[1].index", "one array")
}

// FuzzScanner compares the scanner with jsontext.
func FuzzScanner(f *testing.F) {
	for _, seed := range []string{`{}`, `{"a":-1.5e+3,"b\n":"\ud83d\ude00 订单 and more","c":[{"d":"]"}], "e" : null}`, `{"a":tru}`, `{"a":1,}`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		var s scanner
		var got []string
		lenient := bytes.HasSuffix(bytes.TrimSpace(text), []byte(","))
		for s.open(text, '{'); s.more(); {
			name := string(s.readName())
			var v token
			s.readValue(&v)
			lenient = lenient || v.class == classNumber && isNonFinite(v.text)
			got = append(got, name, strings.TrimSuffix(string(v.raw), jsonMark))
			if want, _ := jsontext.AppendUnquote(nil, v.raw); s.err == nil && (!utf8.Valid(v.text) || v.class == classString && !bytes.Equal(v.text, want)) {
				t.Errorf("%q says %q", v.raw, v.text)
			}
		}
		value := jsontext.Value(text)
		if valid := value.IsValid(jsontext.AllowDuplicateNames(true)) && value.Kind() == '{'; !valid {
			assert.Equal(t, s.err != nil || lenient, true)
			return
		}
		assert.NoError(t, s.err)
		var want []string
		d := jsontext.NewDecoder(bytes.NewReader(text), jsontext.AllowDuplicateNames(true))
		for _, _ = d.ReadToken(); d.PeekKind() != '}'; {
			name, _ := d.ReadToken()
			want = append(want, name.String())
			raw, _ := d.ReadValue()
			want = append(want, string(raw))
		}
		assert.Equal(t, got, want)
	})
}

// FuzzRows checks that the rows found do not depend on how the text arrives.
func FuzzRows(f *testing.F) {
	for _, seed := range []string{`[{"a":1},2]`, "{\"r\":[{}]}\n{\"r\":\"\\\"\"}", "{\n\"r\":{}}{"} {
		f.Add(seed, true)
	}
	f.Fuzz(func(t *testing.T, text string, rooted bool) {
		find := func(r io.Reader) (rows []string) {
			finder := &rowFinder{ctx: t.Context(), r: r, buf: make([]byte, 0, len(text)+1), take: func(text []byte, line int64, fault error) error {
				rows = append(rows, fmt.Sprint(string(text), line, fault == nil))
				return nil
			}}
			if rooted {
				finder.root = []string{"r"}
			}
			err := finder.read(false)
			return append(rows, fmt.Sprint(err == nil))
		}
		if whole, trickled := find(strings.NewReader(text)), find(iotest.OneByteReader(strings.NewReader(text))); !slices.Equal(whole, trickled) {
			t.Errorf("%q, but byte by byte %q", whole, trickled)
		}
	})
}
