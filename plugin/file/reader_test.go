package file

import (
	"archive/zip"
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/sluice-etl/sluice/container"
	"github.com/sluice-etl/sluice/container/state"
	"github.com/sluice-etl/sluice/internal/assert"
	"github.com/sluice-etl/sluice/plugin"
	"github.com/sluice-etl/sluice/plugin/plugintest"
	"github.com/sluice-etl/sluice/plugin/stream"
)

func gzipped(text string) string {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = io.WriteString(w, text)
	_ = w.Close()
	return packed.String()
}

func zipped(files ...string) string {
	var packed bytes.Buffer
	w := zip.NewWriter(&packed)
	for i := 0; i < len(files); i += 2 {
		entry, _ := w.Create(files[i])
		_, _ = io.WriteString(entry, files[i+1])
	}
	_ = w.Close()
	return packed.String()
}

func TestReaderConforms(t *testing.T) {
	for name, config := range map[string]func(t *testing.T, text string) ReaderConfig{
		"one file": func(t *testing.T, text string) ReaderConfig {
			return ReaderConfig{Path: tree(t, "a.csv", text) + "/a.csv"}
		},
		"packed": func(t *testing.T, text string) ReaderConfig {
			return ReaderConfig{Path: tree(t, "a.csv.gz", gzipped(text), "b.csv", "")}
		},
		"fs.FS": func(_ *testing.T, text string) ReaderConfig {
			return ReaderConfig{Store: FS(fstest.MapFS{"in/a.csv": {Data: []byte(text)}}), Path: "*/*.csv"}
		},
	} {
		t.Run(name, func(t *testing.T) {
			plugintest.TestReader(t, plugintest.ReaderHarness[plugin.Record]{New: func(t *testing.T, n int) (plugin.Reader[plugin.Record], []plugin.Record) {
				return NewReader(config(t, itemsCSV(n)).splitSmall()), items(n)
			}})
		})
	}
}

func TestPaths(t *testing.T) {
	var files []string
	for _, name := range []string{"a.csv", "b.CSV", "ab.csv", ".hidden.csv", "_SUCCESS", "d/a.csv", "d/e/f.csv", "[x] (1)/g.csv", ".sluice-1/piece"} {
		files = append(files, name, "file\n"+name+"\n")
	}
	dir := tree(t, files...)
	for paths, want := range map[string]string{
		".": "[x] (1)/g.csv a.csv ab.csv b.CSV d/a.csv d/e/f.csv", "*.csv": "a.csv ab.csv", "?.*": "a.csv b.CSV", "[a-c]b.csv": "ab.csv",
		"**/a.csv": "a.csv d/a.csv", "d/**": "d/a.csv d/e/f.csv", "d*": "d/a.csv d/e/f.csv", "*/*/*.csv": "d/e/f.csv", ".h*": ".hidden.csv",
		"[x] (1)": "[x] (1)/g.csv", "[x] (1)/*.csv": "[x] (1)/g.csv", "d/a.csv,a.csv,d": "d/a.csv a.csv d/e/f.csv",
	} {
		var config ReaderConfig
		for name := range strings.SplitSeq(paths, ",") {
			config.Paths = append(config.Paths, dir+"/"+name)
		}
		got := readFrom(t, NewReader(config), 3)
		if got := strings.ReplaceAll(strings.Join(got.rows(), " "), "text:", ""); got != want {
			t.Errorf("%s gives %s, want %s", paths, got, want)
		}
	}
	for _, name := range []string{"none.csv", "*.tsv", "none/*"} {
		if err := readFrom(t, NewReader(ReaderConfig{Path: dir + "/" + name}), 1).err; !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("%s: %v", name, err)
		}
		assert.NoError(t, readFrom(t, NewReader(ReaderConfig{Path: dir + "/" + name, AllowNone: true}), 1).err)
	}
	assert.Mentions(t, readFrom(t, NewReader(ReaderConfig{Path: dir, MaxDepth: 1}), 1).err, "deep")
	assert.Mentions(t, readFrom(t, NewReader(ReaderConfig{Path: tree(t, "a.csv", "k\n", "README.md", "hi\n")}), 1).err, "README.md", "one format")
	assert.Mentions(t, readFrom(t, NewReader(ReaderConfig{Path: tree(t, "a.parquet", "PAR1")}), 1).err, ".parquet is not among the formats")
}

func TestFilesAreMatchedByTheirHeaders(t *testing.T) {
	got := readFrom(t, NewReader(ReaderConfig{Path: tree(t, "1.csv", "k,v\n1,a\n", "2.csv", "", "3.csv", "V,k\nb,2\nc\n")}), 1)
	assert.Equal(t, got.rows(), []string{"int:1 | text:a", "int:2 | text:b"})
	assert.Mentions(t, got.rejects, "3.csv line 3")
	for text, column := range map[string]string{"k\n2\n": `lacks the column "v"`, "k,v,w\n2,b,c\n": `has the column "w"`} {
		assert.Mentions(t, readFrom(t, NewReader(ReaderConfig{Path: tree(t, "1.csv", "k,v\n1,a\n", "2.csv", text), SampleRows: 1}), 1).err, "2.csv line 1", column)
	}
}

func TestSmallFilesShareTasks(t *testing.T) {
	files := fstest.MapFS{}
	for i := range 5000 {
		files[fmt.Sprintf("%04d.csv", i)] = &fstest.MapFile{Data: fmt.Appendf(nil, "id,note\n%d,\"a,\n\"\"%d\"\"\"\n", i, i)}
	}
	got := readFrom(t, NewReader(ReaderConfig{Store: FS(files), Path: "."}), 4)
	assert.Equal(t, got.tasks, 4)
	assert.Equal(t, got.records, items(5000))
}

func TestPackedFiles(t *testing.T) {
	// What bzip2 makes of "k\n1\n", and then of "2\n".
	const bzipped = "\x42\x5a\x68\x39\x31\x41\x59\x26\x53\x59\x5a\x89\x59\x4d\x00\x00\x01\xc9\x00\x00\x10\x20\x00\x00\x08\x20\x00\x30\xcc\x0c\x7a\x82\x71\x77\x24\x53\x85\x09\x05\xa8\x95\x94\xd0" +
		"\x42\x5a\x68\x39\x31\x41\x59\x26\x53\x59\x40\xc2\x7e\x6e\x00\x00\x00\xc8\x00\x00\x10\x10\x00\x20\x00\x21\x00\x82\xb1\x77\x24\x53\x85\x09\x04\x0c\x27\xe6\xe0"
	want := []string{"int:1", "int:2"}
	for name, data := range map[string]string{
		"members.csv.GZ":  gzipped("k\n1\n") + gzipped("2\n"),
		"streams.csv.bz2": bzipped,
		"entries.zip":     zipped("a.csv", "k\n1", "__MACOSX/._a.csv", "\x00", "d/", "", "d/b.csv.gz", gzipped("k\n2\n")),
	} {
		assert.Equal(t, readFrom(t, NewReader(ReaderConfig{Path: tree(t, name, data)}), 2).rows(), want)
		assert.Equal(t, readFrom(t, NewReader(ReaderConfig{Path: tree(t, name, data), Store: distant}), 2).rows(), want)
		assert.Equal(t, readFrom(t, NewReader(ReaderConfig{Path: name, From: strings.NewReader(data)}), 2).rows(), want)
		cut := readFrom(t, NewReader(ReaderConfig{Path: tree(t, name, data[:len(data)-5])}), 1)
		assert.Mentions(t, cut.err, name)
	}
	assert.Mentions(t, readText(t, gzipped("k\n1\n"), ReaderConfig{}).err, `"compress": "gzip"`)
	assert.Mentions(t, readText(t, "k\n1\n2\n3\n4\n5\n", ReaderConfig{Compression: Gzip{}}).err, "no .gz file")
}

func TestAFileThatUnpacksTooFarIsRefused(t *testing.T) {
	bomb := strings.Repeat(gzipped(strings.Repeat("x", 1<<20)+"\n"), 300)
	_, err := job{Reader: NewReader(ReaderConfig{Path: tree(t, "a.csv.gz", gzipped("k\n")+bomb), MaxExpansion: 100}), Writer: stream.Discard[plugin.Record]()}.Run(t.Context())
	assert.Mentions(t, err, `"maxExpansion"`)
}

func TestFoldersAndFilesAsTables(t *testing.T) {
	dir := tree(t, "a.csv", "k\n1\n", "b/day=2024-03-05/1.csv", "v\nx\n", "b/day=__HIVE_DEFAULT_PARTITION__/1.csv", "v\ny\n", "c.tsv", "k\n3\n")
	got := readFrom(t, NewReader(ReaderConfig{Path: dir, Tables: []string{"[ab]"}}), 2)
	assert.Equal(t, got.rows(), []string{"int:1", "text:x | date:2024-03-05", "text:y | NULL"})
	assert.Equal(t, got.tables[0].Name+" "+got.tables[1].Name, "a b")
	assert.Mentions(t, readFrom(t, NewReader(ReaderConfig{Path: dir, Tables: []string{"z"}}), 1).err, `"z"`)
	assert.Equal(t, readFrom(t, NewReader(ReaderConfig{Path: dir + "/c.tsv"}), 1).tables[0].Name, "c")
	assert.Equal(t, readFrom(t, NewReader(ReaderConfig{Path: dir + "/b"}), 1).tables[0].Name, "b")
}

func TestAStreamIsReadOnceAndCanBeCancelled(t *testing.T) {
	assert.Equal(t, readFrom(t, NewReader(ReaderConfig{From: strings.NewReader(itemsCSV(30_000))}), 4).records, items(30_000))

	silent, w := io.Pipe()
	defer w.Close()
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		_, _ = io.WriteString(w, "k\n")
		cancel()
	}()
	if _, err := (job{Reader: NewReader(ReaderConfig{From: silent}), Writer: stream.Discard[plugin.Record]()}).Run(ctx); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestStreamsRefuseDurableRuns(t *testing.T) {
	kept := container.State{Store: state.Dir(t.TempDir()), Key: "job"}
	_, err := job{Reader: NewReader(ReaderConfig{Path: "-"}), Writer: stream.Discard[plugin.Record](), State: kept}.Run(t.Context())
	assert.Mentions(t, err, "standard input", "cannot keep state")
	_, err = job{Reader: fromRecords(items(1)), Writer: NewWriter(WriterConfig{Path: "-"}), State: kept}.Run(t.Context())
	assert.Mentions(t, err, "standard output", "cannot keep state")
}

func TestAChangedSourceIsNoticed(t *testing.T) {
	for want, change := range map[string]string{"a.csv has changed": "a.csv", "there were 1, and there are 2": "b.csv"} {
		dir := tree(t, "a.csv", itemsCSV(3))
		j := job{Reader: NewReader(ReaderConfig{Path: dir}), Writer: NewWriter(WriterConfig{Path: t.TempDir()})}
		plan, err := j.Plan(t.Context())
		assert.NoError(t, err)
		assert.NoError(t, os.WriteFile(filepath.Join(dir, change), []byte(itemsCSV(4)), 0o666))
		_, err = j.RunGroup(t.Context(), plan, plan.Groups[0])
		assert.Equal(t, errors.Is(err, plugin.ErrChanged), true)
		assert.Mentions(t, err, want)
	}

	name := tree(t, "a.csv", itemsCSV(3)) + "/a.csv"
	_, err := job{Reader: NewReader(ReaderConfig{Path: name}), Writer: stream.Discard[plugin.Record](), Hooks: []container.Hooks{{
		Prepare: func(context.Context) error { return os.WriteFile(name, []byte(itemsCSV(2)), 0o666) },
	}}}.Run(t.Context())
	assert.Mentions(t, err, "a.csv", "changed")
}
