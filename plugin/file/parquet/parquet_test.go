package parquet

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math"
	"math/big"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/s2"
	"github.com/parquet-go/parquet-go/format"

	"github.com/sluice-etl/sluice/internal/assert"
	"github.com/sluice-etl/sluice/internal/testserver"
	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/file"
	"github.com/sluice-etl/sluice/plugin/file/csv"

	. "github.com/sluice-etl/sluice/plugin/file/internal/formattest"
	"github.com/sluice-etl/sluice/plugin/stream"
)

func TestConformance(t *testing.T) {
	Conform(t, Format{RowGroupRows: 100}, nil, (*testing.T).TempDir, new(plugin.Bytes([]byte{0xff})))
}

func TestMemoryIsFlat(t *testing.T) { FlatMemory(t, Format{RowGroupRows: 4000}, 20_000) }

func BenchmarkOrders(b *testing.B) { Benchmark(b, Format{}) }

func TestEveryCodecRoundTripsAndDuckDBAgrees(t *testing.T) {
	var sums []string
	for _, codec := range []string{"snappy", "zstd", "gzip", "lz4", "none"} {
		path := t.TempDir() + "/orders.parquet"
		assert.Equal(t, RoundTrip(t, Format{Codec: codec, RowGroupRows: 11_000}, nil, path, 50_000) > 1, true)
		sums = append(sums, DuckDB(t, "SELECT count(*), count(note), sum(hash(t)) FROM '%s' t", path))
	}
	path, _ := WriteFile(t, csv.Format{}, Orders(50_000), 1)
	want := DuckDB(t, "SELECT count(*), count(note), sum(hash(t)) FROM read_csv('%s', types = {'amount': 'decimal(12,2)'}) t", path)
	assert.Equal(t, slices.Compact(sums), []string{want})
}

// sameAsDuckDB reads path, writes it again, and has DuckDB compare the two.
func sameAsDuckDB(t *testing.T, path string) {
	t.Helper()
	read := ReadFile(t, path, Format{})
	assert.NoError(t, read.Err)
	assert.Equal(t, read.Rejects, nil)
	ours, rejects := WriteFile(t, Format{}, Source(read.Schema, read.Records...), 1)
	assert.Equal(t, rejects, nil)
	var same []string
	for _, c := range read.Schema {
		if c.Kind == plugin.KindJSON {
			same = append(same, fmt.Sprintf("to_json(a.%[1]q)::text IS NOT DISTINCT FROM b.%[1]q::text", c.Name))
		} else {
			same = append(same, fmt.Sprintf("a.%[1]q IS NOT DISTINCT FROM b.%[1]q AND typeof(a.%[1]q) = typeof(b.%[1]q)", c.Name))
		}
	}
	got := DuckDB(t, "SELECT count(*), count(*) FILTER (%s) FROM '%s' a POSITIONAL JOIN '%s' b", strings.Join(same, " AND "), path, ours)
	assert.Equal(t, got, fmt.Sprintf("%d|%[1]d", len(read.Records)))
}

func TestApachesFilesReadAsDuckDBReadsThem(t *testing.T) {
	paths, _ := filepath.Glob(testserver.NeedData(t, "data", "parquet") + "/*.parquet")
	assert.Equal(t, len(paths) > 0, true)
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			sameAsDuckDB(t, path)
			expected := strings.TrimSuffix(path, ".parquet") + "_expect.csv"
			if _, err := os.Stat(expected); err != nil {
				return
			}
			text := map[string]plugin.Type{"*": {Kind: plugin.KindText}}
			want := Read(t, file.NewReader(file.ReaderConfig{Path: expected, Types: text}), 1)
			got := Read(t, file.NewReader(file.ReaderConfig{Path: path, Format: Format{}, Types: text}), 1)
			assert.Equal(t, len(want.Records) > 0, true)
			assert.Equal(t, got.Records, want.Records)
		})
	}
}

const everyType = `SELECT i::utinyint AS u8, (i * 300)::usmallint AS u16, (4294967295 - i)::uinteger AS u32, (18446744073709551615 - i::ubigint)::ubigint AS u64,
	(-i // 2)::tinyint AS i8, (-i)::smallint AS i16, (i * i)::int AS i32, nullif(i %% 7, 0) * -1000000000000 AS i64, i %% 3 = 0 AS b,
	(i / 7)::float AS f32, i / 7 AS f64, (i / -100)::decimal(4,2) AS d4, (i * 1e9 / 3)::decimal(18,3) AS d18,
	(-12345678901234567890123456.789012345::decimal(38,9) + i)::decimal(38,9) AS d38, date '0001-01-01' + (i * 18000)::int AS day,
	time '23:59:59.999999' - to_seconds(i) AS clock, timestamp '1969-12-31 23:59:59.999999' - to_years(i::int) AS ts,
	make_timestamp_ns(i * -1000000007) AS ns, timestamptz '2024-03-05 10:00:00+08' + to_hours(i) AS instant,
	md5(i::text)::uuid AS id, repeat('订', i %% 5) AS text, unhex(md5(i::text)) AS blob,
	CASE WHEN i %% 5 > 0 THEN [nullif(x, 2) FOR x IN range(i %% 4)] END AS list, [[], NULL, [i, i]] AS lists,
	CASE WHEN i %% 6 > 0 THEN {'a': nullif(i %% 2, 0), 'b': [{'c': 'x"y', 'd': [x]} FOR x IN range(i %% 3)]} END AS struct,
	CASE WHEN i %% 4 > 0 THEN MAP {i: ['v'], -1: NULL} WHEN i %% 8 = 0 THEN MAP {} END AS map
FROM range(200) r(i)`

func TestDuckDBsFilesReadRight(t *testing.T) {
	for _, options := range []string{"PARQUET_VERSION v1", "PARQUET_VERSION v2, COMPRESSION zstd", "PARQUET_VERSION v2, COMPRESSION brotli, DICTIONARY_SIZE_LIMIT 1"} {
		path := t.TempDir() + "/duck.parquet"
		DuckDB(t, "COPY ("+everyType+") TO '%s' (%s)", path, options)
		sameAsDuckDB(t, path)
	}
}

func TestValuesWithoutAKindOfTheirOwn(t *testing.T) {
	path := t.TempDir() + "/duck.parquet"
	DuckDB(t, "COPY (SELECT interval '14 months 3 days 4.005 seconds' AS i, 'infinity'::date AS d, '-infinity'::timestamp AS t) TO '%s'", path)
	assert.Equal(t, ReadFile(t, path, Format{}).Rows(), []string{"i=P14M3DT4.005S d=infinity t=-infinity"})
	for half, want := range map[string]float64{"\x00\x3c": 1, "\x00\xc1": -2.5, "\x01\x00": 0x1p-24, "\xff\x7b": 65504, "\x00\xfc": math.Inf(-1)} {
		assert.Equal(t, decodeFloat16([]byte(half)).Float(), want)
	}
}

func TestSplitsInsideRowGroupsAgreeWithOnePass(t *testing.T) {
	path := t.TempDir() + "/duck.parquet"
	DuckDB(t, `COPY (SELECT i, md5(i::text) || md5((-i)::text) AS text, CASE WHEN i %% 5 > 0 THEN [{'x': x} FOR x IN range(i %% 4)] END AS list
		FROM range(100000) r(i)) TO '%s' (ROW_GROUP_SIZE 70000, COMPRESSION uncompressed)`, path)
	ours, _ := WriteFile(t, Format{Codec: "none"}, Orders(100_000), 1) // one row group of many pages
	for _, path := range []string{path, ours} {
		want := ReadFile(t, path, Format{})
		for _, channels := range []int{2, 7} {
			got := Read(t, file.NewReader(file.ReaderConfig{Path: path, Format: Format{}}), channels)
			assert.NoError(t, got.Err)
			if got.Tasks != channels || len(got.Records) != 100_000 || !slices.EqualFunc(got.Records, want.Records, plugin.Record.Equal) {
				t.Errorf("%d channels read %d other records in %d tasks", channels, len(got.Records), got.Tasks)
			}
		}
	}
}

func TestLargePagesAreReadInWindows(t *testing.T) {
	path := t.TempDir() + "/duck.parquet"
	DuckDB(t, `COPY (SELECT hash(i) AS n, if(hash(i) %% 3 = 0 OR i > 49000, NULL, repeat('é' || hash(i), if(i = 7, 9999, i %% 4))) AS text,
		if(i %% 5 = 0, NULL, [if(hash(i, x) %% 2 = 0, NULL, i * x) FOR x IN range(i %% 30)]) AS list FROM range(50000) r(i)) TO '%s' (DICTIONARY_SIZE_LIMIT 1)`, path)
	// Ours are not made of blocks.
	schema := plugin.Schema{{Name: "s", Kind: plugin.KindText}}
	ours, _ := WriteFile(t, Format{}, Source(schema, plugin.NewRecord(schema, plugin.Text(strings.Repeat("abc", 1<<20)))), 1)
	for path, inBlocks := range map[string]bool{path: true, ours: false} {
		want := ReadFile(t, path, Format{})
		for _, first := range []int64{0, int64(len(want.Records)) / 2} {
			out := &checkingSender{t: t}
			s, group := senderOf([]byte(Load(t, path)), out)
			s.rows.unpacker.largePage = 0
			assert.NoError(t, s.sendRows(group, first, group.NumRows))
			assert.Equal(t, slices.EqualFunc(out.sent, want.Records[first:], plugin.Record.Equal), true)
			for _, c := range s.rows.chunks {
				assert.Equal(t, c.blocks.next > 1, inBlocks)
			}
		}
	}

	DuckDB(t, "COPY (SELECT repeat(i::text, 80) FROM range(100000) r(i)) TO '%s'", path) // a page of 40 MB
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	assert.NoError(t, Copy(t, file.NewReader(file.ReaderConfig{Path: path, Format: Format{}}), stream.Discard[plugin.Record](), 1).Err)
	if runtime.ReadMemStats(&after); after.TotalAlloc-before.TotalAlloc > 10<<20 {
		t.Errorf("reading took %d bytes", after.TotalAlloc-before.TotalAlloc)
	}
}

// FuzzSnappyBlocks compares a page that is unpacked in blocks with the same unpacked whole.
func FuzzSnappyBlocks(f *testing.F) {
	f.Add([]byte("\x0cabcd\x01\x04\x0a\x02\x00\xf0\x00x"), uint16(12))
	f.Add([]byte("\x00a\x0a\x02\x00"), uint16(4))
	first := s2.EncodeSnappy(nil, bytes.Repeat([]byte("ab"), snappyBlockBytes/2))[3:]
	f.Fuzz(func(t *testing.T, last []byte, lastSize uint16) {
		size := snappyBlockBytes + int(lastSize)
		b := snappyBlocks{packed: slices.Concat(binary.AppendUvarint(nil, uint64(size)), first, last)}
		want, wantErr := s2.Decode(nil, b.packed)
		if !b.find(size) {
			return
		}
		var got []byte
		var err error
		for b.left > 0 && err == nil {
			got, err = b.appendNext(got)
		}
		if (err == nil) != (wantErr == nil) || err == nil && !bytes.Equal(got, want) {
			t.Errorf("in blocks: %v; whole: %v", err, wantErr)
		}
	})
}

func TestARowGroupIsCutOnlyToFeedTheChannels(t *testing.T) {
	for groupRows, want := range map[int64]int{10_000: 6, 60_000: 2} {
		path, _ := WriteFile(t, Format{Codec: "none", RowGroupRows: groupRows}, Orders(60_000), 1)
		source, err := file.NewReader(file.ReaderConfig{Path: path, Format: Format{}}).Open(t.Context(), plugin.Env{Channels: 2, Logger: slog.New(slog.DiscardHandler)})
		assert.NoError(t, err)
		splits, err := source.Split(t.Context(), 64)
		assert.NoError(t, errors.Join(err, source.Close(t.Context())))
		assert.Equal(t, len(splits), want)
	}
}

func TestDuckDBReadsEachKind(t *testing.T) {
	long := strings.Repeat("1234567890", 6)
	for _, c := range []struct {
		column     plugin.Column
		text, duck string
	}{
		{plugin.Column{Kind: plugin.KindInt, Bits: 24}, "-8388608", "INTEGER|-8388608"},
		{plugin.Column{Kind: plugin.KindUint}, "18446744073709551614", "UBIGINT|18446744073709551614"},
		{plugin.Column{Kind: plugin.KindFloat32}, "1234567.9", "FLOAT|1234567.9"},
		{plugin.Column{Kind: plugin.KindFloat64, NotNull: true}, "NaN", "DOUBLE|nan"},
		{plugin.Column{Kind: plugin.KindDecimal, Precision: 20, Scale: 2}, "123456789012345678.91", "DECIMAL(20,2)|123456789012345678.91"},
		{plugin.Column{Kind: plugin.KindDecimal, Precision: 3, Scale: -2}, "-12300", "DECIMAL(5,0)|-12300"},
		{plugin.Column{Kind: plugin.KindDecimal, Precision: 2, Scale: 4}, "0.0012", "DECIMAL(4,4)|.0012"},
		{plugin.Column{Kind: plugin.KindDecimal, Precision: 65}, long, "VARCHAR|" + long},
		{plugin.Column{Kind: plugin.KindDecimal}, "NaN", "VARCHAR|NaN"},
		{plugin.Column{Kind: plugin.KindTime}, "24:00:00", "TIME|24:00:00"},
		{plugin.Column{Kind: plugin.KindTimestamp}, "9999-12-31 23:59:59.999999", "TIMESTAMP|9999-12-31 23:59:59.999999"},
		{plugin.Column{Kind: plugin.KindTimestamp, Resolution: time.Nanosecond}, "1969-12-31 23:59:59.999999999", "TIMESTAMP_NS|1969-12-31 23:59:59.999999999"},
		{plugin.Column{Kind: plugin.KindInstant}, "2024-03-05T10:00:00+08:00", "TIMESTAMP WITH TIME ZONE|2024-03-05 02:00:00+00"},
		{plugin.Column{Kind: plugin.KindText}, "", "VARCHAR|"},
		{plugin.Column{Kind: plugin.KindJSON}, `{"n":9007199254740993}`, `JSON|{"n":9007199254740993}`},
	} {
		c.column.Name = "v"
		schema := plugin.Schema{c.column}
		rec := plugin.NewRecord(schema, Value(t, c.column.Kind, c.text))
		path, _ := WriteFile(t, Format{}, Source(schema, rec), 1)
		assert.Equal(t, DuckDB(t, "SELECT typeof(v), v FROM '%s'", path), c.duck)
		assert.Equal(t, ReadFile(t, path, Format{}).Records, []plugin.Record{rec})
	}
}

// The format wants local times under the older annotations too, although those mean UTC.
func TestTimesHaveBothAnnotations(t *testing.T) {
	schema := plugin.Schema{{Name: "v", Kind: plugin.KindTime}}
	rec := plugin.NewRecord(schema, Value(t, plugin.KindTime, "23:59:59.999"))
	for unit, want := range map[time.Duration]string{
		time.Millisecond: "INT32|TIME_MILLIS|true", time.Microsecond: "INT64|TIME_MICROS|true", time.Nanosecond: "INT64|NULL|true",
	} {
		path, _ := WriteFile(t, Format{TimeUnit: unit}, Source(schema, rec), 1)
		assert.Equal(t, DuckDB(t, "SELECT type, converted_type, logical_type LIKE 'TimeType(isAdjustedToUTC=0%%' FROM parquet_schema('%s') WHERE name = 'v'", path), want)
		assert.Equal(t, DuckDB(t, "FROM '%s'", path), "23:59:59.999")
		assert.Equal(t, ReadFile(t, path, Format{}).Records, []plugin.Record{rec})
	}
}

func TestWhatCannotBeStoredIsRejectedAndItsNeighboursStayInStep(t *testing.T) {
	schema := plugin.Schema{{Name: "id", Kind: plugin.KindText}, {Name: "n", Kind: plugin.KindDecimal, Precision: 4, Scale: 1}, {Name: "at", Kind: plugin.KindTimestamp}}
	row := func(id, n, at string) plugin.Record {
		return plugin.NewRecord(schema, plugin.Text(id), plugin.Decimal(n), Value(t, plugin.KindTimestamp, at))
	}
	source := Source(schema, row("a", "1", "2024-01-01 00:00"), row("nan", "NaN", "2024-01-01 00:00"), row("long", "1.25", "2024-01-01 00:00"),
		row("nanos", "1", "2024-01-01 00:00:00.000000001"), row("far", "-2.5", "2262-04-11 23:47:16.854776"))
	path, rejects := WriteFile(t, Format{}, source, 1)
	assert.Equal(t, ReadFile(t, path, Format{}).Rows(), []string{"id=a n=1.0 at=2024-01-01 00:00:00", "id=far n=-2.5 at=2262-04-11 23:47:16.854776"})
	assert.Mentions(t, rejects, "no NaN", "digits would be lost", `"timeUnit": "ns"`)
	_, rejects = WriteFile(t, Format{TimeUnit: time.Nanosecond}, source, 1)
	assert.Mentions(t, rejects[2:], "1677 to 2262")
}

func TestALateValueOfAnInferredColumnIsNeverBent(t *testing.T) {
	for _, late := range []string{"1.5", "n/a", "00501"} {
		from := file.NewReader(file.ReaderConfig{Path: Save(t, "a.csv", "n\n1\n2\n"+late+"\n"), SampleRows: 2})
		assert.Mentions(t, Copy(t, from, file.NewWriter(file.WriterConfig{Path: t.TempDir() + "/a", Format: Format{}}), 1).Err, late, `"types"`)
	}
}

func TestStatisticsNeverHideARow(t *testing.T) {
	source := t.TempDir() + "/duck.parquet"
	DuckDB(t, "COPY ("+everyType+") TO '%s'", source)
	read := ReadFile(t, source, Format{})
	path, _ := WriteFile(t, Format{RowGroupRows: 100}, Source(read.Schema, read.Records...), 1)
	for _, name := range []string{"u32", "u64", "i8", "i64", "b", "f64", "d4", "d38", "day", "id", "text"} {
		got := DuckDB(t, "SELECT stats_min_value, stats_max_value, stats_null_count FROM parquet_metadata('%s') WHERE path_in_schema = '%s' AND row_group_id = 1", path, name)
		want := DuckDB(t, "SELECT min(%[1]s), max(%[1]s), count(*) - count(%[1]s) FROM '%s' WHERE u8 >= 100", name, source)
		assert.Equal(t, got, want)
	}
}

func TestFloatBoundsAllowForZerosAndNaN(t *testing.T) {
	schema := plugin.Schema{{Name: "f", Kind: plugin.KindFloat32}}
	var records []plugin.Record
	for _, f := range []float64{-1, -2, 0, 3, 1, math.NaN()} {
		records = append(records, plugin.NewRecord(schema, plugin.Float32(float32(f))))
	}
	path, _ := WriteFile(t, Format{RowGroupRows: 2}, Source(schema, records...), 1)
	assert.Equal(t, DuckDB(t, "SELECT stats_min_value, stats_max_value FROM parquet_metadata('%s')", path), "-2.0|-1.0\n-0.0|3.0\nNULL|NULL")
}

func TestADictionaryGivesWayWhenValuesStopRepeating(t *testing.T) {
	schema := plugin.Schema{{Name: "n", Kind: plugin.KindInt}}
	var records []plugin.Record
	for i := range int64(3 * pageRows) {
		records = append(records, plugin.NewRecord(schema, plugin.Int(max(i%3, i-pageRows))))
	}
	path, _ := WriteFile(t, Format{}, Source(schema, records...), 1)
	assert.Equal(t, slices.EqualFunc(ReadFile(t, path, Format{}).Records, records, plugin.Record.Equal), true)
	assert.Equal(t, DuckDB(t, "SELECT encodings, stats_max_value FROM parquet_metadata('%s')", path), fmt.Sprint("PLAIN, RLE, RLE_DICTIONARY|", 2*pageRows-1))
	sameAsDuckDB(t, path)
}

func TestFilesAreMatchedByName(t *testing.T) {
	dir := t.TempDir()
	DuckDB(t, `COPY (SELECT 1 AS id, 'a' AS name) TO '%[1]s/1.parquet'; COPY (SELECT 'b' AS name, unnest([2, 3000000000]) AS id) TO '%[1]s/2.parquet';
		COPY (SELECT 4 AS id, 'd' AS name, 0 AS more) TO '%[1]s/3.parquet'`, dir)
	assert.Mentions(t, ReadFile(t, dir, Format{}).Err, "3.parquet", `"more"`, `"columns"`)
	got := ReadFile(t, dir, Format{Columns: []string{"name", "ID"}})
	assert.Equal(t, got.Rows(), []string{"name=a id=1", "name=b id=2", "name=d id=4"})
	assert.Mentions(t, got.Rejects, "2.parquet row 2", "out of range")
	assert.Mentions(t, ReadFile(t, dir, Format{Columns: []string{"nam"}}).Err, "its columns are id, name")
	DuckDB(t, "COPY (SELECT '007' AS id) TO '%s/4.parquet'", dir)
	assert.Mentions(t, ReadFile(t, dir, Format{Columns: []string{"id"}}).Err, "4.parquet", "text here but int in the first file")
}

func TestTextThatIsNotUTF8IsRejectedEvenWhereItsNeighbourCompletesIt(t *testing.T) {
	schema := plugin.Schema{{Name: "s", Kind: plugin.KindText}}
	for _, times := range []int{1, 50} { // plain, and in a dictionary
		var records []plugin.Record
		// The second's length, 0xa9, would end the "é" that the first starts.
		for _, text := range slices.Repeat([]string{"caf\xc3", strings.Repeat("x", 0xa9)}, times) {
			records = append(records, plugin.NewRecord(schema, plugin.Text(text)))
		}
		path, _ := WriteFile(t, Format{}, Source(schema, records...), 1)
		got := ReadFile(t, path, Format{})
		assert.Equal(t, []int{len(got.Records), len(got.Rejects)}, []int{times, times})
		assert.Mentions(t, got.Rejects, "row 1", "not UTF-8")
	}
}

func TestStringBoundsAgreeWithSorting(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		var plain []byte
		var all []string
		for range 1 + random.IntN(5) {
			text := []byte("\xff\xff\xff\xff\xff\xff"[:6*random.IntN(2)])
			for range random.IntN(5) {
				text = append(text, "\x00a\xff"[random.IntN(3)])
			}
			plain, _ = encodeByteArray(plain, plugin.Bytes(text))
			all = append(all, string(text))
		}
		least, greatest := extremeStrings(plain, 0, byteOrder)
		assert.Equal(t, []string{string(least), string(greatest)}, []string{slices.Min(all), slices.Max(all)})
	}
}

func TestWritingTenTimesTheRowsMakesHardlyMoreGarbage(t *testing.T) {
	allocated := func(rows int64) uint64 {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		assert.NoError(t, Copy(t, Orders(rows), file.NewWriter(file.WriterConfig{To: io.Discard, Format: Format{RowGroupRows: 20_000}}), 1).Err)
		runtime.ReadMemStats(&after)
		return after.TotalAlloc - before.TotalAlloc
	}
	if few, many := allocated(40_000), allocated(400_000); many > few+2<<20 {
		t.Errorf("allocations grew from %d to %d bytes", few, many)
	}
}

func TestJobFileKeys(t *testing.T) {
	path, factories := t.TempDir()+"/a.parquet", file.Factories(Extension())
	params := `{"path": %q, "parquet": {"codec": %q, "timeUnit": %q, "rowGroupRows": 2, "types": {"id": "decimal(9,1)"}}}`
	assert.Mentions(t, WriteWith(t, factories, "filewriter", fmt.Sprintf(params, path, "xz", "s"), Orders(3), 1), "parquet.codec", "parquet.timeUnit")
	assert.NoError(t, WriteWith(t, factories, "filewriter", fmt.Sprintf(params, path, "zstd", "ms"), Orders(3), 1))
	assert.Equal(t, ReadWith(t, factories, "filereader", fmt.Sprintf(`{"path": %q, "parquet": {"columns": "id"}}`, path)).Rows(), []string{"id=0.0", "id=1.0", "id=2.0"})
}

func TestDamageIsReported(t *testing.T) {
	path, _ := WriteFile(t, Format{}, Orders(100), 1)
	whole := Load(t, path)
	for content, want := range map[string]string{
		"":                               "only 0 bytes",
		whole[:len(whole)-1]:             "cut short",
		whole[:len(whole)-4] + "PARE":    "encrypted",
		whole[:100] + "??" + whole[102:]: "checksum",
		"PAR1\x19\xfc\xff\xff\xff\xff\x07\x07\x00\x00\x00PAR1": "footer is damaged",
	} {
		assert.Mentions(t, ReadFile(t, Save(t, "a.parquet", content), Format{}).Err, "a.parquet", want)
	}
}

func TestDecimalsAgreeWithBigIntegers(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		n, scale := new(big.Int), random.IntN(maxPrecision+1)
		for range random.IntN(maxPrecision + 1) {
			n.Add(n.Mul(n, big.NewInt(10)), big.NewInt(random.Int64N(10)))
		}
		if random.IntN(2) == 0 {
			n.Neg(n)
		}
		want := new(big.Rat).SetFrac(n, new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(scale)), nil)).FloatString(scale)
		raw, err := decimalEncoder(16, scale)(nil, plugin.Decimal(want))
		assert.NoError(t, err)
		got, err := decimalDecoder(false, scale, new([]byte))(raw)
		assert.NoError(t, err)
		assert.Equal(t, got.String(), want)
	}
}

// FuzzFile looks for panics and endless loops in the footer, the pages and the nesting.
func FuzzFile(f *testing.F) {
	path, _ := WriteFile(f, Format{Codec: "none"}, Orders(12), 1)
	paths, _ := filepath.Glob(filepath.Join(os.Getenv("SLUICE_TESTDATA"), "data/parquet/*.parquet"))
	for _, path := range append(paths, path) {
		if content := Load(f, path); len(content) < 12_000 {
			f.Add([]byte(content))
		}
	}
	f.Fuzz(func(t *testing.T, content []byte) {
		s, group := senderOf(content, &checkingSender{t: t})
		if s != nil && !slices.ContainsFunc(group.Columns, func(c format.ColumnChunk) bool { return c.MetaData.NumValues > 1e5 }) {
			s.rows.unpacker.largePage = len(content) % 2 * wholePageBytes
			_ = s.sendRows(group, 1, min(group.NumRows, 1e5))
		}
	})
}

// senderOf returns a sender for a file and its first row group, or nil.
func senderOf(content []byte, out plugin.Sender[plugin.Record]) (*sender, *format.RowGroup) {
	r := bytes.NewReader(content)
	opened := &openFile{ReaderAtCloser: struct {
		io.ReaderAt
		io.Closer
	}{ReaderAt: r}, size: r.Size()}
	if opened.load() != nil {
		return nil, nil
	}
	fields, err := opened.fields(nil)
	if err != nil || len(opened.groups) == 0 {
		return nil, nil
	}
	rows := new(rowReader)
	rows.open(opened, fields)
	return newSender(rows, make(plugin.Schema, len(fields)), fields, make([]*plugin.Converter, len(fields)), out), &opened.groups[0]
}

// A checkingSender makes sure that what is sent as JSON or text is that.
type checkingSender struct {
	plugin.Sender[plugin.Record]
	t    *testing.T
	rec  plugin.Record
	sent []plugin.Record
}

func (s *checkingSender) Next() *plugin.Record       { return &s.rec }
func (s *checkingSender) Reject([]byte, error) error { return nil }

func (s *checkingSender) Emit() error {
	for i := range s.rec.Len() {
		if v := s.rec.Get(i); v.Kind() == plugin.KindJSON || v.Kind() == plugin.KindText {
			Value(s.t, v.Kind(), string(v.Bytes()))
		}
	}
	s.sent, s.rec = append(s.sent, s.rec), plugin.Record{}
	return nil
}
