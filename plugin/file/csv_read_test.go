package file

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/sluice-etl/sluice/container"
	"github.com/sluice-etl/sluice/exchanger"
	"github.com/sluice-etl/sluice/internal/assert"
	"github.com/sluice-etl/sluice/internal/testserver"
	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/file/csv"
)

func types(t testing.TB, text string) (declared map[string]plugin.Type) {
	assert.NoError(t, json.Unmarshal([]byte(text), &declared))
	return declared
}

func TestOnlyTheUnquotedMarkerIsNull(t *testing.T) {
	const line = `7,,"",\N,"\N"` + "\n"
	assert.Equal(t, readText(t, line, ReaderConfig{Format: csv.Format{Header: csv.HeaderAbsent, Null: `\N`}}).rows(), []string{`int:7 | text: | text: | NULL | text:\N`})
	assert.Equal(t, readText(t, line, ReaderConfig{Format: csv.Format{Header: csv.HeaderAbsent}}).rows(), []string{`int:7 | NULL | text: | text:\N | text:\N`})
}

func TestEncodings(t *testing.T) {
	const beijing = "k,v\n1,\xB1\xB1\xBE\xA9\n"
	assert.Equal(t, readText(t, beijing, ReaderConfig{Encoding: "GBK"}).rows(), []string{"int:1 | text:北京"})
	assert.Mentions(t, readText(t, beijing, ReaderConfig{}).rejects, "in.csv line 2", `column "v"`, `"encoding"`)

	// The second byte of 億 is that of a bar.
	assert.Equal(t, readText(t, "1|\x83\x7C|x\n", ReaderConfig{Encoding: "GBK", Format: csv.Format{Delimiter: "|", Header: csv.HeaderAbsent}}).rows(), []string{"int:1 | text:億 | text:x"})

	damaged := readText(t, "k,v\n1,a\xFFb\n2,c\n", ReaderConfig{Encoding: "gb2312"})
	assert.Equal(t, damaged.rows(), []string{"int:2 | text:c"})
	assert.Mentions(t, damaged.rejects, "line 2", `"encoding"`)

	assert.Equal(t, readText(t, "v\n\x84\x31\xA4\x37\n", ReaderConfig{Encoding: "GB18030"}).rows(), []string{"text:\uFFFD"})
	assert.Equal(t, readText(t, "v\n\x80\xE9\n", ReaderConfig{Encoding: "ISO-8859-1"}).rows(), []string{"text:\u0080é"})
	assert.Mentions(t, readText(t, "v\n", ReaderConfig{Encoding: "klingon"}).err, "klingon")
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	for name, text := range map[string]string{
		"clean":               "k,v\n4,x\n5,\"y, z\"\n",
		"byte-order mark":     "\uFEFFk,v\n4,x\n5,\"y, z\"\n",
		"mark before a quote": "\uFEFF\"k\",\"v\"\r\n\"4\",\"x\"\r\n\"5\",\"y, z\"",
		"UTF-16":              "\xFF\xFE" + strings.Join(strings.Split("k\tv\r\n4\tx\r\n5\ty, z\r\n", ""), "\x00") + "\x00",
		"old Mac":             "k,v\r4,x\r5,\"y, z\"\r",
		"semicolons":          "k;v\n4;x\n5;y, z\n",
		"bars":                "k|v\n4|x\n5|y, z\n",
		"Hive":                "k\x01v\n4\x01x\n5\x01y, z\n",
		"line for Excel":      "sep=:\nk:v\n4:x\n5:y, z\n",
		"blank lines":         "\n\nk,v\n\n4,x\n  \n5,\"y, z\"\n\n\n",
		"spaces after commas": "k, v\n4, x\n5, \"y, z\"\n",
		"spaces after names":  "k ,v \n4,x\n5,\"y, z\"\n",
		"trailing delimiters": "k,v,,\n4,x,,\n5,\"y, z\",,\n",
	} {
		t.Run(name, func(t *testing.T) {
			got := readText(t, text, ReaderConfig{})
			assert.NoError(t, got.err)
			assert.Equal(t, got.tables[0].Schema.Names(), []string{"k", "v"})
			assert.Equal(t, got.rows(), []string{"int:4 | text:x", "int:5 | text:y, z"})
			assert.Equal(t, got.log, "")
		})
	}
}

func TestAmbiguousFilesNameTheKey(t *testing.T) {
	for name, c := range map[string]struct {
		text    string
		message []string
		mended  ReaderConfig
		want    string
	}{
		"title":            {"Sales\n\nk,v\n4,x\n", []string{"line 1", `"skipLines": 2`}, ReaderConfig{Format: csv.Format{SkipLines: 2}}, "int:4 | text:x"},
		"title, with ;":    {"Sales, 2024\nk;v;w\n4;x;y\n", []string{"line 1", `"skipLines": 1`}, ReaderConfig{Format: csv.Format{SkipLines: 1}}, "int:4 | text:x | text:y"},
		"padded title":     {"Sales,,\n,,\nk,v,w\n4,x,y\n", []string{"line 1", `"skipLines": 2`}, ReaderConfig{Format: csv.Format{SkipLines: 2}}, "int:4 | text:x | text:y"},
		"no header":        {"3,w\n4,x\n", []string{"line 1", `"header": false`}, ReaderConfig{Format: csv.Format{Header: csv.HeaderPresent}}, "int:4 | text:x"},
		"two delimiters":   {"k;v, w\n4;1,5\n", []string{`"delimiter"`}, ReaderConfig{Format: csv.Format{Delimiter: ";", DecimalSeparator: ','}}, "int:4 | decimal:1.5"},
		"decimal comma":    {"k;v\n4;1.234,50\n", []string{"line 2", `"decimalSeparator"`}, ReaderConfig{Format: csv.Format{DecimalSeparator: ','}}, "int:4 | decimal:1234.50"},
		"thousands point":  {"k;v\n4;1.234\n", []string{"line 2", `"decimalSeparator"`}, ReaderConfig{Format: csv.Format{DecimalSeparator: ','}}, "int:4 | int:1234"},
		"thousands commas": {"k,v\n4,\"1,234.50\"\n", []string{"line 2", `"thousandsCommas"`}, ReaderConfig{Format: csv.Format{ThousandsCommas: true}}, "int:4 | decimal:1234.50"},
		"title and footer": {"Sales\nk,v\n4,x\nEnd\n", []string{`"skipLines": 1`}, ReaderConfig{Format: csv.Format{SkipLines: 1}}, "int:4 | text:x"},
		"day first, time":  {"k,v\n4,01.02.2024 10:00\n", []string{`"timestamp(dd.MM.yyyy HH:mm)"`}, ReaderConfig{Types: types(t, `{"v": "timestamp(dd.MM.yyyy HH:mm)"}`)}, "int:4 | timestamp:2024-02-01 10:00:00"},
		"day first":        {"k,v\n4,01/02/2024\n", []string{"line 2", `"types"`}, ReaderConfig{Types: types(t, `{"v": "date(dd/MM/yyyy)"}`)}, "int:4 | date:2024-02-01"},
		"padded numbers":   {"k,v\n4 ,x\n", []string{"line 2", `"trimSpace"`}, ReaderConfig{Format: csv.Format{TrimSpace: true}}, "int:4 | text:x"},
		"JSON":             {"{\"k\":4}\n", []string{`"format": "jsonl"`}, ReaderConfig{Format: csv.Format{Header: csv.HeaderAbsent}}, `text:{"k":4}`},
		"padding rows":     {"k,v\r\n4,x\r\n,\r\n", []string{"line 3", `"emptyRows"`}, ReaderConfig{Format: csv.Format{EmptyRows: csv.EmptyRowsSkip}}, "int:4 | text:x"},
		"stray quote":      {"k,v\n4,\"x\"y\n", []string{"line 2", `column "v"`, `"quoting"`}, ReaderConfig{Format: csv.Format{Quoting: csv.QuoteNone}}, `int:4 | text:"x"y`},
		"unnamed value":    {"k,\n4,\n5,x\n", []string{`"header": true`}, ReaderConfig{SampleRows: 1}, "int:4"},
		"UTF-16, no mark":  {"k\x00\n\x004\x00\n\x00", []string{`"encoding"`}, ReaderConfig{Encoding: "UTF-16LE"}, "int:4"},
		"empty":            {"", []string{"is empty", `"names"`}, ReaderConfig{Format: csv.Format{Names: []string{"k"}}}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			got := readText(t, c.text, ReaderConfig{})
			assert.Mentions(t, fmt.Sprint(got.err, got.rejects, got.log), c.message...)
			mended := readText(t, c.text, c.mended)
			assert.NoError(t, mended.err)
			assert.Equal(t, strings.Join(mended.rows(), "\n"), c.want)
		})
	}
}

func TestAPointThatMaySeparateThousandsIsNotGuessed(t *testing.T) {
	for _, text := range []string{
		"k;v\n1;950\n2;12\n3;1.200\n",
		"k;v\n" + strings.Repeat("1;950\n", 2*100) + "2;1.200\n",
		"k\tv\n2,5\t1.200\n",
	} {
		assert.Mentions(t, readText(t, text, ReaderConfig{}).err, `column "v"`, "1.200", `"decimalSeparator"`)
		assert.NoError(t, readText(t, text, ReaderConfig{Format: csv.Format{DecimalSeparator: '.'}}).err)
	}
	for _, text := range []string{"k,v\n1,1.200\n", "k;v\n1;1.200\n2;0.125\n", "k;v\n1.5;1.200\n", "k;v\n1;1.200\n2;1.2.3\n"} {
		assert.NoError(t, readText(t, text, ReaderConfig{}).err)
	}
}

func TestALargeSampleOfAStreamIsPlayedAgain(t *testing.T) {
	var text strings.Builder
	var want []string
	text.WriteString("k,v\n")
	for i := 0; text.Len() < 2*mostHeld; i++ {
		v := strings.Repeat(string(rune('g'+i%20)), 100_000)
		fmt.Fprintf(&text, "%d,%s\n", i, v)
		want = append(want, fmt.Sprintf("int:%d | text:%s", i, v))
	}
	got := readFrom(t, NewReader(ReaderConfig{From: strings.NewReader(text.String()), SampleRows: len(want) - 20}), 1)
	assert.NoError(t, got.err)
	assert.Equal(t, slices.Equal(want, got.rows()), true)
}

func TestAnUnclosedQuoteInAPipeCostsLittleMoreThanTheLimit(t *testing.T) {
	r, w := io.Pipe()
	defer r.Close()
	go func() { _, _ = io.Copy(w, io.MultiReader(strings.NewReader("k,v\n1,\"x\n"), endless("2,y\n"))) }()
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	assert.Mentions(t, readFrom(t, NewReader(ReaderConfig{From: r}), 1).err, "line 2", "not closed")
	runtime.ReadMemStats(&after)
	if spent := after.TotalAlloc - before.TotalAlloc; spent > 2*(32<<20) {
		t.Errorf("%d MiB were allocated", spent>>20)
	}
}

func TestRejectsHaveTheirLine(t *testing.T) {
	got := readText(t, "k,v\n1,\"a\nb\"\n2\n\n3,c,d\nx,e\n4,f\n", ReaderConfig{Types: types(t, `{"k": "int"}`)})
	assert.Equal(t, got.rows(), []string{"int:1 | text:a\nb", "int:4 | text:f"})
	assert.Equal(t, len(got.rejects), 3)
	assert.Mentions(t, got.rejects[0], "in.csv line 4", "1 fields instead of 2")
	assert.Mentions(t, got.rejects[1], "in.csv line 6", "3 fields")
	assert.Mentions(t, got.rejects[2], "in.csv line 7", `column "k"`, `"x"`)
	assert.Mentions(t, readText(t, "k\n1\n", ReaderConfig{Types: types(t, `{"kk": "int"}`)}).err, `"kk"`)
}

type endless string

func (e endless) Read(p []byte) (n int, _ error) {
	for len(p)-n >= len(e) {
		n += copy(p[n:], e)
	}
	return max(n, copy(p, e)), nil
}

func TestAnUnclosedQuoteFailsAtItsLineInBoundedMemory(t *testing.T) {
	text := io.MultiReader(strings.NewReader("1,\"5 inch\n"), io.LimitReader(endless("2,plain\n"), 1<<30))
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	got := readFrom(t, NewReader(ReaderConfig{From: text, Format: csv.Format{Header: csv.HeaderAbsent, MaxRecordSize: 1 << 20}}), 1)
	runtime.ReadMemStats(&after)
	assert.Mentions(t, got.err, "line 1:", "column 2", "not closed")
	if used := after.TotalAlloc - before.TotalAlloc; used > 16<<20 {
		t.Errorf("it allocated %d bytes", used)
	}

	assert.Mentions(t, readText(t, "k,v\n1,\"5 inch\n2,x\n", ReaderConfig{}).err, "line 2:", "never closed")
	assert.Mentions(t, readText(t, "k,v\n1,\"5 inch\n2,x\n3,\"y\"\n", ReaderConfig{}).err, "line 2:", "2 lines on")
}

func TestInference(t *testing.T) {
	for values, want := range map[string]string{
		"1 -2 0": "int", "00501 10001": "text", "+1 2": "text", "1 n/a": "text", "9223372036854775808 1": "decimal",
		"1.50 2.25": "decimal", "1.5 2.25 3": "float64", "1.10 1.1": "decimal", "0.1 1e-07": "float64", "12e45 1": "text",
		"0.1 0.12345678901234567890123": "decimal", "1.5 NaN": "float64", "Nan": "text", ".5": "text",
		"true FALSE": "bool", "t f": "text", "2024-03-05 2024/3/6": "date", "2024.1.2": "text", "2024-02-30": "text", "01/02/2024": "text",
		"10:00:00": "time", "10:30": "text", "2024-03-05T10:00:00.5": "timestamp", "2024-03-05T10:00:00+08:00": "instant",
		"2024-03-05T10:00:00 2024-03-05T10:00:00Z": "text", "123e4567-e89b-12d3-a456-426614174000": "uuid",
		"d41d8cd98f00b204e9800998ecf8427e": "text", `\x00ff \x`: "bytes", `"\x00ff"`: "text", `1 ""`: "text", `"1" ""`: "int",
	} {
		got := readText(t, "v\n"+strings.ReplaceAll(values, " ", "\n")+"\n", ReaderConfig{})
		assert.NoError(t, got.err)
		if kind := got.tables[0].Schema[0].Kind.String(); kind != want {
			t.Errorf("%s: got %s, want %s", values, kind, want)
		}
	}
}

func copyText(t testing.TB, text string, config ReaderConfig) (string, error) {
	var out strings.Builder
	config.From = strings.NewReader(text)
	_, err := job{Reader: NewReader(config), Writer: NewWriter(WriterConfig{To: &out})}.Run(t.Context())
	return out.String(), err
}

func TestALateMisfitIsKeptOrExplained(t *testing.T) {
	for _, late := range []string{"1.5", "n/a", "00501"} {
		text := "n,zip\n" + strings.Repeat("1,00501\n", 30_000) + late + ",10001\n"
		copied, err := copyText(t, text, ReaderConfig{})
		assert.NoError(t, err)
		if copied != text {
			t.Errorf("the copy with %s differs", late)
		}

		// A writer that has derived its column from the inferred one cannot widen it.
		got := readText(t, text, ReaderConfig{})
		column := got.tables[0].Schema[0]
		converter, err := plugin.NewConverter(plugin.Conversion{From: column, To: column})
		assert.NoError(t, err)
		_, err = converter.Convert(got.records[30_000].Get(0))
		assert.Mentions(t, err, late, `"types": {"n": "text"}`)

		if kind := readText(t, text, ReaderConfig{SampleRows: -1}).tables[0].Schema[0].Kind; kind == plugin.KindInt {
			t.Errorf("with %s, all rows give %s", late, kind)
		}
	}
}

func TestCSVSpectrum(t *testing.T) {
	files, err := filepath.Glob(filepath.Join(testserver.NeedData(t, "data", "csv-spectrum"), "*.csv"))
	if err != nil || len(files) == 0 {
		t.Fatal("no files", err)
	}
	for _, name := range files {
		data, err := os.ReadFile(strings.TrimSuffix(name, ".csv") + ".json")
		assert.NoError(t, err)
		var want, got []map[string]string
		assert.NoError(t, json.Unmarshal(data, &want))
		text, err := os.ReadFile(name)
		assert.NoError(t, err)
		// Git may have changed the line ends that the name promises.
		if strings.Contains(name, "_crlf") && !strings.Contains(string(text), "\r") {
			text = []byte(strings.ReplaceAll(string(text), "\n", "\r\n"))
		}
		read := readText(t, string(text), ReaderConfig{})
		assert.NoError(t, read.err)
		for _, rec := range read.records {
			row := map[string]string{}
			for i, column := range rec.Schema() {
				row[column.Name] = rec.Get(i).String()
			}
			got = append(got, row)
		}
		assert.Equal(t, got, want)
	}
}

func TestASplitInsideQuotesGivesTheSameRows(t *testing.T) {
	// Each quoted value looks like many rows.
	value := "\"up\n" + strings.Repeat("2,z\n", 500) + "down\"\n"
	text := "k,v\n" + strings.Repeat("1,"+value+"2,z\n", 4) + "3\n"
	config := ReaderConfig{Path: filepath.Join(tree(t, "in.csv", text), "in.csv")}.splitSmall()
	got := readFrom(t, NewReader(config), 8)
	if got.tasks < 3 {
		t.Errorf("%d tasks", got.tasks)
	}
	assert.Equal(t, got.rows(), readText(t, text, ReaderConfig{}).rows())

	_, err := job{Reader: NewReader(config), Writer: NewWriter(WriterConfig{To: io.Discard}), Channels: 8}.Run(t.Context())
	assert.Mentions(t, err, fmt.Sprintf("in.csv line %d", strings.Count(text, "\n")))
}

func TestSplitAndSinglePassAgree(t *testing.T) {
	name := filepath.Join(t.TempDir(), "in.csv")
	split := 0
	check(t, func(r *rapid.T) {
		token := rapid.SampledFrom([]string{"1", "x", ",", "\n", "\r\n", `""`, `"`, `\`, " ", "#", "é", "1,2\n"})
		field := rapid.Custom(func(r *rapid.T) string {
			text := strings.Join(rapid.SliceOfN(token, 0, 5).Draw(r, "tokens"), "")
			if rapid.IntRange(0, 9).Draw(r, "bare") == 9 {
				return text
			}
			return `"` + strings.ReplaceAll(text, `"`, `""`) + `"`
		})
		text := rapid.SampledFrom([]string{"", "\uFEFF"}).Draw(r, "mark") + "\"title\nk,v\n"
		for _, pair := range rapid.SliceOfN(rapid.SliceOfN(field, 2, 2), 5, 40).Draw(r, "rows") {
			text += pair[0] + "," + pair[1] + "\n"
		}
		assert.NoError(t, os.WriteFile(name, []byte(text), 0o666))
		config := ReaderConfig{Path: name, SampleRows: 1, Format: csv.Format{
			Delimiter: ",", SkipLines: 1, Header: csv.HeaderPresent, Comment: rapid.SampledFrom([]byte{0, '#'}).Draw(r, "comment"),
			Quoting: rapid.SampledFrom([]csv.Quoting{csv.QuoteMinimal, csv.QuoteMinimal, csv.QuoteNone}).Draw(r, "quoting"), Backslash: rapid.Bool().Draw(r, "backslash"),
		}}.splitSmall()
		single, parallel := readFrom(t, NewReader(config), 1), readFrom(t, NewReader(config), rapid.IntRange(2, 30).Draw(r, "channels"))
		if (single.err == nil) != (parallel.err == nil) {
			r.Fatalf("errors %v and %v", single.err, parallel.err)
		}
		if a, b := fmt.Sprintf("%q", single.rows()), fmt.Sprintf("%q", parallel.rows()); single.err == nil && a != b {
			r.Fatalf("one pass gives\n%s\nand %d tasks\n%s", a, parallel.tasks, b)
		}
		if single.err == nil && parallel.tasks > 1 {
			split++
		}
	})
	if split < 20 {
		t.Errorf("only %d files were split", split)
	}
}

// rejectedAt returns the sorted positions of all rejects.
func rejectedAt(t *testing.T, config ReaderConfig, channels int) (positions []string, tasks int) {
	report, err := job{
		Reader: NewReader(config), Writer: NewWriter(WriterConfig{Path: t.TempDir() + "/out.csv", Encoding: "ISO-8859-1"}),
		Channels: channels, ErrorLimit: container.ErrorLimit{Records: 1000},
		Hooks: []container.Hooks{{Reject: func(_ context.Context, reject exchanger.Reject) error {
			positions = append(positions, reject.Position)
			return nil
		}}},
	}.Run(t.Context())
	assert.NoError(t, err)
	slices.Sort(positions)
	return positions, report.Tasks
}

func TestLinesAreTheSameInAnyTask(t *testing.T) {
	for name, c := range map[string]struct {
		quoted, end string
		lines       int // of a good row
		format      csv.Format
	}{
		"LF":             {"\"a\nb\"", "\n", 2, csv.Format{}},
		"CRLF":           {"\"a\r\n\r\nb\"", "\r\n", 3, csv.Format{}},
		"CR in quotes":   {"\"a\rb\nc\"", "\n", 3, csv.Format{}},
		"CR before CRLF": {"a", "\r\r\n", 2, csv.Format{}},
		"CR":             {"\"a\nb\"", "\r", 2, csv.Format{}},
		"escaped CR":     {"a\\\r", "\n", 1, csv.Format{Quoting: csv.QuoteNone, Backslash: true}},
	} {
		t.Run(name, func(t *testing.T) {
			// The reader rejects one row of three, and the writer another, which has a euro sign.
			text := "k,v\n" + strings.Repeat("1,"+c.quoted+c.end+"2\n3,\x80\n", 40)
			path := filepath.Join(tree(t, "in.csv", text), "in.csv")
			var want []string
			for i := 1; i <= 40; i++ {
				want = append(want, fmt.Sprint(path, " line ", i*(c.lines+2)), fmt.Sprint(path, " line ", i*(c.lines+2)+1))
			}
			slices.Sort(want)
			for _, channels := range []int{1, 3} {
				got, tasks := rejectedAt(t, ReaderConfig{Path: path, Encoding: "windows-1252", Format: c.format}.splitSmall(), channels)
				assert.Equal(t, got, want)
				assert.Equal(t, tasks > 1, channels > 1)
			}
		})
	}
}

func TestACRLFIsOneLineInAnyTwoReads(t *testing.T) {
	const text = "a\r\nb\r\r\nc\n"
	for i := range len(text) {
		for crEndsLine, want := range map[bool]int64{false: 3, true: 4} {
			counter := lineCounter{crEndsLine: crEndsLine}
			_, err := io.Copy(&counter, io.MultiReader(strings.NewReader(text[:i]), strings.NewReader(text[i:])))
			assert.NoError(t, err)
			assert.Equal(t, counter.lines, want)
		}
	}
}

func TestAWrongHeaderIsAtItsLineWhicheverTaskComesFirst(t *testing.T) {
	dir := tree(t, "1.csv", "k,v\n1,a\n", "2.csv", "k,w\n"+strings.Repeat("2,b\n", 9000))
	j := job{Reader: NewReader(ReaderConfig{Path: dir, SampleRows: 1}.splitSmall()), Writer: NewWriter(WriterConfig{To: io.Discard}), Channels: 4}
	editTasks(func(tasks []plugin.Task) []plugin.Task { return tasks[len(tasks)-1:] })(&j)
	_, err := j.Run(t.Context())
	assert.Mentions(t, err, "2.csv line 1:", `has the column "w"`)
}

func TestEncodedFilesAreSplitOnlyWhereThatIsSafe(t *testing.T) {
	for _, c := range []struct {
		encoding, top, row string
		split              bool
	}{
		{"GBK", "k,v\n", "\x83\x7C,\"\xB1\xB1\n\x83\x5C\"\n", true},
		{"GBK", "k|v\n", "\x83\x7C\"|\"a\nb\"\n", false},
		{"GBK", "\uFEFFk,v\n", "億,\"北\n京\"\n", true},
		{"windows-1252", "k|v\n", "\x80|\"\xE9\nx\"\n", true},
		{"UTF-16LE", "k\x00\n\x00", "\n\x4E\n\x00", false},
	} {
		config := ReaderConfig{Path: tree(t, "in.csv", c.top+strings.Repeat(c.row, 300)), Encoding: c.encoding}.splitSmall()
		single, parallel := readFrom(t, NewReader(config), 1), readFrom(t, NewReader(config), 7)
		assert.Equal(t, len(single.records), 300)
		assert.Equal(t, parallel.rows(), single.rows())
		assert.Equal(t, parallel.tasks > 1, c.split)
	}
}

// No input makes the reader panic, and what it reads can be written and read again.
func FuzzCSV(f *testing.F) {
	for _, text := range []string{"k,v\n1,\"a\nb\"\n", "sep=;\nk;;k\r\n1,5;01.02.2024;\\x00\n", "T\n\na, b\n1 Jan 2024, $1\n", "\xFF\xFEk\x00"} {
		f.Add(text, false)
	}
	f.Fuzz(func(t *testing.T, text string, decimalComma bool) {
		first, err := copyText(t, text, ReaderConfig{Format: csv.Format{DecimalSeparator: map[bool]byte{true: ','}[decimalComma], EmptyRows: csv.EmptyRowsKeep}})
		if err != nil {
			if strings.Contains(err.Error(), "panic") {
				t.Fatal(err)
			}
			return
		}
		if second, err := copyText(t, first, ReaderConfig{}); err != nil || second != first {
			t.Fatalf("%q became %q, %v", first, second, err)
		}
	})
}
