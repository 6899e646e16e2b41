// Package formattest holds what the tests of the formats and stores share.
package formattest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sluice-etl/sluice/config"
	"github.com/sluice-etl/sluice/container"
	"github.com/sluice-etl/sluice/exchanger"
	"github.com/sluice-etl/sluice/internal/assert"
	"github.com/sluice-etl/sluice/internal/testserver"
	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/file"
	"github.com/sluice-etl/sluice/plugin/file/driver"
	"github.com/sluice-etl/sluice/plugin/plugintest"
	"github.com/sluice-etl/sluice/plugin/stream"
)

// A Result is what a job has moved.
type Result struct {
	Schema plugin.Schema
	// Records are in source order.
	Records []plugin.Record
	Rejects []string
	Tasks   int
	Err     error
}

// Rows renders the records, or the error.
func (r Result) Rows() []string {
	if r.Err != nil {
		return []string{r.Err.Error()}
	}
	var rows []string
	for _, rec := range r.Records {
		rows = append(rows, rec.String())
	}
	return rows
}

// Kinds renders the schema, as in "id:int name:text".
func (r Result) Kinds() string {
	var columns []string
	for _, c := range r.Schema {
		columns = append(columns, c.Name+":"+c.Kind.String())
	}
	return strings.Join(columns, " ")
}

// Copy runs a job that allows rejects.
func Copy(t testing.TB, from plugin.Reader[plugin.Record], to plugin.Writer[plugin.Record], channels int) (r Result) {
	var lock sync.Mutex
	job := container.Job[plugin.Record]{
		Reader: from, Writer: to, Channels: channels, ErrorLimit: container.ErrorLimit{Records: 1 << 30},
		Hooks: []container.Hooks{{
			Init: func(_ context.Context, tables []plugin.Table) error { r.Schema = tables[0].Schema; return nil },
			Reject: func(_ context.Context, reject exchanger.Reject) error {
				lock.Lock()
				defer lock.Unlock()
				r.Rejects = append(r.Rejects, reject.Error())
				return nil
			},
		}},
	}
	report, err := job.Run(t.Context())
	r.Tasks, r.Err = report.Tasks, err
	return r
}

// Read collects what from reads.
func Read(t testing.TB, from plugin.Reader[plugin.Record], channels int) Result {
	collector := stream.NewCollector[plugin.Record]()
	r := Copy(t, from, collector, channels)
	r.Records = collector.Records()
	return r
}

// ReadFile reads a local file in one pass.
func ReadFile(t testing.TB, path string, format driver.Format) Result {
	return Read(t, file.NewReader(file.ReaderConfig{Path: path, Format: format}), 1)
}

// Source reads records, which have schema.
func Source(schema plugin.Schema, records ...plugin.Record) plugin.Reader[plugin.Record] {
	return stream.WithSchema(stream.FromSlice(records), schema)
}

// WriteFile writes a new local file, and returns its path and the rejects.
func WriteFile(t testing.TB, format driver.Format, from plugin.Reader[plugin.Record], channels int) (path string, rejects []string) {
	t.Helper()
	path = filepath.Join(t.TempDir(), "out"+format.Suffix())
	r := Copy(t, from, file.NewWriter(file.WriterConfig{Path: path, Format: format}), channels)
	assert.NoError(t, r.Err)
	return path, r.Rejects
}

// Save returns the path of a new file with this content.
func Save(t testing.TB, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	assert.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// Load returns a file's content.
func Load(t testing.TB, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	assert.NoError(t, err)
	return string(content)
}

// Value returns the value of kind that text spells.
func Value(t testing.TB, kind plugin.Kind, text string) plugin.Value {
	t.Helper()
	v, ok := plugin.Parse(kind, []byte(text))
	if !ok {
		t.Fatalf("%q is no %s", text, kind)
	}
	return v
}

// DuckDB runs SQL and returns its result, a row on each line.
func DuckDB(t testing.TB, sql string, args ...any) string {
	t.Helper()
	sql = "SET autoinstall_known_extensions = false; SET TimeZone = 'UTC'; " + fmt.Sprintf(sql, args...)
	out, err := exec.CommandContext(t.Context(), testserver.NeedProgram(t, "duckdb"), "-list", "-noheader", "-c", sql).CombinedOutput()
	if err != nil {
		t.Fatalf("duckdb: %v\n%s", err, out)
	}
	return strings.TrimSpace(string(out))
}

// LoadJob loads a job file of one reader and one writer, each given as a name and its
// parameters in JSON.
func LoadJob(t testing.TB, factories []plugin.Factory, reader, readerParams, writer, writerParams string) (container.Job[plugin.Record], error) {
	t.Helper()
	registry, err := plugin.NewRegistry(slices.Concat(stream.Factories(), factories)...)
	assert.NoError(t, err)
	text := fmt.Sprintf(`{"job": {"setting": {"speed": {"channel": 2}}, "content": [{"reader": {"name": %q, "parameter": %s}, "writer": {"name": %q, "parameter": %s}}]}}`,
		reader, readerParams, writer, writerParams)
	loaded, err := config.Loader{Registry: registry}.Read("job.json", strings.NewReader(text))
	if err != nil {
		return container.Job[plugin.Record]{}, err
	}
	if len(loaded.Warnings) > 0 {
		t.Errorf("warnings: %v", loaded.Warnings)
	}
	return loaded.Jobs[0], nil
}

// ReadWith reads through the reader of a job file.
func ReadWith(t testing.TB, factories []plugin.Factory, name, params string) Result {
	t.Helper()
	job, err := LoadJob(t, factories, name, params, "streamwriter", "{}")
	if err != nil {
		return Result{Err: err}
	}
	return Read(t, job.Reader, 2)
}

// WriteWith writes through the writer of a job file.
func WriteWith(t testing.TB, factories []plugin.Factory, name, params string, from plugin.Reader[plugin.Record], channels int) error {
	t.Helper()
	job, err := LoadJob(t, factories, "streamreader", `{"column": [{"value": "x"}], "sliceRecordCount": 1}`, name, params)
	if err != nil {
		return err
	}
	r := Copy(t, from, job.Writer, channels)
	assert.Equal(t, r.Rejects, nil)
	return r.Err
}

// OrderSchema is that of [Orders].
func OrderSchema() plugin.Schema {
	return plugin.Schema{
		{Name: "id", Kind: plugin.KindInt}, {Name: "amount", Kind: plugin.KindDecimal, Precision: 12, Scale: 2},
		{Name: "ratio", Kind: plugin.KindFloat64}, {Name: "active", Kind: plugin.KindBool},
		{Name: "created", Kind: plugin.KindTimestamp}, {Name: "day", Kind: plugin.KindDate}, {Name: "note", Kind: plugin.KindText},
	}
}

// Orders generates n records of about 150 bytes.
func Orders(n int64) plugin.Reader[plugin.Record] {
	schema := OrderSchema()
	return stream.WithSchema(stream.Generate(n, func(i int64, rec *plugin.Record) {
		mixed := uint64(i+1) * 0x9e3779b97f4a7c15
		var text [160]byte
		rec.Reset(schema)
		rec.Set(0, plugin.Int(i))
		rec.Set(1, plugin.Decimal(append(plugin.Uint(mixed%9999).AppendTo(text[:0]), ".25"...)))
		rec.Set(2, plugin.Float64(float64(mixed%1e9+1)/7e8+0.001))
		rec.Set(3, plugin.Bool(mixed>>40&1 == 0))
		rec.Set(4, plugin.UnixTimestamp(1.7e9+int64(mixed%3e7), int64(mixed>>20%1000)*1e6))
		rec.Set(5, plugin.UnixDate(18000+int64(mixed%1800)))
		if i%10 != 9 {
			note := append(text[:0], [...]string{"note ", "a, b ", "say \"hi\" ", "one\ntwo ", "订单 ", "note ", "note "}[i%7]...)
			for j := range mixed>>50%6 + 1 {
				note = plugin.Uint(mixed * (j + 3)).AppendTo(note)
			}
			rec.Set(6, plugin.Text(note))
		}
	}), schema)
}

// Conform runs the conformance suite on a format in a store, which dir gives new
// directories of. bad, if set, is a note that the format refuses.
func Conform(t *testing.T, format driver.Format, store driver.Store, dir func(*testing.T) string, bad *plugin.Value) {
	schema := plugin.Schema{{Name: "id", Kind: plugin.KindInt}, {Name: "note", Kind: plugin.KindText}}
	record := func(i int) plugin.Record {
		return plugin.NewRecord(schema, plugin.Int(int64(i)), plugin.Text(fmt.Sprint("note ", i)))
	}
	types := map[string]plugin.Type{"id": {Kind: plugin.KindInt}, "note": {Kind: plugin.KindText}}
	both := func(t *testing.T) (plugin.Reader[plugin.Record], plugin.Writer[plugin.Record]) {
		path := dir(t) + "/data" + format.Suffix()
		return file.NewReader(file.ReaderConfig{Path: path, Store: store, Format: format, Types: types}),
			file.NewWriter(file.WriterConfig{Path: path, Store: store, Format: format})
	}
	t.Run("reader", func(t *testing.T) {
		plugintest.TestReader(t, plugintest.ReaderHarness[plugin.Record]{New: func(t *testing.T, n int) (plugin.Reader[plugin.Record], []plugin.Record) {
			var records []plugin.Record
			for i := range n {
				records = append(records, record(i))
			}
			reader, writer := both(t)
			assert.NoError(t, Copy(t, Source(schema, records...), writer, 1).Err)
			return reader, records
		}})
	})
	t.Run("writer", func(t *testing.T) {
		harness := plugintest.WriterHarness[plugin.Record]{Record: record, New: func(t *testing.T) (plugin.Writer[plugin.Record], func() []plugin.Record) {
			reader, writer := both(t)
			return writer, func() []plugin.Record {
				r := Read(t, reader, 1)
				if !errors.Is(r.Err, fs.ErrNotExist) {
					assert.NoError(t, r.Err)
				}
				return r.Records
			}
		}}
		if bad != nil {
			harness.Bad = func(i int) plugin.Record { return plugin.NewRecord(schema, plugin.Int(int64(-i)), *bad) }
		}
		plugintest.TestWriter(t, harness)
	})
}

// RoundTrip checks that orders which several channels write are read back the same, in one
// pass and by several channels. It returns the tasks of the latter.
func RoundTrip(t *testing.T, format driver.Format, store driver.Store, path string, rows int64) (tasks int) {
	t.Helper()
	assert.NoError(t, Copy(t, Orders(rows), file.NewWriter(file.WriterConfig{Path: path, Store: store, Format: format, Mode: file.Replace}), 3).Err)
	want := Read(t, Orders(rows), 1).Records
	numbers := map[string]plugin.Type{"amount": {Kind: plugin.KindDecimal}, "ratio": {Kind: plugin.KindFloat64}}
	for _, channels := range []int{1, 3} {
		got := Read(t, file.NewReader(file.ReaderConfig{Path: path, Store: store, Format: format, Types: numbers}), channels)
		assert.NoError(t, got.Err)
		if tasks = got.Tasks; !slices.EqualFunc(got.Records, want, plugin.Record.Equal) {
			assert.Equal(t, got.Rows()[:min(len(got.Records), 3)], Result{Records: want[:3]}.Rows())
			t.Errorf("%d channels read %d records that are not the %d written", channels, len(got.Records), len(want))
		}
	}
	return tasks
}

// FlatMemory checks that writing and reading five times the rows keeps no more alive.
func FlatMemory(t *testing.T, format driver.Format, rows int64) {
	peak := func(from plugin.Reader[plugin.Record], to plugin.Writer[plugin.Record], rows int64) (most uint64) {
		var seen int64
		measure := plugin.TransformerFunc[plugin.Record](func(context.Context, *plugin.Record) error {
			if seen++; seen%(rows/4) == 0 {
				var stats runtime.MemStats
				runtime.GC()
				runtime.ReadMemStats(&stats)
				most = max(most, stats.HeapAlloc)
			}
			return nil
		})
		job := container.Job[plugin.Record]{Reader: from, Transformers: []plugin.Transformer[plugin.Record]{measure}, Writer: to}
		_, err := job.Run(t.Context())
		assert.NoError(t, err)
		return most
	}
	var writing, reading []uint64
	for _, n := range []int64{rows, 5 * rows} {
		path := filepath.Join(t.TempDir(), "orders")
		writing = append(writing, peak(Orders(n), file.NewWriter(file.WriterConfig{Path: path, Format: format}), n))
		reading = append(reading, peak(file.NewReader(file.ReaderConfig{Path: path, Format: format}), stream.Discard[plugin.Record](), n))
	}
	// Keeping a third of each row would show.
	if slack := uint64(4 * rows * 50); writing[1] > writing[0]+slack || reading[1] > reading[0]+slack {
		t.Errorf("live bytes grew from %d to %d in writing, and from %d to %d in reading", writing[0], writing[1], reading[0], reading[1])
	}
}

// Benchmark measures a format on generated orders.
func Benchmark(b *testing.B, format driver.Format) {
	const rows = 200_000
	path, _ := WriteFile(b, format, Orders(rows), 1)
	run := func(from plugin.Reader[plugin.Record], to plugin.Writer[plugin.Record]) func(*testing.B) {
		return func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				assert.NoError(b, Copy(b, from, to, 1).Err)
			}
			b.ReportMetric(float64(b.Elapsed()/time.Duration(b.N))/rows, "ns/record")
		}
	}
	b.Run("write", run(Orders(rows), file.NewWriter(file.WriterConfig{To: io.Discard, Format: format})))
	b.Run("read", run(file.NewReader(file.ReaderConfig{Path: path, Format: format}), stream.Discard[plugin.Record]()))
}
