package file

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/sluice-etl/sluice/container"
	"github.com/sluice-etl/sluice/container/state"
	"github.com/sluice-etl/sluice/internal/assert"
	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/file/csv"
	"github.com/sluice-etl/sluice/plugin/file/driver"
	"github.com/sluice-etl/sluice/plugin/plugintest"
	"github.com/sluice-etl/sluice/plugin/stream"
)

// layouts has paths within a directory.
var layouts = map[string]WriterConfig{
	"one file":       {Path: "out.csv"},
	"gzip":           {Path: "out.csv.gz"},
	"zip":            {Path: "out.csv.zip"},
	"far away":       {Path: "out.csv.gz", Store: distant},
	"a file each":    {Path: "out", FilePerTask: true, SuccessMarker: true},
	"rolled and GBK": {Path: "out.csv", MaxFileSize: 20_000, Encoding: "GBK"},
}

func (c WriterConfig) in(dir string) WriterConfig {
	c.Path = dir + "/" + c.Path
	return c
}

func stored(t *testing.T, dir string) []plugin.Record {
	got := readFrom(t, NewReader(ReaderConfig{Path: dir, AllowNone: true}), 1)
	assert.NoError(t, got.err)
	return got.records
}

func TestWriterConforms(t *testing.T) {
	for name, config := range layouts {
		t.Run(name, func(t *testing.T) {
			h := plugintest.WriterHarness[plugin.Record]{Record: item, New: func(t *testing.T) (plugin.Writer[plugin.Record], func() []plugin.Record) {
				dir := t.TempDir()
				return NewWriter(config.in(dir)), func() []plugin.Record { return stored(t, dir) }
			}}
			if config.Encoding != "" {
				h.Bad = func(i int) plugin.Record {
					return plugin.NewRecord(itemSchema, plugin.Int(int64(i)), plugin.Text("😀"))
				}
			}
			plugintest.TestWriter(t, h)
		})
	}
}

func TestManyChannelsKeepTheOrderOfTheSource(t *testing.T) {
	for name, config := range layouts {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			assert.NoError(t, write(t, items(5000), config.in(dir), 5))
			assert.Equal(t, stored(t, dir), items(5000))
		})
	}
	dir := t.TempDir()
	assert.NoError(t, write(t, items(5000), WriterConfig{Path: dir + "/new/out.csv"}, 5))
	assert.Equal(t, contents(t, dir), map[string]string{"new/out.csv": itemsCSV(5000)})
	text, _ := written(t, items(5000), WriterConfig{})
	assert.Equal(t, text, itemsCSV(5000))
}

var runID = regexp.MustCompile(`-[a-z0-9]{16}\b`)

func names(t *testing.T, dir string) string {
	return runID.ReplaceAllString(strings.Join(slices.Sorted(maps.Keys(contents(t, dir))), " "), "-RUN")
}

func TestRolling(t *testing.T) {
	dir := t.TempDir()
	assert.NoError(t, write(t, items(2000), WriterConfig{Path: dir + "/o.csv", MaxFileSize: 15_000, SuccessMarker: true}, 1))
	assert.Equal(t, names(t, dir), "_SUCCESS o-00001-RUN.csv o-00002-RUN.csv o-00003-RUN.csv")
	for name, text := range contents(t, dir) {
		if name != "_SUCCESS" && (len(text) > 15_030 || !strings.HasPrefix(text, "id,note\n")) {
			t.Errorf("%s has %d bytes", name, len(text))
		}
	}
}

func TestAnEmptyTableHasItsHeader(t *testing.T) {
	for name, config := range layouts {
		dir := t.TempDir()
		_, err := job{Reader: stream.WithSchema(stream.FromSlice[plugin.Record](nil), itemSchema), Writer: NewWriter(config.in(dir))}.Run(t.Context())
		assert.NoError(t, err)
		if got := readFrom(t, NewReader(ReaderConfig{Path: dir}), 1); got.err != nil || len(got.tables[0].Schema) != 2 {
			t.Errorf("%s: %v, %v", name, got.tables, got.err)
		}
	}
}

func readBackOf(t *testing.T, config WriterConfig, tables ...plugin.Table) reading {
	sink, err := NewWriter(config).Open(t.Context(), plugin.Env{Verifying: true}, tables)
	assert.NoError(t, err)
	defer func() { assert.NoError(t, sink.Close(t.Context())) }()
	got := readFrom(t, sink.ReadBack, 2)
	assert.NoError(t, got.err)
	return got
}

func TestReadBackHasTheSameKinds(t *testing.T) {
	want := everyKind()
	for _, config := range layouts {
		config = config.in(tree(t, "out/other.csv", "x\n1\n"))
		assert.NoError(t, write(t, want, config, 2))
		assert.Equal(t, readBackOf(t, config, plugin.Table{Schema: want[0].Schema()}).records, want)
	}
}

func TestPartitions(t *testing.T) {
	dir := t.TempDir()
	records := append(texts("a", "../..", "", hiveNull, "a"), plugin.NewRecord(itemSchema, plugin.Int(5)))
	assert.NoError(t, write(t, records, WriterConfig{Path: dir, PartitionBy: []string{"note"}}, 2))
	assert.Equal(t, regexp.MustCompile(`-\d{5}`).ReplaceAllString(names(t, dir), ""), "note=%5F_HIVE_DEFAULT_PARTITION__/part-RUN.csv note=..%2F../part-RUN.csv note=/part-RUN.csv note=__HIVE_DEFAULT_PARTITION__/part-RUN.csv note=a/part-RUN.csv")

	assert.Equal(t, byID(stored(t, dir)), records)

	assert.NoError(t, write(t, texts("b"), WriterConfig{Path: dir, PartitionBy: []string{"note"}, Mode: Replace}, 1))
	assert.Equal(t, names(t, dir), "note=b/part-00001-RUN.csv")
	assert.Mentions(t, write(t, texts(strings.Repeat("x", 300)), WriterConfig{Path: t.TempDir(), PartitionBy: []string{"note"}}, 1), "too long")
	assert.Mentions(t, write(t, texts("b"), WriterConfig{Path: dir, PartitionBy: []string{"day"}}, 1), "partitionBy", `"day"`)
}

func byID(records []plugin.Record) []plugin.Record {
	slices.SortStableFunc(records, func(a, b plugin.Record) int { return int(a.Get(0).Int() - b.Get(0).Int()) })
	return records
}

func TestPartitionsBeyondTheOpenOnesWait(t *testing.T) {
	kinds := everyKind()[0]
	schema := slices.Concat(plugin.Schema{{Name: "id", Kind: plugin.KindInt}, {Name: "bucket", Kind: plugin.KindInt}}, kinds.Schema())
	records := make([]plugin.Record, 25_000) // more than is held in memory
	for n := range records {
		records[n] = plugin.NewRecord(schema, plugin.Int(int64(n)), plugin.Int(int64(n%50)))
		for i := range kinds.Len() {
			records[n].Set(i+2, kinds.Get(i))
		}
	}
	records[49].Set(9, plugin.Text("😀"))
	config := WriterConfig{Path: t.TempDir(), PartitionBy: []string{"bucket"}, Compression: Gzip{Level: 1}, Encoding: "GBK"}
	report, err := job{Reader: fromRecords(records), Writer: NewWriter(config), ErrorLimit: container.ErrorLimit{Records: 1}}.Run(t.Context())
	assert.NoError(t, err)
	assert.Equal(t, report.Rejected, 1)
	assert.Equal(t, len(contents(t, config.Path)), 50)
	if !slices.EqualFunc(slices.Delete(records, 49, 50), byID(readBackOf(t, config, plugin.Table{Schema: schema}).records), plugin.Record.Equal) {
		t.Error("the records differ")
	}
}

func TestSeveralTables(t *testing.T) {
	source := tree(t, "a.csv", "k\n1\n", "a2.csv", "k\n2\n", "%2E.%2Fb.csv", "v\nx\n")
	run := func(config WriterConfig, tables string) (string, error) {
		dir := t.TempDir()
		_, err := job{Reader: NewReader(ReaderConfig{Path: source, Tables: []string{tables}}), Writer: NewWriter(config.in(dir)), Channels: 2}.Run(t.Context())
		if text, ok := contents(t, dir)["all.csv"]; ok {
			return text, err
		}
		return names(t, dir), err
	}
	for want, config := range map[string]WriterConfig{
		"out/%2E.%2Fb.csv out/a.csv out/a2.csv":                                              {Path: "out"},
		"_SUCCESS t_%2E.%2Fb.tsv.gz t_a.tsv.gz t_a2.tsv.gz":                                  {Path: "t_{table}.tsv.gz", SuccessMarker: true},
		"out/%2E.%2Fb/part-00001-RUN.csv out/a/part-00001-RUN.csv out/a2/part-00001-RUN.csv": {Path: "out/", FilePerTask: true},
	} {
		got, err := run(config, "*")
		assert.NoError(t, err)
		assert.Equal(t, got, want)
	}
	shards, err := run(WriterConfig{Path: "all.csv"}, "a*")
	assert.NoError(t, err)
	assert.Equal(t, shards, "k\n1\n2\n")
	_, err = run(WriterConfig{Path: "all.csv"}, "*")
	assert.Mentions(t, err, "different columns", "{table}")
}

func TestModes(t *testing.T) {
	dir := tree(t, "out.csv", "old")
	config := WriterConfig{Path: dir + "/link.csv"}
	assert.NoError(t, os.Symlink("out.csv", config.Path))
	assert.NoError(t, os.Chmod(config.Path, 0o600))
	assert.Equal(t, errors.Is(write(t, items(1), config, 1), fs.ErrExist), true)
	config.Mode = Append
	assert.Mentions(t, write(t, items(1), config, 1), "give a directory")
	config.Mode = Replace
	assert.NoError(t, write(t, items(1), config, 1))
	assert.Equal(t, contents(t, dir), map[string]string{"out.csv": itemsCSV(1), "link.csv": itemsCSV(1)})
	info, err := os.Stat(config.Path)
	assert.NoError(t, err)
	assert.Equal(t, info.Mode().Perm(), 0o600)

	config = WriterConfig{Path: t.TempDir(), Mode: Append}
	assert.NoError(t, errors.Join(write(t, items(2), config, 1), write(t, items(2), config, 1)))
	assert.Equal(t, len(stored(t, config.Path)), 4)

	dir = t.TempDir()
	_, err = job{Reader: fromRecords(items(1)), Writer: NewWriter(WriterConfig{Path: dir + "/out.csv"}), Hooks: []container.Hooks{{
		Schedule: func(context.Context, *container.Plan) error {
			return os.WriteFile(dir+"/out.csv", []byte("theirs"), 0o666)
		},
	}}}.Run(t.Context())
	assert.Equal(t, errors.Is(err, fs.ErrExist), true)
	assert.Equal(t, contents(t, dir), map[string]string{"out.csv": "theirs"})
}

// failing returns the local disk, on which the nth change from now fails with err, before
// or after it has been made. left counts down to it.
func failing(left *atomic.Int64, afterwards bool, err error, far bool) driver.Store {
	step := func(do func() error) error {
		if left.Add(-1) != 0 {
			return do()
		}
		if afterwards {
			_ = do()
		}
		return err
	}
	return changedStore(func(v *volume) {
		real := *v
		v.extend = func(name string, size int64) (driver.Upload, error) {
			upload, err := real.extend(name, size)
			return failingUpload{upload, step}, err
		}
		if far {
			v.local, v.extend = false, nil
		}
		v.Create = func(ctx context.Context, name string) (driver.Upload, error) {
			upload, err := real.Create(ctx, name)
			return failingUpload{upload, step}, err
		}
		v.Rename = func(ctx context.Context, from, to string) error {
			return step(func() error { return real.Rename(ctx, from, to) })
		}
		v.Remove = func(ctx context.Context, name string) error {
			return step(func() error { return real.Remove(ctx, name) })
		}
		v.Sync = func(context.Context, []string) error { return step(func() error { return nil }) }
	})
}

type failingUpload struct {
	driver.Upload
	step func(func() error) error
}

func (u failingUpload) Write(p []byte) (n int, err error) {
	return len(p), u.step(func() error { _, err := u.Upload.Write(p); return err })
}

func (u failingUpload) Commit() error { return u.step(u.Upload.Commit) }

func TestAFullDiskLeavesTheEarlierOutput(t *testing.T) {
	for _, name := range []string{"out.csv", "out.csv.gz"} {
		// The calls are a write and a close for each of two tasks, a sync and the rename.
		for n := range int64(6) {
			dir := tree(t, name, "earlier")
			var left atomic.Int64
			left.Store(n + 1)
			err := write(t, items(100), WriterConfig{Path: dir + "/" + name, Mode: Replace, Store: failing(&left, false, syscall.ENOSPC, false)}, 2)
			assert.Equal(t, errors.Is(err, syscall.ENOSPC), true)
			assert.Equal(t, contents(t, dir), map[string]string{name: "earlier"})
		}
	}
	if runtime.GOOS == "linux" {
		assert.Equal(t, errors.Is(write(t, items(1), WriterConfig{Path: "/dev/full"}, 1), syscall.ENOSPC), true)
	}
}

func TestResumingAfterAnyStepPublishesEachRecordOnce(t *testing.T) {
	source := ReaderConfig{Path: tree(t, "in.csv", itemsCSV(60))}.splitSmall()
	for name, config := range map[string]WriterConfig{
		"new file": {Path: "out.csv"}, "replaced": {Path: "out.csv.gz", Mode: Replace},
		"replaced files": {Path: "out", Mode: Replace, FilePerTask: true, SuccessMarker: true},
	} {
		for _, far := range []bool{false, true} {
			for n, done := int64(2), false; !done; n++ {
				dir := t.TempDir()
				config := config.in(dir)
				if config.Mode == Replace {
					assert.NoError(t, write(t, items(5), config, 2))
				}
				var left atomic.Int64
				left.Store(n / 2)
				config.Store = failing(&left, n%2 == 1, errors.New("crash"), far)
				j := job{Reader: NewReader(source), Writer: NewWriter(config), Channels: 3, State: container.State{Store: state.Dir(t.TempDir()), Key: "job"}}
				_, err := j.Run(t.Context())
				if done = left.Load() > 0; err != nil {
					_, err = j.Run(t.Context())
				}
				if err != nil || !slices.EqualFunc(items(60), stored(t, dir), plugin.Record.Equal) || strings.Contains(names(t, dir), stagingPrefix) {
					t.Fatalf("%s, far %v, step %d: %v; files %s", name, far, n, err, names(t, dir))
				}
			}
		}
	}
}

func TestATaskMayRunTwiceAtOnceAndPostAgain(t *testing.T) {
	dir := tree(t, "out.csv", "earlier")
	j := job{Reader: NewReader(ReaderConfig{Path: tree(t, "in.csv", itemsCSV(900))}.splitSmall()), Writer: NewWriter(WriterConfig{Path: dir + "/out.csv", Mode: Replace}), Channels: 3}
	plan, err := j.Plan(t.Context())
	assert.NoError(t, err)
	twin := make(chan error)
	go func() {
		_, err := j.RunGroup(t.Context(), plan, plan.Groups[0])
		twin <- err
	}()
	results, err := j.RunGroup(t.Context(), plan, plan.Groups[0])
	assert.NoError(t, errors.Join(err, <-twin))

	// Lost pieces must not let the earlier file pass for the new one.
	staging := filepath.Join(dir, stagingPrefix+plan.RunID)
	assert.NoError(t, os.Rename(staging, staging+"x"))
	_, err = j.Finish(t.Context(), plan, results)
	assert.Mentions(t, err, "no longer")
	assert.NoError(t, os.Rename(staging+"x", staging))

	for range 2 {
		_, err = j.Finish(t.Context(), plan, results)
		assert.NoError(t, err)
		assert.Equal(t, contents(t, dir), map[string]string{"out.csv": itemsCSV(900)})
	}
}

func TestAFailedStreamGetsNoProperEnd(t *testing.T) {
	var out strings.Builder
	_, err := job{Reader: NewReader(ReaderConfig{From: strings.NewReader(itemsCSV(50_000) + "bad\n")}), Writer: NewWriter(WriterConfig{To: &out, Compression: Gzip{}})}.Run(t.Context())
	assert.Mentions(t, err, "line 100002")
	assert.Mentions(t, readText(t, out.String(), ReaderConfig{Compression: Gzip{}}).err, "cut short")
}

func allocated(t *testing.T, j job) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	_, err := j.Run(t.Context())
	assert.NoError(t, err)
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

// What is never allocated cannot add to the peak.
func TestMemoryDoesNotGrowWithTheRows(t *testing.T) {
	const row = "1,12.50,0.25,true,2024-03-05 10:00:00,\\x00ff,123e4567-e89b-12d3-a456-426614174000,\"a \"\"b\"\"\"\n"
	for _, config := range []WriterConfig{{Path: "out.csv"}, {Path: "out.csv.gz"}, {Path: "out.zip", Encoding: "GBK"}, {Path: "out", PartitionBy: []string{"column4"}}, {To: io.Discard}} {
		var used [2]uint64
		for i, rows := range []int{30_000, 300_000} {
			reader := NewReader(ReaderConfig{Path: tree(t, "in.csv", strings.Repeat(row, rows)), Format: csv.Format{Header: csv.HeaderAbsent}})
			used[i] = allocated(t, job{Reader: reader, Writer: NewWriter(config.in(t.TempDir()))})
		}
		if used[1] > used[0]+2<<20 {
			t.Errorf("%s: %d bytes, and %d for ten times the rows", config.Path, used[0], used[1])
		}
	}
}

func BenchmarkCopy(b *testing.B) {
	var text strings.Builder
	text.WriteString("id,user,amount,ratio,active,created,day,name,email,note\n")
	notes := []string{`"a, b, ` + strings.Repeat("word ", 20) + `"`, "", `"say ""hi"""`, strings.Repeat("订单备注", 10), strings.Repeat("0123456789abcdef ", 9), strings.Repeat("plain ", 20)}
	for i := range 200_000 {
		fmt.Fprintf(&text, "%d,%d,%d.%02d,%v,%v,2024-03-05 10:%02d:00.%06d1,2020-01-%02d,name_%x,user%d@example.com,%s\n",
			i, i*7919%999983, i%10000, i%100, float64(i+1)/200_003, i%3 == 0, i%60, i%99999, 1+i%28, i*i, i, notes[i%len(notes)])
	}
	j := job{Reader: NewReader(ReaderConfig{Path: tree(b, "in.csv", text.String())}), Writer: NewWriter(WriterConfig{To: io.Discard})}
	b.SetBytes(int64(text.Len()))
	b.ReportAllocs()
	for b.Loop() {
		_, err := j.Run(b.Context())
		assert.NoError(b, err)
	}
}

func TestAURLIsNotTakenForALocalPath(t *testing.T) {
	t.Chdir(t.TempDir())
	const location = "sftp://me:canary@host/out.csv"
	for _, err := range []error{write(t, items(1), WriterConfig{Path: location}, 1), readFrom(t, NewReader(ReaderConfig{Path: location}), 1).err} {
		assert.Mentions(t, err, "URL", "Store")
		assert.Equal(t, strings.Contains(fmt.Sprint(err), "canary"), false)
	}
	assert.Equal(t, names(t, "."), "")
}
