package file

import (
	"fmt"
	"math"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/sluice-etl/sluice/container"
	"github.com/sluice-etl/sluice/internal/assert"
	"github.com/sluice-etl/sluice/internal/testserver"
	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/file/csv"
)

func written(t testing.TB, records []plugin.Record, config WriterConfig) (string, container.Report) {
	t.Helper()
	var out strings.Builder
	config.To = &out
	report, err := job{Reader: fromRecords(records), Writer: NewWriter(config), ErrorLimit: container.ErrorLimit{Records: 100}}.Run(t.Context())
	assert.NoError(t, err)
	return out.String(), report
}

func everyKind() []plugin.Record {
	moment := time.Date(2024, 3, 5, 10, 0, 0, 678901000, time.FixedZone("", 8*3600))
	values := []plugin.Value{
		plugin.Int(math.MinInt64), plugin.Bool(true), plugin.Float64(0.1), plugin.Date(moment), plugin.TimeOfDay(time.Hour), plugin.Timestamp(moment),
		plugin.Instant(moment), plugin.Text("a\nb\rc\td,e\"f\\g"), plugin.Text(""), plugin.Decimal("123456789012345678.91"), plugin.Bytes([]byte{0, 0xFF}),
		plugin.Text(`\x00ff`), plugin.UUID(&[16]byte{1, 15: 0xAB}), plugin.JSON(`{"n":9007199254740993}`), plugin.Uint(math.MaxUint64), plugin.Float32(1234567.9),
	}
	var schema plugin.Schema
	for i, v := range values {
		schema = append(schema, plugin.Column{Name: fmt.Sprintf("%s%d", v.Kind(), i), Kind: v.Kind()})
	}
	return []plugin.Record{plugin.NewRecord(schema, values...), plugin.NewRecord(schema)}
}

// convert returns records as a target with the columns of schema would store them.
func convert(t interface{ Fatal(...any) }, records []plugin.Record, schema plugin.Schema) []plugin.Record {
	converted := make([]plugin.Record, len(records))
	for n, rec := range records {
		converted[n].Reset(schema)
		for i, column := range schema {
			converter, err := plugin.NewConverter(plugin.Conversion{From: rec.Schema()[i], To: column})
			if err != nil {
				t.Fatal(err)
			}
			v, err := converter.Convert(rec.Get(i))
			if err != nil {
				t.Fatal(err)
			}
			converted[n].Set(i, v)
		}
	}
	return converted
}

func TestEveryKindSurvivesAFile(t *testing.T) {
	want := everyKind()
	for _, format := range []csv.Format{
		{}, {Null: `\N`}, {Null: "true"}, {Quoting: csv.QuoteAll}, {Delimiter: "-"}, {Delimiter: "<|>", LineEnd: "\x1E", Quote: '\''}, {Backslash: true},
		{Delimiter: ";", DecimalSeparator: ',', LineEnd: "\r\n", ByteOrderMark: true, EmptyRows: csv.EmptyRowsKeep},
	} {
		text, _ := written(t, want, WriterConfig{Format: format})
		got := readText(t, text, ReaderConfig{Format: format})
		assert.NoError(t, got.err)
		assert.Equal(t, convert(t, got.records, want[0].Schema()), want)
	}
}

func TestTextSurvivesAFile(t *testing.T) {
	check(t, func(r *rapid.T) {
		token := rapid.SampledFrom([]string{"1", "0", ".", "x", ",", ";", "\t", "|", "\n", "\r", `"`, `\`, `\N`, `\x`, "41", " ", "\uFEFF", "é", "true", "sep=", "2024-03-05", "\x00"})
		text := rapid.Map(rapid.SliceOfN(token, 0, 3), func(tokens []string) string { return strings.Join(tokens, "") })
		var schema plugin.Schema
		for _, name := range rapid.SliceOfNDistinct(text.Filter(func(s string) bool { return s != "" && !strings.Contains(s, "\x00") }), 1, 3, rapid.ID).Draw(r, "names") {
			schema = append(schema, plugin.Column{Name: name, Kind: plugin.KindText})
		}
		want := make([]plugin.Record, rapid.IntRange(1, 5).Draw(r, "rows"))
		for n := range want {
			want[n].Reset(schema)
			for i := range schema {
				if rapid.IntRange(0, 3).Draw(r, "null") > 0 {
					want[n].Set(i, plugin.Text(text.Draw(r, "value")))
				}
			}
		}
		format := csv.Format{Null: rapid.SampledFrom([]string{"", `\N`}).Draw(r, "marker")}
		file, _ := written(t, want, WriterConfig{Format: format})
		got := readFrom(t, NewReader(ReaderConfig{From: strings.NewReader(file), Format: format}), 1)
		if got.err != nil || !slices.Equal(got.tables[0].Schema.Names(), schema.Names()) || !slices.EqualFunc(want, convert(r, got.records, schema), plugin.Record.Equal) {
			r.Fatalf("%q is read as %q, %v, %v", file, got.rows(), got.rejects, got.err)
		}
	})
}

func texts(values ...string) []plugin.Record {
	var records []plugin.Record
	for i, v := range values {
		records = append(records, plugin.NewRecord(itemSchema, plugin.Int(int64(i)), plugin.Text(v)))
	}
	return records
}

func TestWhatAFileCannotHoldIsRejected(t *testing.T) {
	text, report := written(t, texts("北京", "😀", "a"), WriterConfig{Encoding: "GBK"})
	assert.Equal(t, text, "id,note\n0,\xB1\xB1\xBE\xA9\n2,a\n")
	assert.Mentions(t, report.FirstRejects[0].Error(), `column "note"`, "U+1F600", `"encoding"`)

	text, report = written(t, texts("a|b", "a|", "a||b", "", "a\nb", `"`), WriterConfig{Format: csv.Format{Delimiter: "||", Quoting: csv.QuoteNone}})
	assert.Equal(t, text, "id||note\n0||a|b\n5||\"\n")
	assert.Equal(t, report.Rejected, 4)

	text, _ = written(t, texts("a\tb\n\\", `\N`), WriterConfig{Format: csv.Format{Delimiter: "\t", Quoting: csv.QuoteNone, Backslash: true, Null: `\N`}})
	assert.Equal(t, text, "id\tnote\n0\ta\\tb\\n\\\\\n1\t\\\\N\n")
}

func TestUTF16HasOneByteOrderMark(t *testing.T) {
	dir := t.TempDir()
	assert.NoError(t, write(t, items(3000), WriterConfig{Path: dir + "/out.csv", Encoding: "UTF-16"}, 3))
	assert.Equal(t, readFrom(t, NewReader(ReaderConfig{Path: dir}), 2).records, items(3000))
}

func duckDB(t *testing.T, query string) string {
	out, err := exec.CommandContext(t.Context(), testserver.NeedProgram(t, "duckdb"), "-list", "-noheader", "-c", query).CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	return strings.TrimSpace(string(out))
}

func TestDuckDBReadsWhatIsWritten(t *testing.T) {
	dir := t.TempDir()
	assert.NoError(t, write(t, everyKind(), WriterConfig{Path: dir + "/kinds.csv"}, 1))
	from := fmt.Sprintf("from read_csv('%s/kinds.csv', allow_quoted_nulls = false)", dir)
	assert.Equal(t, duckDB(t, "select string_agg(column_type) from (from (describe "+from+") limit 9)"), "BIGINT,BOOLEAN,DOUBLE,DATE,TIME,TIMESTAMP,TIMESTAMP WITH TIME ZONE,VARCHAR,VARCHAR")

	assert.Equal(t, duckDB(t, "select int0, bool1, float642, date3, time4, timestamp5, epoch_us(instant6), hex(text7), length(text8) "+from), "-9223372036854775808|true|0.1|2024-03-05|01:00:00|2024-03-05 10:00:00.678901|1709604000678901|610A620D6309642C6522665C67|0\nNULL|NULL|NULL|NULL|NULL|NULL|NULL|NULL|NULL")

	assert.NoError(t, write(t, items(5000), WriterConfig{Path: filepath.Join(dir, "items.csv.gz")}, 4))
	assert.Equal(t, duckDB(t, fmt.Sprintf(`select count(*), sum(id), count_if(note != e'a,\n"' || id || '"') from '%s/items.csv.gz'`, dir)), "5000|12497500|0")

	assert.NoError(t, write(t, texts("a/b=c", "x y", "a/b=c"), WriterConfig{Path: dir + "/hive", PartitionBy: []string{"note"}}, 1))
	assert.Equal(t, duckDB(t, fmt.Sprintf("select id, note from '%s/hive/*/*.csv' order by id", dir)), "0|a/b=c\n1|x y\n2|a/b=c")
}
